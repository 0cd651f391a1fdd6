"""The programs' JSON lines, indexed by workload and implementation."""

import json
from collections.abc import Iterable
from typing import Any

from workloads import Workload

Line = dict[str, Any]

NAMES = {
    "opkiln": "opkiln",
    "burn": "burn",
    "ort": "ORT WebGPU",
    "torch": "PyTorch CUDA",
}
BASELINE = "opkiln-baseline"
BASELINE_IDS = ("matmul", "matmul-f16", "conv", "softmax", "attention-f16")
# The id of the line that burn's flag of this name prints.
FIRST_RESULT = "first-result"
WEBGPU_PEERS = ("burn", "ort")
# The reference copy reads and writes 256 MiB.
COPY_BYTES = 2 * 256 * 2**20


def parse(text: str) -> Line | None:
    """A result or an adapter's name; None for anything else that a program prints."""
    try:
        line = json.loads(text)
    except ValueError:
        return None
    return line if isinstance(line, dict) and "impl" in line else None


class Results:
    """Of two lines for the same workload and implementation, the later one counts."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.adapters: dict[str, str] = {}
        self.lines: dict[tuple[str, str], Line] = {}
        for line in lines:
            if "adapter" in line:
                self.adapters[line["impl"]] = line["adapter"]
            if "id" in line:
                self.lines[line["id"], line["impl"]] = line

    def micros(self, workload_id: str, impl: str) -> float | None:
        micros = self.lines.get((workload_id, impl), {}).get("micros")
        return None if micros is None else float(micros)

    def faster_peer(self, workload_id: str) -> float | None:
        times = (self.micros(workload_id, peer) for peer in WEBGPU_PEERS)
        return min((time for time in times if time is not None), default=None)

    def reference(self, workload: Workload) -> float | None:
        """The time that would give the workload a ratio of 1."""
        match workload.against:
            case "copy":
                copy = self.micros("copy", "opkiln")
                if copy is None or workload.bytes is None:
                    return None
                return copy * workload.bytes / COPY_BYTES
            case "torch" | "ort":
                return self.micros(workload.id, workload.against)
            case "peers":
                return self.faster_peer(workload.id)
        return None
