//! A tensor in a case file: its dtype, its shape and where its values come from.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use serde_json::Value as Json;

use super::keys::{self, Parsed, Unknown, brief, expected, typed, within};
use super::{Array, Attribute, Expected, Number};
use crate::DType;

/// Beyond any device's tensors, and so a mistake.
const MAX_ELEMENTS: u64 = 1 << 32;
/// A shuffle is the one kind of data that is held in full.
const MAX_SHUFFLED: usize = 1 << 26;
const MAX_RANK: usize = 64;
/// How the names of ONNX's other dtypes start.
const OTHER_DTYPES: [&str; 10] =
    ["float64", "double", "bfloat16", "string", "complex", "float8", "float4", "int4", "uint4", "int2"];

/// Reads the tensors of one file.
pub(super) struct Reader<'a> {
    fixtures: &'a Json,
    /// Each fixture is read once for each dtype, however many cases name it.
    lists: HashMap<(&'a str, &'a str), Arc<[Number]>>,
    pub unknown: Unknown,
    /// Whether there was data by a formula that upstream hasn't published.
    pub saw_waves: bool,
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
    number.ok_or_else(|| expected("a number", json))
}

fn setting(object: &Json, key: &str) -> Parsed<Option<Number>> {
    typed(object, key, "a number", |json| number(json).ok())
}

/// A number that a `dtype` can hold.
pub(super) fn exactly(number: Number, dtype: DType) -> Parsed<Number> {
    let stored = number.to(dtype);
    let fits = dtype.is_float() || (stored.int() == number.int() && stored.float() == number.float());
    if fits { Ok(stored) } else { Err(format!("{number} isn't a value of {dtype}")) }
}

fn dtype(tensor: &Json) -> Parsed<Option<DType>> {
    typed(tensor, "dtype", "one of opkiln's dtypes", |json| DType::from_name(json.as_str()?))
}

/// The tensor's dtype, if it is one that ONNX has and opkiln lacks.
pub(super) fn foreign_dtype(tensor: &Json) -> Option<&str> {
    tensor["dtype"].as_str().filter(|name| OTHER_DTYPES.iter().any(|other| name.starts_with(other)))
}

fn shape(tensor: &Json) -> Parsed<Option<Vec<usize>>> {
    let lengths = |json: &Json| json.as_array()?.iter().map(|dim| dim.as_u64()?.try_into().ok()).collect();
    let Some(dims): Option<Vec<usize>> = typed(tensor, "shape", "a list of lengths", lengths)? else { return Ok(None) };
    if dims.len() > MAX_RANK {
        return Err(format!("the shape has rank {}, and the limit is {MAX_RANK}", dims.len()));
    }
    let count = dims.iter().try_fold(1usize, |count, dim| count.checked_mul(*dim.max(&1)));
    if count.is_none_or(|count| count as u64 > MAX_ELEMENTS) {
        return Err(format!("the shape {} has more than {MAX_ELEMENTS} elements", brief(&tensor["shape"])));
    }
    Ok(Some(dims))
}

fn layout(tensor: &Json) -> Parsed<(DType, Vec<usize>)> {
    Ok((dtype(tensor)?.ok_or("\"dtype\" is missing")?, shape(tensor)?.ok_or("\"shape\" is missing")?))
}

/// The `tolerance` and `relTolerance` of a case or an output, over those of what it is in.
pub(super) fn tolerances(object: &Json, outer: [f64; 2]) -> Parsed<[f64; 2]> {
    let size = |json: &Json| number(json).ok().map(Number::float).filter(|size| *size >= 0.0 && !json.is_boolean());
    let own = |key| typed(object, key, "a number from 0 up", size);
    Ok([own("tolerance")?.unwrap_or(outer[0]), own("relTolerance")?.unwrap_or(outer[1])])
}

impl<'a> Reader<'a> {
    pub fn new(fixtures: &'a Json) -> Self {
        Self { fixtures, lists: HashMap::new(), unknown: Unknown::default(), saw_waves: false }
    }

    /// `seed` serves a random input that has none of its own.
    pub fn input(&mut self, tensor: &'a Json, seed: u64) -> Parsed<Array> {
        self.unknown.check(tensor, keys::INPUT)?;
        let seed = typed(tensor, "seed", "a whole number from 0 up", Json::as_u64)?.unwrap_or(seed);
        if tensor.get("data").is_some() { self.data(tensor) } else { random(tensor, seed) }
    }

    pub fn output(&mut self, tensor: &'a Json, outer: [f64; 2]) -> Parsed<Expected> {
        self.unknown.check(tensor, keys::OUTPUT)?;
        typed(tensor, "allowNaN", "true or false", Json::as_bool)?;
        // Upstream's benchmarks say so of an output.
        typed(tensor, "dist", "\"empty\", since an output isn't random", |json| (json == "empty").then_some(()))?;
        let [tolerance, rel_tolerance] = tolerances(tensor, outer)?;
        let values = tensor.get("data").map(|_| self.data(tensor)).transpose()?;
        Ok(Expected { dtype: dtype(tensor)?, shape: shape(tensor)?, values, tolerance, rel_tolerance })
    }

    pub fn attribute(&mut self, json: &'a Json) -> Parsed<Attribute> {
        let json = self.fixture(json)?.map_or(json, |(_, list)| list);
        Ok(match json {
            Json::String(text) if number(json).is_err() => Attribute::Text(text.clone()),
            Json::Array(items) if items.iter().all(Json::is_string) && items.iter().any(|own| number(own).is_err()) => {
                Attribute::Texts(items.iter().filter_map(Json::as_str).map(str::to_owned).collect())
            }
            Json::Array(items) => Attribute::List(items.iter().map(number).collect::<Parsed<_>>()?),
            Json::Object(_) => {
                self.unknown.check(json, keys::ATTRIBUTE)?;
                Attribute::Tensor(self.data(json)?)
            }
            _ => Attribute::Number(number(json)?),
        })
    }

