//! What the builtins give for shapes that are only partly known. Of one that isn't here, nothing is known.
//!
//! Wherever lengths are known, the builtin itself computes with them.

use opkiln_core::builtins::{layout, shape};
use opkiln_core::eval::{Eval, Ints};

use super::infer::Inferred;
use super::partial::Partial::{self, Bool, Dict, Float, Int, List, Open, Text, Unknown};
use crate::builtins::Builtin;
use crate::ir::Value;

/// Past every length of a tensor.
const HUGE: i64 = 1 << 62;

pub(super) fn call(builtin: &Builtin, args: &[Partial]) -> Inferred {
    let unknown = |rank: usize| List(vec![Unknown; rank]);
    let member = |name: &str, value| Dict(vec![(Text(name.into()), value)]);
    Ok(match (builtin.path().last().unwrap_or_default(), args) {
        (
            "prefix" | "suffix" | "dim" | "move_axis" | "layout_permute" | "layout_unsqueeze",
            [List(dims), rest @ ..],
        )
        | ("reduce_shape", [List(dims), rest @ ..])
            if rest.iter().all(|arg| arg.whole().is_some()) =>
        {
            moved(builtin, dims, rest)?
        }
        ("reduce_shape", [List(dims), _, Bool(true)]) | ("layout_permute", [_, List(dims)]) => unknown(dims.len()),
        ("layout_unsqueeze", [List(dims), List(axes)]) => unknown(dims.len() + axes.len()),
        ("layout_squeeze", [List(dims), axes @ List(listed)]) => match axes.ints() {
            Some(axes) => squeeze(dims, &axes)?,
            None => unknown(dims.len().saturating_sub(listed.len())),
        },
        ("layout_shape", [shape]) => shape.clone(),
        ("layout_split_length", [_, List(lengths), _, Int(index)]) => {
            lengths.get(*index as usize).cloned().unwrap_or(Unknown)
        }
        ("with_dim", [List(dims), Int(axis), length]) if !dims.is_empty() => {
            let mut dims = dims.clone();
            let axis = axis.rem_euclid(dims.len() as i64);
            dims[axis as usize] = length.clone();
            List(dims)
        }
        ("numel", [List(dims)]) => product(dims),
        ("same_shape", [a, b]) => a.equals(b).map_or(Unknown, Bool),
        ("broadcastable", [List(a), List(b)]) if a.len() > b.len() || broadcast(a, b).is_err() => Bool(false),
        ("broadcast_shape", [List(a), List(b)]) => List(broadcast(a, b)?),
        ("elementwise_common_shape", [List(shapes)]) => {
            match shapes.iter().map(Partial::list).collect::<Option<Vec<_>>>() {
                Some(shapes) => List(shapes.iter().try_fold(Vec::new(), |common, own| broadcast(&common, own))?),
                None => Unknown,
            }
        }
        ("matmul_shape", [List(a), List(b)]) => matmul(a, b)?,
        ("layout_concat_shape", [List(shapes), Int(axis)]) => concat(shapes, *axis)?,
        ("layout_reshape", [shape, List(wanted), Bool(allows_zero)]) => reshape(shape.list(), wanted, *allows_zero)?,
        ("layout_tile_shape", [List(dims), List(repeats)]) if dims.len() == repeats.len() => {
            List(dims.iter().zip(repeats).map(|(dim, times)| product(&[dim.clone(), times.clone()])).collect())
        }
        ("layout_tile_shape", [List(dims), _] | [_, List(dims)]) => unknown(dims.len()),
        ("layout_slice", [List(dims), starts, ends, axes, steps]) => {
            member("shape", by_axis(dims, axes, |dim, i| slice(dim, [starts, ends, steps].map(|list| item(list, i))))?)
        }
        ("layout_pad", [List(dims), pads, axes, _]) => {
            let count = axes.list().map_or(0, <[_]>::len);
            member(
                "shape",
                by_axis(dims, axes, |dim, i| Ok(sum(&[dim.clone(), item(pads, i), item(pads, count + i)])))?,
            )
        }
        ("conv_window" | "conv_transpose_window", [List(dims), ..]) => member("output", unknown(dims.len())),
        ("resize_plan", [List(dims), axes, _, scales, sizes, policy, _]) => {
            let all = List((0..dims.len() as i64).map(Int).collect());
            let length = |dim: &Partial, i| {
                Ok(match item(scales, i) {
                    Float(1.0) => dim.clone(),
                    _ if *policy == Int(0) && *scales == List(Vec::new()) => item(sizes, i),
                    _ => Unknown,
                })
            };
            member("output", by_axis(dims, if *axes == List(Vec::new()) { &all } else { axes }, length)?)
        }
        ("attention_heads", [List(dims), heads]) => {
            let (tokens, size) = match (&dims[..], heads) {
                ([_, _, tokens, size], _) => (tokens, size.clone()),
                ([_, tokens, Int(hidden)], Int(heads @ 1..)) => (tokens, Int(hidden / heads)),
                ([_, tokens, _], _) => (tokens, Unknown),
                _ => return Err(format!("heads need rank 3 or 4, not {}", dims.len())),
            };
            let members = [("batch", &dims[0]), ("heads", heads), ("tokens", tokens), ("size", &size)];
            Dict(members.map(|(name, value)| (Text(name.into()), value.clone())).into())
        }
        _ => Unknown,
    })
}

