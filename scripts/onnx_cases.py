"""Writes ONNX's own node tests as case files, one for each op in ops/.

pip install onnx==1.24.0
python3 scripts/onnx_cases.py FOLDER
"""

import argparse
import json
import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

Json = dict[str, Any]

OPS = Path(__file__).parent.parent / "ops"
DTYPES = {"float32", "float16", "bool"} | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
# These only move, pick or convert values, so their floats must be exact.
EXACT = {
    *("Abs", "BitCast", "Cast", "CastLike", "Ceil", "Clip", "Floor", "Max", "Min", "Neg", "Relu", "Round", "Sign"),
    *("Concat", "ConstantOfShape", "DepthToSpace", "Expand", "EyeLike", "Flatten", "Identity", "Pad", "Reshape"),
    *("Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where"),
    *("Gather", "GatherElements", "GatherND", "OneHot", "TensorScatter", "TopK"),
    *("CenterCropPad", "MaxUnpool", "ReverseSequence"),
    *("GlobalMaxPool", "Hardmax", "MaxPool", "ReduceMax", "ReduceMin"),
}
# Their outputs have spare room and a count, or are random. scripts/check-models runs those of their tests that it can.
LEFT_OUT = {"Compress", "NonMaxSuppression", "NonZero", "Unique", "Bernoulli", "Dropout"}
# The least absolute and relative tolerances. ONNX's 1e-7 is finer than WGSL's functions promise to be.
FLOORS = {"float32": (1e-6, 0.0), "float16": (1e-3, 2e-3)}


class ForeignDtypeError(Exception):
    """The case has a value that no tensor of opkiln can hold."""


def number(value: Any) -> int | float | str:
    if not isinstance(value, np.floating):
        return int(value)
    if math.isfinite(value):
        # The shortest decimal that gives the same float32.
        return float(str(np.float32(value)))
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def tensor(value: Any) -> Json:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.name not in DTYPES:
        raise ForeignDtypeError
    data = {"kind": "values", "values": [number(element) for element in value.ravel()]}
    return {"dtype": value.dtype.name, "shape": list(value.shape), "data": data}


def attribute(value: Any) -> Any:
    if isinstance(value, list):
        return [attribute(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return tensor(value)
    return value.decode() if isinstance(value, bytes) else value


def tolerances(op: str, position: int, dtype: str, test: TestCase) -> Json:
    if op == "DynamicQuantizeLinear" and position == 0:
        # The scale is a rounded quotient, so a value on a tie can fall to either side.
        return {"tolerance": 1}
    if dtype not in FLOORS or op in EXACT:
        return {}
    absolute, relative = FLOORS[dtype]
    return {"tolerance": max(test.atol, absolute), "relTolerance": max(test.rtol, relative)}


def by_port(formals: Sequence[Any], names: Sequence[str], tensors: Sequence[Json]) -> Json:
    """A node leaves an empty name where it skips an optional port, and its last port may take many."""
    ports: Json = {}
    positions = [position for position, name in enumerate(names) if name]
    for position, value in zip(positions, tensors, strict=True):
        formal = formals[min(position, len(formals) - 1)]
        if formal.option == onnx.defs.OpSchema.FormalParameterOption.Variadic:
            ports.setdefault(formal.name, []).append(value)
        else:
            ports[formal.name] = value
    return ports


def case(test: TestCase, node: onnx.NodeProto) -> Json:
    schema = onnx.defs.get_schema(node.op_type)
    ((inputs, outputs),) = list(test.data_sets or [])
    expected = [own | tolerances(node.op_type, i, own["dtype"], test) for i, own in enumerate(map(tensor, outputs))]
    attrs = {own.name: attribute(onnx.helper.get_attribute_value(own)) for own in node.attribute}
    if node.op_type == "Split" and len(node.input) == 1:
        # Before version 18, the node's outputs alone gave their number.
        attrs["num_outputs"] = len(node.output)
    if node.op_type == "HammingWindow" and test.model and test.model.opset_import[0].version < 29:
        attrs |= {"alpha": 25 / 46, "beta": 21 / 46}
    return {
        "name": test.name,
        "attrs": attrs,
        "inputs": by_port(schema.inputs, node.input, [tensor(value) for value in inputs]),
        "outputs": by_port(schema.outputs, node.output, expected),
    }


def collect() -> dict[Path, list[Json]]:
    """The cases of each op, by its folder's path within ops/."""
    folders = {folder.name: folder.relative_to(OPS) for folder in OPS.glob("*/*") if folder.name not in LEFT_OUT}
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases()
    cases = defaultdict(list)
    for test in tests:
        nodes = test.model.graph.node if test.model else []
        # An expanded test runs the body of a function, not the op that it is named for.
        if len(nodes) != 1 or nodes[0].op_type not in folders or "_expanded" in test.name:
            continue
        try:
            written = case(test, nodes[0])
        except ForeignDtypeError:
            continue
        cases[folders[nodes[0].op_type]].append(written)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write <set>/<Op>.json")
    folder = parser.parse_args().folder
    cases = collect()
    for op, own in cases.items():
        path = (folder / op).with_suffix(".json")
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = ",\n".join(json.dumps(one, separators=(",", ":")) for one in own)
        path.write_text(f'{{"op":"ai.onnx.{op.name}","cases":[\n{lines}\n]}}\n')
    print(f"{sum(map(len, cases.values()))} cases of {len(cases)} ops, from onnx {onnx.__version__}")


if __name__ == "__main__":
    main()
