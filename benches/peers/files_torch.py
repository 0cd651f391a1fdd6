"""files_torch.py ID: times the network of one of files.py's workloads on PyTorch, replayed as a CUDA graph.

The weights are random. It prints a line for f32, with TF32 off, and one for f16.
"""

import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import bench_torch
import timing
from file_workloads import WORKLOADS, FileWorkload
from models_torch import DEVICE, conv, linear, token_embeddings
from timing import Timing
from workloads import Workload

# The inner channels, the blocks and the first block's stride of each stage.
RESNET50_STAGES = [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]


def resnet50(pixels: Tensor) -> Tensor:
    """With its batch norms folded, and each stride on the 3 × 3 convolution."""
    x = functional.max_pool2d(conv("stem", pixels, 64, 7, 2).relu_(), 3, 2, 1)
    for width, blocks, first_stride in RESNET50_STAGES:
        for block in range(blocks):
            name, stride = f"{width}.{block}", 1 if block else first_stride
            inner = conv(f"{name}.second", conv(f"{name}.first", x, width, 1, 1).relu_(), width, 3, stride).relu_()
            shortcut = x if block else conv(f"{name}.shortcut", x, 4 * width, 1, stride)
            x = conv(f"{name}.third", inner, 4 * width, 1, 1).add_(shortcut).relu_()
    return linear("fc", x.mean((2, 3)), 1000).softmax(1)


def forwards(workload: FileWorkload, dtype: torch.dtype) -> dict[str, Callable[[], Tensor]]:
    x = torch.from_numpy(workload.inputs()[0]).to(DEVICE)
    if workload.model == "minilm":
        return {"replayed": partial(token_embeddings, x, dtype)}
    layouts = {"NCHW": torch.contiguous_format, "channels last": torch.channels_last}
    return {way: partial(resnet50, x.to(dtype).contiguous(memory_format=own)) for way, own in layouts.items()}


def replayed_micros(forward: Callable[[], Tensor]) -> float:
    # A capture can neither upload the weights nor time cuDNN's algorithms, so eager runs come first.
    eager = [forward() for _ in range(timing.WARM_UPS)][-1]
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = forward()
    result.zero_()
    micros = timing.median_micros(graph.replay, torch.cuda.synchronize)
    torch.testing.assert_close(result, eager, rtol=0, atol=0.01 * float(eager.abs().max()))
    return micros


def main() -> None:
    (workload,) = (own for own in WORKLOADS if own.id == sys.argv[1] and own.on_torch)

    def measure(typed: Workload) -> Timing:
        ways = forwards(workload, getattr(torch, typed.dtype))
        return timing.fastest({way: replayed_micros(forward) for way, forward in ways.items()})

    bench_torch.report([Workload(dtype, workload.model, dtype, []) for dtype in ["float32", "float16"]], measure)


if __name__ == "__main__":
    main()
