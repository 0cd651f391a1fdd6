//! An op, once it is checked: every name is resolved, and every expression has a type.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::diagnostic::Span;
use crate::dtype::DType;
use crate::ir::{DTypeFact, Expr, Given, Op, Type, Value};
use crate::read::SearchPath;

pub(crate) struct Operator {
    pub name: String,
    pub domain: String,
    pub since_version: Option<i64>,
    /// The versions of its domain in which a node of its name means what it computes.
    pub opsets: Option<RangeInclusive<i64>>,
    pub description: String,
    /// What to tell those who call its function, and not its builder.
    pub deprecated_function: Option<String>,
    /// The manifest's `name`.
    pub span: Span,
    pub signature: Signature,
    pub results: Vec<OutputShape>,
    pub checks: Vec<Check>,
    pub when: Expr,
    /// Tensors that pass from a stage to a later one. They are numbered as scratch, before any variant's own.
    pub intermediates: Vec<Scratch>,
    /// Only a graph has more than one.
    pub stages: Vec<Stage>,
    /// By stage, and then in the order in which they are tried.
    pub variants: Vec<Variant>,
    pub max_kernels: Option<usize>,
    /// If there are any, the op takes no other calls.
    pub declared: Vec<Declared>,
}

/// A part of an op that takes one of its own variants.
pub(crate) struct Stage {
    /// Whether it has anything to do.
    pub is_needed: Expr,
    pub first_scratch: usize,
}

/// A call that the op is specialised for.
pub(crate) struct Declared {
    /// The values that it settles.
    pub facts: Vec<(Expr, Value)>,
    /// Whether a call is this one.
    pub condition: Expr,
    /// For messages.
    pub text: String,
}

#[derive(Default)]
pub(crate) struct Signature {
    pub type_vars: Vec<TypeVar>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub attributes: Vec<Attribute>,
    pub packing: Packing,
}

/// What a call with a packed dtype does.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Packing {
    /// The op runs on wider dtypes, and its results are rounded or wrapped.
    #[default]
    Rounds,
    /// The same, but they stop at the ends of the range.
    Saturates,
    /// The first input's values become the output's, with none of the op's kernels.
    Converts,
    /// The same for its bits.
    KeepsBits,
}

