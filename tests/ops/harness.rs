//! Building cases in code, and running them in both modes.
#![allow(dead_code)]

use std::io::Write;
use std::sync::LazyLock;

use opkiln::conformance::{Array, Attribute, Case, Expected, Number, Outcome, Runner};
use opkiln::{DType, Error, ErrorKind, Gpu, dynamic};

use DType::{Bool, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64};

pub const FLOATS: [DType; 2] = [F32, F16];
pub const INTS: [DType; 8] = [I32, U32, I8, U8, I16, U16, I64, U64];
pub const NUMBERS: [DType; 10] = [F32, F16, I32, U32, I8, U8, I16, U16, I64, U64];
pub const ALL: [DType; 11] = [F32, F16, I32, U32, I8, U8, I16, U16, I64, U64, Bool];

/// The device as it is, and the baseline.
pub static RUNNERS: LazyLock<[Runner; 2]> = LazyLock::new(|| {
    [false, true].map(|baseline| Runner::new(open(baseline), dynamic::ops()).reference(reference::reference))
});

/// The GPU, or what scripts/stand-in/check puts in its place.
fn open(baseline: bool) -> Gpu {
    let gpu = match std::env::var_os("OPKILN_STAND_IN") {
        Some(translator) => opkiln::__private::stand_in(translator.as_ref(), baseline),
        None if baseline => Gpu::baseline(),
        None => Gpu::new(),
    };
    // An H200's cores, which the shapes that reach each tile and split were chosen for.
    with_cores(gpu.unwrap_or_else(|error| panic!("{error}")), 132)
}

pub fn with_cores(mut gpu: Gpu, cores: u32) -> Gpu {
    let mut profile = gpu.device_profile();
    profile.cores = cores;
    gpu.set_device_profile(profile).unwrap();
    gpu
}

