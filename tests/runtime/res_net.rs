//! The memory that ResNet-50's activations take. Cheap ops stand in for its layers, with the same sizes and lives.

use std::collections::HashMap;

use opkiln::{Gpu, Result, Tensor, ops};

use crate::gpu;

/// An activation is rows of this many words, each row with one value throughout.
const ROW: usize = 512;

#[derive(Clone, Copy)]
enum Layer {
    Input,
    /// A convolution or a pool.
    Resize(usize),
    /// A norm or a Relu.
    Map(usize),
    Add(usize, usize),
}

impl Layer {
    fn inputs(self) -> Vec<usize> {
        match self {
            Self::Input => vec![],
            Self::Resize(x) | Self::Map(x) => vec![x],
            Self::Add(a, b) => vec![a, b],
        }
    }
}

/// The ways in which exports of the network differ.
#[derive(Clone, Copy, Debug)]
struct Export {
    has_norms: bool,
    /// Whether a stage's first block strides in its second convolution, as version 1.5 does.
    strides_late: bool,
    shortcut_first: bool,
}

/// Each layer, with the rows of its result.
struct Network(Vec<(Layer, usize)>);

impl Network {
    fn new(export: Export) -> Self {
        let mut net = Self(Vec::new());
        let conv = |net: &mut Self, x, channels, side| {
            let y = net.push(Layer::Resize(x), channels * side * side);
            if export.has_norms { net.map(y) } else { y }
        };
        let mut x = net.push(Layer::Input, 3 * 224 * 224);
        x = conv(&mut net, x, 64, 112);
        x = net.map(x);
        x = net.push(Layer::Resize(x), 64 * 56 * 56);
        for (width, side, blocks) in [(64, 56, 3), (128, 28, 4), (256, 14, 6), (512, 7, 3)] {
            for block in 0..blocks {
                let shortcut = |net: &mut Self| if block == 0 { conv(net, x, 4 * width, side) } else { x };
                let early = export.shortcut_first.then(|| shortcut(&mut net));
                let first_side = if block == 0 && width > 64 && export.strides_late { 2 * side } else { side };
                let mut y = x;
                for side in [first_side, side] {
                    y = conv(&mut net, y, width, side);
                    y = net.map(y);
                }
                y = conv(&mut net, y, 4 * width, side);
                let sum = Layer::Add(y, early.unwrap_or_else(|| shortcut(&mut net)));
                y = net.push(sum, 4 * width * side * side);
                x = net.map(y);
            }
        }
        x = net.push(Layer::Resize(x), 2048);
        net.push(Layer::Resize(x), 1000);
        net
    }

    fn push(&mut self, layer: Layer, elements: usize) -> usize {
        self.0.push((layer, elements.div_ceil(ROW)));
        self.0.len() - 1
    }

    fn map(&mut self, x: usize) -> usize {
        self.push(Layer::Map(x), self.0[x].1 * ROW)
    }

    fn is_used_from(&self, x: usize, step: usize) -> bool {
        self.0[step..].iter().any(|(layer, _)| layer.inputs().contains(&x))
    }

    /// In bytes, without the input.
    fn most_live(&self) -> u64 {
        let live = |step| (1..=step).filter(move |&x| x == step || self.is_used_from(x, step)).map(|x| self.0[x].1);
        (1..self.0.len()).map(|step| (4 * ROW * live(step).sum::<usize>()) as u64).max().unwrap()
    }

    /// The value of each row of each layer.
    fn rows(&self) -> Vec<Vec<u32>> {
        let mut all = Vec::<Vec<u32>>::new();
        for &(layer, rows) in &self.0 {
            let value = |row: usize| match layer {
                Layer::Input => (row as u32).wrapping_mul(0x9e37_79b9),
                Layer::Resize(x) => all[x][source(row, all[x].len())],
                Layer::Map(x) => !all[x][row],
                Layer::Add(a, b) => all[a][row].wrapping_add(all[b][row]),
            };
            all.push((0..rows).map(value).collect());
        }
        all
    }
}

