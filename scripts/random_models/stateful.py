"""Random nodes of the set `stateful`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from builder import Array
from call import Call, Dice, Inputs, ints, offsets, run

LENGTHS = [1, 1, 2, 4, 7, 8, 9, 17]
RULES = ["linear", "gated", "delta", "gated_delta"]
ACTIVATIONS = ["none", "silu", "swish"]


def with_window(d: Dice, call: Call, at: int, tokens: int, state_after: Callable[[int], Array]) -> Call:
    """Perhaps adds a `state_window`, which the CPU lacks. The past is input `at`."""
    if d.flip(0.3):
        window = call.attributes["state_window"] = d.randint(1, 5)
        counts, last, past = range(tokens - window + 1, tokens + 1), state_after(tokens), call.inputs[at]
        call.outputs[1] = np.stack([state_after(count) if count > 0 else 0 * last for count in counts])
        call.inputs[at] = None if past is None else np.stack([past + 1] * (window - 1) + [past])
    return call


def linear_attention(d: Dice) -> Call:
    queries, keys, values = d.choice([(1, 1, 1), (4, 2, 2), (2, 2, 4), (2, 4, 4), (4, 1, 2), (2, 1, 4)])
    batch, tokens, rows, columns = d.randint(1, 2), d.choice(LENGTHS), d.choice([1, 3, 16, 65]), d.choice([1, 5, 33])
    rule, bound = d.choice(RULES), rows**-0.5
    decay = d.between(-0.5, 0, batch, tokens, values * d.choice([1, rows]))
    beta = d.between(0, 1, batch, tokens, d.choice([1, values]))
    inputs: Inputs = [d.normal(batch, tokens, queries * rows), d.between(-bound, bound, batch, tokens, keys * rows)]
    inputs += [d.normal(batch, tokens, values * columns), d.maybe(d.normal(batch, values, rows, columns))]
    inputs += [decay if "gated" in rule else d.maybe(decay), beta if "delta" in rule else d.maybe(beta)]
    options = {"q_num_heads": queries, "kv_num_heads": values, "update_rule": rule, **d.some(scale=0.5, chunk_size=4)}

    def state_after(count: int) -> Array:
        start = [x if x is None or i == 3 else x[:, :count] for i, x in enumerate(inputs)]
        return run("LinearAttention", start, [d.dtype] * 2, **options)[1]

    return with_window(d, d.call("LinearAttention", list(inputs), 2, dict(options)), 3, tokens, state_after)


def gate(d: Dice) -> Call:
    shape = [d.randint(1, 3), d.choice([0, *LENGTHS]), d.randint(1, 33)]
    inputs: Inputs = [d.normal(*shape, scale=8), d.normal(shape[2]).astype("f4"), -abs(d.normal(shape[2]).astype("f4"))]
    inputs.append(d.maybe(d.normal(*shape, scale=8)))
    return d.call("LinearAttentionGate", inputs, 1 if inputs[3] is None else d.randint(1, 2), {})


def gated_delta_net(d: Dice) -> Call:
    (keys, values), rows, columns = d.choice([(1, 1), (2, 2), (2, 6)]), d.choice([1, 3, 16, 65]), d.choice([1, 5, 33])
    batch, rule, is_ragged = d.randint(1, 3), d.choice(RULES), d.flip()
    counts = [d.choice(LENGTHS) for _ in range(batch)] if is_ragged else [d.choice(LENGTHS)] * batch
    tokens = [sum(counts)] if is_ragged or d.flip() else [batch, counts[0]]
    qkv: Inputs = [d.between(-(rows**-0.5), rows**-0.5, *tokens, keys, rows) for _ in "qk"]
    qkv.append(d.normal(*tokens, values, columns))
    state: Array | None = d.normal(batch, values, columns, rows).astype("f4")
    if d.flip(0.3):
        qkv = [np.concatenate([np.reshape(x, [*tokens, -1]) for x in qkv if x is not None], -1), None, None]
    elif is_ragged or len(tokens) == 2:
        state = d.maybe(state)
    options: dict[str, Any] = {"update_rule": rule, **d.some(scale=0.5, qk_l2_norm=1, beta_activation="sigmoid")}
    by_row, gates = d.choice([[], [rows]]), d.choice([d.dtype, "f4"])
    decay = d.between(-0.5, 0, *tokens, values, *by_row).astype(gates) if "gated" in rule else None
    beta = d.between(0, 1, *tokens, values).astype(gates) if "delta" in rule else None
    inputs = [*qkv, offsets(counts) if is_ragged else None, decay, beta, state, None, None]
    if decay is not None and d.flip():
        options |= {
            "gate_activation": d.choice(["softplus", "qwen", "sigmoid", "kda"]),
            **d.some(gate_lower_bound=-1.0),
        }
        inputs[7:] = [d.normal(values).astype("f4"), d.normal(values, *d.choice([[], by_row])).astype("f4")]
    count = d.randint(1, 2)
    if d.flip(0.4):
        count, options["state_update_capacity"] = 3, d.randint(1, 8)
        inputs += [d.ints(-1, 9, batch), d.maybe(d.ints(0, 1, 1))]
    outputs = run("GatedDeltaNet", inputs, [d.dtype, "f4", "f4"][:count], **options)
    return Call("GatedDeltaNet", inputs, options, list(outputs))


def causal_conv(d: Dice) -> Call:
    batch, tokens, taps, dilation = d.randint(1, 3), d.choice(LENGTHS), d.randint(1, 6), d.choice([1, 1, 2, 3])
    is_last = d.randint(0, 1)
    axes = [d.randint(1, 5) for _ in range(d.randint(1, 1 + is_last))]
    channels = int(np.prod(axes))

    def series(length: int) -> Array:
        return d.normal(batch, length, *axes) if is_last else d.normal(batch, channels, length)

    x = series(tokens)
    rest = [d.normal(channels, 1, taps), d.maybe(d.normal(channels)), d.maybe(series((taps - 1) * dilation))]
    options: dict[str, Any] = {"dilation": dilation, "channels_last": is_last, "activation": d.choice(ACTIVATIONS)}

    def state_after(count: int) -> Array:
        return run("CausalConvWithState", [x.take(range(count), 2 - is_last), *rest], [d.dtype] * 2, **options)[1]

    return with_window(d, d.call("CausalConvWithState", [x, *rest], 2, dict(options)), 3, tokens, state_after)


def varlen_conv(d: Dice) -> Call:
    counts, channels = [d.choice(LENGTHS) for _ in range(d.randint(1, 5))], d.choice([1, 3, 8, 67])
    taps, dilation, captures = d.randint(1, 6), d.choice([1, 1, 2, 3]), d.choice([0, 0, 1, 8])
    inputs: Inputs = [d.normal(sum(counts), channels), d.normal(channels, 1, taps), offsets(counts)]
    inputs += [d.maybe(d.normal(channels)), d.normal(len(counts), channels, (taps - 1) * dilation)]
    inputs += [d.ints(-1, 9, len(counts))] if captures else []
    options = {"dilation": dilation, "state_update_capacity": captures, "activation": d.choice(ACTIVATIONS)}
    return d.call("VarlenCausalConvWithState", inputs, 3 if captures else 2, options)


def engram_gate(d: Dice) -> Call:
    tokens, rows = [d.randint(1, 2), d.choice([0, *LENGTHS])], [d.randint(1, 4), d.choice([1, 3, 8, 65, 1030])]
    inputs: Inputs = [d.normal(*tokens, *rows), d.normal(*tokens, *rows), d.normal(*tokens, rows[1])]
    inputs += [d.normal(*rows), d.normal(*rows), d.maybe(d.normal(*rows))]
    return d.call("EngramGate", inputs, 1 if inputs[5] is None else d.randint(1, 2), d.some(epsilon=0.1))


def ngram_hashes(d: Dice) -> Call:
    batch, tokens, size, each = d.randint(1, 3), d.choice([0, *LENGTHS]), d.randint(2, 5), d.randint(1, 3)
    dtype, heads = d.choice(["i4", "i8"]), (size - 1) * each
    top = int(np.iinfo(dtype).max)
    inputs: Inputs = [d.ints(-2, 5, batch, tokens, dtype=dtype), d.ints(-top, top, size + d.randint(0, 1), dtype=dtype)]
    inputs += [d.ints(1, d.choice([9, top]), heads, dtype=dtype), d.maybe(d.ints(0, 5, batch, size - 1, dtype=dtype))]
    inputs += [d.maybe(d.ints(0, 999, heads, dtype=dtype)), d.maybe(d.ints(0, 5, dtype=dtype))]
    inputs.append(d.maybe(ints(np.cumsum(d.ints(0, 3, batch, tokens) == 0, 1))))
    options: dict[str, Any] = {"max_ngram_size": size, "n_head_per_ngram": each, "pad_id": d.randint(-1, 5)}
    options["reset_on_eos"] = d.randint(0, 1)
    outputs = run("NGramHashMapping", inputs, [dtype] * d.randint(1, 2), **options)
    return Call("NGramHashMapping", inputs, options, list(outputs), 0.0)


STATEFUL: dict[str, Callable[[Dice], Call]] = {
    "LinearAttention": linear_attention,
    "LinearAttentionGate": gate,
    "GatedDeltaNet": gated_delta_net,
    "CausalConvWithState": causal_conv,
    "VarlenCausalConvWithState": varlen_conv,
    "EngramGate": engram_gate,
    "NGramHashMapping": ngram_hashes,
}
