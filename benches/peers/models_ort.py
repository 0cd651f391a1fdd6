"""Times MiniLM and ResNet-18 on ONNX Runtime's WebGPU provider."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import bench_ort
import networks
import timing
import vulkan
from networks import MiniLm, weight
from ort_graphs import MICROSOFT, OPSET, Array, Graph
from timing import Action, Timing
from workloads import Workload


@dataclass(frozen=True)
class Network(Graph):
    """A graph of many nodes, from the input `x0` to the last node's output."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    weights: list[onnx.TensorProto] = field(default_factory=list)
    output_shape: tuple[int, ...] = ()

    def node(self, op: str, *operands: str | Array, **attrs: Any) -> str:
        """Adds a node, whose arrays become initialisers, and names its output."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                self.weights.append(numpy_helper.from_array(operand, f"w{len(self.weights)}"))
            names.append(operand if isinstance(operand, str) else self.weights[-1].name)
        output = f"y{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], **attrs))
        return output

    def model(self, copies: int = 1) -> bytes:
        x = self.feeds()["x0"]
        source = helper.make_tensor_value_info("x0", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        result = helper.make_tensor_value_info(self.nodes[-1].output[0], onnx.TensorProto.FLOAT, self.output_shape)
        graph = helper.make_graph(self.nodes, self.op, [source], [result], self.weights)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(MICROSOFT, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def minilm(ids: Array, fused: bool) -> Network:
    """In standard ops, or in the fused ones that ONNX Runtime's transformer optimiser writes."""
    (batch, tokens), width, heads = ids.shape, MiniLm.WIDTH, MiniLm.HEADS
    network = Network("MiniLM", [ids], output_shape=(batch, width))
    node = network.node

    def product(name: str, x: str, inputs: int = width, outputs: int = width) -> tuple[str, Array]:
        """A linear layer's product, and the bias that is still to be added."""
        return node("MatMul", x, weight(name, outputs, inputs).T), weight(f"{name}.bias", outputs)

    def norm(name: str, skip: str, x: str, bias: Array) -> str:
        affine = weight(f"{name}.scale", width), weight(f"{name}.shift", width)
        if fused:
            return node("SkipLayerNormalization", x, skip, *affine, bias, epsilon=1e-12, domain=MICROSOFT)
        return node("LayerNormalization", node("Add", node("Add", x, bias), skip), *affine, epsilon=1e-12)

    def attention(name: str, x: str) -> str:
        qkv, bias = weight(name, 3 * width, width), weight(f"{name}.bias", 3 * width)
        if fused:
            return node("Attention", x, qkv.T, bias, num_heads=heads, domain=MICROSOFT)
        parts = []
        orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        for matrix, shift, order in zip(np.split(qkv, 3), np.split(bias, 3), orders, strict=True):
            part = node("Reshape", node("Add", node("MatMul", x, matrix.T), shift), ints(batch, tokens, heads, -1))
            parts.append(node("Transpose", part, perm=order))
        scores = node("Mul", node("MatMul", parts[0], parts[1]), np.array((width // heads) ** -0.5, np.float32))
        attended = node("Transpose", node("MatMul", node("Softmax", scores), parts[2]), perm=[0, 2, 1, 3])
        return node("Reshape", attended, ints(batch, tokens, width))

    x = node("Gather", weight("words", MiniLm.VOCABULARY, width), "x0")
    x = node("Add", x, weight("positions", tokens, width))
    x = node("LayerNormalization", x, weight("scale", width), weight("shift", width), epsilon=1e-12)
    for layer in range(MiniLm.LAYERS):
        x = norm(f"{layer}.first", x, *product(f"{layer}.mix", attention(f"{layer}.qkv", x)))
        up = product(f"{layer}.up", x, outputs=MiniLm.HIDDEN)
        hidden = node("BiasGelu", *up, domain=MICROSOFT) if fused else node("Gelu", node("Add", *up))
        x = norm(f"{layer}.second", x, *product(f"{layer}.down", hidden, inputs=MiniLm.HIDDEN))
    mean = node("ReduceMean", x, ints(1), keepdims=0)
    node("Div", mean, node("ReduceL2", mean, ints(1)))
    return network


def resnet(pixels: Array) -> Network:
    network = Network("ResNet", [pixels], output_shape=(len(pixels), 1000))
    node = network.node

    def conv(name: str, x: str, inputs: int, outputs: int, size: int, stride: int) -> str:
        filters, bias = weight(name, outputs, inputs, size, size), weight(f"{name}.bias", outputs)
        return node("Conv", x, filters, bias, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)

    x = node("Relu", conv("stem", "x0", 3, 64, 7, 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block, (inputs, outputs, stride) in enumerate(networks.RESNET_BLOCKS):
        change = node("Relu", conv(f"{block}.first", x, inputs, outputs, 3, stride))
        change = conv(f"{block}.second", change, outputs, outputs, 3, 1)
        if stride > 1:
            x = conv(f"{block}.shortcut", x, inputs, outputs, 1, stride)
        x = node("Relu", node("Add", change, x))
    features = node("Flatten", node("GlobalAveragePool", x))
    node("Gemm", features, weight("fc", 1000, 512), weight("fc.bias", 1000), transB=1)
    return network


def ways(workload: Workload) -> dict[str, Network]:
    x = networks.model_input(workload)
    if workload.op == "embed":
        return {"standard ops": minilm(x, fused=False), "fused ops": minilm(x, fused=True)}
    network = resnet(x)
    return {layout: replace(network, provider_options={"preferredLayout": layout}) for layout in ("NHWC", "NCHW")}


def measure(workload: Workload, wait: Action) -> Timing:
    outcomes: dict[str, float | str] = {}
    for way, network in ways(workload).items():
        captured = replace(network, provider_options=network.provider_options | {"enableGraphCapture": "1"})
        replayed = outcomes[f"{way}, replayed"] = bench_ort.attempt(captured, 1, wait)
        if isinstance(replayed, str):
            outcomes[way] = bench_ort.attempt(network, 1, wait)
    return timing.fastest(outcomes)


def main() -> None:
    selected = networks.named_on_command_line()
    adapter = vulkan.preferred_adapter()
    bench_ort.register_provider()
    timing.report("ort", adapter, selected, partial(measure, wait=bench_ort.make_wait()))


if __name__ == "__main__":
    main()
