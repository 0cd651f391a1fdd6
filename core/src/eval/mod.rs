//! The values and the checked arithmetic that manifest expressions are folded with and compiled to.

mod arith;
mod list;
mod message;
mod scalar;

use std::fmt;

pub use arith::*;
pub use list::{Floats, Ints, List, MAX_LIST, ShapeList, Shaped, Shapes, floats, part, wholes, widen};
pub use message::{Shown, Text};
pub use scalar::Scalar;

/// The result of an expression.
pub type Eval<T> = Result<T, Fault>;

/// Why an expression has no value. It is `Copy`, as a guard may fail on every call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    message: &'static &'static str,
    values: [i64; 3],
}

impl Fault {
    /// Use [`fault!`](crate::fault). Each `{}` in `message` stands for one of `values`.
    #[inline]
    pub const fn new<const N: usize>(message: &'static &'static str, values: [i64; N]) -> Self {
        const { assert!(N <= 3, "a fault holds at most three values") };
        let mut all = [0; 3];
        let mut i = 0;
        while i < N {
            all[i] = values[i];
            i += 1;
        }
        Self { message, values: all }
    }
}

/// A [`Fault`] with up to three `i64` values: `fault!("axis {} is outside rank {}", axis, rank)`.
#[doc(hidden)]
#[macro_export]
macro_rules! fault {
    ($message:literal $(, $value:expr)* $(,)?) => {
        $crate::eval::Fault::new(&$message, [$($value),*])
    };
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.message.split("{}");
        f.write_str(parts.next().unwrap_or_default())?;
        parts.zip(self.values).try_for_each(|(part, value)| write!(f, "{value}{part}"))
    }
}

/// An expression that is known to fail.
#[inline(always)]
pub fn failed<T>(reason: &'static &'static str) -> Eval<T> {
    Err(Fault::new(reason, []))
}

/// Evaluates `expression`, so that its `?`s end only itself.
#[inline(always)]
pub fn attempt<T>(expression: impl FnOnce() -> Eval<T>) -> Eval<T> {
    expression()
}

/// A value where it lies, since `?` on the value itself would copy all of it. rustc takes far longer over a function.
#[doc(hidden)]
#[macro_export]
macro_rules! __borrowed {
    ($value:ident) => {
        match $value {
            Ok(ref value) => value,
            Err(fault) => return Err(fault.into()),
        }
    };
}
pub use __borrowed as borrowed;

/// Evaluates a guard. One that fails is false.
#[inline(always)]
pub fn holds(guard: impl FnOnce() -> Eval<bool>) -> bool {
    guard().unwrap_or(false)
}
