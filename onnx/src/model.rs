//! One model's options, and its way through the stages.

use std::path::{Path, PathBuf};

use opkiln_codegen::catalog::Catalog;

use crate::error::{Result, refuse};
use crate::graph::{Dim, Imported, Type};
use crate::place::Problems;
use crate::program::Program;
use crate::{allocate, fuse, halve, import, place, rewrite, state, upgrade, widen};

/// A model to compile, with its options. [`Compiler::with`](crate::Compiler::with) takes it.
///
/// ```no_run
/// use opkiln_onnx::{Compiler, Model};
///
/// let features = Model::new("Features", "models/resnet.onnx").dim("batch", 1).outputs(["pooled"]);
/// Compiler::new().with(features).build()?;
/// # Ok::<(), opkiln_onnx::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Model {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    dims: Vec<(String, usize)>,
    shapes: Vec<(String, Vec<usize>)>,
    outputs: Option<Vec<String>>,
    /// Patterns of inputs, and of their next values.
    states: Vec<[String; 2]>,
    narrows: bool,
    fuses: bool,
    halves: bool,
}

/// A model that has been through every stage but the last.
pub(crate) struct Lowered {
    pub imported: Imported,
    pub program: Program,
    pub problems: Problems,
}

impl Model {
    /// The file at `path`, which becomes the struct `name`.
    pub fn new(name: &str, path: impl AsRef<Path>) -> Self {
        let (name, path) = (name.to_owned(), path.as_ref().to_owned());
        Self {
            name,
            path,
            dims: Vec::new(),
            shapes: Vec::new(),
            outputs: None,
            states: Vec::new(),
            narrows: false,
            fuses: true,
            halves: false,
        }
    }

    /// Fixes the length of a dim that the inputs name. `run` then refuses any other.
    pub fn dim(mut self, name: &str, length: usize) -> Self {
        self.dims.push((name.to_owned(), length));
        self
    }

    /// Fixes an input's whole shape, for dims that have no names.
    pub fn shape(mut self, input: &str, shape: impl AsRef<[usize]>) -> Self {
        self.shapes.push((input.to_owned(), shape.as_ref().to_vec()));
        self
    }

    /// Makes these values the outputs, in the place of the model's own. Nodes that they don't need are left out.
    pub fn outputs<S: Into<String>>(mut self, values: impl IntoIterator<Item = S>) -> Self {
        self.outputs = Some(values.into_iter().map(Into::into).collect());
        self
    }

    /// Declares an output the next value of an input, such as a KV cache or a recurrent state. A `*` in both names stands
    /// for the same text, so `state("past_key_values.*", "present.*")` declares them all.
    ///
    /// The two leave `run`'s inputs and outputs, for a field of the struct that `new_state` makes. It stays on the GPU and
    /// keeps its shape, and each run updates it in place.
    pub fn state(mut self, input: &str, output: &str) -> Self {
        self.states.push([input, output].map(str::to_owned));
        self
    }

    /// Computes in `f32` where the model has doubles on the GPU, its inputs and outputs included.
    pub fn narrow_f64(mut self) -> Self {
        self.narrows = true;
        self
    }

    /// Makes each node a call of its own, which rounds as the model's graph says.
    pub fn without_fusion(mut self) -> Self {
        self.fuses = false;
        self
    }

    /// Runs the model's `f32` products in `f16`, with the ops after them that can take it. Its ports stay as they are.
    ///
    /// The device must have f16, and the values that go in and out of those ops must stay within 65,504.
    pub fn in_f16(mut self) -> Self {
        self.halves = true;
        self
    }

    pub(crate) fn has_state(&self) -> bool {
        !self.states.is_empty()
    }

    pub(crate) fn lower(&self, catalog: &Catalog) -> Result<Lowered> {
        let next: Vec<_> = self.states.iter().map(|[_, output]| output.as_str()).collect();
        let mut imported = import::import(&self.path, self.outputs.as_deref(), &next, catalog)?;
        if imported.outputs.is_empty() {
            refuse!("the model has no outputs");
        }
        self.fix_dims(&mut imported)?;
        state::declare(&mut imported, &self.states)?;
        upgrade::upgrade(&mut imported, catalog)?;
        state::update_in_place(&mut imported, catalog);
        let options = place::Options { narrows: self.narrows, fuses: self.fuses, halves: self.halves };
        let (mut program, problems) = place::place(&imported, catalog, options)?;
        rewrite::prune(&mut program);
        if self.halves {
            halve::halve(&mut program, catalog)?;
            rewrite::prune(&mut program);
        }
        if self.fuses {
            widen::widen(&mut program, catalog)?;
            rewrite::prune(&mut program);
            fuse::fuse(&mut program, catalog)?;
        }
        rewrite::keep(&mut program);
        allocate::allocate(&mut program);
        Ok(Lowered { imported, program, problems })
    }

    fn fix_dims(&self, model: &mut Imported) -> Result<()> {
        let mut fixed = self.dims.clone();
        for (input, shape) in &self.shapes {
            let names: Vec<_> = model.inputs.iter().map(|port| port.name.clone()).collect();
            let Some(Type::Tensor(_, dims)) =
                model.inputs.iter_mut().find(|port| *port.name == **input).map(|port| &mut port.ty)
            else {
                refuse!("no input tensor is named {input:?}: the inputs are {names:?}");
            };
            let dims = dims.get_or_insert(vec![Dim::Any; shape.len()]);
            let fits = |(dim, length): (&Dim, &usize)| !matches!(dim, Dim::Fixed(own) if own != length);
            if dims.len() != shape.len() || !dims.iter().zip(shape).all(fits) {
                refuse!(
                    "the input {input:?} is [{}], and can't be {shape:?}",
                    dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", ")
                );
            }
            for (dim, length) in dims.iter_mut().zip(shape) {
                match dim {
                    Dim::Named(name) => fixed.push((name.to_string(), *length)),
                    _ => *dim = Dim::Fixed(*length),
                }
            }
        }
        let shapes = model.inputs.iter_mut().filter_map(|port| port.ty.tensor_mut()?.1.as_mut());
        let mut named: Vec<_> = shapes
            .flatten()
            .filter_map(|dim| if let Dim::Named(name) = dim { Some((name.clone(), dim)) } else { None })
            .collect();
        for (name, length) in &fixed {
            if fixed.iter().any(|(own, other)| own == name && other != length) {
                refuse!("the dim {name:?} is given two lengths");
            }
            if named.iter().all(|(own, _)| **own != **name) {
                let names: std::collections::BTreeSet<_> = named.iter().map(|(name, _)| name).collect();
                refuse!("no input has a dim named {name:?}: they have {names:?}");
            }
            named.iter_mut().filter(|(own, _)| **own == **name).for_each(|(_, dim)| **dim = Dim::Fixed(*length));
        }
        Ok(())
    }
}