/// Whether the device as it is meets what a variant requires. If not, this says so, even in a test that passes.
pub fn can_take(op: &str, variant: &str) -> bool {
    let can = RUNNERS[0].op(op).unwrap().variants(RUNNERS[0].gpu()).contains(&variant);
    if !can {
        // `eprintln!` would be captured.
        let line = format!("NOT CHECKED: this device can't run the variant {variant} of {op}\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    can
}

/// The variant that the device as it is takes for an op's work on matrix units: `wide`, or else that for 8 x 8 matrices.
pub fn on_matrices(op: &str, wide: &'static str) -> Option<&'static str> {
    [wide, "cooperative_8x8"].into_iter().find(|variant| can_take(op, variant))
}

/// One call of an op. Its required outputs, and those that it `want`s, are compared with the reference.
#[derive(Clone, Debug)]
pub struct Trial {
    case: Case,
    tolerance: (f64, f64),
    wanted: Vec<String>,
}

impl Trial {
    pub fn new(op: &str) -> Self {
        Self { case: Case::new(op), tolerance: (0.0, 0.0), wanted: Vec::new() }
    }

    /// Sets an input, on the host or not. Repeat it to fill a variadic port.
    pub fn input(mut self, port: &str, array: Array) -> Self {
        self.case.inputs.push((port.into(), array));
        self
    }

    /// Sets a host input to a list of integers.
    pub fn ints(self, port: &str, values: &[i64]) -> Self {
        self.input(port, Array::new(I64, &[values.len()], values.iter().copied()))
    }

    /// Sets an attribute to a number, a bool, a `&str`, a `Vec` of numbers, a `DType` or an `Array`.
    pub fn attr(mut self, name: &str, value: impl Into<Attribute>) -> Self {
        self.case.attrs.push((name.into(), value.into()));
        self
    }

    /// Asks for an optional output.
    pub fn want(mut self, port: &str) -> Self {
        self.wanted.push(port.into());
        self
    }

    /// Allows an error in float outputs. Without it, results must be exact.
    pub fn tolerance(mut self, absolute: f64, relative: f64) -> Self {
        self.tolerance = (absolute, relative);
        self
    }

    fn case(&self, runner: &Runner) -> Case {
        let op = runner.op(&self.case.op).unwrap_or_else(|| panic!("{} isn't built", self.case.op));
        let mut case = self.case.clone();
        let required = op.outputs().iter().filter(|port| !port.is_optional()).map(|port| port.name().to_owned());
        for port in required.chain(self.wanted.iter().cloned()) {
            let mut expected = Expected::default();
            (expected.tolerance, expected.rel_tolerance) = self.tolerance;
            case.outputs.push((port, expected));
        }
        case
    }

    /// Checks the result in both modes, and gives the variant that each took.
    #[track_caller]
    pub fn check(&self) -> [Option<&'static str>; 2] {
        [0, 1].map(|mode| match RUNNERS[mode].run(&self.case(&RUNNERS[mode])) {
            Outcome::Passed { variant } => variant,
            outcome => panic!("{outcome} ({})\n{:?}", ["native", "baseline"][mode], self.case),
        })
    }

    /// Checks the result on the device as it is, but taken to have two cores, where small calls get large tiles.
    /// Gives the variant, and the first line of its kernels that says what a workgroup does.
    #[track_caller]
    pub fn check_on_two_cores(&self) -> (Option<&'static str>, String) {
        static SMALL: LazyLock<Runner> =
            LazyLock::new(|| Runner::new(with_cores(open(false), 2), dynamic::ops()).reference(reference::reference));
        let case = self.case(&SMALL);
        let variant = match SMALL.run(&case) {
            Outcome::Passed { variant } => variant,
            outcome => panic!("{outcome} (two cores)\n{:?}", self.case),
        };
        let (op, args) = (SMALL.op(&case.op).unwrap(), SMALL.upload(&case).unwrap());
        let steps = SMALL.gpu().explain(|| op.run(SMALL.gpu(), &args)).unwrap();
        let tile = |wgsl: String| wgsl.lines().find(|line| line.starts_with("// A workgroup")).map(str::to_owned);
        (variant, steps.iter().find_map(|step| tile(step.wgsl())).unwrap_or_default())
    }

    /// The outputs in each mode, unchecked.
    #[track_caller]
    pub fn outputs(&self) -> [Vec<Array>; 2] {
        RUNNERS.each_ref().map(|runner| runner.outputs(&self.case(runner)).unwrap())
    }

    /// Why the device as it is refuses the call, if it does. Nothing runs.
    pub fn refusal(&self) -> Option<Error> {
        let (runner, case) = (&RUNNERS[0], self.case(&RUNNERS[0]));
        let (op, args) = (runner.op(&case.op).unwrap(), runner.upload(&case).unwrap());
        runner.gpu().explain(|| op.run(runner.gpu(), &args)).err()
    }

    /// Checks that the call, or reading its result, fails with a message that holds `text`.
    ///
    /// A fault that the GPU finds goes to whichever read comes next, so this has a device to itself.
    #[track_caller]
    pub fn fails(&self, kind: ErrorKind, text: &str) {
        static ALONE: LazyLock<std::sync::Mutex<Runner>> =
            LazyLock::new(|| Runner::new(open(false), dynamic::ops()).into());
        let runner = ALONE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let error: Error = runner.outputs(&self.case(&runner)).expect_err("the call must fail");
        let message = error.to_string();
        assert!(error.kind() == kind && message.contains(text) && message.contains(&self.case.op), "{error:?}");
    }
}

/// A seeded source of shapes and arrays.
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(seed << 32)
    }

    pub fn seed(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        Array::uniform(I64, &[], self.seed(), low, high).at(0).int() as i64
    }

    pub fn below(&mut self, n: usize) -> usize {
        self.between(0, n as i64 - 1) as usize
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 1
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A shape of `rank` axes, each from 1 to `longest`.
    pub fn shape(&mut self, rank: usize, longest: usize) -> Vec<usize> {
        (0..rank).map(|_| 1 + self.below(longest)).collect()
    }

    /// A shape that broadcasts to `shape`.
    pub fn broadcasting_to(&mut self, shape: &[usize]) -> Vec<usize> {
        let dropped = if self.flip() { 0 } else { self.below(shape.len() + 1) };
        shape[dropped..].iter().map(|&dim| if self.below(3) == 0 { 1 } else { dim }).collect()
    }

    /// Standard normal floats, or integers from the dtype's whole range.
    pub fn array(&mut self, dtype: DType, shape: &[usize]) -> Array {
        Array::random(dtype, shape, self.seed())
    }

    pub fn uniform(&mut self, dtype: DType, shape: &[usize], low: impl Into<Number>, high: impl Into<Number>) -> Array {
        Array::uniform(dtype, shape, self.seed(), low, high)
    }
}

/// The sizes just below, at and just above each boundary.
pub fn around(boundaries: &[usize]) -> impl Iterator<Item = usize> {
    boundaries.iter().flat_map(|&n| [n - 1, n, n + 1])
}
