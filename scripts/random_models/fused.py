"""Random nodes of the set `fused`. Where the CPU has no kernel for one, standard ops give its outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from builder import Array
from call import Call, Dice, Inputs, run

WIDTHS = [1, 2, 3, 4, 8, 12, 31, 64, 260, 1025]


def standard(op: str, *inputs: Array, **attributes: Any) -> Array:
    """The result of one of ONNX's ops, in f32."""
    return run(op, list(inputs), [np.float32], "", **attributes)[0]


def rows(d: Dice, least: int = 0) -> list[int]:
    """A shape that may have no rows."""
    return [d.choice([1, 2, 3, 5, 5, 9, 0 if d.flip(0.3) else 1]) for _ in range(d.randint(least, 2))] + [
        d.choice(WIDTHS)
    ]


def given(d: Dice, op: str, inputs: Inputs, attributes: dict[str, Any], *outputs: Array) -> Call:
    return Call(op, inputs, attributes, [y.astype(d.dtype) for y in outputs])


def gelu(d: Dice) -> Call:
    return d.call("Gelu", [d.normal(*rows(d), scale=2)], 1, {})


def quick_gelu(d: Dice) -> Call:
    return d.call("QuickGelu", [d.normal(*rows(d), scale=2)], 1, d.some(alpha=-0.5))


def bias_gelu(d: Dice) -> Call:
    x = d.normal(*rows(d))
    return d.call("BiasGelu", [x, d.normal(x.shape[-1])], 1, {})


def fast_gelu(d: Dice) -> Call:
    x = d.normal(*rows(d))
    return d.call("FastGelu", [x, d.maybe(d.normal(x.shape[-1]))], 1, {})


def bias_add(d: Dice) -> Call:
    x = d.normal(*rows(d, 2))
    bias, skip = d.normal(x.shape[-1]), d.normal(*x.shape)
    return given(d, "BiasAdd", [x, bias, skip], {}, standard("Sum", x, bias, skip))


def gated_add(d: Dice) -> Call:
    shape = rows(d)
    return d.call("GatedAdd", [d.normal(*shape), d.normal(*shape), d.normal(*shape[:-1], 1)], 1, {})


def bias_split_gelu(d: Dice) -> Call:
    *leading, half = rows(d, 2)
    x, bias = d.normal(*leading, 2 * half), d.normal(2 * half)
    linear, gate = np.split(standard("Add", x, bias), 2, -1)
    return given(d, "BiasSplitGelu", [x, bias], {}, standard("Mul", linear, standard("Gelu", gate)))


def bias_softmax(d: Dice) -> Call:
    shape = [d.randint(1, 3) for _ in range(3)] + [d.choice([*WIDTHS, 8200])]
    axis, is_inner = d.randint(0, 3), d.randint(0, 1)
    cut = d.randint(0, axis)
    shared = range(cut, axis) if is_inner else range(cut)
    x, bias = d.normal(*shape), d.normal(*[1 if i in shared else n for i, n in enumerate(shape)])
    y = standard("Softmax", standard("Flatten", standard("Add", x, bias), axis=axis)).reshape(shape)
    return given(d, "BiasSoftmax", [x, bias], {"axis": axis - d.choice([0, 4]), "is_inner_broadcast": is_inner}, y)


def skip_norm(op: str) -> Callable[[Dice], Call]:
    def make(d: Dice) -> Call:
        shape = [d.randint(1, 3) for _ in range(d.randint(1, 2))] + [d.choice([*WIDTHS[3:], 8192, 8196])]
        skip = d.choice([shape, shape[-2:], [1, *shape[1:]] if len(shape) == 3 else shape])
        optional = [d.maybe(d.normal(shape[-1])) for _ in range(2 if op == "SkipLayerNormalization" else 1)]
        inputs: Inputs = [d.normal(*shape), d.normal(*skip), d.normal(shape[-1]), *optional]
        options = d.some(epsilon=0.25)
        y, mean, factor, total = run(op, inputs, [d.dtype, "f4", "f4", d.dtype], **options)
        return Call(op, inputs, options, [y, d.maybe(mean, 0.2), d.maybe(factor, 0.2), d.maybe(total, 0.7)])

    return make


