//! What an Einsum's equation says of its operands' axes. An equation is a list of its bytes.

use crate::eval::{Eval, Ints, Shapes, add, mul};
use crate::fault;

const COMMA: i64 = b',' as i64;
const DOT: i64 = b'.' as i64;
const SPACE: i64 = b' ' as i64;
const ARROW: [i64; 2] = [b'-' as i64, b'>' as i64];
const FIRST_LETTER: i64 = b'A' as i64;

/// A term's letters, and how many of them come before its ellipsis.
fn parse(term: &[i64]) -> Eval<(Ints, Option<usize>)> {
    let (mut letters, mut ellipsis) = (Ints::default(), None);
    let mut bytes = term.iter().copied().filter(|byte| *byte != SPACE);
    while let Some(byte) = bytes.next() {
        if u8::try_from(byte).is_ok_and(|byte| byte.is_ascii_alphabetic()) {
            letters.push(byte)?;
        } else if ellipsis.is_none() && [Some(byte), bytes.next(), bytes.next()] == [Some(DOT); 3] {
            ellipsis = Some(letters.len());
        } else {
            return Err(fault!("a term of the equation has more than letters and one ellipsis"));
        }
    }
    Ok((letters, ellipsis))
}

fn with_ellipsis(letters: &[i64], at: usize, axes: usize) -> Eval<Ints> {
    Ints::collect(letters[..at].iter().copied().chain((0..axes as i64).rev()).chain(letters[at..].iter().copied()))
}

/// The label of each axis of an operand or, past the last one, of the output. Only the shapes' ranks count.
///
/// A label is a letter's byte, or for an axis of the ellipsis its distance from the last of those.
pub fn einsum_labels(equation: &[i64], shapes: Shapes<'_>, operand: i64) -> Eval<Ints> {
    let arrow = equation.windows(2).position(|pair| pair == ARROW);
    let terms = equation[..arrow.unwrap_or(equation.len())].split(|byte| *byte == COMMA);
    if terms.clone().count() != shapes.len() {
        return Err(fault!("the equation has {} terms, for {} inputs", terms.count() as i64, shapes.len() as i64));
    }
    let (mut uses, mut widest) = ([0usize; 128], 0);
    for ((term, shape), index) in terms.zip(shapes.iter()).zip(0..) {
        let (letters, ellipsis) = parse(term)?;
        let Some(spare) = shape.len().checked_sub(letters.len()).filter(|spare| *spare == 0 || ellipsis.is_some())
        else {
            let (rank, letters) = (shape.len() as i64, letters.len() as i64);
            return Err(fault!("input {} has rank {}, and its term has {} letters", index, rank, letters));
        };
        if index == operand {
            return with_ellipsis(&letters, ellipsis.unwrap_or(0), spare);
        }
        letters.iter().for_each(|letter| uses[*letter as usize] += 1);
        widest = widest.max(spare);
    }
    let Some(arrow) = arrow else {
        return with_ellipsis(&Ints::collect((FIRST_LETTER..128).filter(|own| uses[*own as usize] == 1))?, 0, widest);
    };
    let (letters, ellipsis) = parse(&equation[arrow + 2..])?;
    match (0..letters.len()).find(|i| uses[letters[*i] as usize] == 0 || letters[..*i].contains(&letters[*i])) {
        Some(i) => Err(fault!("letter {} of the equation's output repeats, or is in no input", i as i64)),
        None => ellipsis.map_or(Ok(letters), |at| with_ellipsis(&letters, at, widest)),
    }
}

/// An axis's length, and its stride in each operand.
type Axis = (i64, [i64; 4]);

/// A label's axes broadcast between operands, and within one they are a diagonal.
fn axis_of(label: i64, labels: &[Ints], shapes: Shapes<'_>) -> Eval<Axis> {
    let (mut length, mut strides) = (1, [0; 4]);
    for (((labels, shape), total), index) in labels.iter().zip(shapes.iter()).zip(&mut strides).zip(0..) {
        let (mut stride, mut is_diagonal) = (1, None);
        for (&own, &dim) in labels.iter().zip(&*shape).rev() {
            if own == label {
                let before = is_diagonal.replace(dim).unwrap_or(if dim == 1 || length == 1 { dim } else { length });
                if dim != before {
                    return Err(fault!("input {} has a length of {}, where its label has {}", index, dim, before));
                }
                if dim != 1 {
                    (length, *total) = (dim, add(*total, stride)?);
                }
            }
            stride = mul(stride, dim)?;
        }
    }
    Ok((length, strides))
}

/// An Einsum of up to four operands, as a walk over the output's axes and then the summed ones, each innermost first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EinsumWalk {
    pub shape: Ints,
    /// How many of the axes are the output's.
    pub kept: i64,
    /// With those of length one left out, and neighbours merged where they can be.
    pub dims: Ints,
    pub a: Ints,
    pub b: Ints,
    pub c: Ints,
    pub d: Ints,
}

impl EinsumWalk {
    fn extend(&mut self, axes: impl Iterator<Item = Eval<Axis>>) -> Eval<()> {
        let mut open: Axis = (1, [0; 4]);
        for axis in axes {
            let (length, strides) = axis?;
            if length == 1 || open.1.map(|stride| stride.checked_mul(open.0)) == strides.map(Some) {
                open.0 = mul(open.0, length)?;
            } else {
                self.push(std::mem::replace(&mut open, (length, strides)))?;
            }
        }
        self.push(open)
    }

    fn push(&mut self, (length, [a, b, c, d]): Axis) -> Eval<()> {
        let lists = [(&mut self.dims, length), (&mut self.a, a), (&mut self.b, b), (&mut self.c, c), (&mut self.d, d)];
        lists.into_iter().filter(|_| length != 1).try_for_each(|(list, item)| list.push(item))
    }
}

