//! Between [`Value`]s and the types that a model's `run` takes and gives.

use std::any::Any;
use std::cell::OnceCell;
use std::future::ready;
use std::pin::Pin;

use opkiln::__private::model::{element, read};
use opkiln::small::{F4E2M1, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0, I2, I4, U2, U4};
use opkiln::{Gpu, Result, Storable, Tensor, bf16, f16};

use crate::value::{Array, Numbers, Value};

/// A value that suits its port. It is uploaded once, however many runs take it.
pub struct Input {
    gpu: Gpu,
    value: Value,
    converted: OnceCell<Box<dyn Any>>,
}

impl Input {
    pub fn new(gpu: &Gpu, value: Value) -> Self {
        Self { gpu: gpu.clone(), value, converted: OnceCell::new() }
    }

    #[allow(dead_code, reason = "a model may have no inputs")]
    pub fn get<'a, P: Parameter<'a>>(&'a self) -> Result<P> {
        P::of(self)
    }

    fn list<T: 'static>(&self, convert: impl FnOnce() -> Result<Vec<T>>) -> Result<&[T]> {
        if self.converted.get().is_none() {
            _ = self.converted.set(Box::new(convert()?));
        }
        Ok(self.converted.get().and_then(|any| any.downcast_ref::<Vec<T>>()).expect("a port has one type"))
    }
}

fn elements<T: Storable>(array: &Array) -> Vec<T> {
    match &array.numbers {
        Numbers::Ints(all) => all.iter().copied().map(element).collect(),
        Numbers::Floats(all) => all.iter().copied().map(element).collect(),
    }
}

pub trait Parameter<'a>: Sized {
    fn of(input: &'a Input) -> Result<Self>;
}

impl<'a, T: Storable> Parameter<'a> for &'a [Tensor<T>] {
    fn of(input: &'a Input) -> Result<Self> {
        let upload = |array: &Array| Tensor::from_slice(&input.gpu, &elements(array), &array.shape);
        input.list(|| input.value.arrays().iter().map(upload).collect())
    }
}

impl<'a, T: Storable> Parameter<'a> for &'a Tensor<T> {
    fn of(input: &'a Input) -> Result<Self> {
        <&[Tensor<T>]>::of(input).map(|all| &all[0])
    }
}

impl<'a, P: Parameter<'a>> Parameter<'a> for Option<P> {
    fn of(input: &'a Input) -> Result<Self> {
        (!matches!(input.value, Value::Nothing)).then(|| P::of(input)).transpose()
    }
}

fn doubles(array: &Array) -> Vec<f64> {
    if let Numbers::Floats(all) = &array.numbers { all.clone() } else { Vec::new() }
}

macro_rules! host_parameters {
    ($convert:ident: $($type:ty)*) => {$(
        impl<'a> Parameter<'a> for &'a [$type] {
            fn of(input: &'a Input) -> Result<Self> {
                input.list(|| Ok($convert(&input.value.arrays()[0])))
            }
        }

        impl<'a> Parameter<'a> for $type {
            fn of(input: &'a Input) -> Result<Self> {
                <&[$type]>::of(input).map(|all| all[0])
            }
        }
    )*};
}
host_parameters!(elements: f32 f16 bool i8 u8 i16 u16 i32 u32 i64 u64);
host_parameters!(elements: bf16 I4 U4 I2 U2 F8E4M3Fn F8E4M3Fnuz F8E5M2 F8E5M2Fnuz F8E8M0 F4E2M1);
host_parameters!(doubles: f64);

type Reading<'a> = Pin<Box<dyn Future<Output = Result<Value>> + 'a>>;

pub trait Output {
    fn read(&self) -> Reading<'_>;

    #[cfg(not(target_family = "wasm"))]
    fn download(&self) -> Result<Value> {
        pollster::block_on(self.read())
    }
}

#[allow(dead_code, reason = "a build may have no models")]
pub fn boxed(output: impl Output + 'static) -> Box<dyn Output> {
    Box::new(output)
}

async fn download<T: Storable>(tensor: &Tensor<T>) -> Result<Array> {
    let numbers = match T::KIND.is_float() {
        true => Numbers::Floats(read(tensor, true).await?),
        false => Numbers::Ints(read(tensor, true).await?),
    };
    Ok(Array { dtype: Some(T::KIND), shape: tensor.shape().to_vec(), numbers })
}

impl<T: Storable> Output for Tensor<T> {
    fn read(&self) -> Reading<'_> {
        Box::pin(async { download(self).await.map(Value::Tensor) })
    }
}

impl<T: Storable> Output for Vec<Tensor<T>> {
    fn read(&self) -> Reading<'_> {
        Box::pin(async move {
            let mut arrays = Vec::new();
            for tensor in self {
                arrays.push(download(tensor).await?);
            }
            Ok(Value::Sequence(arrays))
        })
    }
}

/// Its shape is the port's.
impl Output for Vec<f64> {
    fn read(&self) -> Reading<'_> {
        let array = Array { dtype: None, shape: vec![self.len()], numbers: Numbers::Floats(self.clone()) };
        Box::pin(ready(Ok(Value::Tensor(array))))
    }
}

impl<O: Output> Output for Option<O> {
    fn read(&self) -> Reading<'_> {
        self.as_ref().map_or_else(|| Box::pin(ready(Ok(Value::Nothing))), O::read)
    }
}
