"""Reads the workloads file."""

import argparse
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CHAIN_OPS = 1000


@dataclass(frozen=True)
class Workload:
    id: str
    op: str
    # With no shapes, the operands are those of the case in the op's bench.json.
    dtype: str = ""
    shapes: list[list[int]] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    set: str = ""
    bytes: int | None = None
    against: str | None = None
    ratio: float | None = None
    opset: int = 21
    # Where ONNX Runtime has the op under another domain than ONNX's.
    domain: str = ""

    @property
    def ops(self) -> int:
        """How many ops a call's time is divided among."""
        return CHAIN_OPS if self.op == "Chain" else 1

    def noted(self, name: str) -> int | None:
        """The number after `name` in a note such as `axis 1` or `k = 50`."""
        match = re.search(rf"\b{name} (?:= )?(\d+)", self.note)
        return int(match[1]) if match else None


CHAIN = Workload("chain", "Chain", "float32", [[256], [256]])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ids", nargs="*", metavar="ID", help="workloads to run (default: all)"
    )
    parser.add_argument(
        "--workloads",
        type=Path,
        default=Path("../shared/workloads.json"),
        metavar="PATH",
        help="the workloads file (default: %(default)s)",
    )


def select(path: Path, ids: list[str]) -> list[Workload]:
    """The workloads named, in that order; with no ids, the file's and then `chain`."""
    try:
        entries = json.loads(path.read_text(encoding="utf-8"))["workloads"]
    except (OSError, ValueError, KeyError) as error:
        raise SystemExit(f"cannot read workloads from {path}: {error}") from error
    known = {entry["id"]: Workload(**entry) for entry in entries} | {CHAIN.id: CHAIN}
    if unknown := [name for name in ids if name not in known]:
        raise SystemExit(f"no workload has the id {', '.join(unknown)}")
    return [known[name] for name in dict.fromkeys(ids or known)]
