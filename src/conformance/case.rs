//! Cases, and reading them from JSON.

use std::path::Path;

use serde_json::Value as Json;

use super::{Array, Number};
use crate::error::error;
use crate::{DType, Error, ErrorKind, Result};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Beyond any device's tensors, and so a mistake.
const MAX_ELEMENTS: usize = 1 << 32;

/// One call of an op, and what it must give.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The op's name, with or without its domain.
    pub op: String,
    /// The case's name.
    pub name: String,
    /// The attributes, by name.
    pub attrs: Vec<(String, Attribute)>,
    /// The inputs, by port. A variadic port comes once for each tensor.
    pub inputs: Vec<(String, Array)>,
    /// The outputs, likewise.
    pub outputs: Vec<(String, Expected)>,
}

/// An attribute's value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attribute {
    /// A number, a bool or a dtype's code.
    Number(Number),
    /// A list of numbers.
    List(Vec<Number>),
    /// A string.
    Text(String),
    /// A tensor of one element.
    Tensor(Array),
}

/// What an output must be. Whatever is `None` comes from the reference.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Expected {
    /// The dtype.
    pub dtype: Option<DType>,
    /// The shape.
    pub shape: Option<Vec<usize>>,
    /// The values.
    pub values: Option<Array>,
    /// The error that any element may have.
    pub tolerance: f64,
    /// The further error that an element may have, as a share of its expected size.
    pub rel_tolerance: f64,
}

impl<N: Into<Number>> From<N> for Attribute {
    fn from(number: N) -> Self {
        Self::Number(number.into())
    }
}

impl<N: Into<Number>> From<Vec<N>> for Attribute {
    fn from(numbers: Vec<N>) -> Self {
        Self::List(numbers.into_iter().map(Into::into).collect())
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<DType> for Attribute {
    fn from(dtype: DType) -> Self {
        dtype.onnx_code().into()
    }
}

impl From<Array> for Attribute {
    fn from(array: Array) -> Self {
        Self::Tensor(array)
    }
}

/// A failure, which each caller prefixes with where it is.
type Parsed<T> = std::result::Result<T, String>;

fn within<T>(place: impl std::fmt::Display, parsed: Parsed<T>) -> Parsed<T> {
    parsed.map_err(|why| format!("{place}: {why}"))
}

impl Case {
    /// A case of `op` with nothing in it yet.
    pub fn new(op: &str) -> Self {
        Self { op: op.to_owned(), name: String::new(), attrs: Vec::new(), inputs: Vec::new(), outputs: Vec::new() }
    }

    /// The cases of a test.json or a bench.json. If the file names no `op`, its folder does.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let bad =
            |why: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, format_args!("{}: {why}", path.display()));
        let size = path.metadata().map_err(|why| bad(&why))?.len();
        if size > MAX_FILE_BYTES {
            return Err(error!(Unsupported, "{} has {size} bytes, and the limit is {MAX_FILE_BYTES}", path.display()));
        }
        let bytes = std::fs::read(path).map_err(|why| bad(&why))?;
        let file: Json = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
            .map_err(|why| bad(&format_args!("this isn't JSON: {why}")))?;
        let op = file["op"].as_str().or_else(|| path.parent()?.file_name()?.to_str()).unwrap_or_default();
        let cases = file["cases"].as_array().ok_or_else(|| bad(&"there is no list of \"cases\""))?;
        let case = |(i, json): (usize, &Json)| {
            let name = json["name"].as_str().map_or_else(|| format!("#{}", i + 1), str::to_owned);
            within(format_args!("case {name}"), Self::parse(op, name.clone(), json)).map_err(|why| bad(&why))
        };
        cases.iter().enumerate().map(case).collect()
    }

    fn parse(op: &str, name: String, json: &Json) -> Parsed<Self> {
        let mut case = Self { name, ..Self::new(op) };
        for (key, value) in entries(json, "attrs")? {
            case.attrs.push((key.clone(), within(key, attribute(value))?));
        }
        for (port, tensor) in ports(json, "inputs")? {
            // Inputs with no seed of their own still differ from each other.
            let seed = tensor["seed"].as_u64().unwrap_or(0x5eed + case.inputs.len() as u64);
            let array = layout(tensor).and_then(|(dtype, shape)| match tensor.get("data") {
                Some(data) => values(dtype, &shape, data),
                None => random(dtype, &shape, seed, tensor),
            });
            case.inputs.push((port.clone(), within(port, array)?));
        }
        for (port, tensor) in ports(json, "outputs")? {
            case.outputs.push((port.clone(), within(port, expected(tensor))?));
        }
        Ok(case)
    }
}

fn entries<'a>(json: &'a Json, key: &str) -> Parsed<impl Iterator<Item = (&'a String, &'a Json)> + use<'a>> {
    match &json[key] {
        Json::Null | Json::Object(_) => {
            Ok(json[key].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()))
        }
        _ => Err(format!("\"{key}\" must be an object")),
    }
}

fn ports<'a>(json: &'a Json, key: &str) -> Parsed<impl Iterator<Item = (&'a String, &'a Json)> + use<'a>> {
    let tensors = |json: &'a Json| json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    Ok(entries(json, key)?.flat_map(move |(port, json)| tensors(json).iter().map(move |tensor| (port, tensor))))
}

