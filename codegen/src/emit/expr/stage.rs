//! What emitted expressions have around them, without a device. `tests.rs` compiles this with them.
#![allow(warnings)]

mod rt {
    pub use opkiln_core::DType;
    pub use opkiln_core::builtins::*;
    pub use opkiln_core::eval::*;
}

#[derive(Clone, Copy)]
enum Mode {
    A,
    B,
    Ab,
}

struct Op {
    n: i64,
    maybe: Option<i64>,
    alpha: f32,
    flag: bool,
    axes: Vec<i64>,
    weights: Vec<f32>,
    mode: Mode,
    fill: Option<rt::Scalar>,
    bias: Option<()>,
}

struct Caps {
    f16: bool,
    max_buffer_size: i64,
    profile: rt::profile::Profile,
}

/// The shapes of `x`, of `bias`, and of `parts`.
struct Call(&'static [i64], &'static [i64], &'static [&'static [i64]]);

impl Call {
    fn shape(&self, input: usize) -> rt::Ints {
        rt::Ints::of([self.0, self.1][input]).unwrap()
    }

    fn shapes(&self, _: usize) -> rt::Shapes<'static> {
        rt::Shapes::Lists(self.2)
    }
}

fn show(number: usize, value: &dyn std::fmt::Debug) {
    println!("e{number} {value:?}");
}
