"""Ops as exporters spell them out, which the compiler recovers or fuses, and near misses, which it must not."""

import math
from typing import Any

import numpy as np
from builder import Builder, Rejected, Value
from steps import binary, choose, multiply, reduce, unary, window


def slips(g: Builder) -> bool:
    return g.random.random() < 0.08


def number(g: Builder, value: float) -> Value:
    """Now and then it is a little off, or has axes that widen the result."""
    return g.rounded(np.full([1] * g.random.choice([1, 5]) if slips(g) else [], value * 1.05 if slips(g) else value))


def either_way(g: Builder, op: str, a: Value, b: Value) -> Value:
    return g.add(op, *g.random.sample([a, b], 2))


def product(g: Builder, *factors: Value) -> Value:
    whole, *rest = g.random.sample(factors, len(factors))
    for factor in rest:
        whole = either_way(g, "Mul", whole, factor)
    return whole


def times(g: Builder, x: Value, factor: float) -> Value:
    return product(g, x, number(g, factor)) if g.random.random() < 0.5 else g.add("Div", x, number(g, 1 / factor))


def power(g: Builder, x: Value, exponent: int) -> Value:
    return product(g, *[x] * exponent) if g.random.random() < 0.5 else g.add("Pow", x, g.rounded(exponent))


def weights(g: Builder, shape: list[int]) -> Value:
    shape = [g.random.choice([1, 2, length]) for length in [*shape, 1]] if slips(g) else shape
    return g.rounded(g.noise(shape))


def activation(g: Builder) -> object:
    x, kind = g.pick("f"), g.random.choice(["Erf", "Tanh", "Sigmoid", "HardSigmoid", "Clip"])
    inner = g.add("Neg", x) if slips(g) else x
    if kind == "Sigmoid":
        return product(g, x, g.add(kind, g.random.choice([inner, times(g, inner, 1.702)])))
    if kind == "HardSigmoid":
        return product(g, x, g.add(kind, inner, alpha=0.2 if slips(g) else 1 / 6))
    if kind == "Clip":
        return times(
            g, product(g, x, g.add(kind, either_way(g, "Add", inner, number(g, 3)), number(g, 0), number(g, 6))), 1 / 6
        )
    if kind == "Tanh":
        inner = either_way(g, "Add", inner, times(g, power(g, x, 3), 0.044715))
    elif g.random.random() < 0.3:
        erfc = g.add("Sub", number(g, 1), g.add(kind, times(g, g.add("Neg", inner), math.sqrt(0.5))))
        return product(g, x, number(g, 0.5), erfc)
    gate = g.add(kind, times(g, inner, math.sqrt(0.5 if kind == "Erf" else 2 / math.pi)))
    return product(g, x, number(g, 0.5), either_way(g, "Add", gate, number(g, 1)))


def norm(g: Builder) -> object:
    x = g.pick("f", 1)
    last = list(range(x.rank - g.random.randint(1, min(2, x.rank)), x.rank))

    def mean(value: Value) -> Value:
        return g.listed(
            "ReduceMean", value, 18, {"axes": [g.axis(x)] if slips(g) else last}, keepdims=int(not slips(g))
        )

    centre, row = mean(g.add("Abs", x) if slips(g) else x), [x.samples[0].shape[axis] for axis in last]
    d = g.add("Sub", x, centre) if g.random.random() < 0.7 else x
    root = g.add("Sqrt", either_way(g, "Add", mean(power(g, x if slips(g) else d, 2)), number(g, 0.25)))
    if g.random.random() < 0.4:
        # As TensorFlow has it.
        bare = g.add("Reciprocal", root)
        factor = product(g, bare, weights(g, row)) if g.random.random() < 0.7 else bare
        centre, other = mean(g.add("Neg", x)) if slips(g) else centre, bare if slips(g) else factor
        if g.random.random() < 0.7:
            shift = g.add("Add" if slips(g) else "Sub", weights(g, row), product(g, centre, other))
        else:
            shift = product(g, centre if slips(g) else g.add("Neg", centre), other)
        return either_way(g, "Add", product(g, d if slips(g) else x, factor), shift)
    y = g.add("Div", d, root) if g.random.random() < 0.5 else product(g, d, g.add("Reciprocal", root))
    for op in ["Mul", "Add"]:
        if g.random.random() < 0.7:
            y = either_way(g, op, y, weights(g, row))
    return y