fn told<T>(result: Eval<T>) -> Result<T, String> {
    result.map_err(|fault| fault.to_string())
}

fn item(list: &Partial, index: usize) -> Partial {
    list.list().and_then(|items| items.get(index)).cloned().unwrap_or(Unknown)
}

/// For a builtin that only moves lengths about: it runs on a mark for each.
fn moved(builtin: &Builtin, dims: &[Partial], rest: &[Partial]) -> Inferred {
    let marks = Value::List((HUGE..).take(dims.len()).map(Value::Int).collect());
    let args: Vec<_> = [marks].into_iter().chain(rest.iter().filter_map(Partial::whole)).collect();
    let unmark = |own: &Partial| own.int().and_then(|mark| dims.get(usize::try_from(mark - HUGE).ok()?)).cloned();
    let unmark = |own: &Partial| unmark(own).unwrap_or_else(|| own.clone());
    Ok(match Partial::of(&told(builtin.call(&args))?) {
        List(items) => List(items.iter().map(unmark).collect()),
        one => unmark(&one),
    })
}

fn squeeze(dims: &[Partial], axes: &[i64]) -> Inferred {
    let lengths: Vec<_> = dims.iter().map(|dim| dim.int().unwrap_or(1)).collect();
    told(layout::shapes::layout_squeeze(&lengths, axes))?;
    let kept = dims.iter().zip(0..).filter(|(_, axis)| !shape::has_axis(axes, *axis, dims.len() as i64));
    Ok(List(kept.map(|(dim, _)| dim.clone()).collect()))
}

/// Folds the known terms. What is left is known only if it is one term.
fn combine(terms: &[Partial], unit: i64, apply: fn(i64, i64) -> Option<i64>) -> Partial {
    let known = terms.iter().filter_map(Partial::int).try_fold(unit, apply);
    match (known, &terms.iter().filter(|term| term.int().is_none()).collect::<Vec<_>>()[..]) {
        (Some(known), []) => Int(known),
        (Some(known), [only]) if known == unit => (*only).clone(),
        _ => Unknown,
    }
}

fn product(terms: &[Partial]) -> Partial {
    combine(terms, 1, i64::checked_mul)
}

fn sum(terms: &[Partial]) -> Partial {
    combine(terms, 0, i64::checked_add)
}

fn broadcast(a: &[Partial], b: &[Partial]) -> Result<Vec<Partial>, String> {
    let from_end = |dims: &[Partial], back: usize| dims.iter().rev().nth(back).cloned().unwrap_or(Int(1));
    let length = |back: usize| match (from_end(a, back), from_end(b, back)) {
        (Int(1), other) | (other, Int(1)) => Ok(other),
        (Int(a), Int(b)) if a != b => Err(format!("lengths {a} and {b} don't broadcast, on axis -{}", back + 1)),
        (Int(known), _) | (_, Int(known)) => Ok(Int(known)),
        (a, b) => Ok(a.either(&b)),
    };
    (0..a.len().max(b.len())).rev().map(length).collect()
}

fn matmul(a: &[Partial], b: &[Partial]) -> Inferred {
    let ([a_batch, b_batch], Some(columns)) = ([a, b].map(|dims| dims.len().saturating_sub(2)), a.last()) else {
        return Ok(Unknown);
    };
    if let Some(rows) = b.get(b_batch).filter(|rows| rows.equals(columns) == Some(false)) {
        return Err(format!("the left side has {columns} columns, and the right side {rows} rows"));
    }
    let mut dims = broadcast(&a[..a_batch], &b[..b_batch])?;
    dims.extend(a[a_batch..].split_last().map_or(&[][..], |(_, rows)| rows).iter().cloned());
    dims.extend(b[b_batch..].iter().skip(1).cloned());
    Ok(List(dims))
}

