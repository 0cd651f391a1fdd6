"""Writes outline.onnx, the model of examples/bevy and examples/web: `pip install onnx; python examples/outline.py`.

It draws a picture in ink on pale paper. Its weights are set here and not trained, so the examples download nothing.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHAPE = [1, 3, 480, 640]
BLUR, SLOPE = np.array([1, 4, 6, 4, 1]) / 16, np.array([-1, -2, 0, 2, 1]) / 3

weights = {
    "margins": np.array([0, 0, 2, 2] * 2),
    "filters": np.array([[np.outer(BLUR, SLOPE)], [np.outer(SLOPE, BLUR)]] * 3, np.float32),
    "channels": np.array([1]),
}
nodes = [
    helper.make_node("Pad", ["picture", "margins"], ["padded"], mode="edge"),
    helper.make_node("Conv", ["padded", "filters"], ["slopes"], group=3),
    helper.make_node("ReduceL2", ["slopes", "channels"], ["edges"]),
    helper.make_node("HardSigmoid", ["edges"], ["paper"], alpha=-6.0, beta=1.5),
    helper.make_node("HardSigmoid", ["picture"], ["wash"], alpha=0.5, beta=0.5),
    helper.make_node("Mul", ["wash", "paper"], ["drawing"]),
]
graph = helper.make_graph(
    nodes,
    "outline",
    [helper.make_tensor_value_info("picture", onnx.TensorProto.FLOAT, SHAPE)],
    [helper.make_tensor_value_info("drawing", onnx.TensorProto.FLOAT, SHAPE)],
    [numpy_helper.from_array(values, name) for name, values in weights.items()],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
onnx.checker.check_model(model, full_check=True)
onnx.save(model, Path(__file__).with_suffix(".onnx"))
