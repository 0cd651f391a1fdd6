"""PyTorch's calls for the workloads that are read from a bench.json."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import cases
from timing import Action, UnsupportedError
from workloads import Workload


def recurrent(op: str, x: Tensor, _w: Tensor, r: Tensor, _b: Tensor) -> Action:
    """cuDNN's layer, on weights of its own."""
    layer = getattr(torch.nn, op)(x.shape[2], r.shape[2], bidirectional=r.shape[0] == 2).to(x)
    return partial(layer, x)


def dft(attrs: dict[str, Any], x: Tensor) -> Action:
    if x.shape[-1] == 2:
        return partial(torch.fft.fft, torch.view_as_complex(x))
    return partial(torch.fft.rfft if attrs.get("onesided") else torch.fft.fft, x[..., 0])


def stft(signal: Tensor, step: Tensor, window: Tensor) -> Action:
    options = {"window": window, "center": False, "return_complex": True}
    return partial(torch.stft, signal[..., 0], len(window), int(step), **options)


def prepare(workload: Workload) -> Action:
    case = cases.load(workload)
    attrs = case.attrs
    inputs = [None if array is None else torch.from_numpy(array).cuda() for array in case.inputs]
    calls: dict[str, Callable[..., Action]] = {
        **{op: partial(recurrent, op) for op in ("LSTM", "GRU", "RNN")},
        "DFT": partial(dft, attrs),
        "STFT": stft,
        "Einsum": lambda *operands: partial(torch.einsum, attrs["equation"], *operands),
        "MatMul": lambda a, b: partial(torch.matmul, a, b),
        "Det": lambda x: partial(torch.linalg.det, x),
        "NonZero": lambda x: x.nonzero,
        "Compress": lambda x, condition: lambda: x[condition],
        "Unique": lambda x: partial(torch.unique, x, return_inverse=True, return_counts=True, dim=attrs.get("axis")),
        "LogCumSumExp": lambda x: partial(torch.logcumsumexp, x, attrs["axis"]),
        "SoftmaxCrossEntropyLoss": lambda scores, labels: partial(functional.cross_entropy, scores, labels),
        "AffineGrid": lambda theta, size: partial(functional.affine_grid, theta, size.tolist(), False),
        "Col2Im": lambda x, image, block: partial(
            functional.fold, x, image.tolist(), block.tolist(), padding=attrs["pads"][:2]
        ),
        "Dropout": lambda x, ratio, _: partial(functional.dropout, x, float(ratio)),
        "Multinomial": lambda x: lambda: x.softmax(-1).multinomial(1),
    }
    if workload.op not in calls:
        raise UnsupportedError(f"no mapping for the op {workload.op}")
    return calls[workload.op](*inputs)
