"""Layers as PyTorch's exporters write them, with lengths that pass through the host, and near misses."""

from typing import Any

import numpy as np
from builder import Builder, Rejected, Value
from idioms import either_way, linear, number, slips, times
from steps import Step

# A length: a constant, or a list of one that the host has.
Length = int | Value


def sometimes(g: Builder, share: float = 0.5) -> bool:
    return g.random.random() < share


def length_of(g: Builder, x: Value, axis: int) -> Value:
    return g.add("Gather", g.add("Shape", x), g.constant([axis]))


def listed(g: Builder, lengths: list[Length]) -> Value:
    return g.add("Concat", *(g.constant([own]) if isinstance(own, int) else own for own in lengths), axis=0)


def view(g: Builder, x: Value, *lengths: Length) -> Value:
    """One length is often left for the op to find."""
    asked = list(lengths)
    if sometimes(g, 0.1 if any(own.size == 0 for own in x.samples) else 0.5):
        asked[g.random.randrange(len(asked))] = -1
    shape, allows_zero = listed(g, asked), int(sometimes(g, 0.6))
    for old, new in zip(x.samples, shape.samples, strict=True):
        # ONNX forbids the first, which ONNX Runtime takes. docs/models.md has the second among the limits.
        is_copied = any(own == 0 != length for own, length in zip(new, old.shape, strict=False))
        if (0 in new and -1 in new) or (is_copied and not allows_zero):
            raise Rejected
    return g.add("Reshape", x, shape, allowzero=allows_zero)


def unsqueezed(g: Builder, x: Value, *axes: int) -> Value:
    return g.add("Unsqueeze", x, g.constant(axes))


def counted(g: Builder, length: Value) -> Value:
    """From 0 up to the length, or for as many from a start."""
    start = g.random.choice([g.constant([0]), g.constant([0]), length, g.constant([2])])
    bounds = [start, g.add("Add", length, g.constant([0]) if slips(g) else start)]
    return g.add("Range", *(g.add("Squeeze", own) for own in bounds), g.constant(1))


def embedded(g: Builder) -> Value:
    """Tokens of four elements, often with positions from a table."""
    x = g.values[0]
    x = g.add("Flatten", x, axis=1) if x.rank > 2 else unsqueezed(g, x, 0) if x.rank == 1 else x
    x = g.add("Mul", unsqueezed(g, x, 2), g.rounded(g.noise([4]) / 2))
    if sometimes(g):
        return x
    table = g.rounded(g.noise([1 if slips(g) else 64, 4]) / 4)
    return g.add("Add", x, g.add("Slice", table, g.constant([0]), length_of(g, x, 1), g.constant([0])))


def dense(g: Builder, x: Value, width: int) -> Value:
    if sometimes(g, 0.6):
        return linear(g, x, width)
    batch, count, transposed = length_of(g, x, 0), length_of(g, x, 1), g.random.randint(0, 1)
    rows = g.add("Flatten", x, axis=2) if sometimes(g) else view(g, x, g.add("Mul", batch, count), 4)
    matrix = g.rounded(g.noise([width, 4] if transposed else [4, width]) / 4)
    bias = g.add("ReduceSum", rows, g.constant([1])) if slips(g) else g.rounded(g.noise([width]))
    y = g.add("Gemm", rows, matrix, bias, transB=transposed, alpha=g.random.choice([1.0, 0.5]))
    return view(g, y, *([count, batch] if slips(g) else [batch, count]), width)


def mask_of(g: Builder, x: Value, heads: int) -> Value:
    """Of four axes. It is causal, or has a value for each key of a sample, or for each head."""
    count, kind = length_of(g, x, 1), g.random.choice(["causal", "padding", "heads"])
    if kind == "causal":
        is_seen = g.add("LessOrEqual", counted(g, count), unsqueezed(g, counted(g, count), 1))
        mask = unsqueezed(g, g.add("Where", is_seen, g.rounded(0), g.rounded(-30)), 0, 1)
    else:
        mask = unsqueezed(g, g.add("ReduceSum", x, g.constant([2]), keepdims=0), *([0, 2] if slips(g) else [1, 2]))
        mask = g.add("Mul", mask, g.rounded(g.noise([heads, 1, 1]))) if kind == "heads" else mask
    return g.add("Expand", mask, listed(g, [length_of(g, x, 0), 1, count, count])) if sometimes(g) else mask