fn number(json: &Json) -> Parsed<Number> {
    let number = match json {
        Json::Number(number) => number.as_i128().map(Number::Int).or(number.as_f64().map(Number::Float)),
        Json::Bool(value) => Some((*value).into()),
        Json::String(text) if ["NaN", "Infinity", "-Infinity"].contains(&text.as_str()) => {
            text.parse().ok().map(Number::Float)
        }
        // JavaScript writes 64-bit integers as strings.
        Json::String(text) => text.parse().ok().map(Number::Int),
        _ => None,
    };
    number.ok_or_else(|| format!("expected a number, found {json}"))
}

/// A number that a `dtype` can hold.
fn element(json: &Json, dtype: DType) -> Parsed<Number> {
    let number = number(json)?;
    let stored = number.to(dtype);
    let fits = dtype.is_float() || (stored.int() == number.int() && stored.float() == number.float());
    if fits { Ok(stored) } else { Err(format!("{number} isn't a value of {dtype}")) }
}

fn attribute(json: &Json) -> Parsed<Attribute> {
    Ok(match json {
        Json::String(text) if number(json).is_err() => Attribute::Text(text.clone()),
        Json::Array(items) => Attribute::List(items.iter().map(number).collect::<Parsed<_>>()?),
        Json::Object(_) => {
            Attribute::Tensor(layout(json).and_then(|(dtype, shape)| values(dtype, &shape, &json["data"]))?)
        }
        _ => Attribute::Number(number(json)?),
    })
}

fn dtype(json: &Json) -> Parsed<DType> {
    json.as_str().and_then(DType::from_name).ok_or_else(|| format!("the dtype {json} is none of opkiln's"))
}

fn shape(json: &Json) -> Parsed<Vec<usize>> {
    let dims = json
        .as_array()
        .and_then(|dims| dims.iter().map(|dim| dim.as_u64()?.try_into().ok()).collect::<Option<Vec<usize>>>());
    let dims = dims.ok_or_else(|| format!("the shape {json} isn't a list of lengths"))?;
    let count = dims.iter().try_fold(1usize, |count, dim| count.checked_mul(*dim.max(&1)));
    if count.is_none_or(|count| count > MAX_ELEMENTS) {
        return Err(format!("the shape {json} has more than {MAX_ELEMENTS} elements"));
    }
    Ok(dims)
}

fn layout(tensor: &Json) -> Parsed<(DType, Vec<usize>)> {
    Ok((dtype(&tensor["dtype"])?, shape(&tensor["shape"])?))
}

fn values(dtype: DType, shape: &[usize], data: &Json) -> Parsed<Array> {
    let count: usize = shape.iter().product();
    let list = || {
        data["values"].as_array().ok_or("\"values\" must be a list")?.iter().map(|json| element(json, dtype)).collect()
    };
    let cycled: Parsed<Vec<Number>> = match data["kind"].as_str() {
        Some("values" | "cycle") => list(),
        Some("constant") => Ok(vec![element(&data["value"], dtype)?]),
        Some("linspace") => {
            let (start, end) = (number(&data["start"])?.float(), number(&data["end"])?.float());
            let steps = count.saturating_sub(1).max(1) as f64;
            return Ok(Array::from_fn(dtype, shape, move |i| start + (end - start) * i as f64 / steps));
        }
        _ => Err(format!("the data's kind is {}, not values, cycle, constant or linspace", data["kind"])),
    };
    let cycled = cycled?;
    if (data["kind"] == "values" && cycled.len() != count) || (cycled.is_empty() && count > 0) {
        return Err(format!("the shape {shape:?} has {count} elements, and the data has {}", cycled.len()));
    }
    Ok(Array::from_fn(dtype, shape, move |i| cycled[i % cycled.len()]))
}

fn random(dtype: DType, shape: &[usize], seed: u64, tensor: &Json) -> Parsed<Array> {
    let setting = |key: &str| tensor.get(key).map(|json| within(key, number(json))).transpose();
    let (low, high) = (setting("low")?, setting("high")?);
    let is_uniform = !dtype.is_float() || low.or(high).is_some();
    let (least, most) = match dtype {
        DType::F32 | DType::F16 | DType::Bool => (0, 1),
        _ if dtype.is_signed() => (-(1i128 << (dtype.bits() - 1)), (1i128 << (dtype.bits() - 1)) - 1),
        _ => (0, (1i128 << dtype.bits()) - 1),
    };
    Ok(match tensor["dist"].as_str().unwrap_or(if is_uniform { "uniform" } else { "normal" }) {
        "normal" => Array::normal(
            dtype,
            shape,
            seed,
            setting("mean")?.map_or(0.0, Number::float),
            setting("scale")?.map_or(1.0, Number::float),
        ),
        "uniform" => Array::uniform(dtype, shape, seed, low.unwrap_or(least.into()), high.unwrap_or(most.into())),
        "permutation" => Array::permutation(dtype, shape, seed),
        other => return Err(format!("the dist is {other:?}, not normal, uniform or permutation")),
    })
}

fn expected(tensor: &Json) -> Parsed<Expected> {
    let tolerance = |key: &str| tensor.get(key).map_or(Ok(0.0), |json| within(key, number(json)).map(Number::float));
    let values = tensor.get("data").map(|data| layout(tensor).and_then(|(dtype, shape)| values(dtype, &shape, data)));
    Ok(Expected {
        dtype: tensor.get("dtype").map(dtype).transpose()?,
        shape: tensor.get("shape").map(shape).transpose()?,
        values: values.transpose()?,
        tolerance: tolerance("tolerance")?,
        rel_tolerance: tolerance("relTolerance")?,
    })
}
