//! Elementwise ops as one function, in a kernel of their own or at the end of another's.

use std::collections::BTreeMap;

use super::substitute::{Places, Substitution};
use super::{Form, Graph, Operand, Place, Role, is_float};
use crate::check::{functions, lower, types};
use crate::diagnostic::{Result, Span};
use crate::ir::{Arith, DTypeFact, Expr, Level, Op, Type};
use crate::model::{Binding, Field, FieldType, Grid, Params, Pass, Resource, Source, TypeRef, Variant};
use crate::read::SearchPath;

const THREADS: i64 = 256;
/// How many tensors of an unknown form get a kernel for each form. Any more are loaded element by element.
const MAX_FORKS: usize = 3;

pub(super) struct Chain {
    steps: Vec<Pass>,
    /// Each step's arguments, as fuse/chain.wgsl.jinja names them.
    arguments: Vec<Expr>,
    tensors: Vec<Loaded>,
    /// Their dtypes.
    numbers: Vec<Expr>,
    /// The params of the steps and of the numbers.
    fields: Vec<Field>,
    dtype: Expr,
    shape: Expr,
    search: SearchPath,
    span: Span,
}

struct Loaded {
    source: Source,
    dtype: Expr,
    shape: Expr,
    form: Form,
    runs: Runs,
}

/// The members of the builtin `broadcastRuns`.
struct Runs {
    spans: Expr,
    lengths: Expr,
    adjacent: Expr,
    by_fours: Expr,
}

fn literals(items: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::new(Op::List, Type::Literal, items.into_iter().collect())
}

fn dict<const N: usize>(pairs: [(&str, Expr); N]) -> Expr {
    Expr::new(Op::Dict, Type::Literal, pairs.into_iter().flat_map(|(key, value)| [Expr::text(key), value]).collect())
}

fn field(name: String, ty: FieldType, value: Expr) -> Field {
    Field { name, ty, len: (value.ty == Type::Ints).then_some(4), offset: 0, value }
}

pub(super) fn builtin<const N: usize>(name: &str, args: [&Expr; N], span: &Span) -> Result<Expr> {
    functions::call(name, &args.map(|arg| (arg.clone(), span.clone())), span)
}

impl Runs {
    /// Those that an operand of `shape` follows in `whole`.
    fn new(whole: &Expr, shape: &Expr, span: &Span) -> Result<Self> {
        let runs = builtin("broadcastRuns", [whole, shape], span)?.named("runs", Level::Op);
        let [spans, lengths, adjacent, by_fours] =
            ["spans", "lengths", "adjacent", "byFours"].map(|name| lower::member(&runs, name, span));
        Ok(Self { spans: spans?, lengths: lengths?, adjacent: adjacent?, by_fours: by_fours? })
    }
}

impl Chain {
    /// The steps `members` of `graph`. With a `lead`, that member's result is a value that they are given.
    pub fn new(graph: &Graph, members: &[usize], lead: Option<usize>, places: &Places<'_>) -> Result<Self> {
        let last = &graph.members[members[members.len() - 1]];
        let (steps, arguments, tensors, numbers, fields) = Default::default();
        let (dtype, shape) = (graph.name_of(last.result.dtype), last.result.shape.clone());
        let (search, span) = (last.callee.op.variants[0].passes[0].search.shared(), last.callee.op.span.clone());
        let mut chain = Self { steps, arguments, tensors, numbers, fields, dtype, shape, search, span };
        for number in members {
            chain.add_step(graph, *number, members, lead, places)?;
        }
        Ok(chain)
    }

    fn add_step(
        &mut self,
        graph: &Graph,
        number: usize,
        members: &[usize],
        lead: Option<usize>,
        places: &Places<'_>,
    ) -> Result<()> {
        let member = &graph.members[number];
        let (op, mut substitution) = (&member.callee.op, Substitution::new(member, number));
        let Role::Step(step) = &member.callee.role else { return Ok(()) };
        let (mut values, mut described) = (Vec::new(), Vec::new());
        for (operand, name) in step.operands.iter().zip(["a", "b", "c"]) {
            let dtype = match op.signature.inputs[operand.port].dtype {
                Some(TypeRef::Var(var)) => member.types[var].clone(),
                other => graph.name_of(super::resolved(other, &[])),
            };
            let value = match member.inputs[operand.port].operands().get(operand.item) {
                Some(Operand::Tensor(tensor)) => match members.iter().position(|own| tensor.place == Place::Made(*own))
                {
                    Some(step) => format!("v{step}"),
                    None if lead.map(Place::Made) == Some(tensor.place) => "lead".into(),
                    None => {
                        let shape = operand.seen_as.as_ref().map_or(tensor.shape.clone(), |own| substitution.expr(own));
                        format!("x{}", self.load(places.of(tensor.place), &dtype, shape, tensor.form)?)
                    }
                },
                Some(Operand::Number(value, _)) => self.number(value.clone(), &dtype)?,
                None => self.number(Expr::int(0), &dtype)?,
            };
            described.push(dict([
                ("name", Expr::text(name)),
                ("dtype", dtype),
                ("computed", Expr::bool(!value.starts_with('x'))),
            ]));
            values.push(Expr::text(&value));
        }
        let wraps = graph.dtypes(member.result.dtype).iter().any(|dtype| !dtype.is_float() && dtype.name != "bool");
        for own in step.fields.iter().filter(|own| wraps || !matches!(own.name.as_str(), "y_mask" | "y_sign")) {
            self.fields
                .push(Field { name: format!("step{}_{}", self.steps.len(), own.name), ..substitution.field(own) });
        }
        let pass = &op.variants[step.variant].passes[0];
        let mut names = substitution.names(pass);
        names.extend([
            ("_arguments".into(), literals(described)),
            ("_result".into(), graph.name_of(member.result.dtype)),
        ]);
        self.steps.push(Pass::new(&pass.id, "fuse/step.wgsl.jinja", &pass.search, &pass.span, names));
        self.arguments.push(literals(values));
        Ok(())
    }