def attention(g: Builder) -> object:
    x, kept, group = embedded(g), g.random.randint(1, 2), g.random.randint(1, 2)
    batch, count, heads, size = length_of(g, x, 0), length_of(g, x, 1), kept * group, g.random.choice([2, 4])
    merged, is_merged, broadcasts = g.add("Mul", g.constant([heads]), batch), sometimes(g, 0.4), sometimes(g, 0.3)

    def by_head(own: int) -> Value:
        y = g.add("Transpose", view(g, dense(g, x, own * size), batch, count, own, size), perm=[0, 2, 1, 3])
        if own == 1 and sometimes(g):
            y = y if broadcasts and not is_merged else g.add("Expand", y, listed(g, [batch, heads, count, size]))
        elif own < heads:
            axis, stack = (1, [group, kept]) if slips(g) else (2, [kept, group])
            y = g.add("Expand", unsqueezed(g, y, axis), listed(g, [batch, *stack, count, size]))
            y = view(g, y, batch, heads, count, size)
        return view(g, y, merged, count, size) if is_merged else y

    def masked(scores: Value) -> Value:
        mask = mask_of(g, x, heads)
        if not is_merged:
            return either_way(g, "Add", scores, mask)
        if sometimes(g):
            mask = g.add("Expand", mask, listed(g, [batch, heads, count, count]))
            return g.add("Add", scores, view(g, mask, merged, count, count))
        leading: list[Length] = [heads, batch] if slips(g) else [batch, heads]
        return view(g, g.add("Add", view(g, scores, *leading, count, count), mask), merged, count, count)

    q, k, v = by_head(heads), by_head(kept), by_head(kept)
    if is_merged or sometimes(g):
        k = g.add("Transpose", k, perm=[0, 2, 1] if is_merged else [0, 1, 3, 2])
    else:
        k = g.add("Transpose", view(g, k, merged, count, size), perm=[0, 2, 1])
        k = view(g, k, batch, heads, size, count)
    scores = g.add("MatMul", *(times(g, own, 0.7) if sometimes(g) else own for own in [q, k]))
    if sometimes(g, 0.2):
        scores = times(g, g.add("Tanh", times(g, scores, 0.4)), -2 if slips(g) else 2)
    for _ in range(g.random.choice([0, 1, 1, 2])):
        scores = masked(scores)
    shares = g.add("Softmax", scores)
    if sometimes(g):
        choices = [number(g, 0), shares][:: -1 if slips(g) else 1]
        shares = g.add("Where", g.add("IsNaN", shares), *choices)
    y = view(g, g.add("MatMul", shares, v), batch, heads, count, size)
    return view(g, g.add("Transpose", y, perm=[0, 2, 1, 3]), batch, count, heads * size)


def padded_conv(g: Builder) -> object:
    x = g.add("Transpose", embedded(g), perm=[0, 2, 1])
    before, after = ([0, int(slips(g)), g.random.randint(-1 if slips(g) else 0, 2)] for _ in range(2))
    filling = g.rounded(int(slips(g))) if sometimes(g) else None
    x = g.add("Pad", x, g.constant(before + after), filling, mode="edge" if slips(g) else "constant")
    own: dict[str, Any] = g.random.choice([{}, {"pads": [1, 0]}, {"auto_pad": "VALID"}, {"auto_pad": "SAME_UPPER"}])
    filters = g.rounded(g.noise([2, x.samples[0].shape[1], g.random.randint(1, 2)]) / 4)
    if any(np.shape(sample)[2] < 2 for sample in x.samples):
        raise Rejected
    return g.add("Conv", x, filters, strides=[g.random.randint(1, 2)], **own)


def restored(g: Builder) -> object:
    """Moves that change nothing, and some that only seem so."""
    x = embedded(g)
    batch, count = length_of(g, x, 0), length_of(g, x, 1)
    y = view(g, view(g, g.add("Expand", x, listed(g, [batch, 1, 4])), count, batch, 4), batch, count, 4)
    start, end, step = g.random.choice([(0, 1 << 62, 1), (-1, -(1 << 62), -1), (0, 4, 1)])
    return g.add("Relu", g.add("Slice", y, *(g.constant([own]) for own in [start, end, g.random.randint(1, 2), step])))


EXPORTS: list[Step] = [*[attention] * 6, padded_conv, restored]