fn source(row: usize, rows: usize) -> usize {
    (11 * row + 5) % rows
}

fn spread(rows: &[u32]) -> Vec<u32> {
    rows.iter().flat_map(|&value| [value; ROW]).collect()
}

/// A network on a device, as a compiled model runs it: in order, dropping each tensor after its last use.
struct Model {
    net: Network,
    input: Tensor<u32>,
    /// The indices of each `Resize`, by its layer.
    picks: HashMap<usize, Tensor<i32>>,
    expected: Vec<u32>,
}

impl Model {
    fn load(gpu: &Gpu, export: Export) -> Result<Self> {
        let (net, mut picks) = (Network::new(export), HashMap::new());
        for (step, &(layer, rows)) in net.0.iter().enumerate() {
            if let Layer::Resize(x) = layer {
                let indices: Vec<_> = (0..rows).map(|row| source(row, net.0[x].1) as i32).collect();
                picks.insert(step, Tensor::from_slice(gpu, &indices, [rows])?);
            }
        }
        let rows = net.rows();
        let input = Tensor::from_slice(gpu, &spread(&rows[0]), [rows[0].len(), ROW])?;
        Ok(Self { net, input, picks, expected: spread(&rows[rows.len() - 1]) })
    }

    fn run(&self, mut after_each: impl FnMut()) -> Result<Tensor<u32>> {
        let (mut live, _sharing) = (HashMap::new(), opkiln::__private::model::start_run(self.input.gpu()));
        for (step, &(layer, _)) in self.net.0.iter().enumerate() {
            let y = match layer {
                Layer::Input => self.input.clone(),
                Layer::Resize(x) => ops::gather(&live[&x], &self.picks[&step])?,
                Layer::Map(x) => ops::bitwise_not(&live[&x])?,
                Layer::Add(a, b) => ops::add(&live[&a], &live[&b])?,
            };
            after_each();
            live.retain(|&x, _| self.net.is_used_from(x, step + 1));
            live.insert(step, y);
        }
        Ok(live.into_values().next().unwrap())
    }
}

/// Checks the most memory that `measure` saw held, beyond the model's own.
fn assert_within(bound: f64, measure: impl Fn(&Gpu, &Model) -> Result<u64>) -> Result<()> {
    let gpu = gpu();
    for bits in 0..8 {
        let export = Export { has_norms: bits & 1 > 0, strides_late: bits & 2 > 0, shortcut_first: bits & 4 > 0 };
        gpu.trim();
        let model = Model::load(&gpu, export)?;
        let (before, live) = (held(&gpu), model.net.most_live());
        let taken = measure(&gpu, &model)? - before;
        println!("{export:?}: {taken} bytes for {live} live, {:.2} times", taken as f64 / live as f64);
        assert_eq!(live, 3 * 4 * 256 * 56 * 56);
        assert!(taken as f64 <= bound * live as f64, "{export:?}: {taken} bytes for {live} live");
    }
    Ok(())
}

fn held(gpu: &Gpu) -> u64 {
    gpu.memory().in_use + gpu.memory().idle
}

#[test]
fn a_models_calls_hold_little_more_than_is_live() -> Result<()> {
    assert_within(1.5, |gpu, model| {
        let (mut most, mut created) = (0, Vec::new());
        for _ in 0..3 {
            assert_eq!(model.run(|| most = most.max(held(gpu)))?.to_vec()?, model.expected);
            created.push(gpu.memory().buffers_created);
        }
        assert_eq!(created[0], created[2]);
        Ok(most)
    })
}

#[test]
fn a_plan_holds_little_more_than_is_live() -> Result<()> {
    assert_within(1.5, |gpu, model| {
        let plan = gpu.capture(|| model.run(|| ()))?;
        for _ in 0..2 {
            plan.run()?;
            assert_eq!(plan.output().to_vec()?, model.expected);
        }
        Ok(held(gpu))
    })
}