def styled_norm(g: Builder) -> object:
    """Each channel's scale and shift are halves of one vector's product."""
    x, channels, transposed = g.pick("f", 1), g.random.randint(1, 3), g.random.randint(0, 1)
    style = g.listed("ReduceMax", x, 18, {"axes": list(range(x.rank))}, keepdims=0)
    style = g.add("Add", g.add("Tanh", style), g.rounded(g.noise([2 if slips(g) else 1, 3])))
    matrix = g.rounded(g.noise([2 * channels, 3] if transposed else [3, 2 * channels]) / 4)
    both = g.add("Gemm", style, matrix, weights(g, g.random.choice([[2 * channels], [1]])), transB=transposed, beta=0.5)
    scale, shift = parts(g, g.listed("Unsqueeze", both, 13, {"axes": [0 if slips(g) else 2]}), 1, 2)
    x = g.add("Mul", g.add("Reshape", x, g.constant([0, 1, -1])), g.rounded(g.noise([channels, 1])))
    d = g.add("Sub", x, g.listed("ReduceMean", x, 18, {"axes": [2]}))
    y = g.add(
        "Div", d, g.add("Sqrt", g.add("Add", g.listed("ReduceMean", power(g, d, 2), 18, {"axes": [2]}), number(g, 1)))
    )
    return either_way(g, "Add", product(g, y, either_way(g, "Add", scale, number(g, 1))), shift)


def scaled_channels(g: Builder) -> object:
    x, channels = g.pick("f", 3), g.random.randint(1, 3)
    op, inputs, ones = g.random.choice(["Conv", "Conv", "ConvTranspose"]), x.samples[0].shape[1], [1] * (x.rank - 2)
    filters = g.rounded(g.noise([channels, inputs, *ones] if op == "Conv" else [inputs, channels, *ones]))
    y = g.add(op, x, filters, *[g.rounded(g.noise([channels]))] * g.random.randint(0, 1))
    for op in g.random.choices(["Mul", "Add", "BatchNormalization"], k=g.random.randint(1, 3)):
        if op == "BatchNormalization":
            y = g.add(op, y, *(g.rounded(abs(g.noise([channels])) + 0.5) for _ in range(4)), epsilon=0.25)
        else:
            y = either_way(
                g, op, y, weights(g, g.random.choice([[], [channels, *ones], [1, channels, *ones], [channels]]))
            )
    return y


def excitation(g: Builder) -> object:
    x = g.pick("f", 3)
    axes = list(range(2, x.rank))

    def layer(value: Value, outputs: int) -> Value:
        filters = g.rounded(g.noise([outputs, value.samples[0].shape[1], *[1] * len(axes)]) / 4)
        bias = [g.rounded(g.noise([outputs]))] * g.random.randint(0, 1)
        slip = g.random.choice([{"pads": [1, 1] * len(axes)}, {"strides": [2] * len(axes)}]) if slips(g) else {}
        return g.add("Conv", value, filters, *bias, **slip)

    x = layer(x, g.random.randint(1, 9)) if g.random.random() < 0.7 else x
    squeezed = g.add("Abs", x) if slips(g) else x
    if g.random.random() < 0.5:
        mean = g.add("GlobalMaxPool" if slips(g) else "GlobalAveragePool", squeezed)
    else:
        mean = g.listed("ReduceMean", squeezed, 18, {"axes": axes[1:] or [1] if slips(g) else axes})
    hidden = g.add("Abs" if slips(g) else "Relu", layer(mean, g.random.choice([1, 3, 11])))
    return product(g, x, g.add(g.random.choice(["Sigmoid", "HardSigmoid"]), layer(hidden, x.samples[0].shape[1])))


def tokens(g: Builder) -> Value:
    x = g.pick("f", 2)
    if x.rank > 3:
        raise Rejected
    return g.listed("Unsqueeze", x, 13, {"axes": [0]}) if x.rank == 2 else x