def embed_norm(d: Dice) -> Call:
    batch, tokens, hidden, has_segments = d.randint(1, 3), d.choice([1, 5, 70]), d.choice(WIDTHS[3:]), d.flip()
    inputs: Inputs = [d.ints(0, 6, batch, tokens), d.ints(0, 1, batch, tokens) if has_segments else None]
    inputs += [d.normal(7, hidden), d.normal(tokens + 1, hidden), d.normal(2, hidden) if has_segments else None]
    inputs += [d.normal(hidden), d.normal(hidden), d.maybe(d.ints(0, 1, batch, tokens))]
    inputs += [d.maybe(d.ints(0, tokens, d.choice([1, batch]), tokens))]
    options = d.some(epsilon=0.25, mask_index_type=1)
    y, counts, total = run("EmbedLayerNormalization", inputs, [d.dtype, "i4", d.dtype], **options)
    return Call("EmbedLayerNormalization", inputs, options, [y, d.maybe(counts), d.maybe(total)])


def gated_norm(d: Dice) -> Call:
    *leading, length = rows(d)
    shape, options = (
        [*leading, d.randint(1, 3) * length],
        d.some(activation=d.choice(["sigmoid", "swish"]), epsilon=0.5),
    )
    return d.call("GatedRMSNorm", [d.normal(*shape), d.normal(length), d.normal(*shape)], 1, options)


def group_norm(op: str) -> Callable[[Dice], Call]:
    def make(d: Dice) -> Call:
        batch, groups, is_last = d.randint(1, 3), d.choice([1, 2, 4]), d.flip()
        channels, plane = groups * d.choice([1, 2, 3, 10]), [d.choice([2, 3, 16]), d.choice([3, 4, 33])]
        weights = [d.normal(channels).astype(dtype) for dtype in [d.choice([d.dtype, np.dtype("f4")])] * 2]

        def laid(x: Array) -> Array:
            return np.ascontiguousarray(np.moveaxis(x, 1, -1)) if is_last else x

        total = d.normal(batch, channels, *plane)
        inputs: Inputs = [laid(total), *weights]
        if op == "SkipGroupNorm":
            skip, bias = d.normal(batch, channels, *d.choice([plane, [1, 1]])), d.maybe(d.normal(channels))
            total = standard("Sum", total, skip, *([] if bias is None else [bias[:, None, None]]))
            inputs += [skip[:, :, 0, 0] if skip.shape[2] == 1 and d.flip() else laid(skip), bias]
        options = {"groups": groups, "activation": d.randint(0, 1), "channels_last": int(is_last), "epsilon": 0.125}
        y = standard("GroupNormalization", total, *weights, num_groups=groups, epsilon=0.125)
        y = standard("Mul", y, standard("Sigmoid", y)) if options["activation"] else y
        return given(d, op, inputs, options, laid(y), *[laid(total)] * (op == "SkipGroupNorm" and d.flip()))

    return make


def position_bias(d: Dice) -> Call:
    batch, tokens, heads, size, half = d.randint(1, 3), d.choice([1, 4, 7, 33]), d.randint(1, 3), d.choice([1, 16]), 2
    query, query_bias = d.normal(batch, tokens, heads * size), d.normal(heads * size)
    rest = [d.normal(1, heads, tokens, tokens), d.normal(size, 2 * half, scale=0.2), d.normal(2 * half)]
    inputs: Inputs = [query, query_bias, *rest, eco := d.normal(1, heads, 1, 1)]
    if d.flip():
        is_real = np.arange(tokens) < d.ints(1, tokens, batch, 1)
        query = query * is_real[..., None]
        places = np.argsort(~is_real.ravel(), kind="stable").astype("i4").reshape(batch, tokens)
        inputs = [query[is_real], *inputs[1:], places]
    by_head = standard("Add", query, query_bias).reshape(batch, tokens, heads, size).transpose(0, 2, 1, 3)
    layer = standard("Add", standard("MatMul", by_head, rest[1]), rest[2]).reshape(batch, heads, tokens, 2, half)
    u, r = np.split(standard("Sigmoid", standard("ReduceSum", layer, np.array([-1]), keepdims=0)), 2, -1)
    y = standard("Mul", u * (r * eco - 1) + 2, rest[0])
    return given(d, "GatedRelativePositionBias", inputs, {"num_heads": heads}, y)


def sides(d: Dice) -> list[int]:
    return [d.choice([1, 3, 8, 17, 40, 65]) for _ in range(3)]


