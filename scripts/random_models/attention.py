"""Random nodes of the set `attention`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from builder import Array
from call import Call, Dice, Inputs, ints, offsets, run, run_in_place

LENGTHS = [1, 1, 2, 3, 5, 17, 63, 65]
PASTS = [0, 1, 4, 31, 70, 300]
GROUPS = [(1, 1), (2, 2), (4, 2), (3, 1), (9, 3)]


def angles(d: Dice, positions: int, pairs: int) -> list[Array]:
    turns = d.between(0, 7, positions, pairs)
    return [np.cos(turns), np.sin(turns)]


def score_bias(d: Dice, batch: int, heads: int, queries: int, keys: int) -> Array | None:
    return d.maybe(d.normal(d.choice([1, batch]), d.choice([1, heads]), queries, keys), 0.3)


def maybe_packed(d: Dice, qkv: list[Array]) -> Inputs:
    return [np.concatenate(qkv, -1), None, None] if d.flip() else list(qkv)


def normalised(x: Array, gains: Array, epsilon: float) -> Array:
    heads = x.reshape(*x.shape[:-1], x.shape[-1] // gains.size, gains.size)
    return run("RMSNormalization", [heads, gains], ["f4"], "", epsilon=epsilon)[0].reshape(x.shape)


def group_query(d: Dice) -> Call:
    (heads, kv_heads), size = d.choice(GROUPS), d.choice([8, 16, 24, 32, 64, 80])
    batch, tokens, past = d.randint(1, 3), d.choice(LENGTHS), d.choice(PASTS)
    is_chunk = past > 0 and tokens > 1 and batch > 1
    total, new = past + tokens, 0 if past and not is_chunk and d.flip(0.1) else tokens
    # The first sample is the longest.
    lengths = ints([total] + [d.randint(tokens if is_chunk else 1, total) for _ in range(batch - 1)])
    qkv = [d.normal(batch, tokens, heads * size), *(d.normal(batch, new, kv_heads * size) for _ in "kv")]
    capacity = d.choice([total - new, total, total + 9])
    caches = [d.normal(batch, kv_heads, capacity, size) if capacity else None for _ in "kv"]
    options: dict[str, Any] = {"num_heads": heads, "kv_num_heads": kv_heads}
    options |= d.some(scale=0.3, softcap=1.5, smooth_softmax=1, local_window_size=d.choice([1, 2, 40]))
    if "local_window_size" not in options and not is_chunk and d.flip(0.2):
        options["causal"] = 0
    rotary: Inputs = [None] * 3
    if size % 16 == 0 and d.flip(0.7):
        options |= {"do_rotary": 1, "rotary_interleaved": d.randint(0, 1)}
        rotary = [*angles(d, total + 9, d.choice([8, size // 2])), d.maybe(d.ints(0, 8, batch, tokens, dtype="i8"))]
    count = 3
    if d.flip(0.2):
        count, options["qk_output"] = 4, d.randint(1, 2)
    rest = [*caches, lengths - 1, ints(total), *rotary, score_bias(d, batch, heads, tokens, total)]
    rest.append(d.maybe(d.normal(heads, scale=2), 0.3))
    given = maybe_packed(d, qkv) if new else list(qkv)
    if is_chunk:
        # A batch of later parts needs `query_seqlens`, with which the rest of a cache is unspecified.
        call = d.call("GroupQueryAttention", [*given, *rest, *[None] * 4, ints([tokens] * batch)], count, options)
        call.outputs[1:3] = [None, None]
        return call
    if not new or d.flip(0.7):
        return d.call("GroupQueryAttention", given + rest, count, options)
    # The CPU has no norms.
    gains, epsilons = [d.normal(size), d.normal(size)], [1e-6, d.choice([1e-6, 0.5])]
    scaled = [normalised(x, own, epsilon) for x, own, epsilon in zip(qkv, gains, epsilons, strict=False)]
    outputs = d.call("GroupQueryAttention", [*scaled, qkv[2], *rest], count, options).outputs
    inputs = [*given, *rest, None, None, *gains]
    return Call("GroupQueryAttention", inputs, options | {"k_norm_epsilon": epsilons[1]}, outputs)


def sparse(d: Dice) -> Call:
    (heads, kv_heads), size, block = d.choice(GROUPS), d.choice([8, 16, 32]), d.choice([16, 32])
    batch, (tokens, past) = d.randint(1, 2), d.choice([(1, 0), (1, 40), (1, 600), (17, 0), (65, 0), (130, 0)])
    total, layouts = past + tokens, d.choice([1, heads])
    blocks = -(-total // block) + d.randint(0, 1)
    shown = [np.tril(d.ints(0, 1, blocks, blocks)) | np.eye(blocks, dtype="i4") for _ in range(layouts)]
    rows = np.stack([offsets(list(own.sum(1))) for own in shown])
    columns = np.full((layouts, rows.max()), -1, "i4")
    for own, line in zip(shown, columns, strict=True):
        line[: own.sum()] = own.nonzero()[1]
    lengths = ints([total] + [d.randint(1, total) if past else total for _ in range(batch - 1)])
    qkv = [d.normal(batch, tokens, n * size) for n in (heads, kv_heads, kv_heads)]
    caches = [d.normal(batch, kv_heads, blocks * block, size) for _ in "kv"]
    options: dict[str, Any] = {"num_heads": heads, "kv_num_heads": kv_heads, **d.some(scale=0.3)}
    rotary = angles(d, blocks * block, size // 2) if size > 8 and d.flip() else []
    options |= {"do_rotary": 1, "rotary_interleaved": d.randint(0, 1)} if rotary else {}
    inputs = [*maybe_packed(d, qkv), *caches, rows, columns, ints(total), lengths, *rotary]
    options["sparse_block_size"] = block

    # In a batch, ONNX Runtime gives a shorter sample another result than it does alone.
    def alone(sample: int) -> list[Array]:
        own = [x[[sample]] if x is not None and i in (0, 1, 2, 3, 4, 8) else x for i, x in enumerate(inputs)]
        own[7] = ints(lengths[sample])
        return run_in_place("SparseAttention", own, [3, 4], options)

    outputs = zip(*map(alone, range(batch)), strict=True)
    return Call("SparseAttention", inputs, options, [np.concatenate(parts) for parts in outputs])


def paged(d: Dice) -> Call:
    """Each sample is a GroupQueryAttention of its own."""
    (heads, kv_heads), size, page = d.choice(GROUPS), d.choice([8, 16, 32]), d.choice([1, 16, 48])
    counts = [d.choice(d.choice([[1], [0, *LENGTHS]])) for _ in range(d.randint(1, 4))]
    pasts, starts = [d.choice(PASTS) for _ in counts], offsets(counts)
    pages = -(-max(1, *(a + b for a, b in zip(counts, pasts, strict=True))) // page)
    table = ints(d.numbers.permutation(len(counts) * pages + 2)[2:]).reshape(-1, pages)
    qkv = [d.normal(sum(counts), n * size) for n in (heads, kv_heads, kv_heads)]
    caches = [d.normal(table.size + 2, page, kv_heads, size) for _ in "kv"]
    options: dict[str, Any] = {"num_heads": heads, "kv_num_heads": kv_heads}
    options |= d.some(scale=0.3, softcap=1.5, local_window_size=d.choice([1, 2, 40]))
    rotary: Inputs = [*angles(d, pages * page, size // 2)] if size > 8 and d.flip() else [None, None]
    options |= {} if rotary[0] is None else {"do_rotary": 1, "rotary_interleaved": d.randint(0, 1)}
    is_causal, sink = int("local_window_size" in options or d.flip(0.7)), d.maybe(d.normal(heads), 0.3)
    outputs, slots = [np.zeros_like(qkv[0]), *(own.copy() for own in caches)], np.zeros(sum(counts), "i4")
    for sample, (count, past) in enumerate(zip(counts, pasts, strict=True)):
        own, total = slice(starts[sample], starts[sample + 1]), past + count
        places = (table[sample, :, None] * page + np.arange(page)).ravel()[:total]
        slots[own] = places[past:]
        table[sample, -(-total // page) :] = -1
        if count:
            before = [cache.reshape(-1, kv_heads, size)[places].transpose(1, 0, 2)[None] for cache in caches]
            inputs = [*(x[None, own] for x in qkv), *before, ints([total - 1]), ints(total), *rotary, None, None, sink]
            y, *after = run("GroupQueryAttention", inputs, [d.dtype] * 3, causal=is_causal, **options)
            outputs[0][own] = y[0]
            for cache, rows in zip(outputs[1:], after, strict=True):
                cache.reshape(-1, kv_heads, size)[places] = rows[0].transpose(1, 0, 2)
    inputs = [*maybe_packed(d, qkv), *caches, starts, ints(pasts), table, *rotary, d.maybe(slots), sink]
    return Call("PagedAttention", inputs, options | {"is_causal": is_causal}, list(outputs[: d.choice([1, 3])]))


def padding(d: Dice, batch: int, queries: int, keys: int, starts: bool = False) -> Array | None:
    ends = d.ints(0, keys, batch)
    kinds = [None, None, ends, d.ints(0, 1, batch, keys), d.ints(0, 1, batch, queries, keys)]
    return d.choice(kinds + [np.concatenate([ends, d.ints(0, keys // 2, batch)])] * starts)


def with_mask(call: Call, mask: Array | None) -> Call:
    """A row that is masked throughout has scores near -10,000, which f32 rounds to 0.001."""
    call.tolerance = call.tolerance if mask is None or "mask_filter_value" in call.attributes else 3e-3
    return call


def multi_head(d: Dice) -> Call:
    batch, heads, tokens, size = d.randint(1, 3), d.randint(1, 4), d.choice(LENGTHS), d.choice([1, 3, 8, 20, 64])
    layout = d.choice(["tokens", "tokens", "tokens", "heads", "qkv", "kv"])
    new = tokens if layout == "qkv" or d.flip() else d.choice([*LENGTHS, 300])
    past = d.choice(PASTS) if layout == "tokens" and new == tokens else 0
    value_size = size if past or layout != "tokens" or d.flip() else d.choice([2, 8, 36])
    q, k = d.normal(batch, tokens, heads, size), d.normal(batch, new, heads, size)
    v = d.normal(batch, new, heads, value_size)
    qkv: Inputs = [x.reshape(batch, x.shape[1], -1) for x in (q, k, v)]
    if layout == "heads":
        qkv[1:] = [x.transpose(0, 2, 1, 3) for x in (k, v)]
    mask = padding(d, batch, tokens, past + new)
    rest = [d.maybe(d.normal(heads * (2 * size + value_size))), mask, score_bias(d, batch, heads, tokens, past + new)]
    shares = past and tokens == 1 and d.flip()
    rest += [d.normal(batch, heads, past + 3 * shares, size) for _ in "kv" if past] + [ints([past])] * shares
    options = {"num_heads": heads, **d.some(scale=0.3, mask_filter_value=-2.0, unidirectional=int(new == tokens))}
    call = d.call("MultiHeadAttention", qkv + rest, d.choice([3, 4] if past else [1, 1, 3, 4]), options)
    if layout in ("qkv", "kv"):
        call.inputs[:3] = (
            [np.stack([q, k, v], 3), None, None] if layout == "qkv" else [qkv[0], np.stack([k, v], 3), None]
        )
    return with_mask(call, mask)


def decoder_masked(d: Dice) -> Call:
    beams, heads, size, past = d.randint(1, 3), d.randint(1, 4), d.choice([4, 8, 32, 64]), d.choice(PASTS)
    batch, capacity = beams * d.randint(1, 2), past + d.randint(1, 4)
    qkv = [d.normal(batch, 1, heads * size) for _ in "qkv"]
    options = {"num_heads": heads, **d.some(scale=0.3, mask_filter_value=-2.0)}
    mask = d.maybe(d.ints(0, 1, batch, past + 1))
    # With beams, ONNX Runtime takes the bias's first axis for the searches, and not the samples.
    masks = [mask, score_bias(d, batch if beams == 1 else 1, heads, 1, past + 1)]
    if d.flip(0.25):
        crossed = [d.normal(batch, heads, past + 1, size) for _ in "kv"]
        return with_mask(d.call("DecoderMaskedMultiHeadAttention", [qkv[0], *crossed, mask], 1, options), mask)
    rest = [*masks, *(d.normal(batch, heads, capacity, size) for _ in "kv"), ints([past]), ints([beams])]
    rest += [d.ints(0, beams - 1, batch // beams, beams, capacity), d.maybe(d.normal(3 * heads * size))]
    options |= {"past_present_share_buffer": 1, "output_qk": d.randint(0, 1)}
    call = d.call("DecoderMaskedMultiHeadAttention", qkv + rest, 3 + options["output_qk"], options)
    call.inputs[:3] = maybe_packed(d, qkv)
    return with_mask(call, mask)


def projection(d: Dice, heads: int, may_differ: bool) -> tuple[Array, Array, dict[str, Any]]:
    depth, size = d.choice([1, 7, 16, 72]), d.choice([1, 3, 8, 32])
    sizes = [heads * size] * 2 + [heads * (d.choice([size, 2, 12]) if may_differ else size)]
    options = {"num_heads": heads, **d.some(scale=0.3)}
    options |= {"qkv_hidden_sizes": sizes} if sizes[0] != sizes[2] or d.flip() else {}
    return d.normal(depth, sum(sizes), scale=depth**-0.5), d.normal(sum(sizes), scale=0.5), options


def projected(d: Dice) -> Call:
    batch, heads, tokens, past = d.randint(1, 3), d.randint(1, 4), d.choice(LENGTHS), d.choice([0, 0, 0, *PASTS])
    weights, bias, options = projection(d, heads, not past)
    options |= d.some(mask_filter_value=-2.0, unidirectional=1)
    mask = padding(d, batch, tokens, past + tokens, starts=True)
    cache = d.normal(2, batch, heads, past, bias.size // 3 // heads) if past else None
    inputs = [d.normal(batch, tokens, len(weights)), weights, bias, mask, cache]
    scores = None if past else score_bias(d, batch, heads, tokens, tokens)
    call = d.call("Attention", [*inputs, scores], 2 if past else 1, options)
    if cache is not None and d.flip():
        # A shared buffer is a growing one with room to spare.
        room = d.normal(*cache.shape[:3], tokens + 2, cache.shape[4])
        call.inputs[4:] = [np.concatenate([cache, room], 3), None, ints([past])]
        call.outputs[1] = np.concatenate([call.outputs[1], room[:, :, :, tokens:]], 3)
        options["past_present_share_buffer"] = 1
    return with_mask(call, mask)


def quantised(d: Dice) -> Call:
    batch, heads, tokens, past = d.randint(1, 3), d.randint(1, 4), d.choice(LENGTHS), d.choice([0, 0, 0, *PASTS])
    depth, size, (low, dtype) = d.choice([1, 7, 16, 72]), d.choice([1, 3, 8, 32]), d.choice([(0, "u1"), (-64, "i1")])
    columns = 3 * heads * size
    each, mask = d.choice([[], [columns]]), padding(d, batch, tokens, past + tokens, starts=True)
    # Weights have seven bits, as some CPUs saturate the sum of two products.
    inputs: Inputs = [
        d.ints(0, 255, batch, tokens, depth, dtype="u1"),
        d.ints(low, low + 127, depth, columns, dtype=dtype),
    ]
    inputs += [d.normal(columns), d.between(0.005, 0.01), d.between(0.01 / depth**0.5, 0.02 / depth**0.5, *each), mask]
    inputs += [d.maybe(d.ints(100, 150, dtype="u1"), 0.8), d.ints(low + 60, low + 70, *each, dtype=dtype)]
    inputs += [d.normal(2, batch, heads, past, size)] if past else []
    options = {"num_heads": heads, **d.some(scale=0.3, mask_filter_value=-2.0, unidirectional=1)}
    return with_mask(d.call("QAttention", inputs, 2 if past else 1, options), mask)


def packed(d: Dice, heads: int, qkv: list[Array], counts: list[int], scale: dict[str, Any]) -> tuple[Inputs, Array]:
    """The inputs that say how samples are packed, and the result of ONNX's Attention on each alone."""
    longest, starts = max(1, *counts) + d.randint(0, 2), offsets(counts)
    bias, y = score_bias(d, len(counts), heads, longest, longest), np.zeros(qkv[2].shape, d.dtype)
    for sample, count in enumerate(counts):
        own = slice(starts[sample], starts[sample + 1])
        mask = None if bias is None else bias[None, sample % len(bias), :, :count, :count]
        if count:
            inputs = [*(x[None, own] for x in qkv), mask]
            y[own] = run("Attention", inputs, [d.dtype], "", q_num_heads=heads, kv_num_heads=heads, **scale)[0][0]
    is_padding = np.arange(longest) >= np.array(counts)[:, None]
    return [ints(np.argsort(is_padding.ravel(), kind="stable")).reshape(-1, longest), starts, bias], y