def linear(g: Builder, x: Value, width: int) -> Value:
    """A product, of floats or of bytes, perhaps with a bias and a scale."""
    matrix = g.noise([x.samples[0].shape[-1], width])
    if x.dtype.kind == "u":
        zeros = g.constant(g.noise(g.random.choice([[], [width]])) + 4, "u1")
        sums = g.add("MatMulInteger", x, g.constant(4 * matrix + 8, "u1"), None, zeros)
        y = product(g, g.add("Cast", sums, to=1), g.rounded(g.noise(g.random.choice([[], [width]])) / 32))
    else:
        y = g.add("MatMul", g.add("Neg", x) if slips(g) else x, g.rounded(matrix / 4))
    for op, share in [("Add", 0.7), ("Mul", 0.2)]:
        if g.random.random() < share:
            y = either_way(g, op, y, weights(g, g.random.choice([[width], [width], [], [1, 1, width]])))
    return y


def cut(g: Builder, x: Value, axis: int, start: int, end: int, step: int = 1) -> Value:
    steps = {"steps": [step]} if step > 1 else {}
    return g.listed("Slice", x, 10, {"starts": [start], "ends": [end], "axes": [axis], **steps})


def parts(g: Builder, x: Value, axis: int, count: int) -> list[Value]:
    """Of equal lengths, by a Split or by Slices."""
    if g.random.random() < 0.5:
        outputs: dict[str, Any] = {"num_outputs": count} if g.opset >= 18 else {}
        return g.add_many("Split", count, x, axis=axis, **outputs)
    length = x.samples[0].shape[axis] // count
    starts = [max(0, i * length - slips(g)) for i in range(count)]
    return [cut(g, x, axis, start, start + length) for start in starts]


def rotated(g: Builder, x: Value, angles: Value) -> Value:
    """`angles` has a row for each token."""
    size, last = x.samples[0].shape[-1], x.rank - 1
    interleaves = g.opset >= 10 and g.random.random() < 0.4
    halves = [cut(g, x, last, start, size, 2) for start in [0, 1]] if interleaves else parts(g, x, last, 2)
    a, b = reversed(halves) if slips(g) else halves
    pair = [g.add("Neg", b), a][:: -1 if slips(g) else 1]
    if interleaves != slips(g):
        stack = g.add("Concat", *(g.listed("Unsqueeze", own, 13, {"axes": [x.rank]}) for own in pair), axis=x.rank)
        turned = g.add("Reshape", stack, g.constant([0] * last + [size]))
    else:
        turned = g.add("Concat", *pair, axis=last)
    straight = product(g, g.add("Neg", x) if slips(g) else x, g.add("Cos", angles))
    return either_way(g, "Add", straight, product(g, turned, g.add("Sin", angles)))


def angles_of(g: Builder, x: Value, size: int, heads_at: int | None) -> Value:
    """For each of the tokens `x`, and often for each sample."""
    x = g.listed("ReduceSum", x, 13, {"axes": [1 if slips(g) else 0]}) if g.random.random() < 0.5 else x
    angles = g.add("MatMul", x, g.rounded(g.noise([x.samples[0].shape[-1], 1 if slips(g) else size]) / 8))
    return g.listed("Unsqueeze", angles, 13, {"axes": [heads_at]}) if heads_at else angles


def rotary(g: Builder) -> object:
    x, heads, size = tokens(g), g.random.randint(1, 2), g.random.choice([2, 6, 8])
    heads_at = g.random.choice([None, 1, 1, 2])
    y = linear(g, x, heads * size if heads_at else size)
    y = g.add("Reshape", y, g.constant([0, 0, heads, size])) if heads_at else y
    y = g.add("Transpose", y, perm=[0, 2, 1, 3]) if heads_at == 1 else y
    return rotated(g, g.add("Relu", y) if g.random.random() < 0.3 else y, angles_of(g, x, size, heads_at))


