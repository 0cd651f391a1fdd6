"""Ops as exporters spell them out, which the compiler recovers or fuses, and near misses, which it must not."""

import math

import numpy as np
from builder import Builder, Value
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
    gate = g.add(kind, times(g, inner, math.sqrt(0.5 if kind == "Erf" else 2 / math.pi)))
    return product(g, x, number(g, 0.5), either_way(g, "Add", gate, number(g, 1)))


def norm(g: Builder) -> object:
    x = g.pick("f", 1)
    last = list(range(x.rank - g.random.randint(1, min(2, x.rank)), x.rank))

    def mean(value: Value) -> Value:
        return g.listed(
            "ReduceMean", value, 18, {"axes": [g.axis(x)] if slips(g) else last}, keepdims=int(not slips(g))
        )

    d = g.add("Sub", x, mean(g.add("Abs", x) if slips(g) else x)) if g.random.random() < 0.6 else x
    root = g.add("Sqrt", either_way(g, "Add", mean(power(g, x if slips(g) else d, 2)), number(g, 0.25)))
    y = g.add("Div", d, root) if g.random.random() < 0.5 else product(g, d, g.add("Reciprocal", root))
    for op in ["Mul", "Add"]:
        if g.random.random() < 0.7:
            y = either_way(g, op, y, weights(g, [x.samples[0].shape[axis] for axis in last]))
    return y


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


def attention(g: Builder) -> object:
    x, heads, size = g.pick("f", 2), g.random.randint(1, 3), g.random.choice([2, 4])
    x = g.listed("Unsqueeze", x, 13, {"axes": [0]}) if x.rank == 2 else x
    is_split = g.random.random() < 0.7

    def projected(order: list[int]) -> Value:
        y = g.add("MatMul", x, g.rounded(g.noise([x.samples[0].shape[-1], heads * size]) / 4))
        return g.add("Transpose", g.add("Reshape", y, g.constant([0, 0, heads, size])), perm=order) if is_split else y

    q, v, k = projected([0, 2, 1, 3]), projected([0, 2, 1, 3]), projected(g.random.choice([[0, 2, 3, 1], [0, 2, 1, 3]]))
    if k.samples[0].shape == q.samples[0].shape:
        k = g.add("Transpose", k, perm=[*range(k.rank - 2), k.rank - 1, k.rank - 2])
    scores = g.add("MatMul", times(g, q, 0.5) if g.random.random() < 0.3 else q, k)
    scores = times(g, scores, 0.7) if g.random.random() < 0.7 else scores
    if g.random.random() < 0.7:
        # For each sample, it has a value for each key, for each query, or for neither.
        mask = g.listed("ReduceSum", x, 13, {"axes": g.random.choice([[2], [2], [1, 2]])})
        mask = g.add("Transpose", mask, perm=g.random.choice([[0, 2, 1], [0, 2, 1], [0, 1, 2], [2, 0, 1]]))
        scores = either_way(g, "Add", scores, g.listed("Unsqueeze", mask, 13, {"axes": [1]}) if is_split else mask)
    y = g.add("MatMul", g.add("Softmax", scores, axis=g.axis(scores) if slips(g) else scores.rank - 1), v)
    return g.add("Transpose", y, perm=[0, 2, 1, 3]) if is_split and g.random.random() < 0.7 else y


def chain(g: Builder) -> object:
    for step in [g.random.choice([multiply, window, reduce, unary]), *g.random.choices([binary, unary, choose], k=4)]:
        step(g)
    return None


IDIOMS = [activation, norm, scaled_channels, attention, attention, chain]
