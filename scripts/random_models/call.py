"""One com.microsoft node with its inputs, and the outputs that it must give."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime as ort
from builder import Array, evaluate, port
from onnx import helper

MICROSOFT = "com.microsoft"
Inputs = list[Array | None]


def one_node(op: str, inputs: list[Any], outputs: list[Any], domain: str, attributes: dict[str, Any]) -> Any:
    """A model of one node. Each port is a value's info, or None where it is left out."""
    names = [[own.name if own else "" for own in side] for side in (inputs, outputs)]
    for side in names:
        while not side[-1]:
            side.pop()
    node = helper.make_node(op, names[0], names[1], domain=domain, **attributes)
    graph = helper.make_graph([node], op, [own for own in inputs if own], [own for own in outputs if own])
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run(op: str, inputs: Inputs, dtypes: list[Any], domain: str = MICROSOFT, **attributes: Any) -> list[Array]:
    """What ONNX Runtime gives for a node, in outputs of these dtypes. It computes f16 as f32."""

    def wide(dtype: Any) -> Any:
        return np.float32 if dtype == np.float16 else dtype

    feed = {f"x{i}": x.astype(wide(x.dtype)) for i, x in enumerate(inputs) if x is not None}
    ports = [None if x is None else port(f"x{i}", wide(x.dtype)) for i, x in enumerate(inputs)]
    results = [port(f"y{i}", wide(dtype)) for i, dtype in enumerate(dtypes)]
    outputs = evaluate(one_node(op, ports, results, domain, attributes), [feed])[0]
    with np.errstate(over="ignore"):
        return [y.astype(dtype) for y, dtype in zip(outputs, dtypes, strict=True)]


def run_in_place(op: str, inputs: Inputs, caches: list[int], attributes: dict[str, Any]) -> list[Array]:
    """The same for a node of floats whose outputs after the first must be the very inputs `caches`."""
    wide = [x if x is None else x.astype("f4" if x.dtype.kind == "f" else x.dtype) for x in inputs]
    ports = [None if x is None else port(f"x{i}", x.dtype) for i, x in enumerate(wide)]
    results = [port(f"y{i}", "f4") for i in range(1 + len(caches))]
    session = ort.InferenceSession(one_node(op, ports, results, MICROSOFT, attributes).SerializeToString())
    binding = session.io_binding()
    values = {i: ort.OrtValue.ortvalue_from_numpy(x) for i, x in enumerate(wide) if x is not None}
    for i, value in values.items():
        binding.bind_ortvalue_input(f"x{i}", value)
    binding.bind_output("y0")
    for output, i in enumerate(caches, 1):
        binding.bind_ortvalue_output(f"y{output}", values[i])
    session.run_with_iobinding(binding)
    return [y.astype(np.asarray(inputs[0]).dtype) for y in binding.copy_outputs_to_cpu()]


@dataclass
class Call:
    op: str
    inputs: Inputs
    attributes: dict[str, Any]
    outputs: Inputs
    tolerance: float = 1e-4


class Dice(random.Random):
    """Choices, and tensors of one float dtype."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.numbers = np.random.default_rng(self.getrandbits(32))
        self.dtype = np.dtype(self.choice(["f4", "f4", "f2"]))

    def flip(self, chance: float = 0.5) -> bool:
        return self.random() < chance

    def normal(self, *shape: int, scale: float = 1.0) -> Array:
        return np.asarray(self.numbers.normal(0, scale, shape), self.dtype)

    def between(self, low: float, high: float, *shape: int) -> Array:
        return np.asarray(self.numbers.uniform(low, high, shape), self.dtype)

    def ints(self, low: int, high: int, *shape: int, dtype: str = "i4") -> Array:
        """Both ends are included."""
        return np.asarray(self.numbers.integers(low, high, shape, endpoint=True), dtype)

    def maybe(self, x: Array, chance: float = 0.5) -> Array | None:
        return x if self.flip(chance) else None

    def some(self, **attributes: Any) -> dict[str, Any]:
        return {name: value for name, value in attributes.items() if self.flip(0.35)}

    def call(self, op: str, inputs: Inputs, count: int, attributes: dict[str, Any]) -> Call:
        """A call whose `count` outputs are floats, and those of ONNX Runtime."""
        return Call(op, inputs, attributes, list(run(op, inputs, [self.dtype] * count, **attributes)))


def ints(values: Any) -> Array:
    return np.array(values, "i4")


def offsets(lengths: list[int]) -> Array:
    return ints(np.cumsum([0, *lengths]))