def projections(g: Builder, x: Value, heads: int | None, size: int) -> list[Value]:
    """Q, K and V, by head if there are `heads`: from a product each, or cut from one."""
    width, kind = (heads or 1) * size, g.random.choice(["apart", "apart", "cut", "stacked"])
    if kind == "stacked" and heads:
        shape, order = ([heads, 3], [3, 0, 2, 1, 4]) if slips(g) else ([3, heads], [2, 0, 3, 1, 4])
        stack = g.add("Reshape", linear(g, x, 3 * width), g.constant([0, 0, *shape, size]))
        stack = g.add("Transpose", stack, perm=order)
        if g.random.random() < 0.5:
            return [g.add("Gather", stack, g.constant(i)) for i in g.random.sample([0, 1, -1], 3)]
        return [g.listed("Squeeze", own, 13, {"axes": [0]}) for own in parts(g, stack, 0, 3)]
    if kind == "cut":
        flat = g.random.sample(parts(g, linear(g, x, 3 * width), 2, 3), 3)
    else:
        memory = g.add("Abs", x) if g.random.random() < 0.3 else x
        if g.opset >= 10 and x.is_exact and g.random.random() < 0.3:
            x = memory = g.add("Cast", g.add("Greater", x, g.constant(0, "f4")), to=2)
        flat = [linear(g, own, width) for own in [x, memory, memory]]
    if not heads:
        return flat
    split = (g.add("Reshape", own, g.constant([0, 0, heads, size])) for own in flat)
    return [g.add("Transpose", own, perm=[0, 2, 1, 3]) for own in split]


def attention(g: Builder) -> object:
    x, heads, size = tokens(g), g.random.choice([None, 1, 2, 3]), g.random.choice([2, 4])
    q, k, v = projections(g, x, heads, size)
    if g.random.random() < 0.2:
        angles = angles_of(g, x, size, 1 if heads else None)
        q, k = rotated(g, q, angles), rotated(g, k, angles)
    k = g.add("Transpose", k, perm=[*range(k.rank - 2), k.rank - 1, k.rank - 2])
    scores = g.add("MatMul", times(g, q, 0.5) if g.random.random() < 0.3 else q, k)
    scores = times(g, scores, 0.7) if g.random.random() < 0.7 else scores
    if g.random.random() < 0.7:
        # For each sample, it has a value for each key, for each query, or for neither.
        mask = g.listed("ReduceSum", x, 13, {"axes": g.random.choice([[2], [2], [1, 2]])})
        mask = g.add("Transpose", mask, perm=g.random.choice([[0, 2, 1], [0, 2, 1], [0, 1, 2], [2, 0, 1]]))
        mask = g.listed("Unsqueeze", mask, 13, {"axes": [1]}) if heads else mask
        if g.opset >= 9 and mask.is_exact and g.random.random() < 0.6:
            condition = g.add("Greater", mask, g.constant(0, "f4"))
            condition = g.add("Not", condition) if g.random.random() < 0.3 else condition
            hidden = mask if slips(g) else number(g, g.random.choice([-150, -1]))
            scores = g.add("Where", condition, *g.random.sample([scores, hidden], 2))
        else:
            scores = either_way(g, "Add", scores, mask)
    y = g.add("MatMul", g.add("Softmax", scores, axis=g.axis(scores) if slips(g) else scores.rank - 1), v)
    return g.add("Transpose", y, perm=[0, 2, 1, 3]) if heads and g.random.random() < 0.7 else y


def transposed_product(g: Builder) -> object:
    def swapped(x: Value) -> Value:
        order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        return g.add("Transpose", x, perm=g.random.sample(order, x.rank) if slips(g) else order)

    a = g.pick("f", 2)
    if a.rank > 2:
        return g.add("MatMul", swapped(a), g.rounded(g.noise([a.samples[0].shape[-2], 3])))
    flips, b = [g.random.randint(0, 1) for _ in range(2)], g.add("Abs", a)
    if g.random.random() < 0.5:
        return g.add("MatMul", *([swapped(a), b] if flips[0] else [a, swapped(b)]))
    left, right = swapped(a), swapped(b) if flips[0] != flips[1] else b
    return g.add("Gemm", left, right, g.rounded(1), transA=flips[0], transB=flips[1])


def chain(g: Builder) -> object:
    for step in [g.random.choice([multiply, window, reduce, unary]), *g.random.choices([binary, unary, choose], k=4)]:
        step(g)
    return None


IDIOMS = [activation, norm, scaled_channels, excitation, attention, attention, rotary, transposed_product, chain]
IDIOMS += [styled_norm]
