"""The models that files.py times, and their inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any


@dataclass(frozen=True)
class FileWorkload:
    id: str
    model: str
    inputs: Callable[[], list[Array]]
    # The most that an output's error may be, as a share of its root mean square: for all outputs, or for each.
    error: float | tuple[float, ...] = 1e-3
    in_f16: bool = False
    # Whether each run ends with its output on the host.
    downloads: bool = False

    @property
    def embeds(self) -> bool:
        """Whether its output is a vector for each token."""
        return self.model.startswith(("minilm", "bert", "gpt2"))

    @property
    def on_torch(self) -> bool:
        """Whether files_torch.py has its network."""
        return self.model in ("minilm", "resnet50")


def noise(*shape: int, scale: float = 1.0) -> Array:
    return (np.random.default_rng(0).uniform(-scale, scale, shape)).astype(np.float32)


def ids(low: int, high: int, *shape: int) -> Array:
    return np.random.default_rng(0).integers(low, high, shape, np.int64)


def sentences(batch: int) -> list[Array]:
    return [ids(1000, 30000, batch, 128), ids(1, 2, batch, 128), ids(0, 1, batch, 128)]


def page() -> list[Array]:
    """White, with bands of strokes that pass for text."""
    strokes = np.sign(noise(1, 1, 184, 640) + 0.2).repeat(4, 2).repeat(2, 3)
    return [np.where(np.arange(736)[:, None] % 48 < 16, strokes, 1).repeat(3, 1).astype(np.float32)]


def chunk() -> list[Array]:
    return [noise(1, 576, scale=0.3), noise(2, 1, 128, scale=0.1), np.array(16000)]


def phonemes() -> list[Array]:
    """With no noise, so that every runtime makes as many samples."""
    return [ids(3, 60, 1, 100), np.array([100]), np.array([0, 1, 0], np.float32)]


def styled_phonemes() -> list[Array]:
    return [ids(1, 150, 1, 100), noise(1, 256, scale=0.2), np.ones(1, np.float32)]


WORKLOADS = [
    FileWorkload("minilm-1x128", "minilm", lambda: sentences(1), in_f16=True),
    FileWorkload("minilm-32x128", "minilm", lambda: sentences(32), in_f16=True),
    # Quantising magnifies roundings: here ONNX Runtime's own results, with its optimiser and without, differ by 0.14.
    FileWorkload("minilm-int8-1x128", "minilm-int8", lambda: sentences(1), error=0.2),
    FileWorkload("resnet50-1", "resnet50", lambda: [noise(1, 3, 224, 224)], in_f16=True),
    FileWorkload("resnet50-32", "resnet50", lambda: [noise(32, 3, 224, 224)], in_f16=True),
    # scripts/exported_models.py writes these three.
    FileWorkload("bert-1x128", "bert", lambda: sentences(1)[:2], in_f16=True),
    FileWorkload("gpt2-1x512", "gpt2", lambda: [ids(0, 50000, 1, 512), ids(1, 2, 1, 512)], in_f16=True),
    FileWorkload("vit-1", "vit", lambda: [noise(1, 3, 224, 224)], in_f16=True),
    FileWorkload("ocr-detect", "ocr-detect", page),
    FileWorkload("silero-vad", "silero-vad", chunk, downloads=True),
    FileWorkload("piper", "piper", phonemes, downloads=True),
    # Rounding shifts the waveform's phase, so only the second output, which is the vocoder's input, can be close.
    FileWorkload("kokoro", "kokoro", styled_phonemes, error=(0.6, 1e-3), downloads=True),
]
