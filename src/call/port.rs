//! An op's ports, and checking a call's tensors against them.

use super::Tensors;
use crate::error::error;
use crate::{DType, Gpu, Result};

pub struct OpInfo {
    pub name: &'static str,
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
}

/// An input or an output of an op.
#[derive(Debug)]
pub struct Port {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub onnx: &'static str,
    #[doc(hidden)]
    pub dtype: TypeRef,
    #[doc(hidden)]
    pub optional: bool,
    #[doc(hidden)]
    pub variadic: bool,
    #[doc(hidden)]
    pub host: bool,
    /// Whether kernels get its packed dtype as it lies.
    #[doc(hidden)]
    pub raw: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeRef {
    Var(usize),
    Fixed(DType),
    None,
}

impl TypeRef {
    pub(crate) fn resolve(self, types: &[DType]) -> Option<DType> {
        match self {
            Self::Var(var) => Some(types[var]),
            Self::Fixed(dtype) => Some(dtype),
            Self::None => None,
        }
    }
}

impl OpInfo {
    /// Checks that the tensors have their ports' dtypes and are on one device, and gives that.
    pub(super) fn check<'a>(
        &self,
        types: &[DType],
        mut gpu: Option<&'a Gpu>,
        inputs: Tensors<'a>,
        targets: Tensors<'a>,
    ) -> Result<&'a Gpu> {
        if let Some((port, _)) =
            self.inputs.iter().zip(inputs).find(|(port, tensors)| port.variadic && tensors.is_empty())
        {
            return Err(error!(Invalid, "the input {} needs at least one tensor", port.name));
        }
        for (port, tensors) in self.inputs.iter().zip(inputs).chain(self.outputs.iter().zip(targets)) {
            for tensor in *tensors {
                if let Some(wanted) = port.dtype.resolve(types).filter(|wanted| *wanted != tensor.dtype()) {
                    return Err(error!(Invalid, "{} is {}, and must be {wanted} here", port.name, tensor.dtype()));
                }
                let first = *gpu.get_or_insert(tensor.gpu());
                if first != tensor.gpu() {
                    return Err(error!(
                        Invalid,
                        "{} is on another device, {:?}, than the call's {first:?}",
                        port.name,
                        tensor.gpu()
                    ));
                }
            }
        }
        gpu.ok_or_else(|| error!(Invalid, "the call has no tensor to tell its device"))
    }

    /// The inputs' dtypes and shapes, for the end of a message.
    #[cold]
    pub(super) fn describe(&self, inputs: Tensors<'_>) -> String {
        let given = self.inputs.iter().zip(inputs).filter_map(|(port, tensors)| match tensors {
            [] => None,
            [tensor] => Some(format!("{}: {tensor:?}", port.name)),
            _ => Some(format!(
                "{}: {:?}{}",
                port.name,
                &tensors[..tensors.len().min(8)],
                if tensors.len() > 8 { " and more" } else { "" }
            )),
        });
        Some(given.collect::<Vec<_>>().join(", "))
            .filter(|given| !given.is_empty())
            .map(|given| format!(" ({given})"))
            .unwrap_or_default()
    }
}