pub(crate) struct TypeVar {
    pub name: String,
    /// Those that kernels are built for.
    pub dtypes: Vec<DType>,
    pub packed: Vec<DType>,
    /// Those of `dtypes` that only stand in for a packed one, so that no caller can give them.
    pub stand_ins: Vec<DType>,
    /// The dtype's name, as an atom.
    pub atom: Expr,
    pub default: Option<TypeRef>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TypeRef {
    Var(usize),
    Fixed(DType),
}

#[derive(Clone)]
pub(crate) struct Port {
    pub name: String,
    pub onnx: String,
    /// An input's place among those of an ONNX node, where that isn't its place among the ports.
    pub position: Option<usize>,
    pub description: String,
    /// `None` for host numbers and lists.
    pub dtype: Option<TypeRef>,
    pub host: Option<Type>,
    pub optional: bool,
    pub variadic: bool,
    pub storage: Option<Storage>,
    /// Whether kernels get the words of a packed dtype, and no wider copy.
    pub is_raw: bool,
}

/// What kernels see of a port when its dtype has 64 bits.
#[derive(Clone, Copy)]
pub(crate) struct Storage {
    pub dtype: DType,
    /// Whether a value that doesn't fit is clamped, and not refused.
    pub saturates: bool,
}

pub(crate) struct OutputShape {
    pub shape: Expr,
    /// Of a variadic output.
    pub count: Option<Expr>,
    /// The input that the output is a view of.
    pub view: Option<usize>,
    /// The input that the output may be.
    pub in_place: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Attribute {
    pub name: String,
    pub description: String,
    pub kind: AttributeKind,
    pub default: Option<Value>,
    pub required: bool,
    pub values: Vec<Value>,
    /// Of a list of strings, which is held as their positions among these.
    pub choices: Vec<Value>,
    /// Whether it is any string, which is held as its bytes.
    pub is_text: bool,
    /// Whether it is a float that takes integers too, and keeps them exactly.
    pub is_number: bool,
    /// The type variable that a call by name binds by giving this attribute as an element.
    pub element_of: Option<usize>,
    /// The output whose shape it gives, for one that the generator added.
    pub shape_of: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AttributeKind {
    Plain(Type),
    /// Chooses a type variable.
    DType(usize),
    /// One element of a type variable.
    Scalar(usize),
}

pub(crate) struct Check {
    pub condition: Expr,
    pub message: Vec<Part>,
    /// Whether a call that fails it is valid ONNX all the same.
    pub is_limit: bool,
}

pub(crate) enum Part {
    Text(String),
    /// A value, and how it was written.
    Value(Expr, String),
}

pub(crate) struct Variant {
    pub id: String,
    pub stage: usize,
    /// What the device must have.
    pub requires: Expr,
    pub when: Expr,
    pub demote_when: Option<Expr>,
    /// The ids of the variants that rule it out when they could be taken.
    pub superseded_by: Vec<String>,
    pub scratch: Vec<Scratch>,
    pub passes: Vec<Pass>,
}

/// Passes that run several times over.
#[derive(Clone)]
pub(crate) struct Group {
    /// Where its first pass is among the variant's own, which tells it from its neighbours.
    pub first: usize,
    /// The name of its counter in Rust.
    pub local: String,
    pub count: Expr,
}

#[derive(Clone)]
pub(crate) struct Scratch {
    pub id: String,
    /// The dtype's name.
    pub dtype: Expr,
    pub shape: Expr,
    pub count: Expr,
}

pub(crate) struct Pass {
    pub id: String,
    pub shader: String,
    /// Where that and what it includes are looked up.
    pub search: SearchPath,
    /// The elementwise ops that are fused into it. Each gives the kernel a function.
    pub steps: Vec<Pass>,
    /// The manifest's `shader`.
    pub span: Span,
    pub when: Option<Expr>,
    pub repeat: Option<Expr>,
    /// The groups that it is in, outermost first.
    pub groups: Vec<Group>,
    /// Pairs of an input and an output. The pass is skipped when each pair is the same memory.
    pub aliases: Vec<(usize, usize)>,
    pub bindings: Vec<Binding>,
    pub grid: Grid,
    /// The most turns that one invocation's loops take in all.
    pub turns: Option<Expr>,
    pub workgroup_size: Option<(Expr, Span)>,
    /// What a template can read, by its dotted path.
    pub names: Arc<BTreeMap<String, Expr>>,
}

pub(crate) struct Binding {
    /// The WGSL name.
    pub name: String,
    /// Its port's name, where that is another. A template may use that one instead.
    pub port_name: Option<String>,
    pub span: Span,
    pub resource: Resource,
    /// In elements.
    pub length: Option<Expr>,
    /// The scratch tensor that is bound in a port's place, and when.
    pub stand_in: Option<(usize, Expr)>,
    /// The first of these that holds is bound instead of the resource's own tensor.
    pub choices: Vec<Choice>,
}

pub(crate) struct Choice {
    pub when: Expr,
    pub source: Source,
    pub item: Option<Expr>,
}

pub(crate) enum Resource {
    Tensor {
        source: Source,
        item: Option<Expr>,
        element_type: Expr,
        writable: bool,
    },
    Fault {
        message: String,
        /// Whether the shader can also say which index was at fault.
        reports_index: bool,
    },
    Params(Params),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Input(usize),
    Output(usize),
    Scratch(usize),
    /// A port that a graph leaves out.
    Nothing,
}

pub(crate) struct Params {
    pub struct_name: String,
    pub fields: Vec<Field>,
    pub size: u32,
}

#[derive(Clone)]
pub(crate) struct Field {
    pub name: String,
    pub ty: FieldType,
    /// The length of a list, which lies in `vec4` members.
    pub len: Option<u32>,
    pub offset: u32,
    pub value: Expr,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FieldType {
    U32,
    I32,
    F32,
    I64,
    Bits,
}

pub(crate) enum Grid {
    Exact([Expr; 3]),
    /// A number of workgroups, folded into two dimensions.
    Folded(Expr),
    /// The same, over the axes that have no size of their own.
    Pinned(Expr, [Option<Expr>; 3]),
}

impl Operator {
    /// An op with nothing to it yet but its signature.
    pub fn new(name: String, domain: &str, span: Span, signature: Signature) -> Self {
        Self {
            name,
            domain: domain.to_owned(),
            since_version: None,
            opsets: None,
            description: String::new(),
            deprecated_function: None,
            span,
            signature,
            results: Vec::new(),
            checks: Vec::new(),
            when: Expr::all([]),
            intermediates: Vec::new(),
            stages: vec![Stage { is_needed: Expr::bool(true), first_scratch: 0 }],
            variants: Vec::new(),
            max_kernels: None,
            declared: Vec::new(),
        }
    }

    /// A stage's variants, with their numbers.
    pub fn variants_of(&self, stage: usize) -> impl Iterator<Item = (usize, &Variant)> {
        self.variants.iter().enumerate().filter(move |(_, variant)| variant.stage == stage)
    }
}

impl TypeVar {
    pub fn accepts(&self, dtype: DType) -> bool {
        self.packed.contains(&dtype) || (self.dtypes.contains(&dtype) && !self.stand_ins.contains(&dtype))
    }

    /// Whether a call has a choice of dtypes.
    pub fn is_open(&self) -> bool {
        self.dtypes.len() + self.packed.len() > 1
    }
}

impl Signature {
    /// The name of a dtype, as an expression.
    pub fn dtype_name(&self, dtype: TypeRef) -> Expr {
        match dtype {
            TypeRef::Var(var) => self.type_vars[var].atom.clone(),
            TypeRef::Fixed(dtype) => Expr::text(dtype.name),
        }
    }

    /// The same, as kernels see the tensors of `ports`.
    pub fn stored_name<'a>(&self, dtype: TypeRef, ports: impl IntoIterator<Item = &'a Port>) -> Expr {
        let name = self.dtype_name(dtype);
        let ports = ports.into_iter().filter(|port| port.dtype == Some(dtype) && port.host.is_none());
        let stored: Vec<_> = ports.map(|port| port.storage.map(|storage| storage.dtype)).collect();
        let Some(narrow) = stored.first().copied().flatten().filter(|_| stored.iter().all(|own| *own == stored[0]))
        else {
            return name;
        };
        let is_wide = name.apply(Op::Fact(DTypeFact::Bits), Type::Int).test(Op::Compare("=="), &Expr::int(64));
        Expr::new(Op::If, Type::Str, vec![is_wide, Expr::text(narrow.name), name])
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// Whether every call settles this type variable through a required port.
    pub fn is_required(&self, var: usize) -> bool {
        self.inputs.iter().chain(&self.outputs).any(|port| !port.optional && port.dtype == Some(TypeRef::Var(var)))
    }

    /// Whether the op takes `dtypes`, if they make it a conversion that needs none of its kernels.
    pub fn takes_directly(&self, dtypes: &[DType]) -> Option<bool> {
        match self.packing {
            _ if dtypes.iter().all(|dtype| !dtype.row.is_packed()) => None,
            Packing::Converts => Some(true),
            Packing::KeepsBits => Some(dtypes.iter().all(|dtype| dtype.row.bits() == dtypes[0].row.bits())),
            Packing::Rounds | Packing::Saturates => None,
        }
    }

    /// Whether a type variable is a type parameter in Rust.
    pub fn is_parameter(&self, var: usize) -> bool {
        self.is_required(var) && self.type_vars[var].is_open()
    }

    /// What a type variable is when nothing in a call binds it. `first` is its dtype in the first assignment.
    pub fn default_of(&self, var: usize, first: DType) -> TypeRef {
        let is_settled =
            |default: &TypeRef| !matches!(default, TypeRef::Var(other) if *other == var || !self.is_required(*other));
        let own = &self.type_vars[var];
        own.default.filter(|default| own.is_open() && is_settled(default)).unwrap_or(TypeRef::Fixed(first))
    }
}

impl Declared {
    /// The name, in Rust, of the number of the declared call that a call is. No manifest's name starts so.
    pub const LOCAL: &str = "_declared";

    pub fn atom() -> Expr {
        Expr::given(Given::Local(Self::LOCAL.into()), Type::Int)
    }
}

impl Group {
    pub fn counter(&self) -> Expr {
        Expr::given(Given::Local(self.local.clone()), Type::Int)
    }
}

impl Binding {
    pub fn new(name: String, span: Span, resource: Resource) -> Self {
        Self { name, port_name: None, span, resource, length: None, stand_in: None, choices: Vec::new() }
    }

    pub fn source(&self) -> Option<Source> {
        if let Resource::Tensor { source, .. } = self.resource { Some(source) } else { None }
    }

    /// Each tensor that it may bind, with its item.
    pub fn tensors(&self) -> impl Iterator<Item = (Source, Option<&Expr>)> {
        let own = match &self.resource {
            Resource::Tensor { source, item, .. } => Some((*source, item.as_ref())),
            _ => None,
        };
        self.choices.iter().map(|choice| (choice.source, choice.item.as_ref())).chain(own)
    }
}

impl Pass {
    /// A pass that always runs, once, with no bindings and no workgroups yet.
    pub fn new(id: &str, shader: &str, search: &SearchPath, span: &Span, names: BTreeMap<String, Expr>) -> Self {
        Self {
            id: id.to_owned(),
            shader: shader.to_owned(),
            search: search.clone(),
            steps: Vec::new(),
            span: span.clone(),
            when: None,
            repeat: None,
            groups: Vec::new(),
            aliases: Vec::new(),
            bindings: Vec::new(),
            grid: Grid::Folded(Expr::int(0)),
            turns: None,
            workgroup_size: None,
            names: names.into(),
        }
    }

    pub fn params(&self) -> Option<(usize, &Binding, &Params)> {
        self.bindings.iter().enumerate().find_map(|(number, binding)| match &binding.resource {
            Resource::Params(params) => Some((number, binding, params)),
            _ => None,
        })
    }
}

impl Field {
    pub fn bytes(&self) -> u32 {
        self.alignment() * self.len.map_or(1, |len| len.div_ceil(4))
    }

    pub fn alignment(&self) -> u32 {
        match (self.len, self.ty) {
            (Some(_), _) => 16,
            (None, FieldType::I64 | FieldType::Bits) => 8,
            (None, _) => 4,
        }
    }
}

impl Params {
    /// The fields in their order, each at the next offset that suits it.
    pub fn new(struct_name: &str, mut fields: Vec<Field>) -> Self {
        let mut end = 0u32;
        for field in &mut fields {
            field.offset = end.next_multiple_of(field.alignment());
            end = field.offset + field.bytes();
        }
        let size = end.next_multiple_of(fields.iter().map(Field::alignment).max().unwrap_or(4));
        Self { struct_name: struct_name.to_owned(), fields, size }
    }

    /// The widest first, so that nothing is padded.
    pub fn packed(mut fields: Vec<Field>) -> Self {
        fields.sort_by_key(|field| std::cmp::Reverse(field.alignment()));
        Self::new("Params", fields)
    }
}

impl FieldType {
    pub fn wgsl(self) -> &'static str {
        match self {
            Self::U32 => "u32",
            Self::I32 => "i32",
            Self::F32 => "f32",
            Self::I64 | Self::Bits => "vec2<u32>",
        }
    }
}
