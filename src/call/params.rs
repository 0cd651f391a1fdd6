//! Writing a pass's params, each checked against its field's type.
//!
//! A failure waits for the pass's launch. Each `?` in generated code costs build time, and params are most of that code.

use bytemuck::Pod;

use super::Call;
use crate::Result;
use crate::error::error;
use crate::eval::{Eval, Scalar};

fn narrowed<T: TryFrom<i64>>(name: &str, value: i64) -> Result<T> {
    T::try_from(value).map_err(|_| {
        error!(Unsupported, "{name} is {value}, which doesn't fit the kernel's {}", std::any::type_name::<T>())
    })
}

impl Call<'_> {
    fn param(&mut self, offset: usize, value: Result<impl Pod>) {
        match value {
            Ok(value) => self.work.param(offset, value),
            Err(error) => self.refuse_param(error),
        }
    }

    #[cold]
    fn refuse_param(&mut self, error: crate::Error) {
        self.bad_param.get_or_insert(error);
    }

    fn list<T: Copy>(
        &mut self,
        name: &str,
        offset: usize,
        values: &[T],
        len: usize,
        one: fn(&mut Self, &str, usize, T),
    ) {
        if values.len() > len {
            return self.refuse_param(error!(
                Unsupported,
                "{name} has {} entries, and the kernel takes {len}",
                values.len()
            ));
        }
        values.iter().enumerate().for_each(|(i, value)| one(self, name, offset + 4 * i, *value));
    }

    pub fn param_u32(&mut self, name: &str, offset: usize, value: i64) {
        self.param(offset, narrowed::<u32>(name, value));
    }

    pub fn try_param_u32(&mut self, name: &str, offset: usize, value: Eval<i64>) {
        match value {
            Ok(value) => self.param_u32(name, offset, value),
            Err(fault) => self.refuse_param(fault.into()),
        }
    }

    pub fn param_i32(&mut self, name: &str, offset: usize, value: i64) {
        self.param(offset, narrowed::<i32>(name, value));
    }

    pub fn param_f32(&mut self, _name: &str, offset: usize, value: f64) {
        self.work.param(offset, value as f32);
    }

    pub fn param_i64(&mut self, _name: &str, offset: usize, value: i64) {
        self.work.param(offset, value);
    }

    pub fn param_bits(&mut self, _name: &str, offset: usize, value: Scalar) {
        self.work.param(offset, value.kernel_bits());
    }

    pub fn param_u32s(&mut self, name: &str, offset: usize, values: &[i64], len: usize) {
        self.list(name, offset, values, len, Self::param_u32);
    }

    pub fn param_i32s(&mut self, name: &str, offset: usize, values: &[i64], len: usize) {
        self.list(name, offset, values, len, Self::param_i32);
    }

    pub fn param_f32s(&mut self, name: &str, offset: usize, values: &[f64], len: usize) {
        self.list(name, offset, values, len, Self::param_f32);
    }
}
