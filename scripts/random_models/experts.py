"""Random nodes of the set `experts`, and of MatMulNBits."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from builder import Array, evaluate, port
from call import MICROSOFT, Call, Dice, Inputs, one_node, run
from fused import window
from onnx import numpy_helper

ROWS = [1, 2, 6, 7, 33]
SMALL_FLOATS = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2]
SMALL_FLOATS += [ml_dtypes.float8_e5m2fnuz, ml_dtypes.float4_e2m1fn]


def some_bytes(d: Dice, *shape: int) -> Array:
    return d.ints(0, 255, *shape, dtype="u1")


def whole(count: int, size: int) -> int:
    return -(-count // size)


def fields(packed: Array, bits: int) -> Array:
    return np.stack([packed >> shift & 2**bits - 1 for shift in range(0, 8, bits)], -1).reshape(*packed.shape[:-1], -1)


def on_constants(d: Dice, op: str, inputs: Inputs, options: dict[str, Any]) -> Call:
    """A call with one output. ONNX Runtime takes small dtypes, and knows a bias's shape, only as constants."""
    given = [None if x is None else x.astype("f4") if x.dtype == "f2" else x for x in inputs]
    ports = [None if x is None else port(f"x{i}", x.dtype, list(x.shape)) for i, x in enumerate(given)]
    model = one_node(op, ports, [port("y", "f4")], MICROSOFT, options)
    model.graph.initializer.extend(numpy_helper.from_array(x, f"x{i}") for i, x in enumerate(given) if x is not None)
    del model.graph.input[:]
    return Call(op, inputs, options, [evaluate(model, [{}])[0][0].astype(d.dtype)])


def gather(d: Dice) -> Call:
    dtype = d.choice([np.uint8] * 3 + [ml_dtypes.int4, ml_dtypes.uint4, d.choice(SMALL_FLOATS)])
    is_bytes, is_float, rank = dtype is np.uint8, dtype in SMALL_FLOATS, d.randint(2, 3)
    bits, size = d.choice([2, 4, 8]) if is_bytes else 4, d.choice([16, 32] + [0] * is_float)
    axis, cut = (0, rank - 1) if is_bytes else (d.randrange(rank), d.randrange(rank))
    shape = [d.randint(1, 5) for _ in range(rank)]
    shape[cut] = d.choice([4, 16, 36, 96] + [33] * (bits == 8 or not is_bytes))
    blocks = [whole(n, size or n) if i == cut else 1 if is_float and d.flip(0.3) else n for i, n in enumerate(shape)]

    def stored(dims: list[int]) -> Array:
        if is_bytes:
            return some_bytes(d, *dims[:-1], whole(dims[-1] * bits, 8))
        return (d.normal(*dims, scale=2) if is_float else d.ints(0, 15, *dims)).astype(dtype)

    indices = d.ints(-shape[axis] - 1, shape[axis], *d.choice([[], [3], [2, 4], [0]]), dtype=d.choice(["i4", "i8"]))
    inputs: Inputs = [stored(shape), indices, d.normal(*blocks), None if is_float else d.maybe(stored(blocks))]
    options = {"bits": bits, "block_size": size, "gather_axis": axis, "quantize_axis": cut - d.choice([0, rank])}
    return on_constants(d, "GatherBlockQuantized", inputs, options)


