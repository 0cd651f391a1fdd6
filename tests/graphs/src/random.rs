//! Seeded graphs of square matrices that broadcast. The build script writes them as manifests, and a test runs their calls
//! one by one.

/// How many there are.
pub const COUNT: u64 = 16;
const DTYPES: [&str; 8] = ["float32", "float32", "float16", "int8", "float32", "int64", "float16", "int32"];

pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

#[derive(Clone, Copy)]
pub enum Operand {
    /// An input, or after those, a call's result.
    Value(usize),
    Number(i64),
}

pub struct Call {
    pub op: &'static str,
    pub operands: Vec<Operand>,
    /// A dtype to cast to.
    pub to: Option<&'static str>,
}

pub struct Graph {
    pub seed: u64,
    pub dtype: &'static str,
    pub inputs: usize,
    pub calls: Vec<Call>,
    /// For each value, whether no call has rounded it. Only then may a call that jumps take it.
    pub is_exact: Vec<bool>,
    pub outputs: Vec<usize>,
    /// The values that have `dtype`.
    usable: Vec<usize>,
}

impl Graph {
    pub fn new(seed: u64) -> Self {
        let (mut rng, dtype) = (Rng(seed), DTYPES[seed as usize % DTYPES.len()]);
        let inputs = rng.pick(&[1, 2, 3, 4, 10]);
        let (calls, outputs) = Default::default();
        let mut graph =
            Self { seed, dtype, inputs, calls, is_exact: vec![true; inputs], outputs, usable: (0..inputs).collect() };
        (0..3 + inputs + rng.below(6)).for_each(|_| graph.grow(&mut rng));
        let operands = || graph.calls.iter().flat_map(|call| &call.operands);
        let is_read = |value| operands().any(|own| matches!(own, Operand::Value(own) if *own == value));
        graph.outputs = (inputs..graph.is_exact.len()).filter(|value| !is_read(*value) || rng.below(12) == 0).collect();
        graph
    }

    fn add(&mut self, op: &'static str, operands: &[Operand], to: Option<&'static str>) -> Operand {
        let is_exact = |operand: &Operand| !matches!(operand, Operand::Value(own) if !self.is_exact[*own]);
        self.is_exact.push(!["Tanh", "Gelu", "LeakyRelu", "Softmax"].contains(&op) && operands.iter().all(is_exact));
        self.calls.push(Call { op, operands: operands.to_vec(), to });
        Operand::Value(self.is_exact.len() - 1)
    }

    fn grow(&mut self, rng: &mut Rng) {
        let is_float = self.dtype.starts_with("float");
        let value = if rng.below(4) == 0 { rng.pick(&self.usable) } else { self.usable[self.usable.len() - 1] };
        let (x, input) = (Operand::Value(value), Operand::Value(self.calls.len() % self.inputs));
        let others =
            [input, input, input, Operand::Value(rng.pick(&self.usable)), Operand::Number(rng.below(5) as i64 - 2)];
        let other = rng.pick(&others);
        // An f16 holds whole numbers up to 2048, and products are what could pass that.
        let products = self.calls.iter().filter(|call| ["Mul", "MatMul", "ReduceSum"].contains(&call.op)).count();
        let has_anchor = self.calls.iter().any(|call| ["MatMul", "Softmax", "ReduceSum"].contains(&call.op));
        match rng.below(12) {
            0 | 1 if !has_anchor && products == 0 && self.dtype != "int8" => match rng.below(3) {
                0 if is_float => self.add("Softmax", &[x], None),
                1 => self.add("ReduceSum", &[x], None),
                _ => self.add("MatMul", &[x, input], None),
            },
            2 if products < 2 || !is_float => self.add("Mul", &[x, if is_float { input } else { other }], None),
            3 if is_float => self.add(rng.pick(&["Tanh", "Gelu", "LeakyRelu"]), &[x], None),
            4 => self.add(rng.pick(&["Neg", "Abs", "Relu"]), &[x], None),
            5 if self.is_exact[value] => {
                let test = self.add("Less", &[x, input], None);
                self.add("Where", &[test, x, other], None)
            }
            6 if self.is_exact[value] => {
                let there = self.add("Cast", &[x], Some(rng.pick(&["int8", "int64", "bool", "float32", "int16"])));
                self.add("Cast", &[there], Some(self.dtype))
            }
            7 => self.add("Max", &[x, other], None),
            8 => self.add("Clip", &[x, Operand::Number(-2), Operand::Number(3)], None),
            9 => self.add("Sub", &[other, x], None),
            _ => self.add("Add", &[x, other], None),
        };
        self.usable.push(self.is_exact.len() - 1);
    }

    pub fn manifest(&self) -> String {
        let inputs: Vec<_> = (0..self.inputs).map(|i| format!(r#""v{i}": {{"dtype": "{}"}}"#, self.dtype)).collect();
        let operand = |operand: &Operand| match operand {
            Operand::Value(value) => format!("v{value}"),
            Operand::Number(number) => number.to_string(),
        };
        let entry = |(call, value): (&Call, usize)| {
            let arguments = call.operands.iter().map(operand).chain(call.to.map(|dtype| format!("to={dtype}")));
            let axes = (call.op == "ReduceSum").then(|| "axes=[-1]".to_owned());
            format!(r#""v{value}": "{}({})""#, call.op, arguments.chain(axes).collect::<Vec<_>>().join(", "))
        };
        let entries: Vec<_> = self.calls.iter().zip(self.inputs..).map(entry).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|value| format!(r#""v{value}": {{}}"#)).collect();
        let [inputs, outputs, entries] = [inputs, outputs, entries].map(|parts| parts.join(",\n  "));
        format!(
            r#"{{"name": "Random{}", "inputs": {{{inputs}}}, "outputs": {{{outputs}}}, "graph": {{{entries}}}}}"#,
            self.seed
        )
    }
}
