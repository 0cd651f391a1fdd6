"""Steps for the ops that few values suit: recurrent layers, transforms and products. Each shapes its own input."""

from typing import Any

import numpy as np
from builder import Builder, Value
from steps import Step


def with_rank(g: Builder, rank: int, last: int) -> Value:
    """A float tensor whose last axis has the length `last`, and whose others may be open."""
    x = g.pick("f", 1)
    x = g.add("Reshape", x, g.constant([0] * (rank - 2) + [-1, 1]))
    return g.add("Add", g.add("Tanh", x), weights(g, [last]))


def weights(g: Builder, shape: list[int]) -> Value:
    return g.rounded(g.noise(shape) / 3)


def recurrent(g: Builder) -> object:
    op, gates, count = g.random.choice([("LSTM", 4, 3), ("GRU", 3, 2), ("RNN", 1, 1)])
    direction = g.random.choice(["forward", "reverse", "bidirectional"])
    sides, size, hidden = 1 + (direction == "bidirectional"), g.random.randint(1, 5), g.random.randint(1, 6)
    x = with_rank(g, 3, size)
    shape = g.add("Shape", x)
    steps, batch = (g.add("Gather", shape, g.constant([axis])) for axis in (0, 1))
    counts = g.add("Range", g.constant(0), g.add("Gather", shape, g.constant(1)), g.constant(1))
    lengths = g.add("Cast", g.add("Sub", steps, g.add("Mod", counts, g.add("Add", steps, g.constant(1)))), to=6)
    states = g.add("Concat", g.constant([sides]), batch, g.constant([hidden]), axis=0)
    first, cell = (g.add("Expand", weights(g, [sides, 1, hidden]), states) for _ in range(2))
    optional = [weights(g, [sides, 2 * gates * hidden]), lengths, first]
    options: dict[str, Any] = {"clip": 0.75}
    if op == "LSTM":
        optional += [cell, weights(g, [sides, 3 * hidden])]
        options["input_forget"] = 1
    elif op == "GRU":
        options["linear_before_reset"] = 1
    options = {name: value for name, value in options.items() if g.random.random() < 0.4}
    if g.random.random() < 0.4:
        options["activations"] = g.random.choices(["Sigmoid", "Tanh", "Relu", "Softsign"], k=sides * count)
    inputs = [x, weights(g, [sides, gates * hidden, size]), weights(g, [sides, gates * hidden, hidden])]
    given = [value if g.random.random() < 0.6 else None for value in optional]
    return g.add_many(op, 2 + (op == "LSTM"), *inputs, *given, direction=direction, hidden_size=hidden, **options)


def dft(g: Builder) -> object:
    parts, axis = g.random.randint(1, 2), g.random.randint(0, 1)
    x, length = with_rank(g, 3, parts), g.constant(g.random.randint(2, 24)) if g.random.random() < 0.5 else None
    options = {"onesided": int(parts == 1)} if g.random.random() < 0.6 else {"inverse": 1}
    if g.opset < 20:
        return g.add("DFT", x, length, axis=axis, **options)
    return g.add("DFT", x, length, g.constant(axis), **options)


def stft(g: Builder) -> object:
    size, op = g.random.randint(2, 13), g.random.choice(["HannWindow", "HammingWindow", "BlackmanWindow"])
    signal = g.add("Tile", with_rank(g, 3, 1), g.constant([1, size + 3, 1]))
    signal = g.add("Squeeze", signal, g.constant([2])) if g.random.random() < 0.3 else signal
    window = g.add(op, g.constant(size), periodic=g.random.randint(0, 1))
    return g.add("STFT", signal, g.constant(g.random.randint(3, 9)), window, onesided=g.random.randint(0, 1))


