//! Composes checked ops into one, which then goes through the later stages like any other.
//!
//! A call joins a [`Graph`] with its expressions rewritten in the graph's terms. The calls are then grouped, and each
//! group becomes a stage: a chain of elementwise ops is one kernel, or an epilogue of the op before it. The result takes
//! every call that the ops would take one by one.

mod chain;
#[allow(missing_docs, reason = "public only for opkiln-onnx")]
pub mod group;
mod role;
mod stages;
mod substitute;

pub(crate) use role::{Callee, Role};
pub(crate) use stages::result_id;

use crate::check::types;
use crate::diagnostic::{Result, Span};
use crate::dtype::DType;
use crate::fold::Facts;
use crate::ir::{DTypeFact, Expr, Given, Level, Op, Type, Value};
use crate::model::{AttributeKind, Check, Part, Port, Signature, TypeRef};
use substitute::Substitution;

#[derive(Clone)]
pub(crate) struct Tensor {
    pub place: Place,
    pub dtype: TypeRef,
    pub shape: Expr,
    pub is_present: Expr,
    pub form: Form,
}

/// Whose memory a tensor is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Input(usize),
    /// Of the call with this number.
    Made(usize),
}

/// How a tensor is expected to lie along a chain's result. A wrong guess costs only speed.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Form {
    Unknown,
    /// It has all of the result's elements.
    Whole,
    /// It follows the last axis, or else is constant along it.
    Vector,
    Splat,
}

#[derive(Clone)]
pub(crate) enum Operand {
    Tensor(Tensor),
    /// An int or a float, and the shape of ones that it counts as. It takes its port's dtype.
    Number(Expr, Expr),
}

#[derive(Clone)]
pub(crate) enum Argument {
    Absent,
    Host(Expr),
    Operands(Vec<Operand>),
}

/// By the callee's inputs, attributes and type variables.
pub(crate) struct Arguments {
    pub inputs: Vec<Argument>,
    pub attributes: Vec<Option<Expr>>,
    pub types: Vec<Option<TypeRef>>,
}

/// One call in a graph.
struct Member {
    callee: Callee,
    inputs: Vec<Argument>,
    attributes: Vec<Option<Expr>>,
    /// The name of each type variable's dtype.
    types: Vec<Expr>,
    result: Tensor,
}

pub(crate) struct Graph {
    /// Each type variable's atom and dtypes.
    vars: Vec<(Expr, Vec<DType>)>,
    members: Vec<Member>,
    checks: Vec<Check>,
    guards: Vec<Expr>,
}

impl Tensor {
    pub fn input(port: usize, dtype: TypeRef, form: Form) -> Self {
        let shape = Expr::given(Given::InputShape(port), Type::Ints).named(&format!("input{port}_shape"), Level::Op);
        Self { place: Place::Input(port), dtype, shape, is_present: Expr::bool(true), form }
    }

    /// The same for a port that may be optional.
    pub fn of_port(number: usize, port: &Port, dtype: TypeRef) -> Self {
        let is_present =
            if port.optional { Expr::given(Given::InputPresent(number), Type::Bool) } else { Expr::bool(true) };
        Self { is_present, ..Self::input(number, dtype, Form::Unknown) }
    }
}

impl Operand {
    fn shape(&self) -> &Expr {
        match self {
            Self::Tensor(tensor) => &tensor.shape,
            Self::Number(_, shape) => shape,
        }
    }

    fn tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }
}

impl Argument {
    fn operands(&self) -> &[Operand] {
        if let Self::Operands(operands) = self { operands } else { &[] }
    }
}

impl Arguments {
    pub fn none(signature: &Signature) -> Self {
        Self {
            inputs: vec![Argument::Absent; signature.inputs.len()],
            attributes: vec![None; signature.attributes.len()],
            types: vec![None; signature.type_vars.len()],
        }
    }
}

