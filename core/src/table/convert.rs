//! Between the Rust types of builtins and the values of the table. A signature is inferred from its function.

use std::any::Any;
use std::cell::OnceCell;

use super::{Signature, Type, Value};
use crate::eval::{Eval, Ints, List, Scalar, Shapes};
use crate::fault;

/// What a builtin can return, and a record can hold.
pub(super) trait Data: Sized + 'static {
    fn ty() -> Type;
    fn to_value(&self) -> Value;
    fn from_value(value: &Value) -> Eval<Self>;
}

pub(super) fn mistyped<T>() -> Eval<T> {
    Err(fault!("the arguments don't match the builtin's signature"))
}

macro_rules! plain_data {
    ($($type:ty: $variant:ident),*) => {$(
        impl Data for $type {
            fn ty() -> Type {
                Type::$variant
            }

            fn to_value(&self) -> Value {
                Value::$variant(*self)
            }

            fn from_value(value: &Value) -> Eval<Self> {
                if let Value::$variant(value) = value { Ok(*value) } else { mistyped() }
            }
        }

        impl Param<'_> for $type {
            fn ty() -> Type {
                Type::$variant
            }

            fn get(argument: &Argument<'_>) -> Eval<Self> {
                Self::from_value(argument.value)
            }
        }
    )*};
}

plain_data!(bool: Bool, i64: Int, f64: Float, Scalar: Scalar);

fn items<T: Data>(value: &Value) -> Eval<Vec<T>> {
    if let Value::List(items) = value { items.iter().map(T::from_value).collect() } else { mistyped() }
}

macro_rules! list_data {
    ($($item:ty: $variant:ident),*) => {$(
        impl Data for List<'static, $item> {
            fn ty() -> Type {
                Type::$variant
            }

            fn to_value(&self) -> Value {
                Value::List(self.iter().map(Data::to_value).collect())
            }

            fn from_value(value: &Value) -> Eval<Self> {
                Self::of(&items(value)?)
            }
        }

        impl<'a> Param<'a> for &'a [$item] {
            fn ty() -> Type {
                Type::$variant
            }

            fn get(argument: &'a Argument<'_>) -> Eval<Self> {
                Ok(argument.hold(items::<$item>(argument.value)?)?)
            }
        }
    )*};
}

list_data!(i64: Ints, f64: Floats);

/// A value, with room for the Rust form that a builtin borrows.
pub(super) struct Argument<'a> {
    value: &'a Value,
    held: OnceCell<Box<dyn Any>>,
}

impl<'a> Argument<'a> {
    pub fn new(value: &'a Value) -> Self {
        Self { value, held: OnceCell::new() }
    }

    fn hold<T: Any>(&self, value: T) -> Eval<&T> {
        self.held.get_or_init(|| Box::new(value)).downcast_ref().map_or_else(mistyped, Ok)
    }
}

/// What a builtin can take.
pub(super) trait Param<'a>: Sized {
    fn ty() -> Type;
    fn get(argument: &'a Argument<'_>) -> Eval<Self>;
}

impl<'a, T: Data> Param<'a> for &'a T {
    fn ty() -> Type {
        T::ty()
    }

    fn get(argument: &'a Argument<'_>) -> Eval<Self> {
        argument.hold(T::from_value(argument.value)?)
    }
}

impl<'a> Param<'a> for Shapes<'a> {
    fn ty() -> Type {
        Type::Shapes
    }

    fn get(argument: &'a Argument<'_>) -> Eval<Self> {
        Ok(Self::Inputs(argument.hold(items::<Ints>(argument.value)?)?))
    }
}

/// [`Data`], bare or in an [`Eval`].
pub(super) trait Output {
    const FALLIBLE: bool;
    type Data: Data;
    fn into_eval(self) -> Eval<Self::Data>;
}

impl<T: Data> Output for T {
    const FALLIBLE: bool = false;
    type Data = T;

    fn into_eval(self) -> Eval<T> {
        Ok(self)
    }
}

impl<T: Data> Output for Eval<T> {
    const FALLIBLE: bool = true;
    type Data = T;

    fn into_eval(self) -> Self {
        self
    }
}

/// A function whose types expressions have.
pub(super) trait Function<'a, Params> {
    fn signature(self) -> Signature;
    fn apply(self, arguments: &'a [Argument<'_>]) -> Eval<Value>;
}

macro_rules! functions {
    () => {};
    ($($param:ident $argument:ident)+) => {
        impl<'a, Callee: Fn($($param),*) -> R, R: Output, $($param: Param<'a>),*> Function<'a, ($($param,)*)> for Callee {
            fn signature(self) -> Signature {
                Signature { params: vec![$($param::ty()),*], result: R::Data::ty(), fallible: R::FALLIBLE }
            }

            fn apply(self, arguments: &'a [Argument<'_>]) -> Eval<Value> {
                let [$($argument),*] = arguments else { return mistyped() };
                Ok(self($($param::get($argument)?),*).into_eval()?.to_value())
            }
        }
        functions!(@shorter $($param $argument)*);
    };
    (@shorter $param:ident $argument:ident $($rest:tt)*) => {
        functions!($($rest)*);
    };
}

functions!(A a B b C c D d E e F f G g H h);

/// The type of the member that `_get` reads.
pub(super) fn member_type<R, T: Data>(_get: fn(&R) -> &T) -> Type {
    T::ty()
}

/// The member `name` of a record.
pub(super) fn member<T: Data>(record: &Value, name: &str) -> Eval<T> {
    let Value::Record(members) = record else { return mistyped() };
    members.iter().find(|(own, _)| *own == name).map_or_else(mistyped, |(_, value)| T::from_value(value))
}