fn concat(shapes: &[Partial], axis: i64) -> Inferred {
    let Some(first) = shapes.iter().find_map(Partial::list) else { return Ok(Unknown) };
    let joined = told(shape::wrap_axis(axis, first.len() as i64))? as usize;
    let mut dims = first.to_vec();
    for (input, own) in shapes.iter().enumerate().filter_map(|(input, own)| Some((input, own.list()?))) {
        if own.len() != dims.len() {
            return Err(format!("input {input} has rank {}, but another has {}", own.len(), dims.len()));
        }
        for (other, (common, length)) in dims.iter_mut().zip(own).enumerate().filter(|(other, _)| *other != joined) {
            match (&*common, length) {
                (Int(a), Int(b)) if a != b => {
                    return Err(format!("input {input} has length {b} on axis {other}, but another has {a}"));
                }
                (Unknown, _) | (Open(_), Int(_)) => *common = length.clone(),
                _ => {}
            }
        }
    }
    dims[joined] = sum(&shapes.iter().map(|own| item(own, joined)).collect::<Vec<_>>());
    Ok(List(dims))
}

fn reshape(shape: Option<&[Partial]>, wanted: &[Partial], allows_zero: bool) -> Inferred {
    let old = |axis: usize| shape.and_then(|dims| dims.get(axis)).cloned().unwrap_or(Unknown);
    // An open length may turn out to be -1, or a 0 that stands for the input's, unless it is one of the input's own.
    let length = |(axis, length): (usize, &Partial)| match length {
        Int(0) if !allows_zero => old(axis),
        Open(_) if *length == old(axis) || (allows_zero && shape.is_some_and(|dims| dims.contains(length))) => {
            length.clone()
        }
        Open(_) => Unknown,
        _ => length.clone(),
    };
    let mut dims: Vec<_> = wanted.iter().enumerate().map(length).collect();
    let rest = dims.iter().position(|dim| *dim == Int(-1));
    let (mut before, mut after) = (shape.map_or(vec![Unknown], <[_]>::to_vec), Vec::new());
    for dim in dims.iter().filter(|dim| **dim != Int(-1)) {
        match before.iter().position(|own| matches!(own, Open(_)) && own == dim) {
            Some(same) => drop(before.swap_remove(same)),
            None => after.push(dim.clone()),
        }
    }
    let (known, open): (Vec<_>, Vec<_>) = before.into_iter().partition(|dim| dim.int().is_some());
    let left = match (product(&known), product(&after), &open[..]) {
        (Int(count), Int(others), []) => {
            let wanted: Vec<_> = [others].into_iter().chain(rest.map(|_| -1)).collect();
            let filled: Ints = told(layout::shapes::layout_reshape(&[count], &wanted, true))?;
            filled.last().map_or(Unknown, |length| Int(*length))
        }
        (Int(count), Int(others), [only]) if count == others => only.clone(),
        _ => Unknown,
    };
    rest.into_iter().for_each(|axis| dims[axis] = left.clone());
    Ok(List(dims.into_iter().map(|dim| if matches!(dim, Int(..0)) { Unknown } else { dim }).collect()))
}

/// `dims`, with the `length` of each one that `axes` lists, by its place there.
fn by_axis(dims: &[Partial], axes: &Partial, length: impl Fn(&Partial, usize) -> Inferred) -> Inferred {
    let Some(axes) = axes.ints() else { return Ok(List(vec![Unknown; dims.len()])) };
    let mut dims = dims.to_vec();
    for (place, axis) in axes.into_iter().enumerate() {
        let axis = told(shape::wrap_axis(axis, dims.len() as i64))? as usize;
        dims[axis] = length(&dims[axis], place)?;
    }
    Ok(List(dims))
}

fn slice(dim: &Partial, bounds: [Partial; 3]) -> Inferred {
    Ok(match (dim, bounds) {
        (Int(length), [Int(start), Int(end), Int(step)]) => {
            Int(told(layout::shapes::layout_slice(&[*length], &[start], &[end], &[0], &[step]))?.shape[0])
        }
        (_, [Int(0), Int(HUGE..), Int(1)]) => dim.clone(),
        (Open(_), [Int(0), end, Int(1)]) if end == *dim => end,
        _ => Unknown,
    })
}
