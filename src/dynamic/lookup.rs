//! How generated code takes its arguments out of [`Args`].

use super::args::Kind;
use super::{Args, Op, Port, Value, position};
use crate::call::TypeRef;
use crate::call::support::Stored;
use crate::error::error;
use crate::eval::{Scalar, whole};
use crate::tensor::RawTensor;
use crate::{DType, Result};

/// Arguments whose names are all the op's.
pub struct Lookup<'a> {
    op: &'a Op,
    args: &'a Args,
}

pub trait FromValue: Sized {
    const WHAT: &str;

    fn from_value(value: &Value) -> Option<Self>;
}

macro_rules! from_value {
    ($($type:ty, $what:literal, |$kind:ident| $convert:expr;)*) => {$(
        impl FromValue for $type {
            const WHAT: &str = $what;

            fn from_value(Value($kind): &Value) -> Option<Self> {
                $convert
            }
        }
    )*};
}

fn ints(kind: &Kind) -> Option<Stored<i64>> {
    match kind {
        Kind::Ints(values) => Some(values[..].into()),
        // ONNX has a few counts, such as OneHot's depth, in any dtype.
        Kind::Floats(values) => values.iter().map(|value| whole((*value).into()).ok()).collect(),
        Kind::Element(scalar) => {
            Some([scalar.integer().map_or(whole(scalar.float()).ok(), |int| int.try_into().ok())?][..].into())
        }
        _ => None,
    }
}

fn floats(kind: &Kind) -> Option<Stored<f32>> {
    match kind {
        Kind::Ints(values) => Some(values.iter().map(|value| *value as f32).collect()),
        Kind::Floats(values) => Some(values[..].into()),
        Kind::Element(scalar) => Some([scalar.float() as f32][..].into()),
        _ => None,
    }
}

fn number(kind: &Kind) -> Option<f64> {
    let integer = match kind {
        Kind::Ints(values) => only(values).map(i128::from),
        Kind::Element(scalar) => scalar.integer(),
        _ => None,
    };
    match integer {
        Some(integer) => (integer.abs() <= 1 << 53).then_some(integer as f64),
        None => only(&floats(kind)?).map(f64::from),
    }
}

fn only<T: Copy>(values: &[T]) -> Option<T> {
    if let [value] = values { Some(*value) } else { None }
}

from_value! {
    Stored<i64>, "a list of integers", |kind| ints(kind);
    Stored<f32>, "a list of numbers", |kind| floats(kind);
    i64, "one integer", |kind| only(&ints(kind)?);
    f32, "one number", |kind| only(&floats(kind)?);
    f64, "one number, within 2^53 if it is an integer", |kind| number(kind);
    bool, "0 or 1", |kind| only(&ints(kind)?).filter(|value| (0..=1).contains(value)).map(|value| value == 1);
    String, "a string", |kind| if let Kind::Text(text) = kind { Some(text.clone()) } else { None };
    Vec<String>, "a list of strings", |kind| if let Kind::Texts(texts) = kind { Some(texts.clone()) } else { None };
    Scalar, "one element with a dtype", |kind| if let Kind::Element(scalar) = kind { Some(*scalar) } else { None };
    RawTensor, "a tensor", |kind| if let Kind::Tensor(tensor) = kind { Some(tensor.0.clone()) } else { None };
}

/// `value`, or an error that names what is missing.
pub fn required<T>(what: &str, name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| error!(Invalid, "the {what} {name} is required"))
}

fn convert<'v, T: FromValue>(name: &str, mut values: impl Iterator<Item = &'v Value>) -> Result<Option<T>> {
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(value), None) => T::from_value(value)
            .map(Some)
            .ok_or_else(|| error!(Invalid, "{name} must be {}, and is {:?}", T::WHAT, value.0)),
        _ => Err(error!(Invalid, "{name} is given more than once")),
    }
}

fn at_port<'v, T>(ports: &'v [Port], port: usize, given: &'v [(String, T)]) -> impl Iterator<Item = &'v T> {
    given.iter().filter(move |(name, _)| position(ports, name) == Some(port)).map(|(_, value)| value)
}

impl<'a> Lookup<'a> {
    pub(super) fn new(op: &'a Op, args: &'a Args) -> Result<Self> {
        let unknown =
            |what: &str, name: &str, known: Vec<&str>| error!(Invalid, "there is no {what} {name}, only {known:?}");
        let names = |ports: &[Port]| ports.iter().map(|port| port.name).collect();
        if let Some((name, _)) = args.inputs.iter().find(|(name, _)| position(op.inputs(), name).is_none()) {
            return Err(unknown("input", name, names(op.inputs())));
        }
        if let Some((name, _)) = args.outputs.iter().find(|(name, _)| position(op.outputs(), name).is_none()) {
            return Err(unknown("output", name, names(op.outputs())));
        }
        if let Some((name, _)) =
            args.attributes.iter().find(|(name, _)| op.attributes.iter().all(|(known, _)| known != name))
        {
            return Err(unknown("attribute", name, op.attributes.iter().map(|(name, _)| *name).collect()));
        }
        Ok(Self { op, args })
    }

    fn values(&self, input: usize) -> impl Iterator<Item = &'a Value> + use<'a> {
        at_port(self.op.inputs(), input, &self.args.inputs)
    }

    pub fn input<T: FromValue>(&self, input: usize) -> Result<Option<T>> {
        convert(self.op.inputs()[input].name, self.values(input))
    }