def n_bits(d: Dice) -> Call:
    k, n, size = d.choice([7, 16, 40, 96, 264]), d.choice([1, 17, 65]), d.choice([16, 32, 64])
    bits, blocks = d.choice([2, 2, 4]), whole(k, size)
    zero_points = d.choice([None, some_bytes(d, n, whole(blocks * bits, 8)), d.between(0, 2**bits, n, blocks)])
    groups = d.ints(0, blocks - 1, d.choice([k, blocks * size])) if bits == 4 or d.flip(0.3) else None
    inputs: Inputs = [d.normal(d.choice(ROWS), k), some_bytes(d, n, blocks, size * bits // 8)]
    inputs += [d.normal(n, blocks, scale=0.03), zero_points, groups, d.maybe(d.normal(n))]
    options = {"K": k, "N": n, "bits": bits, "block_size": size}
    if groups is None:
        return on_constants(d, "MatMulNBits", inputs, options)
    # With g_idx, the CPU takes any weights for 4-bit ones and ignores packed zero points. So it gets their equals.
    if zero_points is None or zero_points.dtype == "u1":
        zero_points = np.full((n, blocks), 2 ** (bits - 1)) if zero_points is None else fields(zero_points, bits)
    weights = fields(inputs[1], bits)
    equals = [inputs[0], weights[..., ::2] | weights[..., 1::2] << 4, inputs[2], zero_points[:, :blocks].astype("f4")]
    outputs = on_constants(d, "MatMulNBits", equals + inputs[4:], options | {"bits": 4}).outputs
    return Call("MatMulNBits", inputs, options, outputs)


def bnb4(d: Dice) -> Call:
    k, n, size = d.choice([7, 16, 33, 40, 264]), d.choice([1, 17, 65]), d.choice([16, 64])
    a = d.normal(*d.choice([[], [2], [0]]), d.choice(ROWS), k)
    inputs: Inputs = [a, some_bytes(d, whole(n * k, 2)), d.between(0, 0.3, whole(n * k, size))]
    options = {"K": k, "N": n, "block_size": size, "quant_type": d.randint(0, 1), **d.some(training_mode=1)}
    return d.call("MatMulBnb4", inputs, 1, options)


def linear_conv(d: Dice) -> Call:
    """Weights stay within 7 bits, as some of ONNX Runtime's kernels saturate their sums of pairs."""
    axes, groups, depth, is_last = d.randint(1, 2), d.randint(1, 3), d.choice([1, 3, 8]), d.flip(0.7)
    filters, dtype = groups * d.choice([1, 2, 9]), d.choice(["u1", "i1"])
    shape, low = [d.randint(1, 2), *[d.randint(5, 12) for _ in range(axes)]], 0 if dtype == "u1" else -128
    shape.insert(len(shape) if is_last else 1, groups * depth)
    w = d.ints(-60, 60, filters, depth, *[d.randint(1, 3)] * axes, dtype="i1")
    inputs: Inputs = [d.ints(low, low + 255, *shape, dtype=dtype), np.array(0.02, "f4"), np.array(low + 120, dtype), w]
    inputs += [d.between(0.005, 0.01, *d.choice([[], [filters]])).astype("f4"), np.array(0, "i1")]
    inputs += [np.array(0.05, "f4"), np.array(low + 100, dtype), d.maybe(d.ints(-999, 999, filters))]
    options = {"group": groups, "channels_last": int(is_last), **window(d, axes)}
    return Call("QLinearConv", inputs, options, list(run("QLinearConv", inputs, [dtype], **options)))


def mixture(op: str) -> Callable[[Dice], Call]:
    def make(d: Dice) -> Call:
        tokens, experts = d.choice([[1], [3], [2, 2], [2, 35]]), d.choice([1, 3, 8, 70])
        size = d.choice([0, 16]) if op == "QMoE" else 0
        hidden, inner = (d.choice([32, 48] if size else [4, 12, 40, 72]) for _ in range(2))
        activation = d.choice(["relu", "gelu", "silu", "identity", "swiglu", "swiglu"])
        options: dict[str, Any] = {"k": d.randint(1, min(experts, 4)), "activation_type": activation}
        options |= d.some(normalize_routing_weights=1)
        if activation == "swiglu":
            options |= {"swiglu_fusion": 1, **d.some(activation_alpha=1.702, activation_beta=1.0, swiglu_limit=1.0)}
        # Eighths, so that some are equal.
        logits = (d.ints(-16, 16, int(np.prod(tokens)), experts) / 8).astype(d.dtype)
        inputs: Inputs = [d.normal(*tokens, hidden), logits]
        # In blocks of 8-bit weights, the CPU rounds the inputs to 8 bits too.
        bits, has_zeros = d.choice([2, 4] if size else [2, 4, 8]), d.flip()
        zero_points: Inputs = []
        for n, k in [(inner * (2 if activation == "swiglu" else 1), hidden), (hidden, inner)]:
            if op == "MoE":
                inputs.append(d.normal(experts, n, k, scale=k**-0.5))
            else:
                scales = d.between(0.2, 1.0, experts, n, *([k // size] if size else [])) * 2 ** (1 - bits) * k**-0.5
                inputs += [some_bytes(d, experts, n, k * bits // 8), scales]
                zeros = some_bytes(d, *scales.shape[:-1], whole(scales.shape[-1] * bits, 8))
                zero_points.append(zeros if has_zeros else None)
            inputs.append(d.maybe(d.normal(experts, n)))
        if op == "QMoE":
            inputs += [None, None, None, *zero_points, None, d.maybe(d.between(0.1, 1, *logits.shape), 0.3)]
            options |= {"expert_weight_bits": bits} | ({"block_size": size} if size else {})
        return d.call(op, inputs, 1, options)

    return make


def lstm(d: Dice) -> Call:
    """Weights stay within 7 bits, as for QLinearConv. One state that rounds the other way is within the tolerance."""
    d.dtype, direction, dtype = (
        np.dtype("f4"),
        d.choice(["forward", "reverse", "bidirectional"]),
        d.choice(["u1", "i1"]),
    )
    steps, batch, size, hidden = d.randint(1, 5), d.choice([1, 1, 3, 5]), d.choice([1, 7, 16]), d.choice([3, 8, 20])
    sides, middle = 1 + (direction == "bidirectional"), 64 * (dtype == "u1")
    inputs: Inputs = [d.normal(steps, batch, size)]
    inputs += [d.ints(middle - 60, middle + 60, sides, length, 4 * hidden, dtype=dtype) for length in (size, hidden)]
    inputs += [d.maybe(d.normal(sides, 8 * hidden)), d.maybe(d.ints(1, steps, batch))]
    inputs += [d.maybe(d.between(-1, 1, sides, batch, hidden)) for _ in range(2)]
    inputs.append(d.maybe(d.normal(sides, 3 * hidden)))
    for shape in (d.choice([[sides], [sides, 4 * hidden]]) for _ in range(2)):
        inputs += [d.between(0.004, 0.008, *shape), np.full(shape, middle, dtype)]
    options = {"direction": direction, "hidden_size": hidden, **d.some(clip=0.75, input_forget=1)}
    return Call(
        "DynamicQuantizeLSTM", inputs, options, list(run("DynamicQuantizeLSTM", inputs, ["f4"] * 3, **options)), 1e-3
    )


EXPERTS: dict[str, Callable[[Dice], Call]] = {
    "DynamicQuantizeLSTM": lstm,
    "GatherBlockQuantized": gather,
    "MatMulBnb4": bnb4,
    "MatMulNBits": n_bits,
    "MoE": mixture("MoE"),
    "QLinearConv": linear_conv,
    "QMoE": mixture("QMoE"),
}
