"""The models of examples/models as workloads: their sizes, and random weights."""

import math
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workloads import Workload

# `op` is the subcommand of examples/models, and `against` the peer that sets the target.
WORKLOADS = [
    Workload("minilm-1x128", "embed", "float32", [[1, 128]], against="ort", ratio=1.5),
    Workload("minilm-32x128", "embed", "float32", [[32, 128]], against="ort", ratio=1.5),
    Workload("resnet18-1", "classify", "float32", [[1, 3, 224, 224]], against="ort", ratio=1.5),
    Workload("resnet18-32", "classify", "float32", [[32, 3, 224, 224]], against="ort", ratio=1.5),
    Workload("smollm2-decode-f32", "chat", "float32", [], against="torch"),
    Workload("smollm2-decode-f16", "chat", "float16", [], against="torch", ratio=2.0),
    Workload("smollm2-decode-q4", "chat", "q4", []),
]


class MiniLm:
    VOCABULARY, WIDTH, HIDDEN, HEADS, LAYERS = 30522, 384, 1536, 12, 6


class SmolLm:
    VOCABULARY, WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD_SIZE, LAYERS = 49152, 576, 1536, 9, 3, 64, 30
    # As in `chat --bench`.
    PROMPT, TOKENS, ANSWERS = 64, 256, 3


# The input channels, output channels and stride of each of ResNet-18's blocks.
RESNET_BLOCKS = [
    (64, 64, 1),
    (64, 64, 1),
    (64, 128, 2),
    (128, 128, 1),
    (128, 256, 2),
    (256, 256, 1),
    (256, 512, 2),
    (512, 512, 1),
]


@cache
def weight(name: str, *shape: int) -> NDArray[Any]:
    """Values that depend on the name alone, so that every peer runs the same network."""
    values = np.random.default_rng(list(name.encode())).random(shape, np.float32)
    return (2 * values - 1) / np.float32(math.sqrt(math.prod(shape[1:])))


def model_input(workload: Workload) -> NDArray[Any]:
    shape = workload.shapes[0]
    if workload.op == "embed":
        return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    return weight("pixels", *shape)


def named_on_command_line() -> list[Workload]:
    known = {workload.id: workload for workload in WORKLOADS}
    if not sys.argv[1:] or any(name not in known for name in sys.argv[1:]):
        raise SystemExit(f"name some of: {' '.join(known)}")
    return [known[name] for name in sys.argv[1:]]
