//! The `fused` ops, as the standard ops that they stand for. What passes between those is `float32`.

use opkiln::DType::{self, F32, I32};
use opkiln::conformance::{Array, Case};

use super::activation::function;
use super::support::{Read, broadcast, map, permuted, viewed, wrap, zip};
use crate::standard;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let input = |port| case.input(port);
    let gelu = |x: Array| standard("Gelu", [("a", x)], []).remove(0);
    let fast_gelu = |x: Array| standard("Gelu", [("a", x)], [("approximate", "tanh".into())]).remove(0);
    let (y, like) = match case.op.as_str() {
        "com.microsoft.Gelu" => (gelu(input("a")), "a"),
        "QuickGelu" => (swish(&input("a"), case.float("alpha").unwrap_or(1.702f32.into())), "a"),
        "BiasGelu" => (gelu(sum(case, input("a"), &["b"])), "a"),
        "FastGelu" => (fast_gelu(sum(case, input("x"), &["bias"])), "x"),
        "BiasAdd" => (sum(case, input("a"), &["b", "c"]), "a"),
        "GatedAdd" => (sum(case, as_dtype(product(&input("b"), &input("c")), input("a").dtype()), &["a"]), "a"),
        "BiasSplitGelu" => {
            let [linear, gate] = halves(sum(case, input("x"), &["bias"]));
            (product(&linear, &gelu(gate)), "x")
        }
        "BiasSoftmax" => (bias_softmax(case), "x"),
        "GemmFastGelu" => (fast_gelu(sum(case, mat_mul(input("x"), input("w")), &["bias"])), "x"),
        "FusedMatMul" | "TransposeMatMul" => (fused_mat_mul(case), "a"),
        "FusedGemm" => (activated(case, as_case_of("Gemm", case)), "a"),
        "FusedConv" => (activated(case, sum(case, as_case_of("Conv", case), &["z"])), "x"),
        "GatedRMSNorm" => (gated_rms_norm(case), "x"),
        "GroupNorm" => (group_norm(case, input("x")), "x"),
        "GatedRelativePositionBias" => (position_bias(case), "query"),
        "SkipGroupNorm" => return Some(skip_group_norm(case)),
        "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization" => return Some(skip_norm(case)),
        "EmbedLayerNormalization" => return Some(embed_norm(case)),
        _ => return None,
    };
    Some(vec![as_dtype(y, input(like).dtype())])
}

fn as_dtype(x: Array, dtype: DType) -> Array {
    map(x, dtype, |x| x)
}

/// `x` plus those of some inputs that the case has.
fn sum(case: &Case, x: Array, ports: &[&str]) -> Array {
    let given = ports.iter().filter_map(|port| case.optional(port));
    given.fold(as_dtype(x, F32), |sum, term| zip(&sum, &term, F32, |a, b| a.float() + b.float()))
}

