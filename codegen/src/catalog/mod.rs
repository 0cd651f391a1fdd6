//! Ops as the model compiler sees them: found by domain and name, called on values that are only partly known, and
//! generated for just the dtypes that those calls have. This is no part of the API.

mod call;
mod infer;
mod partial;
mod rust;
mod shapes;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use opkiln_core::DType as Row;

pub use call::{Call, Output, Refusal};
pub use partial::Partial;
pub use rust::{element, markdown, snake};

use crate::diagnostic::Error;
use crate::dtype::DType;
use crate::generator::{name_of, op_folders};
use crate::ir::Type;
use crate::model::{AttributeKind, Operator, Port, TypeRef};
use crate::output::Generated;
use crate::{Generator, check, read, specialise};

/// opkiln's ops and a generator's own, which take the place of any with the same domain and name.
pub struct Catalog {
    generator: Generator,
    runtime: PathBuf,
    own: Vec<Rc<Op>>,
    /// By name. Each is read when it is first asked for.
    folders: HashMap<String, PathBuf>,
    read: RefCell<HashMap<String, Rc<Op>>>,
}

/// An op that is checked, and has no kernels yet.
pub struct Op {
    operator: Operator,
    folder: PathBuf,
    assignments: Vec<Vec<DType>>,
}

/// What an input port takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Tensor,
    Packed,
    Tensors,
    Int,
    Ints,
    Float,
    Floats,
    Scalar,
}

impl Catalog {
    pub fn new(generator: Generator) -> Result<Self, Error> {
        let runtime = generator.runtime_folder()?;
        let folders = op_folders(&runtime.join("ops"), 0)?.into_iter();
        let folders = folders.map(|folder| (name_of(&folder).to_owned(), folder)).collect();
        let mut catalog = Self { generator, runtime, own: Vec::new(), folders, read: RefCell::default() };
        let own = catalog.generator.own_folders()?.into_iter().map(|folder| catalog.load(&folder));
        catalog.own = own.collect::<Result<_, _>>()?;
        Ok(catalog)
    }

    fn load(&self, folder: &Path) -> Result<Rc<Op>, Error> {
        let search = self.generator.search_path(folder, &self.runtime);
        let manifest = read::manifest(&folder.join("manifest.json"), &search)?;
        let operator = check::operator(&manifest, &search, &[], false).map_err(Error::new)?;
        let assignments = specialise::assignments(&operator)?.into_iter().map(|(dtypes, _)| dtypes).collect();
        Ok(Rc::new(Op { operator, folder: folder.to_owned(), assignments }))
    }

    /// One of the generator's own ops.
    pub fn find_own(&self, domain: &str, name: &str) -> Option<Rc<Op>> {
        self.own.iter().find(|op| op.operator.domain == domain && op.operator.name == name).cloned()
    }

    pub fn find(&self, domain: &str, name: &str) -> Result<Option<Rc<Op>>, Error> {
        let own = self.find_own(domain, name);
        let Some(folder) = self.folders.get(name).filter(|_| own.is_none()) else { return Ok(own) };
        let mut read = self.read.borrow_mut();
        if !read.contains_key(name) {
            read.insert(name.to_owned(), self.load(folder)?);
        }
        Ok(read.get(name).filter(|op| op.operator.domain == domain).cloned())
    }

    /// The ops of `calls`, with kernels for their dtypes alone. `ops.rs` includes the rest.
    pub fn generate<'a>(&self, calls: impl IntoIterator<Item = &'a Call>) -> Result<Generated, Error> {
        let mut uses = BTreeMap::<PathBuf, Vec<Vec<DType>>>::new();
        for call in calls {
            let assignments = uses.entry(call.op.folder.clone()).or_default();
            if !assignments.contains(&call.types) {
                assignments.push(call.types.clone());
            }
        }
        self.generator.clone().for_models(uses).generate()
    }

    /// Checks what a build script must have, has Cargo watch the ops, and gives the folder to write to.
    pub fn start_build(&self) -> Result<PathBuf, Error> {
        println!("cargo::rerun-if-changed={}", self.runtime.join("ops").display());
        self.generator.start_build()
    }
}

impl Op {
    pub fn name(&self) -> &str {
        &self.operator.name
    }

    pub fn opsets(&self) -> Option<RangeInclusive<i64>> {
        self.operator.opsets.clone()
    }

    /// The port for a node's input, which has `dtype` if that is known.
    pub fn port(&self, position: usize, dtype: Option<Row>) -> Option<(usize, Takes)> {
        let signature = &self.operator.signature;
        let ports = || signature.inputs.iter().enumerate();
        let serves = |(i, port): &(usize, &Port)| {
            let own = port.position.unwrap_or(*i);
            own == position || (port.variadic && own < position)
        };
        let admits = |(_, port): &(usize, &Port)| {
            let is_it = |own: &DType| dtype.is_some_and(|dtype| own.name == dtype.name());
            match &port.dtype {
                Some(TypeRef::Var(var)) => signature.type_vars[*var].dtypes.iter().any(is_it),
                Some(TypeRef::Fixed(own)) => is_it(own),
                None => true,
            }
        };
        let (i, port) = ports().filter(serves).find(admits).or_else(|| ports().find(serves))?;
        let takes = match (&port.host, port.dtype) {
            (Some(Type::Int), _) => Takes::Int,
            (Some(Type::Ints), _) => Takes::Ints,
            (Some(Type::Float), _) => Takes::Float,
            (Some(Type::Floats), _) => Takes::Floats,
            (Some(_), _) => Takes::Scalar,
            (None, Some(TypeRef::Fixed(dtype))) if dtype.row.is_packed() => Takes::Packed,
            (None, _) if port.variadic => Takes::Tensors,
            (None, _) => Takes::Tensor,
        };
        Some((i, takes))
    }

    /// Whether an attribute's value is the code of a dtype.
    pub fn names_dtype(&self, attribute: &str) -> bool {
        let mut attributes = self.operator.signature.attributes.iter();
        attributes.any(|own| own.name == attribute && matches!(own.kind, AttributeKind::DType(_)))
    }

    pub fn count_outputs(&self) -> usize {
        self.operator.results.len()
    }

    pub fn has_variadic_output(&self) -> bool {
        self.operator.signature.outputs.iter().any(|port| port.variadic)
    }

    /// The input that the op's only output can overwrite.
    pub fn in_place(&self) -> Option<usize> {
        if let [only] = &self.operator.results[..] { only.in_place } else { None }
    }

    /// As the generated code has it: what a type variable is when nothing in a call binds it.
    fn default_of(&self, var: usize) -> TypeRef {
        self.operator.signature.default_of(var, self.assignments[0][var])
    }
}

/// The folder of the `opkiln` crate that Cargo uses in the current directory.
pub fn locate_opkiln() -> Option<String> {
    let output = std::process::Command::new("cargo").args(["metadata", "--format-version=1"]).output().ok()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).ok()?;
    let package = metadata["packages"].as_array()?.iter().find(|package| package["name"] == "opkiln")?;
    Some(package["manifest_path"].as_str()?.trim_end_matches("Cargo.toml").to_owned())
}