    /// The name and the list that `json` refers to, if it is a reference.
    fn fixture(&self, json: &'a Json) -> Parsed<Option<(&'a str, &'a Json)>> {
        let pointer = |json: &'a Json| json.as_str()?.strip_prefix("#/fixtureArrays");
        let Some(pointer) = typed(json, "$ref", "\"#/fixtureArrays/NAME\"", pointer)? else { return Ok(None) };
        let list = self.fixtures.pointer(pointer);
        Ok(Some((pointer, list.ok_or_else(|| format!("there is no #/fixtureArrays{}", brief(pointer)))?)))
    }

    fn list(&mut self, json: &'a Json, dtype: DType, dtype_name: &'a str) -> Parsed<Arc<[Number]>> {
        let read = |json: &Json| -> Parsed<Arc<[Number]>> {
            let items = json.as_array().ok_or_else(|| expected("a list", json))?;
            items.iter().map(|item| exactly(number(item)?, dtype)).collect()
        };
        let Some((name, json)) = self.fixture(json)? else { return read(json) };
        if let Some(list) = self.lists.get(&(name, dtype_name)) {
            return Ok(list.clone());
        }
        let list = read(json)?;
        self.lists.insert((name, dtype_name), list.clone());
        Ok(list)
    }

    fn data(&mut self, tensor: &'a Json) -> Parsed<Array> {
        let ((dtype, shape), data) = (layout(tensor)?, &tensor["data"]);
        let count: usize = shape.iter().product();
        let kinds = "values, cycle, constant, linspace, negativeInfinity or fillFloat32";
        let kind = data["kind"].as_str().unwrap_or_default();
        let level = match kind {
            "constant" => keys::CONSTANT,
            "linspace" => keys::LINSPACE,
            "negativeInfinity" => keys::BARE,
            "fillFloat32" => keys::WAVES,
            _ => keys::LISTED,
        };
        within("data", self.unknown.check(data, level))?;
        let required = |key| setting(data, key)?.ok_or_else(|| format!("the data has no \"{key}\""));
        let cycled = match kind {
            "values" | "cycle" => {
                within("values", self.list(&data["values"], dtype, tensor["dtype"].as_str().unwrap_or_default()))?
            }
            "constant" => [exactly(required("value")?, dtype)?].into(),
            "negativeInfinity" => [exactly(f64::NEG_INFINITY.into(), dtype)?].into(),
            "linspace" => {
                let (start, end) = (required("start")?.float(), required("end")?.float());
                let steps = count.saturating_sub(1).max(1) as f64;
                return Ok(Array::from_fn(dtype, &shape, move |i| start + (end - start) * i as f64 / steps));
            }
            "fillFloat32" => {
                self.saw_waves = true;
                let or = |key, default| setting(data, key).map(|own| own.map_or(default, Number::float));
                let (sin, cos, scale) = (or("sinStep", 0.1)?, or("cosStep", 0.3)?, or("scale", 1.0)?);
                let wave = move |i: f64| scale * ((i * sin).sin() + (i * cos).cos()) / 2.0;
                return Ok(Array::from_fn(dtype, &shape, move |i| wave(i as f64)));
            }
            _ => return within("data: kind", Err(expected(kinds, &data["kind"]))),
        };
        if (kind == "values" && cycled.len() != count) || (cycled.is_empty() && count > 0) {
            return Err(format!("the shape {shape:?} has {count} elements, and the data has {}", cycled.len()));
        }
        Ok(Array::from_fn(dtype, &shape, move |i| cycled[i % cycled.len()]))
    }
}

fn random(tensor: &Json, seed: u64) -> Parsed<Array> {
    let (dtype, shape) = layout(tensor)?;
    let (low, high) = (setting(tensor, "low")?, setting(tensor, "high")?);
    let (mean, scale) = (setting(tensor, "mean")?, setting(tensor, "scale")?);
    let is_uniform = !dtype.is_float() || low.or(high).is_some();
    let (least, most) = match dtype {
        _ if dtype.is_float() => (0, 1),
        DType::Bool | DType::PackedBool => (0, 1),
        _ if dtype.is_signed() => (-(1i128 << (dtype.bits() - 1)), (1i128 << (dtype.bits() - 1)) - 1),
        _ => (0, (1i128 << dtype.bits()) - 1),
    };
    let dist = typed(tensor, "dist", "a string", Json::as_str)?;
    Ok(match dist.unwrap_or(if is_uniform { "uniform" } else { "normal" }) {
        "normal" => {
            Array::normal(dtype, &shape, seed, mean.map_or(0.0, Number::float), scale.map_or(1.0, Number::float))
        }
        "uniform" => Array::uniform(dtype, &shape, seed, low.unwrap_or(least.into()), high.unwrap_or(most.into())),
        "permutation" => {
            let count: usize = shape.iter().product();
            if count > MAX_SHUFFLED {
                return Err(format!(
                    "the shape {shape:?} has {count} elements, and a permutation at most {MAX_SHUFFLED}"
                ));
            }
            // Shuffled when its case runs, so that a file's cases don't all take their memory at once.
            let order = LazyLock::new(move || Array::permutation(dtype, &[count], seed));
            Array::from_fn(dtype, &shape, move |i| order.at(i))
        }
        _ => return within("dist", Err(expected("normal, uniform or permutation", &tensor["dist"]))),
    })
}
