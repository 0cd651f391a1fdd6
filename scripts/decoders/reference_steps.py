"""What ONNX Runtime's CPU provider makes of a prompt in two parts, and of the 32 greedy steps after it."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

STEPS = 32
# Every so manyth logit is kept.
STRIDE = 97


def write(folder: Path, prompt: list[int]) -> None:
    model = onnx.load(folder / "model.onnx")
    # At level 4 that provider rounds each product's input to 8 bits, and opkiln doesn't.
    for attribute in (own for node in model.graph.node for own in node.attribute if own.name == "accuracy_level"):
        attribute.i = 0
    options = ort.SessionOptions()
    options.log_severity_level = 3
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    size = json.loads((folder / "genai_config.json").read_text(encoding="utf-8"))["model"]["decoder"]["head_size"]
    pasts = session.get_inputs()[2:]
    caches, length, steps = [np.zeros([1, port.shape[1], 0, size], np.float16) for port in pasts], 0, []
    waiting = [prompt[: len(prompt) * 2 // 3], prompt[len(prompt) * 2 // 3 :]]
    for _ in range(2 + STEPS):
        tokens = waiting.pop(0)
        length += len(tokens)
        feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones([1, length], np.int64)}
        logits, *caches = session.run(None, feeds | {port.name: own for port, own in zip(pasts, caches, strict=True)})
        likeliest = int(logits[0, -1].argmax())
        steps.append({"tokens": tokens, "likeliest": likeliest, "logits": logits[0, -1, ::STRIDE].tolist()})
        waiting = waiting or [[likeliest]]
    (folder / "steps.json").write_text(json.dumps({"stride": STRIDE, "steps": steps}))