impl Graph {
    pub fn new(signature: &Signature) -> Self {
        let vars = signature.type_vars.iter().map(|var| (var.atom.clone(), var.dtypes.clone())).collect();
        Self { vars, members: Vec::new(), checks: Vec::new(), guards: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    fn name_of(&self, dtype: TypeRef) -> Expr {
        match dtype {
            TypeRef::Var(var) => self.vars[var].0.clone(),
            TypeRef::Fixed(dtype) => Expr::text(dtype.name),
        }
    }

    /// What it can turn out to be.
    fn dtypes(&self, dtype: TypeRef) -> Vec<DType> {
        match dtype {
            TypeRef::Var(var) => self.vars[var].1.clone(),
            TypeRef::Fixed(dtype) => vec![dtype],
        }
    }

    /// Adds a call, and gives its result. `span` is where the call is written.
    pub fn call(&mut self, callee: &Callee, arguments: Arguments, span: &Span) -> Result<Tensor> {
        let (op, number) = (&callee.op, self.members.len());
        let mut outputs = op.signature.outputs.iter().filter(|port| !port.optional);
        let (Some(output), None, false) = (outputs.next(), outputs.next(), op.signature.outputs[0].optional) else {
            return Err(span.error(format!("{} has several results", op.name)).hint("a graph's ops have one each"));
        };
        if output.variadic {
            return Err(span.error(format!("{} gives a list", op.name)).hint("a graph's ops have one result each"));
        }
        let first_check = self.checks.len();
        let role = callee.role.for_call(&arguments.inputs);
        self.check_arguments(&op.signature, &arguments, matches!(role, Role::Step(_)), span)?;
        let types = self.settle_types(&op.signature, &arguments, span)?;
        let dtype = resolved(output.dtype, &types);
        let is_float = self.dtypes(dtype).iter().any(|dtype| dtype.is_float());
        let role = if matches!(role, Role::Anchor { .. }) && !is_float { Role::Other } else { role };
        let mut member = Member {
            callee: Callee { role, op: op.clone() },
            inputs: arguments.inputs,
            attributes: arguments.attributes,
            types: types.iter().map(|dtype| self.name_of(*dtype)).collect(),
            result: Tensor { place: Place::Made(number), ..Tensor::input(0, dtype, Form::Unknown) },
        };
        let mut substitution = Substitution::new(&member, number);
        self.checks.extend(op.checks.iter().map(|check| substitution.check(check)));
        self.guards.push(substitution.expr(&op.when));
        let shape = substitution.expr(&op.results[0].shape);
        for check in &mut self.checks[first_check..] {
            check.message.insert(0, Part::Text(format!("in {}, ", op.name)));
            if Facts::default().refutes(&check.condition) {
                return Err(span.error(always_failed(check)).hint("no call of the graph could succeed"));
            }
        }
        let viewed = op.results[0].view.and_then(|input| member.inputs[input].operands().first()?.tensor());
        member.result = Tensor { shape, place: viewed.map_or(member.result.place, |own| own.place), ..member.result };
        Ok(self.members.push_mut(member).result.clone())
    }

    fn require(&mut self, condition: Expr, is_limit: bool, message: &str, value: Expr) {
        let message = vec![Part::Text(message.to_owned()), Part::Value(value, "…".into())];
        self.checks.push(Check { condition, message, is_limit });
    }

    fn check_arguments(
        &mut self,
        own: &Signature,
        arguments: &Arguments,
        takes_numbers: bool,
        span: &Span,
    ) -> Result<()> {
        for (port, input) in own.inputs.iter().zip(&arguments.inputs) {
            let (name, operands) = (&port.name, input.operands());
            let is_optional = |tensor: &Tensor| tensor.is_present != Expr::bool(true);
            if matches!(input, Argument::Absent) && !port.optional {
                return Err(span.error(format!("the input `{name}` is missing")).hint("give it"));
            } else if !takes_numbers && operands.iter().any(|operand| operand.tensor().is_none()) {
                return Err(span
                    .error(format!("`{name}` must be a tensor"))
                    .hint("only an elementwise op takes a number"));
            } else if !port.optional && operands.iter().filter_map(Operand::tensor).any(is_optional) {
                return Err(span
                    .error(format!("`{name}` is required, and gets an optional input"))
                    .hint("require that"));
            }
        }
        for (attribute, value) in own.attributes.iter().zip(&arguments.attributes) {
            let name = &attribute.name;
            match (value, &attribute.kind) {
                (Some(value), AttributeKind::Plain(Type::Str)) => {
                    let values = Expr::constant(Value::List(attribute.values.clone()));
                    let is_unset = types::defined(value).map(|is_set| is_set.negated());
                    let condition = Expr::any(is_unset.into_iter().chain([values.test(Op::Contains, value)]));
                    self.require(condition, false, &format!("{name} can't be "), value.clone());
                }
                (None, AttributeKind::DType(var)) if arguments.types[*var].is_some() => {}
                (None, _) if attribute.required => {
                    return Err(span
                        .error(format!("the attribute `{name}` is missing"))
                        .hint(format!("add `{name}=…`")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The callee's type variables. Where the graph's own allow what the callee doesn't, a check rules that out.
    fn settle_types(&mut self, own: &Signature, arguments: &Arguments, span: &Span) -> Result<Vec<TypeRef>> {
        let given = || {
            own.inputs
                .iter()
                .zip(&arguments.inputs)
                .flat_map(|(port, input)| input.operands().iter().map(move |own| (port, own)))
        };
        let tensors = || given().filter_map(|(port, operand)| Some((port, operand.tensor()?)));
        let mut bound = arguments.types.clone();
        for (port, tensor) in tensors() {
            let wanted = match port.dtype {
                Some(TypeRef::Var(var)) => *bound[var].get_or_insert(tensor.dtype),
                other => other.unwrap_or(tensor.dtype),
            };
            if self.dtypes(wanted).iter().all(|dtype| !self.dtypes(tensor.dtype).contains(dtype)) {
                let error = span.error(format!("`{}` never has the dtype that this call needs", port.name));
                return Err(error.hint("cast it, as in `cast(x, to=T)`"));
            } else if wanted != tensor.dtype {
                let name = self.name_of(tensor.dtype);
                self.require(name.equals(&self.name_of(wanted)), true, &format!("{} can't be ", port.name), name);
            }
        }
        // A number that no tensor shares a type variable with takes after the first that has one.
        let first = tensors().find(|(port, _)| matches!(port.dtype, Some(TypeRef::Var(_)))).map(|(_, own)| own.dtype);
        for (port, _) in given() {
            if let Some(TypeRef::Var(var)) = port.dtype {
                bound[var] = bound[var].or(first);
            }
        }
        let settle = |(var, dtype): (usize, &Option<TypeRef>)| {
            dtype.or_else(|| match own.default_of(var, own.type_vars[var].dtypes[0]) {
                TypeRef::Var(other) => bound[other],
                fixed => Some(fixed),
            })
        };
        let types = bound.iter().enumerate().map(settle).collect::<Option<Vec<_>>>();
        let types = types.ok_or_else(|| span.error("nothing gives this call's dtype").hint("give it a tensor"))?;
        for (var, dtype) in own.type_vars.iter().zip(&types) {
            if !self.dtypes(*dtype).iter().all(|dtype| var.accepts(*dtype)) {
                let allowed = var.dtypes.iter().filter(|own| var.accepts(**own)).map(|own| Value::text(own.name));
                let allowed = Expr::constant(Value::List(allowed.collect()));
                let name = self.name_of(*dtype);
                self.require(allowed.test(Op::Contains, &name), true, &format!("{} can't be ", var.name), name);
            }
        }
        for (port, operand) in given() {
            let dtype = resolved(port.dtype, &types);
            let is_fraction = matches!(operand, Operand::Number(value, _) if value.ty == Type::Float);
            if is_fraction && !self.dtypes(dtype).iter().all(|dtype| dtype.is_float()) {
                let name = self.name_of(dtype);
                self.require(is_float(&name), true, &format!("{} is a float, and can't be ", port.name), name);
            }
        }
        Ok(types)
    }
}

/// A tensor port's dtype, where the type variables are `types`.
fn resolved(port: Option<TypeRef>, types: &[TypeRef]) -> TypeRef {
    match port {
        Some(TypeRef::Var(var)) => types[var],
        other => other.unwrap_or(TypeRef::Fixed(crate::dtype::ALL[0])),
    }
}

fn is_float(dtype: &Expr) -> Expr {
    dtype.apply(Op::Fact(DTypeFact::IsFloat), Type::Bool)
}

fn always_failed(check: &Check) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Value(value, source) => Facts::default().fold(value).map_or(format!("`{source}`"), |own| own.to_string()),
    };
    check.message.iter().map(part).collect()
}
