"""Reads a workload's operands from its op's bench.json, so that the peers get the values' kinds that opkiln does."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from programs import ROOT
from workloads import Workload

Array = Any
Spec = dict[str, Any]


@dataclass(frozen=True)
class Case:
    attrs: dict[str, Any]
    # In the order of an ONNX node; None is an optional input left out.
    inputs: list[Array | None]
    # Positions of the inputs whose values the case spells out: sizes, thresholds and the like.
    constants: tuple[int, ...]
    outputs: int


def _values(spec: Spec, generator: np.random.Generator) -> Array:
    dtype: np.dtype[Any] = np.dtype(spec["dtype"])
    shape, data = spec["shape"], spec.get("data", {})
    values: Array
    match data.get("kind") or spec.get("dist", "normal" if dtype.kind == "f" else "uniform"):
        case "values" | "cycle":
            values = np.resize(data["values"], shape)
        case "constant":
            values = np.full(shape, data["value"])
        case "linspace":
            values = np.linspace(data["start"], data["end"], math.prod(shape)).reshape(shape)
        case "normal":
            values = generator.normal(spec.get("mean", 0), spec.get("scale", 1), shape)
        case _ if dtype.kind == "f":
            values = generator.uniform(spec["low"], spec["high"], shape)
        case _:
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            values = generator.integers(spec.get("low", low), spec.get("high", high), shape, endpoint=True)
    return np.asarray(values).astype(dtype)


def _in_order(ports: dict[str, Any], names: list[str]) -> list[Spec | None]:
    """A port goes by its name, or takes the first place that is left. A variadic one is spread out."""
    unnamed = (spec for name, spec in ports.items() if name not in names)
    specs = [ports.get(name) or next(unnamed, None) for name in names]
    while specs[-1] is None:
        specs.pop()
    return [each for spec in specs for each in (spec if isinstance(spec, list) else [spec])]


def load(workload: Workload) -> Case:
    (path,) = ROOT.glob(f"ops/*/{workload.op}/bench.json")
    (case,) = (own for own in json.loads(path.read_text(encoding="utf-8"))["cases"] if own["name"] == workload.id)
    # An op that is newer than the opset takes its inputs in the case's order.
    is_known = onnx.defs.has(workload.op, workload.opset)
    ports = onnx.defs.get_schema(workload.op, workload.opset).inputs if is_known else []
    specs = _in_order(case["inputs"], [port.name.lower() for port in ports] or list(case["inputs"]))
    generator = np.random.default_rng(0)
    return Case(
        case.get("attrs", {}) | workload.attrs,
        [spec and _values(spec, generator) for spec in specs],
        tuple(i for i, spec in enumerate(specs) if spec and spec.get("data", {}).get("kind") == "values"),
        # A count on the GPU is opkiln's stand-in for a size that ONNX leaves open.
        len(case["outputs"].keys() - {"count"}),
    )
