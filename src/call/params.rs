//! Writing a pass's params, each checked against its field's type.

use bytemuck::Pod;

use super::Call;
use crate::Result;
use crate::error::error;
use crate::eval::Scalar;

fn narrowed<T: TryFrom<i64>>(name: &str, value: i64) -> Result<T> {
    T::try_from(value).map_err(|_| {
        error!(Unsupported, "{name} is {value}, which doesn't fit the kernel's {}", std::any::type_name::<T>())
    })
}

impl Call<'_> {
    fn param(&mut self, offset: usize, value: impl Pod) -> Result<()> {
        self.work.param(offset, value);
        Ok(())
    }

    fn list<T: Copy>(
        &mut self,
        name: &str,
        offset: usize,
        values: &[T],
        len: usize,
        one: fn(&mut Self, &str, usize, T) -> Result<()>,
    ) -> Result<()> {
        if values.len() > len {
            return Err(error!(Unsupported, "{name} has {} entries, and the kernel takes {len}", values.len()));
        }
        values.iter().enumerate().try_for_each(|(i, value)| one(self, name, offset + 4 * i, *value))
    }

    pub fn param_u32(&mut self, name: &str, offset: usize, value: i64) -> Result<()> {
        self.param(offset, narrowed::<u32>(name, value)?)
    }

    pub fn param_i32(&mut self, name: &str, offset: usize, value: i64) -> Result<()> {
        self.param(offset, narrowed::<i32>(name, value)?)
    }

    pub fn param_f32(&mut self, _: &str, offset: usize, value: f64) -> Result<()> {
        self.param(offset, value as f32)
    }

    pub fn param_i64(&mut self, _: &str, offset: usize, value: i64) -> Result<()> {
        self.param(offset, value)
    }

    pub fn param_bits(&mut self, _: &str, offset: usize, value: Scalar) -> Result<()> {
        self.param(offset, value.bits)
    }

    pub fn param_u32s(&mut self, name: &str, offset: usize, values: &[i64], len: usize) -> Result<()> {
        self.list(name, offset, values, len, Self::param_u32)
    }

    pub fn param_i32s(&mut self, name: &str, offset: usize, values: &[i64], len: usize) -> Result<()> {
        self.list(name, offset, values, len, Self::param_i32)
    }

    pub fn param_f32s(&mut self, name: &str, offset: usize, values: &[f64], len: usize) -> Result<()> {
        self.list(name, offset, values, len, Self::param_f32)
    }
}
