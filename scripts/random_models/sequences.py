"""Steps for the ops of opset 29 and of the preview domain. Their expected values are those of ONNX's reference."""

from typing import Any

from builder import PREVIEW, Builder, Value, port
from layers import weights, with_rank
from onnx import helper, numpy_helper
from steps import Step


def projected(g: Builder, x: Value, width: int) -> Value:
    return g.add("MatMul", x, weights(g, [x.samples[0].shape[-1], width]))


def with_batch(g: Builder, x: Value, rest: list[int]) -> Value:
    """Weights of the shape `rest`, for each sample of `x`."""
    shape = g.add("Concat", g.add("Shape", x, end=1), g.constant(rest), axis=0)
    return g.add("Expand", weights(g, rest), shape)


def linear_attention(g: Builder) -> object:
    x, rule = with_rank(g, 3, 2), g.random.choice(["linear", "gated", "delta", "gated_delta"])
    queries, keys, values = g.random.choice([(1, 1, 1), (4, 2, 2), (3, 1, 1), (2, 2, 2), (2, 2, 4)])
    rows, columns = g.random.choice([1, 3, 17]), g.random.choice([1, 2, 5])
    q, k, v = (projected(g, x, width) for width in [queries * rows, keys * rows, values * columns])
    k = g.add("Mul", k, g.rounded(0.5 / rows**0.5))
    past = with_batch(g, x, [values, rows, columns]) if g.random.random() < 0.5 else None
    decay = g.add("Neg", g.add("Sigmoid", projected(g, x, values * g.random.choice([1, rows]))))
    beta = g.add("Sigmoid", projected(g, x, g.random.choice([1, values])))
    options: dict[str, Any] = {"q_num_heads": queries, "kv_num_heads": keys, "scale": g.random.choice([0.0, 0.5])}
    options["v_num_heads"] = values if queries == keys else 0
    gates = [decay if "gated" in rule else None, beta if "delta" in rule else None]
    return g.add_many("LinearAttention", g.random.randint(2, 3), q, k, v, past, *gates, update_rule=rule, **options)


def causal_conv(g: Builder) -> object:
    channels, taps, dilation = g.random.randint(1, 3), g.random.randint(1, 6), g.random.choice([1, 1, 2, 3])
    x = g.add("Transpose", with_rank(g, 3, channels), perm=[0, 2, 1])
    optional = [weights(g, [channels]), with_batch(g, x, [channels, max(taps - 1, 1) * dilation])]
    given = [value if g.random.random() < 0.6 else None for value in optional[:taps]]
    options = {"dilation": dilation, "activation": g.random.choice(["none", "silu", "swish"])}
    return g.add_many("CausalConvWithState", 2, x, weights(g, [channels, 1, taps]), *given, **options)


def grouped(g: Builder) -> object:
    groups, k, n, transposed = (
        g.random.randint(1, 4),
        g.random.randint(1, 8),
        g.random.randint(1, 8),
        g.random.randint(0, 1),
    )
    x = with_rank(g, 2, k)
    rows = g.add("Range", g.constant(0), g.add("Gather", g.add("Shape", x), g.constant(0)), g.constant(1))
    picks = g.add("Mul", g.add("Unsqueeze", rows, g.constant([1])), g.constant([1, 2, 3][: g.random.randint(1, 3)]))
    picks = g.add("Cast", g.add("Mod", picks, g.constant(groups)), to=g.random.choice([6, 7]))
    bias = weights(g, [groups, n]) if g.random.random() < 0.5 else None
    matrices = weights(g, [groups, n, k] if transposed else [groups, k, n])
    return g.add("GroupedMatMul", x, matrices, picks, bias, transB=transposed)


def modifier(g: Builder, op: str) -> Any:
    before, constant, after = g.name(), g.name(), g.name()
    nodes = [helper.make_node(op, [before, constant], [after])]
    held = [numpy_helper.from_array(g.noise([]), constant)]
    return helper.make_graph(nodes, op, [port(before, "f4")], [port(after, "f4")], held)


def flex_attention(g: Builder) -> object:
    x, size, (queries, keys) = (
        with_rank(g, 3, 2),
        g.random.randint(1, 4),
        g.random.choice([(1, 1), (2, 2), (4, 2), (3, 1)]),
    )

    def by_head(heads: int, width: int) -> Value:
        split = g.add("Reshape", projected(g, x, heads * width), g.constant([0, 0, heads, width]))
        return g.add("Transpose", split, perm=[0, 2, 1, 3])

    options = {"scale": 0.75, "score_mod": modifier(g, g.random.choice(["Max", "Mul"])), "prob_mod": modifier(g, "Add")}
    options = {name: value for name, value in options.items() if g.random.random() < 0.5}
    operands = by_head(queries, size), by_head(keys, size), by_head(keys, g.random.randint(1, 4))
    return g.add("FlexAttention", *operands, domain=PREVIEW, **options)


SEQUENCES: list[Step] = [linear_attention, causal_conv, grouped, flex_attention]
