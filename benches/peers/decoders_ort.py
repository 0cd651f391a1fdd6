"""decoders_ort.py FOLDER HEAD_SIZE CONTEXT TOKENS: times a language model on ONNX Runtime's WebGPU provider.

It gets every favour: the lengths are inputs, so no node adds a mask up; it picks no token; and nothing is read back.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

import bench_ort
import timing
import vulkan
from files_ort import open_session

PREFILL = 512
STRIDE = 97


def with_lengths(folder: Path) -> Path:
    """The model, with GroupQueryAttention's two lengths as inputs in the place of the mask."""
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    graph = model.graph
    for node in (own for own in graph.node if own.op_type == "GroupQueryAttention"):
        node.input[5:7] = ["last", "total"]
    dead = {"attention_mask"}
    for node in list(graph.node):
        if dead & set(node.input):
            dead |= set(node.output)
            graph.node.remove(node)
    del graph.input[1]
    graph.input.extend(helper.make_tensor_value_info(name, onnx.TensorProto.INT32, [1]) for name in ("last", "total"))
    onnx.save(model, folder / "lengths.onnx")
    return folder / "lengths.onnx"


class Stepper:
    """Runs with so many new tokens, on a cache that is updated in place."""

    def __init__(self, session: Any, tokens: int, caches: list[Any], replays: bool) -> None:
        self.session, self.binding, self.replays = session, session.io_binding(), replays
        self.ids, self.last, self.total = (
            session.create_ortvalue_from_shape_and_type(shape, dtype, "webgpu")
            for shape, dtype in [([1, tokens], np.int64), ([1], np.int32), ([1], np.int32)]
        )
        vocabulary = session.get_outputs()[0].shape[2]
        self.logits = session.create_ortvalue_from_shape_and_type([1, tokens, vocabulary], np.float16, "webgpu")
        for port, value in zip(session.get_inputs(), [self.ids, *caches, self.last, self.total], strict=True):
            self.binding.bind_ortvalue_input(port.name, value)
        for port, value in zip(session.get_outputs(), [self.logits, *caches], strict=True):
            self.binding.bind_ortvalue_output(port.name, value)

    def place(self, ids: Any, total: int) -> None:
        self.ids.update_inplace(np.array([ids], np.int64))
        self.last.update_inplace(np.array([total - 1], np.int32))
        self.total.update_inplace(np.array([total], np.int32))
        if not self.replays:
            self.binding.bind_cpu_input("total", np.array([total], np.int32))

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)


def main() -> None:
    path, (size, context, count) = with_lengths(Path(sys.argv[1])), map(int, sys.argv[2:5])
    print(json.dumps({"adapter": vulkan.preferred_adapter()}), flush=True)
    bench_ort.register_provider()
    wait, ids = bench_ort.make_wait(), np.arange(max(context, PREFILL)) * 7 % 1000
    plain = open_session(path, {}, "NHWC", is_alone=False, replays=False)
    caches = [
        plain.create_ortvalue_from_shape_and_type(
            [1, port.shape[1], max(PREFILL, context + count), size], np.float16, "webgpu"
        )
        for port in plain.get_inputs()[1:-2]
    ]
    (reader := Stepper(plain, context, caches, replays=False)).place(ids[:context], context)
    reader.run()
    for task, tokens, total in [("decode", 1, context + count // 2), ("prefill", PREFILL, PREFILL)]:
        outcomes: dict[str, float | str] = {}
        for way, replays in [("run", False), ("replayed", True)]:
            try:
                session = open_session(path, {}, "NHWC", is_alone=True, replays=True) if replays else plain
                stepper = Stepper(session, tokens, caches, replays)
                if task == "decode":
                    stepper.place([1], context + 1)
                    stepper.run()
                    logits = stepper.binding.copy_outputs_to_cpu()[0].ravel()[::STRIDE]
                    print(json.dumps({"logits": logits.tolist()}), flush=True)
                stepper.place(ids[:tokens], total)
                outcomes[way] = timing.median_micros(stepper.run, wait)
            except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no base)
                outcomes[way] = timing.reason(error)[:200]
        best = timing.fastest(outcomes)
        print(json.dumps({"task": task, "micros": round(best.micros, 1), "note": best.note}), flush=True)


if __name__ == "__main__":
    main()