    /// The tensors of a required input.
    pub fn tensors(&self, input: usize) -> Result<Vec<&'a RawTensor>> {
        let port = &self.op.inputs()[input];
        if !port.variadic {
            required::<RawTensor>("input", port.name, self.input(input)?)?;
        }
        let tensor = |value: &'a Value| match &value.0 {
            Kind::Tensor(tensor) => Ok(&tensor.0),
            other => Err(error!(Invalid, "{} must be tensors, and holds {other:?}", port.name)),
        };
        self.values(input).map(tensor).collect()
    }

    pub fn attribute<T: FromValue>(&self, name: &str) -> Result<Option<T>> {
        convert(name, self.args.attributes.iter().filter(|(own, _)| own == name).map(|(_, value)| value))
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.attribute::<String>(name)? else { return Ok(None) };
        let found = choices.iter().find(|(own, _)| *own == text).map(|(_, choice)| Some(*choice));
        found.ok_or_else(|| {
            error!(
                Invalid,
                "{name} is {text:?}, not one of {:?}",
                choices.iter().map(|choice| choice.0).collect::<Vec<_>>()
            )
        })
    }

    /// Where each of a list's strings is among `choices`.
    pub fn positions(&self, name: &str, choices: &[&str]) -> Result<Option<Stored<i64>>> {
        let position = |text: &String| match choices.iter().position(|choice| choice == text) {
            Some(position) => Ok(position as i64),
            None => Err(error!(Invalid, "{name} has {text:?}, not one of {choices:?}")),
        };
        self.attribute::<Vec<String>>(name)?.map(|texts| texts.iter().map(position).collect()).transpose()
    }

    pub fn bytes(&self, name: &str) -> Result<Option<Stored<i64>>> {
        Ok(self.attribute::<String>(name)?.map(|text| text.bytes().map(i64::from).collect()))
    }

    pub fn wants(&self, output: usize) -> bool {
        at_port(self.op.outputs(), output, &self.args.outputs).next().is_some()
    }

    /// The caller's tensors for each output, or nothing if there are none.
    pub(super) fn targets(&self) -> Result<Vec<Vec<&'a RawTensor>>> {
        if self.args.outputs.iter().all(|(_, target)| target.is_none()) {
            return Ok(Vec::new());
        }
        let targets = self.op.outputs().iter().enumerate().map(|(i, port)| {
            let tensors: Vec<_> =
                at_port(self.op.outputs(), i, &self.args.outputs).flatten().map(|tensor| &tensor.0).collect();
            let fits = port.variadic || tensors.len() == 1 || (port.optional && tensors.is_empty());
            if fits {
                Ok(tensors)
            } else {
                Err(error!(Invalid, "the output {} needs one tensor, and has {}", port.name, tensors.len()))
            }
        });
        targets.collect()
    }

    /// The dtype of each type variable: from an input, else from an attribute or an output, else the default.
    pub fn types<const N: usize>(&self) -> Result<[DType; N]> {
        let mut bound = [None; N];
        let dtype_of = |value: &Value| match &value.0 {
            Kind::Tensor(tensor) => Some(tensor.dtype()),
            Kind::Element(scalar) => Some(scalar.dtype),
            _ => None,
        };
        for (i, port) in self.op.inputs().iter().enumerate() {
            if let TypeRef::Var(var) = port.dtype {
                bound[var] = bound[var].or(self.values(i).find_map(dtype_of));
            }
        }
        for (name, value) in &self.args.attributes {
            let Some((_, TypeRef::Var(var))) = self.op.attributes.iter().find(|(own, _)| own == name) else { continue };
            if dtype_of(value).is_none() && self.op.elements.contains(&name.as_str()) {
                continue;
            }
            let code = i64::from_value(value);
            let dtype = match dtype_of(value).or(code.and_then(DType::from_onnx_code)) {
                Some(dtype) => dtype,
                // ONNX's code for no dtype at all.
                None if code == Some(0) => continue,
                None => return Err(error!(Unsupported, "{name} is {:?}, which is none of opkiln's dtypes", value.0)),
            };
            if let Some(other) = bound[*var].replace(dtype).filter(|other| *other != dtype) {
                return Err(error!(Invalid, "{name} says {dtype}, and an input says {other}"));
            }
        }
        for (port, targets) in self.op.outputs().iter().zip(self.targets()?) {
            if let TypeRef::Var(var) = port.dtype {
                bound[var] = bound[var].or(targets.first().map(|target| target.dtype()));
            }
        }
        let mut types = [DType::F32; N];
        for (var, dtype) in types.iter_mut().enumerate() {
            let mut defaults = std::iter::successors(Some(TypeRef::Var(var)), |link| match link {
                TypeRef::Var(var) => Some(self.op.type_defaults[*var]),
                _ => None,
            });
            let settle = |link| if let TypeRef::Var(var) = link { bound[var] } else { link.resolve(&[]) };
            *dtype = defaults.by_ref().take(N + 1).find_map(settle).ok_or_else(|| self.unbound(var))?;
        }
        Ok(types)
    }

    fn unbound(&self, var: usize) -> crate::Error {
        let input = self.op.inputs().iter().find(|port| !port.optional && port.dtype == TypeRef::Var(var));
        match (input, self.op.attributes.iter().find(|(_, own)| *own == TypeRef::Var(var))) {
            (Some(port), _) => error!(Invalid, "the input {} is required, with a dtype", port.name),
            (_, Some((name, _))) => error!(Invalid, "the attribute {name} is required"),
            _ => error!(Invalid, "nothing gives the dtype of an output"),
        }
    }
}