def packed_projected(d: Dice) -> Call:
    heads, counts = d.randint(1, 4), [d.choice([0, *LENGTHS]) for _ in range(d.randint(1, 4))]
    weights, bias, options = projection(d, heads, True)
    x, width = d.normal(sum(counts), len(weights)), options.get("qkv_hidden_sizes", [bias.size // 3])[0]
    qkv = np.split(x.astype("f4") @ weights.astype("f4") + bias, [width, 2 * width], 1)
    packing, y = packed(d, heads, qkv, counts, {"scale": options["scale"]} if "scale" in options else {})
    return Call("PackedAttention", [x, weights, bias, *packing], options, [y])


def packed_multi_head(d: Dice) -> Call:
    heads, counts = d.randint(1, 4), [d.choice([0, *LENGTHS, 130]) for _ in range(d.randint(1, 4))]
    size, is_joined, scale = d.choice([3, 8, 32]), d.flip(), d.some(scale=0.3)
    qkv = [d.normal(sum(counts), heads * n) for n in (size, size, size if is_joined else d.choice([size, 12]))]
    bias = d.maybe(d.normal(sum(x.shape[1] for x in qkv), scale=0.5))
    parts = [0.0] * 3 if bias is None else np.split(bias, [heads * size, 2 * heads * size])
    packing, y = packed(d, heads, [x.astype("f4") + own for x, own in zip(qkv, parts, strict=True)], counts, scale)
    given = [np.stack([x.reshape(-1, heads, size) for x in qkv], 2), None, None] if is_joined else qkv
    return Call("PackedMultiHeadAttention", [*given, bias, *packing], {"num_heads": heads, **scale}, [y])


def rotary(d: Dice, streams: bool = False) -> Call:
    batch, heads, tokens, size = d.randint(1, 3), d.randint(1, 3), d.choice(LENGTHS), d.choice([2, 6, 8, 16, 64])
    x, pairs = d.normal(*d.choice([[batch, tokens, heads * size], [batch, heads, tokens, size]])), size // 2
    options: dict[str, Any] = d.some(interleaved=1, scale=0.5)
    if streams or d.flip():
        pairs = d.choice([pairs, d.randint(1, pairs), min(pairs, 4)])
        options |= {"num_heads": heads, "rotary_embedding_dim": 2 * pairs if 2 * pairs < size or d.flip() else 0}
    positions = d.ints(0, 9, *([3, batch, tokens] if streams else d.choice([[batch, tokens], [1]])), dtype="i8")
    if streams:
        cuts = sorted(d.randint(0, pairs) for _ in range(2))
        options |= {"mrope_section": np.diff([0, *cuts, pairs]).tolist(), "mrope_layout": d.randint(0, 1)}
    op = "MRotaryEmbedding" if streams else "RotaryEmbedding"
    return d.call(op, [x, positions, *angles(d, tokens + 9, pairs)], 1, options)


def gemma(d: Dice) -> Call:
    d.dtype = np.dtype("f2")
    batch, heads, tokens, size = d.randint(1, 2), d.randint(1, 9), d.choice([0, *LENGTHS]), d.choice([1, 6, 64])
    turns = d.normal(batch, tokens, size, scale=100).astype("f4")
    cos, sin = (run(op, [turns], [d.dtype], "")[0].astype("f4")[:, None] for op in ("Cos", "Sin"))
    q, q_rot, k, k_rot = (d.normal(batch, heads, tokens, size) for _ in range(4))
    outputs: Inputs = [(a * cos + b * sin).astype("f2") for a, b in [(q, q_rot), (k, k_rot)]]
    return Call("GemmaRotaryEmbedding", [turns, q, q_rot, k, k_rot], {}, outputs)


ATTENTION: dict[str, Callable[[Dice], Call]] = {
    "GroupQueryAttention": group_query,
    "SparseAttention": sparse,
    "PagedAttention": paged,
    "MultiHeadAttention": multi_head,
    "DecoderMaskedMultiHeadAttention": decoder_masked,
    "Attention": projected,
    "QAttention": quantised,
    "PackedAttention": packed_projected,
    "PackedMultiHeadAttention": packed_multi_head,
    "RotaryEmbedding": rotary,
    "MRotaryEmbedding": lambda d: rotary(d, streams=True),
    "GemmaRotaryEmbedding": gemma,
}
