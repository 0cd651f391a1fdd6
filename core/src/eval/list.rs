//! Lists that are `Copy` and never allocate.

use std::fmt;
use std::ops::Deref;

use super::{Eval, whole};
use crate::fault;

/// The longest computed list: two pads for each axis of the highest rank.
pub const MAX_LIST: usize = 16;

/// A computed list, or a caller's list of any length.
#[derive(Clone, Copy)]
pub enum List<'a, T> {
    Inline { len: u8, items: [T; MAX_LIST] },
    Borrowed(&'a [T]),
}

pub type Ints = List<'static, i64>;
pub type Floats = List<'static, f64>;

impl<T: Copy + Default> Default for List<'_, T> {
    fn default() -> Self {
        Self::Inline { len: 0, items: [T::default(); MAX_LIST] }
    }
}

impl<T: Copy + Default> List<'_, T> {
    /// Appends `item`, unless the list is full.
    pub fn push(&mut self, item: T) -> Eval<()> {
        match self {
            Self::Inline { len, items } if usize::from(*len) < MAX_LIST => {
                items[usize::from(*len)] = item;
                *len += 1;
            }
            Self::Inline { .. } => return Err(fault!("a list has more than {} entries", MAX_LIST as i64)),
            Self::Borrowed(items) => *self = Self::collect(items.iter().copied().chain([item]))?,
        }
        Ok(())
    }

    /// The list of `items`, unless there are too many.
    pub fn collect(items: impl IntoIterator<Item = T>) -> Eval<Self> {
        Self::try_collect(items.into_iter().map(Ok))
    }

    /// The list of `items`, unless one fails or there are too many.
    pub fn try_collect(items: impl IntoIterator<Item = Eval<T>>) -> Eval<Self> {
        let mut out = [T::default(); MAX_LIST];
        let mut len = 0;
        for item in items {
            let full = fault!("a list has more than {} entries", MAX_LIST as i64);
            *out.get_mut(len).ok_or(full)? = item?;
            len += 1;
        }
        Ok(Self::Inline { len: len as u8, items: out })
    }

    /// A copy of `items`.
    pub fn of(items: &[T]) -> Eval<Self> {
        Self::collect(items.iter().copied())
    }

    /// `a + b`
    pub fn join(a: &[T], b: &[T]) -> Eval<Self> {
        Self::collect(a.iter().chain(b).copied())
    }

    /// `list[from:to]`
    pub fn slice(list: &[T], from: i64, to: i64) -> Eval<Self> {
        Self::of(part(list, from, to))
    }
}

/// `list[from:to]`, without a copy.
pub fn part<T>(list: &[T], from: i64, to: i64) -> &[T] {
    let len = list.len() as i64;
    let clamp = |at: i64| (if at < 0 { at + len } else { at }).clamp(0, len) as usize;
    list.get(clamp(from)..clamp(to)).unwrap_or_default()
}

/// A caller's floats, as expressions have them.
pub fn widen(values: &[f32]) -> Eval<Floats> {
    Floats::collect(values.iter().map(|value| f64::from(*value)))
}

/// Each int as the nearest float.
pub fn floats(values: &[i64]) -> Eval<Floats> {
    Floats::collect(values.iter().map(|value| super::float(*value)))
}

/// Each float as an int, if all are whole.
pub fn wholes(values: &[f64]) -> Eval<Ints> {
    Ints::try_collect(values.iter().map(|value| whole(*value)))
}

impl<T> Deref for List<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Inline { len, items } => &items[..usize::from(*len)],
            Self::Borrowed(items) => items,
        }
    }
}

impl<T: PartialEq> PartialEq for List<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// Something with a shape, such as the runtime's tensor.
pub trait Shaped {
    fn dims(&self) -> Ints;
}

/// Shapes, wherever they lie.
pub trait ShapeList {
    fn count(&self) -> usize;
    fn shape(&self, index: i64) -> Eval<Ints>;
}

impl<T: Shaped> ShapeList for &[&T] {
    fn count(&self) -> usize {
        self.len()
    }

    fn shape(&self, index: i64) -> Eval<Ints> {
        Ok(super::at(self, index)?.dims())
    }
}

impl ShapeList for Vec<Ints> {
    fn count(&self) -> usize {
        self.len()
    }

    fn shape(&self, index: i64) -> Eval<Ints> {
        super::at(self, index)
    }
}

/// The shapes of a variadic port.
#[derive(Clone, Copy)]
pub enum Shapes<'a> {
    Inputs(&'a dyn ShapeList),
    /// Shapes that an expression lists.
    Lists(&'a [&'a [i64]]),
}

impl Shapes<'_> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Inputs(tensors) => tensors.count(),
            Self::Lists(lists) => lists.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// `shapes[index]`
    pub fn at(self, index: i64) -> Eval<Ints> {
        match self {
            Self::Inputs(tensors) => tensors.shape(index),
            Self::Lists(lists) => Ints::of(super::at(lists, index)?),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = Ints> {
        (0..self.len() as i64).map(move |index| self.at(index).unwrap_or_default())
    }
}

impl fmt::Debug for Shapes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