pub fn einsum_walk(equation: &[i64], shapes: Shapes<'_>) -> Eval<EinsumWalk> {
    let (output, mut labels) = (einsum_labels(equation, shapes, shapes.len() as i64)?, [Ints::default(); 4]);
    let labels = labels.get_mut(..shapes.len()).ok_or(fault!("a walk has four operands at most"))?;
    for (own, operand) in labels.iter_mut().zip(0..) {
        *own = einsum_labels(equation, shapes, operand)?;
    }
    let axis = |label: &i64| axis_of(*label, labels, shapes);
    let shape = Ints::try_collect(output.iter().map(|label| Ok(axis(label)?.0)))?;
    let mut walk = EinsumWalk { shape, ..EinsumWalk::default() };
    walk.extend(output.iter().rev().map(axis))?;
    walk.kept = walk.dims.len() as i64;
    let mut seen = output.iter().fold(0u128, |seen, label| seen | 1 << label);
    let is_new = |label: &&i64| {
        let before = seen;
        seen |= 1 << **label;
        seen != before
    };
    walk.extend(labels.iter().flat_map(|own| own.iter().rev()).filter(is_new).map(axis))?;
    Ok(walk)
}

/// An Einsum of two operands, as a batch of matrix products.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EinsumProduct {
    /// Whether the second operand is on the left, which makes the output's last axis a column.
    pub swapped: bool,
    /// The output's axes: the columns', the rows' from `rows` on, and the batch's from `batch` on.
    pub dims: Ints,
    pub rows: i64,
    pub batch: i64,
    /// The strides of those axes, and then of the summed one.
    pub left: Ints,
    pub right: Ints,
    pub y: Ints,
    /// Whether the right operand lies along the summed axis.
    pub transposed: bool,
    /// Whether each four columns are a vector in the output and, unless it is transposed, in the right operand.
    pub aligned: bool,
}

/// Fails unless the walk sums over one axis.
pub fn einsum_product(walk: &EinsumWalk) -> Eval<EinsumProduct> {
    let kept = walk.kept as usize;
    if kept.checked_add(1) != Some(walk.dims.len()) || [walk.a.len(), walk.b.len()] != [walk.dims.len(); 2] {
        return Err(fault!("a product sums over one axis"));
    }
    let swapped = walk.b[0] == 0;
    let (left, right) = if swapped { (&walk.b, &walk.a) } else { (&walk.a, &walk.b) };
    let mut product = EinsumProduct { swapped, transposed: right[kept] == 1, ..EinsumProduct::default() };
    let role = |axis: usize| if left[axis] == 0 { 0 } else { 1 + usize::from(right[axis] != 0) };
    for axis in (0..3).flat_map(|wanted| (0..kept).filter(move |axis| role(*axis) == wanted)) {
        product.rows += i64::from(role(axis) < 1);
        product.batch += i64::from(role(axis) < 2);
        product.dims.push(walk.dims[axis])?;
        product.left.push(left[axis])?;
        product.right.push(right[axis])?;
        product.y.push(walk.dims[..axis].iter().copied().try_fold(1, mul)?)?;
    }
    product.left.push(left[kept])?;
    product.right.push(right[kept])?;
    let loads_fours = product.transposed || (right[0] == 1 && right[1..].iter().all(|stride| stride % 4 == 0));
    product.aligned = role(0) == 0 && walk.dims[0] % 4 == 0 && loads_fours;
    Ok(product)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(equation: &str, shapes: &[&[i64]]) -> Eval<EinsumWalk> {
        einsum_walk(&equation.bytes().map(i64::from).collect::<Vec<_>>(), Shapes::Lists(shapes))
    }

    #[test]
    fn an_implicit_output_has_the_ellipsis_and_the_single_letters_in_order() {
        assert_eq!(*walk("b...j, jaZ", &[&[2, 3, 4, 5], &[5, 6, 7]]).unwrap().shape, [3, 4, 7, 6, 2]);
        assert_eq!(*walk("...i,...i", &[&[2, 1, 3], &[4, 1]]).unwrap().shape, [2, 4]);
    }

    #[test]
    fn neighbours_merge_and_a_diagonal_adds_its_strides() {
        let merged = walk("abij,ijc->abc", &[&[2, 3, 4, 5], &[4, 5, 7]]).unwrap();
        assert_eq!((&*merged.dims, &*merged.a, &*merged.b), (&[7, 6, 20][..], &[0, 20, 1][..], &[1, 0, 7][..]));
        assert_eq!(*walk("iji->i", &[&[3, 2, 3]]).unwrap().a, [7, 3]);
    }

    #[test]
    fn a_product_has_the_last_axis_as_its_columns() {
        let product = einsum_product(&walk("bik,bkj->jbi", &[&[2, 8, 5], &[2, 5, 3]]).unwrap()).unwrap();
        assert!(product.swapped && product.transposed && product.aligned);
        assert_eq!((&*product.dims, &*product.y), (&[8, 3, 2][..], &[1, 16, 8][..]));
        assert!(einsum_product(&walk("ij,ji", &[&[2, 3], &[3, 2]]).unwrap()).is_err());
    }

    #[test]
    fn bad_equations_fail() {
        for equation in ["", "i", "ijk", "ij,j", "ii", "i1", "i..", "......", "ij->k", "ij->ii", "ij->i->", "ij-", "é"]
        {
            assert!(walk(equation, &[&[2, 3]]).is_err(), "{equation}");
        }
    }
}