def mat_mul(op: str) -> Callable[[Dice], Call]:
    def make(d: Dice) -> Call:
        m, k, n = sides(d)
        options = d.some(transA=1, transB=1, alpha=0.25)
        turns = d.some(transBatchA=1, transBatchB=1) if op == "FusedMatMul" else {}
        batches = [[2, 3]] * 2 if turns else [d.choice([[], [1], [3], [2, 1]]) for _ in range(2)]
        m = 0 if d.flip(0.1) else m
        inputs: Inputs = []
        for side, batch, matrix in zip("AB", batches, [[m, k], [k, n]], strict=True):
            first, last = matrix[:: -1 if f"trans{side}" in options else 1]
            shape = [first, *batch, last] if f"transBatch{side}" in turns else [*batch, first, last]
            inputs.append(d.normal(*([k] if not turns and d.flip(0.1) else shape), scale=k**-0.25))
        return d.call(op, inputs, 1, options | turns)

    return make


def gemm_fast_gelu(d: Dice) -> Call:
    m, k, n = sides(d)
    x, w, bias = d.normal(*d.choice([[], [2]]), m, k), d.normal(k, n, scale=k**-0.5), d.maybe(d.normal(n))
    total = standard("Sum", standard("MatMul", x, w), *([] if bias is None else [bias]))
    return given(d, "GemmFastGelu", [x, w, bias], {}, standard("Gelu", total, approximate="tanh"))


def fused_gemm(d: Dice) -> Call:
    (m, k, n), options = sides(d), d.some(transA=1, transB=1, alpha=0.5, beta=2.0)
    a, b = d.normal(*[m, k][:: -1 if "transA" in options else 1]), d.normal(k, n, scale=k**-0.5)
    c = d.maybe(d.normal(*d.choice([[], [n], [m, 1], [m, n]])))
    # The step of ThresholdedRelu is at zero, where no rounding can show it.
    smooth = "Relu Sigmoid Tanh LeakyRelu HardSigmoid Elu Selu Celu Softplus Softsign ScaledTanh ParametricSoftplus"
    activation = d.choice([*smooth.split(), "ThresholdedRelu"])
    options |= {"activation": activation, "activation_alpha": 0.3 * (activation in smooth)}
    options |= {"activation_beta": 0.6, "activation_gamma": 1.5}
    return d.call("FusedGemm", [a, b.T.copy() if "transB" in options else b, c], 1, options)


def window(d: Dice, axes: int) -> dict[str, Any]:
    if d.flip(0.25):
        return {"auto_pad": d.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]), "strides": [d.randint(1, 2)] * axes}
    return d.some(pads=[d.randint(0, 2) for _ in range(2 * axes)], strides=[2] * axes, dilations=[2] * axes)


def fused_conv(d: Dice) -> Call:
    axes, groups, depth = d.randint(1, 2), d.randint(1, 3), d.choice([1, 3, 8])
    filters, options = groups * d.choice([1, 2, 9]), {"group": groups, **window(d, axes)}
    x = d.normal(d.randint(1, 2), groups * depth, *[d.randint(5, 12) for _ in range(axes)])
    inputs: Inputs = [x, d.normal(filters, depth, *[d.randint(1, 3)] * axes, scale=0.3), d.maybe(d.normal(filters))]
    inputs.append(d.maybe(d.normal(*run("FusedConv", inputs, ["f4"], **options)[0].shape)))
    constants = {"LeakyRelu": [0.1], "Clip": [-0.5, 1.0], "HardSigmoid": [0.25, 0.5]}
    activation = d.choice([*constants, "Relu", "Sigmoid", "Tanh", "HardSwish"])
    options |= {"activation": activation} if d.flip(0.9) else {}
    options |= {"activation_params": constants[activation]} if activation in constants else {}
    return d.call("FusedConv", inputs, 1, options)


FUSED: dict[str, Callable[[Dice], Call]] = {
    "BiasAdd": bias_add,
    "BiasGelu": bias_gelu,
    "BiasSoftmax": bias_softmax,
    "BiasSplitGelu": bias_split_gelu,
    "EmbedLayerNormalization": embed_norm,
    "FastGelu": fast_gelu,
    "FusedConv": fused_conv,
    "FusedGemm": fused_gemm,
    "GatedAdd": gated_add,
    "GatedRelativePositionBias": position_bias,
    "GatedRMSNorm": gated_norm,
    "Gelu": gelu,
    "GemmFastGelu": gemm_fast_gelu,
    "QuickGelu": quick_gelu,
}
FUSED |= {op: group_norm(op) for op in ["GroupNorm", "SkipGroupNorm"]}
FUSED |= {op: mat_mul(op) for op in ["FusedMatMul", "TransposeMatMul"]}
FUSED |= {op: skip_norm(op) for op in ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"]}
