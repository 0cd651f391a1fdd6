//! The `activation` ops.

use std::f64::consts::{PI, SQRT_2};

use opkiln::conformance::{Array, Case, Number};

use super::math::erfc;
use super::support::{Read, map, zip};

pub type Function = Box<dyn Fn(f64) -> f64 + Send + Sync>;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let (op, a) = (case.op.as_str(), case.optional("a")?);
    let dtype = a.dtype();
    Some(vec![match op {
        "Relu" => map(a, dtype, |a| if a.float() < 0.0 { Number::Int(0) } else { a }),
        "PRelu" => zip(&a, &case.input("slope"), dtype, |a, slope| match a {
            Number::Int(a) if a < 0 => Number::Int(a * slope.int()),
            Number::Float(a) if a < 0.0 => Number::Float(a * slope.float()),
            _ => a,
        }),
        "Shrink" => {
            let (bias, lambd) = (case.float("bias").unwrap_or(0.0), case.float("lambd").unwrap_or(0.5));
            map(a, dtype, move |a| shrink(a, bias, lambd))
        }
        "GeGLU" | "SwiGLU" => {
            let gate = function(if op == "GeGLU" { "Gelu" } else { "Swish" }, case)?;
            zip(&a, &case.input("b"), dtype, move |a, b| gate(a.float()) * b.float())
        }
        _ => {
            let f = function(op, case)?;
            map(a, dtype, move |a| f(a.float()))
        }
    }])
}

/// The real function that an op of floats alone stands for, with the case's attributes.
pub fn function(op: &str, case: &Case) -> Option<Function> {
    let attr = |name, default: f32| case.float(name).unwrap_or(default.into());
    let alpha = match op {
        "LeakyRelu" => attr("alpha", 0.01),
        "HardSigmoid" => attr("alpha", 0.2),
        "Selu" => attr("alpha", 1.673_263_2),
        _ => attr("alpha", 1.0),
    };
    let (beta, gamma) = (attr("beta", 0.5), attr("gamma", 1.050_701));
    Some(match op {
        "Celu" => Box::new(move |x| if x < 0.0 { alpha * (x / alpha).exp_m1() } else { x }),
        "Elu" => Box::new(move |x| if x < 0.0 { alpha * x.exp_m1() } else { x }),
        "Gelu" if case.text("approximate") == Some("tanh") => {
            Box::new(|x| x * sigmoid(2.0 * (2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))))
        }
        "Gelu" => Box::new(|x| x * erfc(-x / SQRT_2) / 2.0),
        "HardSigmoid" => Box::new(move |x| (alpha * x + beta).clamp(0.0, 1.0)),
        "HardSwish" => Box::new(|x| x * (x / 6.0 + 0.5).clamp(0.0, 1.0)),
        "LeakyRelu" => Box::new(move |x| if x < 0.0 { alpha * x } else { x }),
        "Mish" => Box::new(|x| x * softplus(x).tanh()),
        "Selu" => Box::new(move |x| gamma * if x > 0.0 { x } else { alpha * x.exp_m1() }),
        "Sigmoid" => Box::new(sigmoid),
        "Softplus" => Box::new(softplus),
        "Softsign" => Box::new(|x| x / (1.0 + x.abs())),
        "Swish" => Box::new(move |x| x * sigmoid(alpha * x)),
        "ThresholdedRelu" => Box::new(move |x| if x > alpha { x } else { 0.0 }),
        _ => return None,
    })
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn softplus(x: f64) -> f64 {
    if x > 100.0 { x } else { x.exp().ln_1p() }
}

/// Integers are shrunk in fixed point, with 40 bits of fraction.
fn shrink(x: Number, bias: f64, lambd: f64) -> Number {
    const ONE: i128 = 1 << 40;
    let [fixed_bias, fixed_lambd] = [bias, lambd].map(|value| (value * ONE as f64) as i128);
    match x {
        Number::Float(x) if x < -lambd => Number::Float(x + bias),
        Number::Float(x) if x > lambd => Number::Float(x - bias),
        Number::Int(x) if x * ONE < -fixed_lambd => Number::Int((x * ONE + fixed_bias) / ONE),
        Number::Int(x) if x * ONE > fixed_lambd => Number::Int((x * ONE - fixed_bias) / ONE),
        _ => Number::Int(0),
    }
}
