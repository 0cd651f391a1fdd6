//! A decoder's layer for a few tokens: a norm, its products, and what follows them, each time in one dispatch.
//!
//! How many tokens there are is mostly known only at run time. So each rule makes a branch, whose other side has the
//! calls that it stands for.

use opkiln_codegen::catalog::Partial;

use super::projections::Projection;
use super::{Made, dims};
use crate::graph::Attribute::{self, Float, Int, Text};
use crate::graph::{Name, Node};
use crate::place::value::{Item, OnGpu, Value, outside};
use crate::place::{Placer, Scope};
use crate::program::{Action, Arg, Block, Life, Type, Var};
use crate::tensor::Elem;

/// The attributes of GroupQueryAttention that the kernels follow.
const FOLLOWED: [&str; 7] =
    ["num_heads", "kv_num_heads", "scale", "softcap", "local_window_size", "do_rotary", "rotary_interleaved"];
/// Others, each with the values at which it changes nothing.
const IDLE: [(&str, [i64; 2]); 4] =
    [("causal", [1, 1]), ("smooth_softmax", [0, -1]), ("qk_output", [0, 0]), ("sliding_window_cache", [0, 0])];

impl Placer<'_> {
    /// SkipSimplifiedLayerNormalization as an Add and a norm, if its shapes are certain to be the plain ones.
    /// The sum can then be the epilogue of the product before it, and the norm go into those after it.
    pub(in crate::place) fn split_skip_norm(
        &mut self,
        node: &Node,
        inputs: &[Option<Value>],
        outputs: &mut [Value],
    ) -> Option<()> {
        let [Some(x), Some(skip), Some(scale), bias @ ..] = inputs else { return None };
        let (shape, bias) = (dims(x)?, bias.iter().flatten());
        let row = &shape[shape.len().checked_sub(1)?..];
        let fits = dims(skip)? == shape && bias.clone().chain([scale]).all(|own| dims(own).as_deref() == Some(row));
        if self.history.is_none() || !fits || outputs.get(1..3)?.iter().any(|statistic| statistic.on_gpu().is_some()) {
            return None;
        }
        let sum = bias.chain([skip]).try_fold(x.clone(), |sum, term| self.compute("Add", [&sum, term]))?;
        let norm = self.node_of("RMSNormalization", [("epsilon", Float(node.float("epsilon").unwrap_or(1e-12)))]);
        let operands = vec![Some(sum.clone()), Some(scale.clone())];
        let normal = self.call_like(&norm, &operands)?;
        (outputs[0], outputs[3]) = (Value::Tensor(self.remember(normal, norm, operands)?), sum);
        Some(())
    }

    /// activation(n × gate) × (n × up).
    pub(super) fn gated_projection(&mut self, made: &Made) -> Option<(Var, OnGpu)> {
        made.either_way().filter(|_| &*made.node.op == "Mul")?.into_iter().find_map(|[gate, up]| {
            let activation = self.sole_maker(gate)?;
            let kind = match (&*activation.node.op, activation.node.text("approximate")) {
                ("Swish", _) => "swish",
                ("Gelu", Some("tanh")) => "gelu_tanh",
                ("Gelu", _) => "gelu",
                ("Relu", _) => "relu",
                _ => return None,
            };
            let (gate, up) = (self.projection(activation.input(0)?)?, self.projection(up)?);
            if !gate.is_like(&up) || gate.columns != up.columns {
                return None;
            }
            let alpha = Float(activation.node.float("alpha").unwrap_or(1.0));
            let node =
                gate.describe(self.internal("GatedProjection", [("activation", Text(kind.into())), ("alpha", alpha)]));
            let few = |own: &mut Self| own.call_like(&node, &[gate.inputs(), up.weights.to_vec()].concat());
            let many = |own: &mut Self| {
                let input = own.normed(&gate)?;
                let gate = own.projected(&gate, &input)?;
                let gate = own.call_again(&activation.node, &[Some(gate)])?;
                let up = own.projected(&up, &input)?;
                own.compute("Mul", [&gate, &up])?.on_gpu().cloned()
            };
            self.by_rows(&gate, if gate.is_full() { 11 } else { 7 }, few, many)
        })
    }

    /// A GroupQueryAttention that updates its caches in place, with the products that give its queries, keys and values.
    pub(in crate::place) fn fused_attention(&mut self, node: &Node, inputs: &[Option<Value>]) -> Option<OnGpu> {
        let is_plain = |(name, value): &(Name, Attribute)| {
            let is_idle =
                |(own, idle): &(&str, [i64; 2])| **own == **name && matches!(value, Int(int) if idle.contains(int));
            FOLLOWED.contains(&&**name) || IDLE.iter().any(is_idle)
        };
        if !node.attributes.iter().all(is_plain) || inputs.iter().skip(9).any(Option::is_some) {
            return None;
        }
        if !matches!(inputs[..3], [Some(_), None, None] | [Some(_), Some(_), Some(_)]) {
            return None;
        }
        let parts: Vec<_> = inputs[..3].iter().flatten().map(|own| self.projection(own)).collect::<Option<_>>()?;
        let count = |name: &str| node.int(name).filter(|count| *count > 0);
        let (heads, kv_heads) = (count("num_heads")?, count("kv_num_heads")?);
        let widths: Vec<_> = parts.iter().map(|part| part.columns as i64).collect();
        let size = widths.iter().sum::<i64>().checked_div(heads.checked_add(kv_heads.checked_mul(2)?)?)?;
        let (queries, keys) = (heads * size, kv_heads * size);
        if widths != [queries + 2 * keys] && widths != [queries, keys, keys] {
            return None;
        }
        let projection = self.joined_projection(parts)?;
        let (caches, lengths) = (inputs[3..5].to_vec(), dims(inputs[3].as_ref()?)?);
        let number = |length: &Partial| Some(Value::number(Elem::I64, Item::of_length(length)?));
        let mut given = vec![inputs.get(5)?.clone(), number(dims(&projection.input)?.get(1)?), number(lengths.get(2)?)];
        if node.int("do_rotary").unwrap_or(0) != 0 {
            given.extend([Some(inputs.get(7)?.clone()?), Some(inputs.get(8)?.clone()?)]);
        }
        let positions = Some(Value::Tensor(self.call_like(&self.internal("Positions", []), &given)?));

        let interleaved = ("interleaved", Int(node.int("rotary_interleaved").unwrap_or(0)));
        let first = self.internal("CachedProjection", [("heads", Int(heads)), ("head_size", Int(size)), interleaved]);
        let window =
            ("window", Int(Some(node.int("local_window_size").unwrap_or(-1)).filter(|keys| *keys == -1 || *keys > 0)?));
        let mut second = self.internal("CachedAttention", [("head_size", Int(size)), window]);
        for name in ["scale", "softcap"] {
            node.float(name).filter(|own| *own != 0.0).into_iter().for_each(|own| second.set(name, Float(own)));
        }
        let mut projected = None;
        let few = |own: &mut Self| {
            let given = [projection.inputs(), vec![positions.clone()], caches.clone()].concat();
            let queries = own.call_like(&projection.describe(first), &given)?;
            projected = Some(queries.var);
            own.call_like(
                &second,
                &[vec![Some(Value::Tensor(queries))], caches.clone(), vec![positions.clone()]].concat(),
            )
        };
        let many = |own: &mut Self| {
            let input = own.normed(&projection)?;
            let packed = own.projected(&projection, &input)?;
            own.over_caches(node, &[&[Some(packed), None, None], &inputs[3..]].concat()).ok()
        };
        let (_, y) = self.by_rows(&projection, if projection.is_full() { 10 } else { 8 }, few, many)?;
        let replaced = inputs[..3].iter().flatten().filter_map(|own| Some((own.on_gpu()?.var, projected?)));
        self.history.as_mut()?.replaced.extend(replaced);
        Some(y)
    }

    /// Gives what `few` makes where its kernels, which bind so many `buffers`, suit the run, and else what `many` makes.
    /// The first result is `few`'s own.
    fn by_rows(
        &mut self,
        projection: &Projection,
        buffers: i64,
        few: impl FnOnce(&mut Self) -> Option<OnGpu>,
        many: impl FnOnce(&mut Self) -> Option<OnGpu>,
    ) -> Option<(Var, OnGpu)> {
        let (x, most) = (projection.x().on_gpu()?, projection.most_rows() as i64);
        let least = x.shape.list()?.split_last()?.1.iter().filter_map(Partial::int).fold(1, i64::saturating_mul);
        if least > most {
            return None;
        }
        let inner = Var(self.vars.len() as u32);
        let ((yes, first), (no, _)) = (self.side(few)?, self.side(many)?);
        let is_few = self.helper("has_few_rows", [Arg::Var(x.var), Arg::Int(most), Arg::Int(buffers)], Type::Int);
        let var = self.var(Type::Tensor(first.dtype), Life::Run);
        self.add(vec![var], Action::If(Arg::Var(is_few), [yes, no]));
        // A length that only a branch knows is read from the result.
        let shape = outside(&first.shape, inner);
        Some((first.var, self.tensor(var, first.dtype, &shape, Some(var)).ok()?))
    }

    fn side(&mut self, make: impl FnOnce(&mut Self) -> Option<OnGpu>) -> Option<(Block, OnGpu)> {
        let (scope, y) = self.within(Scope { is_sealed: true, ..Scope::default() }, |own| Ok(make(own))).ok()?;
        let results = vec![Arg::Clone(y.as_ref()?.var)];
        Some((Block { statements: scope.statements, results, failure: None }, y?))
    }
}
