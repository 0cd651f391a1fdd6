//! Ops as the model compiler sees them: found by domain and name, called on values that are only partly known, and
//! generated for just the dtypes that those calls have. This is no part of the API.

mod call;
mod fusion;
mod infer;
mod partial;
mod prospects;
mod rust;
mod shapes;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use opkiln_core::DType as Row;

pub use call::{Call, Output, Refusal};
pub use fusion::Link;
pub use partial::Partial;
pub(crate) use prospects::Prospects;
pub use rust::{element, markdown, snake};

use crate::diagnostic::Error;
use crate::dtype::DType;
pub use crate::fuse::group;
use crate::fuse::{Callee, Role};
use crate::generator::{Job, name_of, op_folders};
use crate::ir::Type;
use crate::library::Library;
use crate::model::{AttributeKind, Operator, Port, TypeRef};
use crate::output::Generated;
use crate::{Generator, specialise};

/// The ops that only a model's rewrites call. They are no part of the API.
const MODEL_OPS: &str = "templates/for-models";

/// opkiln's ops and a generator's own, which take the place of any with the same domain and name.
pub struct Catalog {
    generator: Generator,
    library: Library,
    own: Vec<Arc<Op>>,
    /// By name, which has the domain where ONNX has an op of that name too. Each is read when it is first asked for.
    folders: HashMap<String, PathBuf>,
    read: RefCell<HashMap<String, Arc<Op>>>,
    composed: RefCell<fusion::Composed>,
}

/// An op that is checked, and has no kernels yet.
pub struct Op {
    operator: Arc<Operator>,
    role: Role,
    /// One that was composed has its name here.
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
        let generator = generator.for_models();
        let runtime = generator.runtime_folder()?;
        let folders = [op_folders(&runtime.join("ops"), 0)?, op_folders(&runtime.join(MODEL_OPS), 0)?].concat();
        let folders = folders.into_iter().map(|folder| (name_of(&folder).to_owned(), folder)).collect();
        let (library, (own, read, composed)) = (Library::new(&generator)?, Default::default());
        let mut catalog = Self { generator, library, own, folders, read, composed };
        let own = catalog.generator.own_folders()?.into_iter().map(|folder| catalog.load(&folder));
        catalog.own = own.collect::<Result<_, _>>()?;
        Ok(catalog)
    }

    fn load(&self, folder: &Path) -> Result<Arc<Op>, Error> {
        let (manifest, search) = self.library.read(folder)?;
        Op::new(self.library.check(&manifest, &search, &[], false).map_err(Error::new)?, folder)
    }

    /// One of the generator's own ops.
    pub fn find_own(&self, domain: &str, name: &str) -> Option<Arc<Op>> {
        self.own.iter().find(|op| op.operator.domain == domain && op.operator.name == name).cloned()
    }

    pub fn find(&self, domain: &str, name: &str) -> Result<Option<Arc<Op>>, Error> {
        let own = self.find_own(domain, name);
        let found = self.folders.get_key_value(&format!("{domain}.{name}")).or(self.folders.get_key_value(name));
        let Some((key, folder)) = found.filter(|_| own.is_none()) else { return Ok(own) };
        let mut read = self.read.borrow_mut();
        if !read.contains_key(key) {
            read.insert(key.clone(), self.load(folder)?);
        }
        Ok(read.get(key).filter(|op| op.domain() == domain && op.name() == name).cloned())
    }

    /// The ops of `calls`, with only the kernels that those may take. `ops.rs` includes the rest.
    pub fn generate<'a>(&self, calls: impl IntoIterator<Item = &'a Call>) -> Result<Generated, Error> {
        let mut uses = BTreeMap::<&Path, Vec<&Call>>::new();
        calls.into_iter().for_each(|call| uses.entry(&call.op.folder).or_default().push(call));
        let job = |(folder, calls): (&Path, Vec<&Call>)| Job {
            folder: folder.to_owned(),
            candidate: None,
            composed: Some(calls[0].op.operator.clone()).filter(|op| op.domain == fusion::DOMAIN),
            calls: Some(prospects::distinct(&calls)),
        };
        self.generator.run(&uses.into_iter().map(job).collect::<Vec<_>>())
    }

    /// Checks what a build script must have, has Cargo watch the ops, and gives the folder to write to.
    pub fn start_build(&self) -> Result<PathBuf, Error> {
        self.generator.start_build()
    }
}

impl Op {
    fn new(operator: Operator, folder: &Path) -> Result<Arc<Self>, Error> {
        let assignments = specialise::assignments(&operator)?.into_iter().map(|(dtypes, _)| dtypes).collect();
        let Callee { op: operator, role } = Callee::new(operator)?;
        Ok(Arc::new(Self { operator, role, folder: folder.to_owned(), assignments }))
    }

    pub fn name(&self) -> &str {
        &self.operator.name
    }

    pub fn domain(&self) -> &str {
        &self.operator.domain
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
                Some(TypeRef::Var(var)) => dtype.is_some_and(|own| signature.type_vars[*var].accepts(DType::of(own))),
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
            (None, _) if port.is_raw => Takes::Packed,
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

    pub fn count_inputs(&self) -> usize {
        self.operator.signature.inputs.len()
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