    fn load(&mut self, source: Source, dtype: &Expr, shape: Expr, form: Form) -> Result<usize> {
        let known = self.tensors.iter().position(|own| own.source == source && own.shape == shape);
        if known.is_none() {
            let runs = Runs::new(&self.shape, &shape, &self.span)?;
            let form = if shape == self.shape {
                Form::Whole
            } else if shape == Expr::list([]) {
                Form::Splat
            } else {
                form
            };
            self.tensors.push(Loaded { source, dtype: dtype.clone(), shape, form, runs });
        }
        Ok(known.unwrap_or(self.tensors.len() - 1))
    }

    fn number(&mut self, value: Expr, dtype: &Expr) -> Result<String> {
        let number = self.numbers.len();
        let floats = crate::fold::Facts::default().fold(&is_float(dtype)).ok() == Some(crate::ir::Value::Bool(true));
        if value.ty == Type::Int && !floats {
            self.fields.push(field(format!("whole{number}"), FieldType::I64, value.clone()));
        }
        let value = types::coerce(value, &Type::Float, &self.span)?;
        self.fields.push(field(format!("number{number}"), FieldType::F32, value));
        self.numbers.push(dtype.clone());
        Ok(format!("n{number}"))
    }

    fn names(&self, forms: &[Expr], is_epilogue: bool) -> BTreeMap<String, Expr> {
        let tensors = self
            .tensors
            .iter()
            .zip(forms)
            .map(|(own, form)| dict([("dtype", own.dtype.clone()), ("form", form.clone())]));
        let names = [
            ("_tensors", literals(tensors)),
            ("_numbers", literals(self.numbers.clone())),
            ("_steps", literals(self.arguments.clone())),
            ("_result", self.dtype.clone()),
            ("_finishes", Expr::all([Expr::bool(is_epilogue), is_float(&self.dtype)])),
        ];
        names.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn binding(&self, name: String, source: Source, dtype: &Expr, width: &Expr, writable: bool) -> Binding {
        let element_type = functions::vector_type(dtype.apply(Op::Fact(DTypeFact::Wgsl), Type::Str), width);
        Binding::new(name, self.span.clone(), Resource::Tensor { source, item: None, element_type, writable })
    }

    /// Gives `pass` the tensors, the params and the steps. A kernel's bindings end with its params.
    fn equip(&self, pass: &mut Pass, forms: &[Expr], fields: Vec<Field>) {
        for (i, (own, form)) in self.tensors.iter().zip(forms).enumerate() {
            let width = form.equals(&Expr::text("vector")).choose(Expr::int(4), Expr::int(1));
            pass.bindings.push(self.binding(format!("operand{i}"), own.source, &own.dtype, &width, false));
        }
        let params = Params::packed([fields, self.fields.clone()].concat());
        pass.bindings.push(Binding::new("params".into(), self.span.clone(), Resource::Params(params)));
        let copy = |own: &Pass| Pass {
            names: own.names.clone(),
            ..Pass::new(&own.id, &own.shader, &own.search, &own.span, BTreeMap::new())
        };
        pass.steps = self.steps.iter().map(copy).collect();
    }

    fn run(&self, list: &Expr, number: i64) -> Result<Expr> {
        types::index(list, Expr::int(number), &self.span)
    }

    /// Whether it can be the epilogue of a result of `shape`.
    pub fn fits_after(&self, shape: &Expr) -> Result<Expr> {
        let is_kept =
            (*shape != self.shape).then(|| builtin("sameShape", [shape, &self.shape], &self.span)).transpose()?;
        let others = self.tensors.iter().filter(|own| own.shape != self.shape && own.shape != Expr::list([]));
        let count = builtin("numel", [&self.shape], &self.span)?;
        let in_one_run = others.map(|own| match own.form {
            Form::Whole => Ok(self.run(&own.runs.lengths, 0)?.equals(&count)),
            _ => Ok(self.run(&own.runs.lengths, 1)?.equals(&Expr::int(1))),
        });
        let in_one_run = in_one_run.collect::<Result<Vec<_>>>()?;
        Ok(Expr::all([is_float(&self.dtype)].into_iter().chain(is_kept).chain(in_one_run)).named("fits", Level::Op))
    }

    /// Makes it the epilogue of `pass`, which writes `result`, in the calls that it `fits`.
    pub fn follow(&self, pass: &mut Pass, result: Source, fits: &Expr) -> Result<()> {
        let quad = functions::vector_type(self.dtype.apply(Op::Fact(DTypeFact::Wgsl), Type::Str), &Expr::int(4));
        let by_quads = Expr::any(pass.bindings.iter().filter_map(|own| match &own.resource {
            Resource::Tensor { source, element_type, .. } if *source == result => Some(element_type.equals(&quad)),
            _ => None,
        }));
        let mut fields = pass.params().map_or(Vec::new(), |(.., params)| params.fields.clone());
        pass.bindings.retain(|own| !matches!(own.resource, Resource::Params(_)));
        let count =
            fits.choose(builtin("numel", [&self.shape], &self.span)?, Expr::int(0)).named("fused_count", Level::Op);
        fields.push(field("fused_count".into(), FieldType::U32, count));
        for (i, own) in self.tensors.iter().enumerate() {
            for (name, list) in [("fused_span", &own.runs.spans), ("fused_length", &own.runs.lengths)] {
                fields.push(field(format!("{name}{i}"), FieldType::U32, self.run(list, 0)?.named(name, Level::Op)));
            }
        }
        let form = |own: &Loaded| match own.form {
            Form::Whole => {
                Expr::all([is_float(&own.dtype), by_quads.clone()]).choose(Expr::text("vector"), Expr::text("whole"))
            }
            _ => Expr::text("run"),
        };
        let forms: Vec<_> = self.tensors.iter().map(form).collect();
        pass.names =
            (*pass.names).clone().into_iter().chain(self.names(&forms, true)).collect::<BTreeMap<_, _>>().into();
        self.equip(pass, &forms, fields);
        Ok(())
    }

    /// Its variants as a kernel of its own: by fours, and element by element.
    pub fn variants(&self, stage: usize, result: Source) -> Result<[Variant; 2]> {
        let bytes = |dtype: &Expr| dtype.apply(Op::Fact(DTypeFact::Bytes), Type::Int);
        let is_wide = |dtype: &Expr| bytes(dtype).equals(&Expr::int(8));
        let count = builtin("numel", [&self.shape], &self.span)?.named("count", Level::Op);
        let mut guards =
            vec![is_wide(&self.dtype).negated(), count.arith(Arith::Rem, &Expr::int(4)).equals(&Expr::int(0))];
        let (mut forms, mut forks) = (Vec::new(), 0);
        for own in &self.tensors {
            let vector = is_wide(&own.dtype).choose(Expr::text("scalars"), Expr::text("vector"));
            forks += usize::from(own.form == Form::Unknown);
            let (form, guard) = match own.form {
                Form::Whole | Form::Vector => (vector, Some(own.runs.adjacent.clone())),
                Form::Splat => (Expr::text("splat"), Some(own.runs.adjacent.negated())),
                Form::Unknown if forks <= MAX_FORKS => (own.runs.adjacent.choose(vector, Expr::text("splat")), None),
                Form::Unknown => (Expr::text("scalars"), None),
            };
            guards.extend([own.runs.by_fours.clone()].into_iter().chain(guard));
            forms.push(form);
        }
        let variant = |id: &str, when: Vec<Expr>, forms: &[Expr], lanes: i64, items: Expr| {
            let (mut names, lanes) = (self.names(forms, false), Expr::int(lanes));
            let each = items.arith(Arith::Mul, &lanes).arith(Arith::Mul, &Expr::int(THREADS));
            names.extend([("_lanes".into(), lanes.clone()), ("_items".into(), items)]);
            let mut pass = Pass::new("main", "fuse/map.wgsl.jinja", &self.search, &self.span, names);
            pass.grid = Grid::Folded(count.arith(Arith::CeilDiv, &each));
            pass.bindings.push(self.binding("y".into(), result, &self.dtype, &lanes, true));
            let runs = self.tensors.iter().enumerate().flat_map(|(i, own)| {
                [("spans", &own.runs.spans), ("lengths", &own.runs.lengths)]
                    .map(|(name, list)| field(format!("{name}{i}"), FieldType::U32, list.clone()))
            });
            self.equip(&mut pass, forms, runs.chain([field("count".into(), FieldType::U32, count.clone())]).collect());
            let (requires, when, passes) = (Expr::all([]), Expr::all(when), vec![pass]);
            Variant {
                id: id.into(),
                stage,
                requires,
                when,
                demote_when: None,
                superseded_by: vec![],
                scratch: vec![],
                passes,
            }
        };
        Ok([
            variant("vec4", guards, &forms, 4, Expr::int(8).arith(Arith::FloorDiv, &bytes(&self.dtype))),
            variant("general", Vec::new(), &vec![Expr::text("splat"); forms.len()], 1, Expr::int(4)),
        ])
    }
}