def einsum(g: Builder) -> object:
    """Axes may share a letter if they are as long in every data set."""
    operands = [g.pick("f") for _ in range(g.random.randint(1, 3))]
    operands.append(weights(g, [g.random.randint(1, 4) for _ in range(g.random.randint(0, 3))]))
    operands = g.random.sample(operands, g.random.randint(1, len(operands)))
    letters: dict[tuple[int, ...], str] = {}
    terms = []
    for x in operands:
        lengths = zip(*(sample.shape for sample in x.samples), strict=True)
        axes = [(*own, int(g.random.random() < 0.25)) for own in lengths]
        terms.append("".join(letters.setdefault(axis, chr(ord("a") + len(letters))) for axis in axes))
    output = "".join(g.random.sample(list(letters.values()), g.random.randint(0, len(letters))))
    equation = ",".join(terms) + ("->" + output if g.random.random() < 0.8 else "")
    if "->" in equation and "a" in output and all(term.count("a") == 1 for term in terms):
        equation = equation.replace("a", g.random.choice(["a", "..."]))
    return g.add("Einsum", *operands, equation=equation)


def det(g: Builder) -> object:
    side = g.random.randint(1, 6)
    rows = g.add("Reshape", with_rank(g, 2, side), g.constant([-1, 1, side]))
    return g.add("Det", g.add("Add", g.add("Mul", rows, weights(g, [side, side])), g.rounded(np.eye(side))))


def quantised(g: Builder, shape: list[int], dtype: str) -> Value:
    """Weights stay within 7 bits, as some of ONNX Runtime's kernels saturate their sums of pairs."""
    return g.constant(g.noise(shape, "i8") * 7 + (dtype == "u1") * 64, dtype)


def steps_of(g: Builder, last: int, dtype: str) -> Value:
    """Bytes with three axes, of which the last has the length `last`."""
    x = g.add("Reshape", g.pick("f", 1, exact=True), g.constant([0, -1, 1]))
    x = g.add("Add", x, g.constant(g.noise([last]), "f4"))
    return g.add("QuantizeLinear", x, g.constant(1 / 16, "f4"), quantised(g, [], dtype))


def scale(g: Builder, shape: list[int], size: float) -> Value:
    return g.constant((g.noise(shape) + 3) * size, "f4")


def integer_conv(g: Builder) -> object:
    dtype, filter_dtype = g.random.choice([("u1", "u1"), ("u1", "i1"), ("i1", "i1")])
    groups, depth, taps = (g.random.randint(1, 3) for _ in range(3))
    x, filters = g.add("Transpose", steps_of(g, groups * depth, dtype), perm=[0, 2, 1]), groups * g.random.randint(1, 3)
    w, zeros = (
        quantised(g, [filters, depth, taps], filter_dtype),
        [quantised(g, [], own) for own in (dtype, filter_dtype)],
    )
    options: dict[str, Any] = {"group": groups, "strides": [g.random.randint(1, 3)]}
    if g.random.random() < 0.3:
        options["auto_pad"] = g.random.choice(["SAME_UPPER", "SAME_LOWER"])
    else:
        options |= {"pads": [g.random.randint(2, 4), 2], "dilations": [g.random.randint(1, 2)]}
    if g.random.random() < 0.4:
        return g.add("ConvInteger", x, w, *zeros[: g.random.randint(0, 2)], **options)
    operands = [x, scale(g, [], 0.01), zeros[0], w, scale(g, g.random.choice([[], [filters]]), 0.01), zeros[1]]
    bias = g.constant(g.noise([filters]) * 900, "i4") if g.random.random() < 0.5 else None
    return g.add("QLinearConv", *operands, scale(g, [], 0.02), quantised(g, [], dtype), bias, **options)


def integer_product(g: Builder) -> object:
    dtype, right = g.random.choice([("u1", "u1"), ("u1", "i1"), ("i1", "i1")])
    k, n = g.random.randint(1, 9), g.random.randint(1, 5)
    columns = g.random.choice([[], [n]])
    a = [steps_of(g, k, dtype), scale(g, [], 0.01), quantised(g, [], dtype)]
    b = [quantised(g, [k, n], right), scale(g, columns, 0.01), quantised(g, columns, right)]
    return g.add("QLinearMatMul", *a, *b, scale(g, [], 0.02), quantised(g, [], dtype))


def simplified_norm(g: Builder) -> object:
    width = g.random.randint(1, 9)
    return g.add("SimplifiedLayerNormalization", with_rank(g, 3, width), weights(g, [width]), axis=-1, epsilon=0.25)


LAYERS: list[Step] = [recurrent, recurrent, dft, stft, einsum, einsum, einsum, det]
LAYERS += [integer_conv, integer_conv, integer_product, simplified_norm]
