//! Whether an output is near enough to the expected one.

use std::path::Path;

use crate::Result;
use crate::value::{Array, Numbers, Value};

pub enum Tolerance {
    Each {
        relative: f64,
        absolute: f64,
    },
    /// On the error's root mean square, as a share of the expected values'.
    Overall(f64),
}

impl Tolerance {
    /// For an output of the case in `folder`. With no data.json, it is that of ONNX's suite.
    pub fn of(folder: &Path, output: usize) -> Result<Self> {
        let path = folder.join("data.json");
        Self::parse(&if path.exists() { std::fs::read(&path)? } else { b"{}".into() }, output)
    }

    pub fn parse(text: &[u8], output: usize) -> Result<Self> {
        let data: serde_json::Value = serde_json::from_slice(text).map_err(|cause| format!("data.json: {cause}"))?;
        let number = |key: &str, own: &serde_json::Value| {
            own.as_f64().ok_or(format!("data.json: `{key}` has no number for output {output}"))
        };
        let or = |key: &str, default| data.get(key).map_or(Ok(default), |own| number(key, own));
        Ok(match data.get("rms") {
            Some(rms) => Self::Overall(number("rms", rms.get(output).unwrap_or(rms))?),
            None => Self::Each { relative: or("rtol", 1e-3)?, absolute: or("atol", 1e-7)? },
        })
    }

    pub fn compare(&self, got: &Value, want: &Value) -> Result<()> {
        if std::mem::discriminant(got) != std::mem::discriminant(want) || got.arrays().len() != want.arrays().len() {
            return Err(format!("it is {got}, not {want}").into());
        }
        got.arrays().iter().zip(want.arrays()).try_for_each(|(got, want)| self.arrays(got, want))
    }

    fn arrays(&self, got: &Array, want: &Array) -> Result<()> {
        let differs = |at: usize, a: &dyn std::fmt::Debug, b: &dyn std::fmt::Debug| {
            Err(format!("element {at} of {got} is {a:?}, not {b:?}").into())
        };
        match (&got.numbers, &want.numbers, self) {
            _ if (got.dtype, &got.shape) != (want.dtype, &want.shape) => Err(format!("it is {got}, not {want}").into()),
            (Numbers::Ints(a), Numbers::Ints(b), _) => {
                let wide = |bits: &i64| {
                    if got.dtype == Some(opkiln::DType::U64) { (*bits as u64).into() } else { i128::from(*bits) }
                };
                let errors = a.iter().zip(b).map(|(a, b)| ((wide(a) - wide(b)).abs() as f64, wide(b) as f64));
                self.first_miss(errors)?.map_or(Ok(()), |at| differs(at, &wide(&a[at]), &wide(&b[at])))
            }
            (Numbers::Floats(a), Numbers::Floats(b), _) => {
                let is_same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
                let error = |(a, b): (&f64, &f64)| {
                    (if is_same(*a, *b) { 0.0 } else { (a - b).abs() }, if b.is_finite() { *b } else { 0.0 })
                };
                self.first_miss(a.iter().zip(b).map(error))?.map_or(Ok(()), |at| differs(at, &a[at], &b[at]))
            }
            _ => Err(format!("it is {got}, not {want}").into()),
        }
    }

    /// Each error comes with its expected value.
    fn first_miss(&self, mut errors: impl Iterator<Item = (f64, f64)>) -> Result<Option<usize>> {
        match self {
            Self::Each { relative, absolute } => {
                Ok(errors.position(|(error, want)| error.is_nan() || error > absolute + relative * want.abs()))
            }
            Self::Overall(most) => {
                let (error, whole) =
                    errors.fold((0.0, 0.0), |(a, b), (error, want)| (a + error * error, b + want * want));
                if error <= most * most * whole {
                    return Ok(None);
                }
                Err(format!(
                    "its error is {:.2e} of the expected values, and may be {most:e}",
                    f64::sqrt(error / whole)
                )
                .into())
            }
        }
    }
}