fn product(a: &Array, b: &Array) -> Array {
    zip(a, b, F32, |a, b| a.float() * b.float())
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn swish(x: &Array, alpha: f64) -> Array {
    map(x.clone(), F32, move |x| x.float() * sigmoid(alpha * x.float()))
}

fn halves(x: Array) -> [Array; 2] {
    let mut shape = x.shape().to_vec();
    let half = shape.pop().unwrap() / 2;
    shape.push(half);
    [0, half].map(|first| {
        let x = x.clone();
        Array::from_fn(F32, &shape, move |i| x.at(i / half * 2 * half + first + i % half))
    })
}

fn mat_mul(a: Array, b: Array) -> Array {
    standard("MatMul", [("a", as_dtype(a, F32)), ("b", as_dtype(b, F32))], []).remove(0)
}

/// The result of another op on the case's own inputs and attributes.
fn as_case_of(op: &str, case: &Case) -> Array {
    let mut plain = case.clone();
    plain.op = op.into();
    plain.inputs.iter_mut().for_each(|(_, array)| *array = as_dtype(array.clone(), F32));
    super::reference(&plain).unwrap().remove(0)
}

fn activated(case: &Case, x: Array) -> Array {
    let Some(op) = case.text("activation") else { return x };
    let listed = case.numbers("activation_params").unwrap_or_default();
    let constant =
        |(i, name): (usize, &str)| case.float(&format!("activation_{name}")).or(listed.get(i).map(|own| own.float()));
    let [alpha, beta, gamma] = [(0, "alpha"), (1, "beta"), (2, "gamma")].map(|own| constant(own).unwrap_or(0.0));
    let mut plain = Case::new(op);
    plain.attrs = [("alpha", alpha), ("beta", beta), ("gamma", gamma)].map(|(name, x)| (name.into(), x.into())).into();
    let f = match op {
        "Tanh" => Box::new(f64::tanh),
        "Relu" => Box::new(|x: f64| if x < 0.0 { 0.0 } else { x }) as super::activation::Function,
        "Clip" => Box::new(move |x: f64| x.clamp(alpha, beta)),
        "ScaledTanh" => Box::new(move |x: f64| alpha * (beta * x).tanh()),
        "ParametricSoftplus" => Box::new(move |x: f64| alpha * (beta * x).exp().ln_1p()),
        _ => function(op, &plain).unwrap(),
    };
    map(x, F32, move |x| f(x.float()))
}

fn fused_mat_mul(case: &Case) -> Array {
    let operand = |port: &str, side: &str| {
        let x = case.input(port);
        let mut order: Vec<_> = (0..x.shape().len()).collect();
        let last = order.len() - 1;
        if case.flag(&format!("transBatch{side}"), false) {
            order[..last].rotate_left(1);
        }
        if case.flag(&format!("trans{side}"), false) && last > 0 {
            order.swap(last - 1, last);
        }
        permuted(&x, &order)
    };
    let alpha = case.float("alpha").unwrap_or(1.0);
    map(mat_mul(operand("a", "A"), operand("b", "B")), F32, move |sum| alpha * sum.float())
}

fn bias_softmax(case: &Case) -> Array {
    let (x, bias) = (case.input("x"), case.input("bias"));
    let length: usize = x.shape()[wrap(case.int("axis").unwrap_or(1), x.shape().len())..].iter().product();
    let (rows, sharing) = (bias.len() / length.max(1), x.len() / bias.len().max(1));
    let shapes = match case.flag("is_inner_broadcast", false) {
        true => [[rows, sharing, length], [rows, 1, length]],
        false => [[sharing, rows, length], [1, rows, length]],
    };
    let scores = zip(&viewed(&x, &shapes[0]), &viewed(&bias, &shapes[1]), F32, |a, b| a.float() + b.float());
    viewed(&standard("Softmax", [("x", scores)], [])[0], x.shape())
}

/// LayerNormalization's three outputs, with the case's `gamma` and `beta`.
fn layer_norm(case: &Case, x: Array) -> Vec<Array> {
    let beta = case.optional("beta").unwrap_or(Array::new(F32, &[], [0]));
    let epsilon = case.float("epsilon").unwrap_or(1e-12);
    let inputs = [("x", x), ("scale", case.input("gamma")), ("bias", beta)];
    standard("LayerNormalization", inputs, [("epsilon", epsilon.into())])
}

fn skip_norm(case: &Case) -> Vec<Array> {
    let total = sum(case, case.input("x"), &["skip", "bias"]);
    let mut outputs = if case.op == "SkipLayerNormalization" {
        layer_norm(case, total.clone())
    } else {
        let (inputs, epsilon) = ([("x", total.clone()), ("scale", case.input("gamma"))], case.float("epsilon"));
        let mut outputs =
            standard("SimplifiedLayerNormalization", inputs, [("epsilon", epsilon.unwrap_or(1e-12).into())]);
        outputs.insert(1, Array::from_fn(F32, outputs[1].shape(), |_| 0));
        outputs
    };
    outputs.push(as_dtype(total, case.input("x").dtype()));
    outputs
}

fn embed_norm(case: &Case) -> Vec<Array> {
    let (ids, words) = (case.input("input_ids"), case.input("word_embedding"));
    let (&[batch, tokens], dtype, hidden) =
        (<&[usize; 2]>::try_from(ids.shape()).unwrap(), words.dtype(), words.shape()[1]);
    let positions = case.optional("position_ids").unwrap_or(Array::from_fn(I32, &[1, tokens], |token| token as i64));
    let mut tables = vec![(ids, words), (broadcast(&positions, &[batch, tokens]), case.input("position_embedding"))];
    tables.extend(case.optional("segment_ids").zip(case.optional("segment_embedding")));
    let total = Array::from_fn(dtype, &[batch, tokens, hidden], move |i| {
        let term = |(ids, table): &(Array, Array)| table.at(ids.at(i / hidden).int() as usize * hidden + i % hidden);
        tables.iter().map(|own| term(own).float()).sum::<f64>()
    });
    let mask = case.host_ints("mask").unwrap_or(vec![0; batch * tokens]);
    let ones = |item: usize| mask[item * tokens..][..tokens].iter().filter(|own| **own == 1).count() as i64;
    vec![layer_norm(case, total.clone()).remove(0), Array::new(I32, &[batch], (0..batch).map(ones)), total]
}

fn gated_rms_norm(case: &Case) -> Array {
    let (x, scale, gate) = (case.input("x"), as_dtype(case.input("scale"), F32), case.input("gate"));
    let inputs = [("x", viewed(&x, &[x.len() / scale.len(), scale.len()])), ("scale", scale)];
    let normal = standard("RMSNormalization", inputs, [("epsilon", case.float("epsilon").unwrap_or(1e-5).into())]);
    let opened = match case.text("activation") {
        Some("sigmoid") => map(gate, F32, |gate| sigmoid(gate.float())),
        _ => swish(&gate, 1.0),
    };
    product(&viewed(&normal[0], x.shape()), &opened)
}

fn group_norm(case: &Case, x: Array) -> Array {
    let mut into: Vec<_> = (0..x.shape().len()).collect();
    let mut back = into.clone();
    if case.flag("channels_last", true) {
        into[1..].rotate_right(1);
        back[1..].rotate_left(1);
    }
    let inputs =
        [("x", permuted(&as_dtype(x, F32), &into)), ("scale", case.input("gamma")), ("bias", case.input("beta"))];
    let attrs =
        [("num_groups", case.int("groups").unwrap().into()), ("epsilon", case.float("epsilon").unwrap_or(1e-5).into())];
    let normal = permuted(&standard("GroupNormalization", inputs, attrs)[0], &back);
    if case.flag("activation", false) { swish(&normal, 1.0) } else { normal }
}

fn skip_group_norm(case: &Case) -> Vec<Array> {
    let (x, skip) = (case.input("x"), case.input("skip"));
    let axis = if case.flag("channels_last", true) { x.shape().len() - 1 } else { 1 };
    let by_channel = |own: &Array, items: usize| {
        let mut shape = vec![1; x.shape().len()];
        (shape[0], shape[axis]) = (items, x.shape()[axis]);
        viewed(own, &shape)
    };
    let skip = if skip.shape() == x.shape() { skip } else { by_channel(&skip, x.shape()[0]) };
    let terms = [Some(skip), case.optional("bias").map(|bias| by_channel(&bias, 1))];
    let total = terms.iter().flatten().fold(x.clone(), |sum, term| zip(&sum, term, F32, |a, b| a.float() + b.float()));
    let total = as_dtype(total, x.dtype());
    vec![as_dtype(group_norm(case, total.clone()), x.dtype()), total]
}

fn position_bias(case: &Case) -> Array {
    let [query, query_bias, rel_pos, weight, bias, eco] =
        ["query", "query_bias", "rel_pos", "weight", "bias", "eco_a"].map(|port| case.input(port));
    let (heads, tokens, size, width) = (eco.len(), rel_pos.shape()[2], weight.shape()[0], weight.shape()[1]);
    let batch = case.optional("token_offset").unwrap_or(query.clone()).shape()[0];
    let places = case.host_ints("token_offset");
    let gate = |row: usize| {
        let (place, head) = (row / (heads * tokens) * tokens + row % tokens, row / tokens % heads);
        let token = places.as_ref().map_or(place, |all| all.iter().position(|own| *own == place as i64).unwrap());
        let element = |i: usize| {
            let at = (token * heads + head) * size + i;
            query_bias.at(head * size + i).float() + if at < query.len() { query.at(at).float() } else { 0.0 }
        };
        let layer = |d: usize| {
            bias.at(d).float() + (0..size).map(|i| element(i) * weight.at(i * width + d).float()).sum::<f64>()
        };
        let [u, r] = [0..width / 2, width / 2..width].map(|half| sigmoid(half.map(layer).sum()));
        u * (r * eco.at(head).float() - 1.0) + 2.0
    };
    product(&Array::new(F32, &[batch, heads, tokens, 1], (0..batch * heads * tokens).map(gate)), &rel_pos)
}
