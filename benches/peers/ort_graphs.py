"""Each workload as ONNX graphs, with random inputs.

Where ONNX Runtime has several ways to run a workload, each is a graph of its own.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import cases
from workloads import Workload

Array: TypeAlias = NDArray[Any]

MICROSOFT = "com.microsoft"
OPSET = 21
NEWER_OPS = {"Attention": 23, "RMSNormalization": 23, "BitCast": 26}
# A prime, so that no two rows of an input are equal.
POOL_SIZE = 8_388_617


@dataclass(frozen=True)
class Graph:
    """One node, or `chained` nodes that each feed the next one's first input."""

    op: str
    # In the node's order; None is an optional input left out.
    inputs: list[Array | None]
    attrs: dict[str, Any] = field(default_factory=dict)
    # Positions of the inputs that a model would hold: weights, axes and the like.
    constants: tuple[int, ...] = ()
    outputs: int = 1
    # Outputs that are bound to an input's buffer, by position.
    in_place: dict[int, int] = field(default_factory=dict)
    domain: str = ""
    chained: int = 1
    opset: int = OPSET
    provider_options: dict[str, str] = field(default_factory=dict)

    def feeds(self) -> dict[str, Array]:
        return {
            f"x{index}": array
            for index, array in enumerate(self.inputs)
            if array is not None and index not in self.constants
        }

    def model(self, copies: int = 1) -> bytes:
        """The serialised model, which does the work `copies` times over."""
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        nodes, outputs = [], []
        for copy in range(copies):
            results = names[:1]
            for link in range(self.chained):
                operands = [results[0], *names[1:]]
                results = [f"y{copy}_{link}_{i}" for i in range(self.outputs)]
                node = helper.make_node(
                    self.op, operands, results, domain=self.domain, **self.attrs
                )
                nodes.append(node)
            outputs += [onnx.ValueInfoProto(name=name) for name in results]
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in self.feeds().items()
        ]
        constants = [
            numpy_helper.from_array(np.asarray(self.inputs[index]), names[index])
            for index in self.constants
        ]
        opsets = [
            helper.make_opsetid("", NEWER_OPS.get(self.op, self.opset)),
            helper.make_opsetid(MICROSOFT, 1),
        ]
        graph = helper.make_graph(nodes, self.op, inputs, outputs, constants)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return bytes(model.SerializeToString())


@cache
def _pool(dtype: str) -> Array:
    generator = np.random.default_rng(0)
    if dtype.startswith("uint"):
        return generator.integers(np.iinfo(dtype).max, size=POOL_SIZE).astype(dtype)
    return generator.uniform(-1, 1, POOL_SIZE).astype(dtype)


_offsets = np.random.default_rng(1)


def random(shape: list[int], dtype: str) -> Array:
    """Random values, repeated from a pool: drawing gigabytes would outlast the runs."""
    start = int(_offsets.integers(POOL_SIZE))
    count = math.prod(shape)
    pool = _pool(dtype)
    if start + count > POOL_SIZE:
        pool = np.tile(pool, math.ceil((start + count) / POOL_SIZE))
    return pool[start : start + count].reshape(shape)


def _attention(workload: Workload, standard: Graph) -> dict[str, Graph]:
    """The standard op, and the fused ones that exported language models use.

    Those take their operands as [batch, sequence, heads * width], and get them so.
    """
    batch, heads, queries, width = workload.shapes[0]
    _, kv_heads, keys, _ = workload.shapes[1]
    causal = bool(workload.attrs.get("is_causal"))
    cache = standard.inputs[1:]
    new = [
        random([batch, queries, count * width], workload.dtype)
        for count in (heads, kv_heads, kv_heads)
    ]
    graphs = {"Attention": standard}
    # GroupQueryAttention is always causal, which masks nothing from a last query.
    if (causal and queries == keys) or (not causal and queries == 1):
        lengths = [np.full([batch], keys - 1, np.int32), np.array([keys], np.int32)]
        graphs["GroupQueryAttention"] = Graph(
            "GroupQueryAttention",
            [*new, *cache, *lengths],
            {"num_heads": heads, "kv_num_heads": kv_heads},
            constants=(6,),
            outputs=3,
            in_place={1: 3, 2: 4},
            domain=MICROSOFT,
        )
    if heads == kv_heads and queries == keys:
        graphs["MultiHeadAttention"] = Graph(
            "MultiHeadAttention",
            [*new],
            {"num_heads": heads, "unidirectional": int(causal)},
            domain=MICROSOFT,
        )
    return graphs


def _matmul_nbits(workload: Workload, base: Graph) -> Graph:
    k, n, bits, block = (workload.attrs[a] for a in ("K", "N", "bits", "block_size"))
    weight = random([n, k // block, block * bits // 8], "uint8")
    scales = random([n, k // block], workload.dtype)
    inputs = [*base.inputs, weight, scales]
    return replace(base, inputs=inputs, constants=(1, 2), domain=MICROSOFT)


def _with_constant(base: Graph, value: object) -> Graph:
    inputs = [*base.inputs, np.array(value, np.int64)]
    return replace(base, inputs=inputs, constants=(len(base.inputs),))


def graphs(workload: Workload) -> dict[str, Graph]:
    """The ways to run a workload, by name."""
    if not workload.shapes:
        case = cases.load(workload)
        if workload.op == "LinearAttention":
            # The provider keeps the state in f16, as the queries are.
            case = replace(case, inputs=[own if own is None else own.astype(np.float16) for own in case.inputs])
        parts = (case.inputs, case.attrs, case.constants, case.outputs)
        graph = Graph(workload.op, *parts, domain=workload.domain, opset=workload.opset)
        return {workload.op: graph}
    inputs = [random(shape, workload.dtype) for shape in workload.shapes]
    graph = Graph(workload.op, [*inputs], workload.attrs)
    axis = workload.noted("axis")
    match workload.op:
        case "Attention":
            return _attention(workload, graph)
        case "Conv" | "ConvTranspose":
            return {
                layout: replace(
                    graph, constants=(1,), provider_options={"preferredLayout": layout}
                )
                for layout in ("NHWC", "NCHW")
            }
        case "BitCast":
            graph = replace(graph, attrs={"to": onnx.TensorProto.INT32})
        case "Cast":
            graph = replace(graph, attrs={"to": onnx.TensorProto.FLOAT16})
        case "Gather":
            rows = np.random.default_rng(0).permutation(workload.shapes[0][0])
            graph = replace(graph, inputs=[*inputs, rows])
        case "TopK":
            graph = replace(_with_constant(graph, [workload.noted("k")]), outputs=2)
        case "ReduceSum" if axis is not None:
            graph = _with_constant(graph, [axis])
        case "CumSum":
            graph = _with_constant(graph, axis)
        case "MatMulNBits":
            graph = _matmul_nbits(workload, graph)
        case "Chain":
            graph = replace(graph, op="Add", chained=workload.ops)
    return {graph.op: graph}
