"""Times the benchmark workloads on PyTorch with CUDA, with TF32 off."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

import cases_torch
import timing
from timing import Action, Timing, UnsupportedError
from workloads import Workload

DEVICE = "cuda"
# These read a size or a status back, which a CUDA graph can't hold.
WAITING = {"NonZero", "Compress", "Unique", "Det", "Multinomial"}


def random(shape: list[int], dtype: str) -> torch.Tensor:
    if dtype == "uint32":
        # PyTorch has no bitwise ops on uint32; int32 moves the same bits.
        return torch.randint(2**31 - 1, shape, dtype=torch.int32, device=DEVICE)
    empty = torch.empty(shape, dtype=getattr(torch, dtype), device=DEVICE)
    return empty.uniform_(-1, 1)


def chain(x: torch.Tensor, step: torch.Tensor, ops: int) -> torch.Tensor:
    for _ in range(ops):
        x = x + step
    return x


def matmul_4bit(workload: Workload) -> Action:
    """PyTorch's weight-only int4 kernel, which takes bfloat16 and has zero points."""
    k, n, block = (workload.attrs[name] for name in ("K", "N", "block_size"))
    nibbles = torch.randint(256, (n, k // 2), dtype=torch.uint8, device=DEVICE)
    weight = torch.ops.aten._convert_weight_to_int4pack(nibbles, 8)
    scales_and_zeros = random([k // block, n, 2], "bfloat16")
    x = random(workload.shapes[0], "bfloat16")
    matmul = torch.ops.aten._weight_int4pack_mm
    return lambda: matmul(x, weight, block, scales_and_zeros)


def prepare(workload: Workload, channels_last: bool = False) -> Action:
    """The workload as a call on random inputs that stay on the GPU."""
    if not workload.shapes:
        return cases_torch.prepare(workload)
    if workload.op == "MatMulNBits":
        return matmul_4bit(workload)
    attrs, shape = workload.attrs, workload.shapes[0]
    axis = attrs.get("axis", workload.noted("axis"))
    inputs = [random(each, workload.dtype) for each in workload.shapes]
    if channels_last:
        inputs = [x.contiguous(memory_format=torch.channels_last) for x in inputs]
    if workload.op == "Gather":
        inputs.append(torch.randperm(shape[0], device=DEVICE))
    perm = attrs.get("perm", list(reversed(range(len(shape)))))
    window = {
        "stride": attrs.get("strides", 1),
        "padding": attrs.get("pads", [0, 0])[:2],
        "groups": attrs.get("group", 1),
    }

    ops: dict[str, Callable[..., object]] = {
        "BitwiseNot": torch.bitwise_not,
        "BitCast": lambda x: x.view(torch.int32).clone(),
        "Add": torch.add,
        "Mul": torch.mul,
        "Div": torch.div,
        "Cast": lambda x: x.half(),
        "Gelu": functional.gelu,
        "Transpose": lambda x: x.permute(perm).contiguous(),
        "Concat": lambda *parts: torch.cat(parts, axis),
        "Gather": lambda x, rows: x.index_select(0, rows),
        "TopK": partial(torch.topk, k=workload.noted("k")),
        "ReduceSum": lambda x: x.sum(axis),
        "ArgMax": lambda x: x.argmax(axis),
        "CumSum": lambda x: x.cumsum(axis),
        "Softmax": lambda x: x.softmax(-1),
        "LayerNormalization": lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        "RMSNormalization": lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5),
        "MatMul": torch.matmul,
        "Gemm": functional.linear if attrs.get("transB") else torch.matmul,
        "Conv": partial(functional.conv2d, **window),
        "ConvTranspose": partial(functional.conv_transpose2d, **window),
        "Attention": lambda q, k, v: functional.scaled_dot_product_attention(
            q,
            k,
            v,
            is_causal=bool(attrs.get("is_causal")),
            enable_gqa=q.shape[1] != k.shape[1],
        ),
        "Chain": partial(chain, ops=workload.ops),
    }
    if workload.op not in ops:
        raise UnsupportedError(f"no mapping for the op {workload.op}")
    return partial(ops[workload.op], *inputs)


def replayed_micros(call: Action) -> float:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(timing.RECORDED_CALLS):
            call()
    micros = timing.median_micros(graph.replay, torch.cuda.synchronize)
    return micros / timing.RECORDED_CALLS


def measure(workload: Workload) -> Timing:
    calls = {"eager": prepare(workload)}
    if workload.op.startswith("Conv"):
        calls["channels last"] = prepare(workload, channels_last=True)
    outcomes: dict[str, float | str] = {}
    for way, call in calls.items():
        eager = timing.median_micros(call, torch.cuda.synchronize) / workload.ops
        outcomes[way] = eager
        if timing.worth_replaying(workload, eager) and workload.op not in WAITING:
            outcomes[f"{way}, replayed"] = replayed_micros(call)
    best = timing.fastest(outcomes)
    if workload.op == "MatMulNBits":
        return Timing(best.micros, "bfloat16, with zero points")
    return best


def report(selected: list[Workload], measure: Callable[[Workload], Timing]) -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA device")
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        timing.report("torch", torch.cuda.get_device_name(), selected, measure)


def main() -> None:
    report(timing.selected_workloads(__doc__), measure)


if __name__ == "__main__":
    main()
