"""python benches/footprint/scaling.py [TARGET]: how a model's release build grows with its nodes. Needs onnx.

The dependencies are built first, so the time is the model compiler's and rustc's. It fails if that grows too fast.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from building import build, prepare
from onnx import helper, numpy_helper

# With fewer, the differences are lost in the noise.
NODES = [10, 4_000, 40_000]
MOST_GROWTH = 12


def network(nodes: int) -> Any:
    """Layers of ten nodes, with the ports that with-model expects."""
    weights = {
        "table": np.ones((2, 8), "f4"),
        "w": np.eye(8, dtype="f4"),
        "first": np.array([0]),
        "rest": np.array([-1, 8]),
    }
    steps: list[tuple[str, str, dict[str, Any]]] = [
        ("MatMul", "x own", {}),
        ("Add", "0 x", {}),
        ("Relu", "1", {}),
        ("Shape", "2", {}),
        ("Gather", "3 first", {}),
        ("Concat", "4 rest", {"axis": 0}),
        ("Reshape", "2 5", {}),
        ("Softmax", "6", {}),
        ("Mul", "7 x", {}),
        ("Tanh", "8", {}),
    ]
    graph = [helper.make_node("Gather", ["table", "a"], ["-1.9"])]
    for layer in range(nodes // len(steps)):
        weights[f"w{layer}"] = weights["w"]
        names = {"x": f"{layer - 1}.9", "own": f"w{layer}"} | {str(i): f"{layer}.{i}" for i in range(len(steps))}
        for i, (op, inputs, attributes) in enumerate(steps):
            graph.append(
                helper.make_node(op, [names.get(own, own) for own in inputs.split()], [names[str(i)]], **attributes)
            )
    graph[-1].output[0] = "last_hidden_state"
    ports = [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["batch", "length"]) for name in "abc"]
    initializers = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    whole = helper.make_graph(graph, "layers", ports, [onnx.ValueInfoProto(name="last_hidden_state")], initializers)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", 21)])


def main() -> None:
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        target, seconds = Path(sys.argv[1] if len(sys.argv) > 1 else folder).resolve(), []
        os.environ["MODEL"] = f"{folder}/model.onnx"
        for nodes in [NODES[0], *NODES]:
            onnx.save(network(nodes), os.environ["MODEL"])
            seconds.append(build(target, "with-model").seconds)
    for nodes, own in zip(NODES, seconds[1:], strict=True):
        print(f"{nodes:,} nodes: {own:.1f} s")
    # The smallest model's time is that of the ops themselves.
    growth = (seconds[3] - seconds[1]) / (seconds[2] - seconds[1])
    print(f"Beyond the smallest's time, ten times the nodes took {growth:.1f} times as long")
    if growth > MOST_GROWTH:
        raise SystemExit("the build grows too fast")


if __name__ == "__main__":
    main()
