"""A graph that grows node by node. ONNX Runtime or ONNX's reference runs each new node, on every data set."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Array = Any
MAX_ELEMENTS = 3000
# ONNX Runtime lacks this opset, so ONNX's reference runs its graphs.
NEWEST, PREVIEW = 29, "ai.onnx.preview"
# Their results are rounded, so nothing that jumps, such as a comparison, may depend on them.
ROUNDING = {"Sigmoid", "Tanh", "Softmax", "LogSoftmax", "ReduceMean", "AveragePool", "Resize", "Upsample", "Erf"}
ROUNDING |= {"Sqrt", "HardSigmoid", "BatchNormalization", "Cos", "Sin", "GlobalAveragePool"}
ROUNDING |= {"HannWindow", "HammingWindow", "BlackmanWindow", "SimplifiedLayerNormalization"}

# ONNX doesn't say what these give where an axis from this one on is empty.
FIRST_FULL_AXIS = dict.fromkeys(["ArgMax", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"], 0)
FIRST_FULL_AXIS |= dict.fromkeys(["AveragePool", "MaxPool", "Conv", "ConvTranspose"], 2)
FIRST_FULL_AXIS |= dict.fromkeys(["GlobalAveragePool", "GlobalMaxPool"], 2)


class Rejected(Exception):
    """The step makes no valid graph, or one whose results are unfit to compare."""


@dataclass
class Value:
    name: str
    samples: list[Array]
    is_exact: bool = True

    @property
    def rank(self) -> int:
        return int(self.samples[0].ndim)

    @property
    def dtype(self) -> Any:
        return self.samples[0].dtype


def port(name: str, dtype: Any, dims: list[Any] | None = None) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), dims)


def model(graph: Any, opset: int) -> Any:
    opsets = [helper.make_opsetid("", opset), *[helper.make_opsetid(PREVIEW, 1)] * (opset == NEWEST)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def evaluate(whole: Any, feeds: list[dict[str, Array]]) -> list[list[Array]]:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        if whole.opset_import[0].version == NEWEST:
            return [list(map(np.asarray, ReferenceEvaluator(whole).run(None, feed))) for feed in feeds]
        session = ort.InferenceSession(whole.SerializeToString(), options, providers=["CPUExecutionProvider"])
        return [session.run(None, feed) for feed in feeds]
    except Exception as error:
        raise Rejected from error


def read_names(node: Any) -> set[str]:
    inner = (name for own in node.attribute for child in own.g.node for name in read_names(child))
    return {*node.input, *inner}


class Builder:
    def __init__(self, seed: int, opset: int, sets: int) -> None:
        self.random, self.opset, self.sets = random.Random(seed), opset, sets
        self.values: list[Value] = []
        self.constants: list[Value] = []
        self.nodes: list[Any] = []
        self.count = 0

    def name(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def noise(self, shape: list[int], dtype: Any = "f4") -> Array:
        """Quarters, whose sums and products are exact."""
        whole = np.array([self.random.randint(-8, 8) for _ in range(int(np.prod(shape)))]).reshape(shape)
        return np.asarray(whole / 4 if np.dtype(dtype).kind == "f" else whole).astype(dtype)

    def constant(self, values: Any, dtype: Any = "i8") -> Value:
        self.constants.append(Value(self.name(), [np.array(values, dtype)] * self.sets))
        return self.constants[-1]

    def rounded(self, values: Any) -> Value:
        constant = self.constant(values, "f4")
        constant.is_exact = False
        return constant

    def pick(self, kinds: str = "fi", least_rank: int = 0, exact: bool = False) -> Value:
        fit = [v for v in self.values if v.dtype.kind in kinds and v.rank >= least_rank and v.is_exact >= exact]
        if not fit:
            raise Rejected
        return self.random.choice(fit[-4:] if self.random.random() < 0.6 else fit)

    def axis(self, value: Value) -> int:
        return self.random.randrange(-value.rank if self.opset >= 11 else 0, value.rank)

    def add(self, op: str, *inputs: Value | None, **attributes: Any) -> Value:
        return self.add_many(op, 1, *inputs, **attributes)[0]

    def add_many(self, op: str, count: int, *inputs: Value | None, **attributes: Any) -> list[Value]:
        names = [self.name() for _ in range(count)]
        node = helper.make_node(op, [value.name if value else "" for value in inputs], names, **attributes)
        read = read_names(node)
        used = [value for value in self.values + self.constants if value.name in read]
        if op in FIRST_FULL_AXIS and any(0 in sample.shape[FIRST_FULL_AXIS[op] :] for sample in used[0].samples):
            raise Rejected
        ports = [port(value.name, value.dtype) for value in used]
        graph = helper.make_graph([node], "step", ports, [onnx.ValueInfoProto(name=name) for name in names])
        results = evaluate(model(graph, self.opset), [{v.name: v.samples[i] for v in used} for i in range(self.sets)])
        is_exact = op not in ROUNDING and all(value.is_exact for value in used)
        outputs = [Value(name, [own[i] for own in results], is_exact) for i, name in enumerate(names)]
        for value in outputs:
            for sample in value.samples:
                bound = 1 << 20 if op == "ConvInteger" or sample.itemsize == 1 else 200
                is_tame = sample.size <= MAX_ELEMENTS and bool(np.all(np.abs(sample.astype("f8")) < bound))
                is_coarse = not is_exact or bool(np.all(sample.astype("f8") * 1024 % 1 == 0))
                if not (is_tame and is_coarse and sample.ndim == value.rank <= 6 and value.samples[0].size > 0):
                    raise Rejected
        self.nodes.append(node)
        self.values += outputs
        return outputs

    def listed(self, op: str, x: Value, since: int, lists: dict[str, list[int]], **attributes: Any) -> Value:
        """A node whose lists are inputs from the opset `since`, and attributes before."""
        if self.opset < since:
            return self.add(op, x, **lists, **attributes)
        return self.add(op, x, *map(self.constant, lists.values()), **attributes)

    def initializers(self) -> list[Any]:
        return [numpy_helper.from_array(value.samples[0], value.name) for value in self.constants]
