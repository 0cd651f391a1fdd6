//! If and Loop, and the forms in which values leave their blocks.

use opkiln_codegen::catalog::Partial;

use super::sequences::with_axis;
use super::value::{Form, Item, OnGpu, Value, count, either, known, outside, slice};
use super::{Placed, Placer, Scope, Stop, invalid};
use crate::graph::{Graph, Node};
use crate::program::{Action, Arg, Block, Life, Loop, Type, Var};
use crate::tensor::Elem;
use crate::upgrade::{AXES, REVERSED, SEQUENCES};

/// The most elements of a value that leaves a block on the host.
const MAX_CARRIED: usize = 16;

/// A branch that has been walked.
struct Branch {
    scope: Scope,
    /// For each of the node's outputs that is wanted.
    values: Vec<Value>,
    conflicts: Vec<String>,
}

impl Placer<'_> {
    pub(super) fn form(&self, value: &Value) -> Placed<Form> {
        Ok(match value {
            Value::Tensor(tensor) => Form::Tensor(tensor.dtype, tensor.shape.clone()),
            Value::Sequence(_, dtype, shape) => Form::Sequence(*dtype, shape.clone()),
            Value::Optional(_, inner) => Form::Optional(inner.clone()),
            Value::Poison => return Err(Stop::Poisoned),
            _ => match (value.elem()?, value.known_shape()) {
                (elem @ (Elem::Of(_) | Elem::Double), Some(shape)) if count(&shape) <= MAX_CARRIED => {
                    Form::Host(elem, shape)
                }
                (elem, Some(shape)) => Form::Tensor(self.dtype(elem)?, known(&shape)),
                (elem, None) => Form::Tensor(self.dtype(elem)?, Partial::List(vec![Partial::Unknown])),
            },
        })
    }

    pub(super) fn off_host(&self, form: Form) -> Placed<Form> {
        Ok(if let Form::Host(elem, shape) = form { Form::Tensor(self.dtype(elem)?, known(&shape)) } else { form })
    }

    /// The form that both fit.
    fn join(&self, a: &Form, b: &Form) -> Placed<Form> {
        let held = |form: &Form| {
            self.off_host(if let Form::Optional(inner) = form { Form::clone(inner) } else { form.clone() })
        };
        if a == b {
            return Ok(a.clone());
        }
        let form = match (held(a)?, held(b)?) {
            (Form::Tensor(dtype, a), Form::Tensor(other, b)) if dtype == other => Form::Tensor(dtype, a.either(&b)),
            (Form::Sequence(dtype, a), Form::Sequence(other, b)) if dtype == other => {
                Form::Sequence(dtype, either(&a, &b))
            }
            (a, b) => return invalid(format_args!("one of its values can be {} or {}", describe(&a), describe(&b))),
        };
        let is_optional = [a, b].iter().any(|form| matches!(form, Form::Optional(_)));
        Ok(if is_optional { Form::Optional(form.into()) } else { form })
    }

    /// A value as the variables of a form that it fits.
    pub(super) fn pack(&mut self, value: &Value, form: &Form) -> Placed<Vec<Arg>> {
        Ok(match (value, form) {
            (Value::Sequence(var, ..), Form::Sequence(..)) | (Value::Optional(var, _), _) => vec![Arg::Clone(*var)],
            (_, Form::Optional(inner)) => vec![Arg::Some(self.pack(value, inner)?.remove(0).into())],
            (_, Form::Host(..)) => self
                .as_host(value, MAX_CARRIED)?
                .iter()
                .flat_map(|host| &host.items)
                .map(|item| (*item).into())
                .collect(),
            _ => vec![Arg::Clone(self.upload(value)?.var)],
        })
    }

    /// The value in the next of `vars`.
    pub(super) fn unpack(&mut self, form: &Form, vars: &mut impl Iterator<Item = Var>) -> Placed<Value> {
        let vars: Vec<_> = vars.take(form.types().len()).collect();
        Ok(match form {
            Form::Host(elem, shape) => Value::host(*elem, shape.clone(), vars.into_iter().map(Item::Var).collect()),
            Form::Tensor(dtype, shape) => Value::Tensor(self.tensor(vars[0], *dtype, shape, None)?),
            Form::Sequence(dtype, shape) => Value::Sequence(vars[0], *dtype, shape.clone()),
            Form::Optional(inner) => Value::Optional(vars[0], inner.clone()),
        })
    }

    fn pack_all(&mut self, values: &[Value], forms: &[Form]) -> Placed<Vec<Arg>> {
        Ok(values.iter().zip(forms).map(|(value, form)| self.pack(value, form)).collect::<Placed<Vec<_>>>()?.concat())
    }

    pub(super) fn vars_for(&mut self, forms: &[Form]) -> Vec<Var> {
        forms.iter().flat_map(Form::types).map(|ty| self.var(ty, Life::Run)).collect()
    }

    fn next_var(&self) -> Var {
        Var(self.vars.len() as u32)
    }

    /// Runs `work` in a scope, which comes back with the result.
    pub(super) fn within<T>(&mut self, scope: Scope, work: impl FnOnce(&mut Self) -> Placed<T>) -> Placed<(Scope, T)> {
        self.scopes.push(scope);
        let (result, scope) = (work(self), self.scopes.pop().unwrap_or_default());
        Ok((scope, result?))
    }

    /// Walks a node's subgraphs for their problems alone.
    pub(super) fn only_check(&mut self, node: &Node) -> Placed<()> {
        node.graphs().try_for_each(|graph| {
            graph.inputs.iter().for_each(|id| self.values[id.0] = Value::Poison);
            self.within(Scope::default(), |own| Ok(own.graph(graph)?)).map(drop)
        })
    }

    /// `start`, unless it fails. The subgraphs' problems are then listed all the same.
    fn or_check<T>(&mut self, node: &Node, start: impl FnOnce(&mut Self) -> Placed<T>) -> Placed<T> {
        start(self).or_else(|stop| self.only_check(node).and(Err(stop)))
    }

    pub(super) fn branches(&mut self, node: &Node) -> Placed<Vec<Value>> {
        let graphs = ["then_branch", "else_branch"].map(|name| {
            node.graph(name).filter(|own| own.inputs.is_empty() && own.outputs.len() == node.outputs.len())
        });
        let [Some(yes), Some(no)] = graphs else {
            return invalid("it needs two branches, with no inputs and with its own outputs");
        };
        let condition = self.or_check(node, |own| own.int(&own.input(node, 0)?))?;
        if let Some(holds) = condition.int() {
            let taken = if holds != 0 { yes } else { no };
            self.graph(taken)?;
            return Ok(taken.outputs.iter().map(|id| self.values[id.0].clone()).collect());
        }
        let is_wanted = |i: &usize| node.outputs[*i].is_some_and(|id| !self.demands[id.0].is_none());
        let (wanted, first): (Vec<_>, _) = ((0..node.outputs.len()).filter(is_wanted).collect(), self.next_var());
        let branches = [self.branch(yes, &wanted)?, self.branch(no, &wanted)?];
        // A model may well have a branch that its other inputs rule out.
        let sound: Vec<_> = branches.iter().filter(|branch| branch.conflicts.is_empty()).collect();
        let Some(last) = sound.last() else {
            self.problems.conflicts.extend(branches.into_iter().flat_map(|branch| branch.conflicts));
            return Err(Stop::Poisoned);
        };
        let form = |i: usize| {
            self.join(&self.form(&sound[0].values[i])?.outside(first), &self.form(&last.values[i])?.outside(first))
        };
        let forms = (0..wanted.len()).map(form).collect::<Placed<Vec<_>>>()?;
        let is_new: Vec<_> =
            (0..wanted.len()).map(|i| sound.iter().all(|branch| is_new(&branch.values, i, first))).collect();
        let [yes, no] = branches.map(|Branch { scope, values, conflicts }| match conflicts.into_iter().next() {
            Some(conflict) => Ok(Block { failure: Some(conflict), ..Block::default() }),
            None => {
                let (scope, results) = self.within(scope, |own| own.pack_all(&values, &forms))?;
                Placed::Ok(Block { statements: scope.statements, results, failure: None })
            }
        });
        let (results, mut outputs) = (self.vars_for(&forms), vec![Value::Poison; node.outputs.len()]);
        self.add(results.clone(), Action::If(condition.into(), [yes?, no?]));
        let mut results = results.into_iter();
        for ((i, form), is_new) in wanted.into_iter().zip(&forms).zip(is_new) {
            outputs[i] = match self.unpack(form, &mut results)? {
                Value::Tensor(tensor) if is_new => Value::Tensor(OnGpu { origin: Some(tensor.var), ..tensor }),
                other => other,
            };
        }
        Ok(outputs)
    }

    fn branch(&mut self, graph: &Graph, wanted: &[usize]) -> Placed<Branch> {
        let earlier = self.problems.conflicts.len();
        let (scope, ()) = self.within(Scope::default(), |own| Ok(own.graph(graph)?))?;
        let values = wanted.iter().map(|i| self.values[graph.outputs[*i].0].clone()).collect();
        Ok(Branch { scope, values, conflicts: self.problems.conflicts.split_off(earlier) })
    }

    pub(super) fn rounds(&mut self, node: &Node) -> Placed<Vec<Value>> {
        let states = node.inputs.len().saturating_sub(2);
        let Some(body) =
            node.graph("body").filter(|body| body.inputs.len() == 2 + states && body.outputs.len() > states)
        else {
            return invalid(format_args!(
                "it needs a body with {} inputs, and at least {} outputs",
                2 + states,
                1 + states
            ));
        };
        let (limit, starts, initial) = self.or_check(node, |own| {
            let mut number =
                |position, default| node.input(position).map_or(Ok(Item::Int(default)), |id| own.int(&own.value(id)?));
            let (limit, starts) = (number(0, i64::MAX)?, number(1, 1)?);
            Ok((
                limit,
                starts,
                (2..node.inputs.len()).map(|position| own.input(node, position)).collect::<Placed<Vec<_>>>()?,
            ))
        })?;
        let mut forms = initial.iter().map(|value| self.form(value)).collect::<Placed<Vec<_>>>()?;
        // Starting from the last walk's forms keeps the walks of nested loops from multiplying.
        if let Some(last) = self.carried.get(&std::ptr::from_ref(node)) {
            forms = forms.iter().zip(last).map(|(own, last)| self.join(own, last)).collect::<Placed<_>>()?;
        }
        let (first, scope, vars, values) = loop {
            let first = self.next_var();
            let (scope, (vars, values)) = self.within(Scope::default(), |own| own.round(body, &forms))?;
            let widen = |(form, value): (&Form, &Value)| self.join(form, &self.form(value)?.outside(first));
            let wider = forms.iter().zip(&values[1..]).map(widen).collect::<Placed<Vec<_>>>()?;
            if std::mem::replace(&mut forms, wider) == forms {
                break (first, scope, vars, values);
            }
        };
        self.carried.insert(node, forms.clone());

        let (round, mut carried) = (vars[0], vars[1..].to_vec());
        let (scope, (results, goes_on, collected)) = self.within(scope, |own| {
            let goes_on = own.int(&values[0])?;
            let mut results = [vec![goes_on.into()], own.pack_all(&values[1..], &forms)?].concat();
            let tensors = values[1 + states..].iter().map(|value| own.upload(value)).collect::<Placed<Vec<_>>>()?;
            for tensor in &tensors {
                let (list, ty) = (own.var(Type::Sequence(tensor.dtype), Life::Run), Type::Sequence(tensor.dtype));
                carried.push(list);
                results.push(Arg::Clone(own.helper("pushed", [Arg::Clone(list), Arg::Clone(tensor.var)], ty)));
            }
            Ok((results, goes_on, tensors))
        })?;
        let empties = vec![Arg::Vec(Vec::new()); collected.len()];
        let initial = [vec![starts.into()], self.pack_all(&initial, &forms)?, empties].concat();
        let finals: Vec<_> = carried.iter().map(|var| self.var(self.vars[*var].ty.clone(), Life::Run)).collect();
        let body = Block { statements: scope.statements, results, failure: None };
        self.add(finals.clone(), Action::Loop(Loop { limit: limit.into(), round, carried, initial, body }.into()));

        let (mut finals, mut outputs) = (finals.into_iter().skip(1), Vec::new());
        for (form, last) in forms.iter().zip(&values[1..]) {
            let value = self.unpack(form, &mut finals)?;
            outputs.push(if let Value::Optional(..) = last { value } else { self.unwrapped(value)? });
        }
        let rounds = match limit {
            _ if [starts, goes_on] != [Item::Int(1); 2] => Partial::Unknown,
            Item::Int(limit) => Partial::Int(limit.max(0)),
            Item::Var(limit) if self.lengths.contains(limit) => Partial::Open(limit.0),
            _ => Partial::Unknown,
        };
        for (i, (list, each)) in finals.zip(collected).enumerate() {
            outputs.push(self.collect(node, i, list, OnGpu { shape: outside(&each.shape, first), ..each }, &rounds)?);
        }
        Ok(outputs)
    }

    /// Walks a loop's body. The variables are the round's number, whether to go on, and those of `forms`.
    fn round(&mut self, body: &Graph, forms: &[Form]) -> Placed<(Vec<Var>, Vec<Value>)> {
        let vars =
            [vec![self.var(Type::Int, Life::Run), self.var(Type::Int, Life::Run)], self.vars_for(forms)].concat();
        self.lengths.insert(vars[0]);
        self.values[body.inputs[0].0] = Value::number(Elem::I64, vars[0].into());
        self.values[body.inputs[1].0] = Value::number(Elem::BOOL, Item::Int(1));
        let mut states = vars[2..].iter().copied();
        for (id, form) in body.inputs[2..].iter().zip(forms) {
            self.values[id.0] = self.unpack(form, &mut states)?;
        }
        self.graph(body)?;
        let values = body.outputs.iter().map(|id| self.value(*id)).collect::<Placed<_>>()?;
        Ok((vars, values))
    }

    /// Joins what the rounds gave as their output `i`, each of which is like `each`.
    fn collect(&mut self, node: &Node, i: usize, mut list: Var, each: OnGpu, rounds: &Partial) -> Placed<Value> {
        let entry = |name: &str| node.ints(name).and_then(|list| list.get(i)).copied().unwrap_or(0);
        let (ty, axis) = (Type::Sequence(each.dtype), entry(AXES));
        if node.attribute(SEQUENCES).is_some() {
            return Ok(Value::Sequence(list, each.dtype, Some(each.shape)));
        }
        if entry(REVERSED) != 0 {
            list = self.helper("reversed", [Arg::Clone(list)], ty.clone());
        }
        let empty = with_axis(&each.shape, axis, Partial::Int(0))?;
        let empty =
            empty.list().unwrap_or(&[Partial::Unknown]).iter().map(|dim| Item::of_length(dim).unwrap_or(Item::Int(0)));
        list = self.try_helper("unsqueezed", [Arg::Var(list), Arg::Int(axis)], ty.clone());
        list = self.try_helper("or_empty", [Arg::Gpu, Arg::Clone(list), slice(&empty.collect::<Vec<_>>())], ty);
        let shape = with_axis(&each.shape, axis, rounds.clone())?;
        let Value::Tensor(whole) = self.concat(list, each.dtype, &shape, axis)? else { return Err(Stop::Poisoned) };
        Ok(Value::Tensor(self.tensor(whole.var, whole.dtype, &shape, whole.origin)?))
    }
}

/// Whether a branch's output `i` has memory that it made, and that no other of its outputs has.
fn is_new(values: &[Value], i: usize, first: Var) -> bool {
    let origin = |value: &Value| if let Value::Tensor(tensor) = value { tensor.origin } else { None };
    origin(&values[i])
        .is_some_and(|own| own >= first && values.iter().filter(|other| origin(other) == Some(own)).count() == 1)
}

fn describe(form: &Form) -> String {
    match form {
        Form::Host(elem, _) => elem.to_string(),
        Form::Tensor(dtype, _) => dtype.to_string(),
        Form::Sequence(dtype, _) => format!("a sequence of {dtype}"),
        Form::Optional(inner) => describe(inner),
    }
}
