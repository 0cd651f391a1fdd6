"""Small random decoders as model cases. Each data set is one step, on a cache that is partly filled with noise."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime as ort
from network import Array, Network, Shape
from onnx import numpy_helper

STATE = {"past_key_values.*": "present.*"}


def random_shape(chance: random.Random, seed: int) -> Shape:
    pick = chance.choice
    size, kv_heads, bits = pick([16, 32, 48, 64, 80, 128, 160]), pick([1, 2, 3]), [4, 0, 8, 4][seed % 4]
    options = {"local_window_size": pick([1, 5, 300]), "softcap": 2.0, "scale": 0.3, "rotary_interleaved": 1}
    # The kernels for a few tokens lack this one.
    rare = {"smooth_softmax": 1} if seed % 8 == 7 else {}
    return Shape(
        layers=pick([1, 2]),
        width=pick([64, 96, 160, 576, 2080]),
        heads=kv_heads * pick([1, 2, 3]),
        kv_heads=kv_heads,
        size=size,
        hidden=pick([32, 96, 320]),
        vocabulary=50,
        positions=5000,
        dtype="float16" if seed % 3 == 2 else "float32",
        bits=bits,
        block=pick([32, 32, 64, 128, 16]),
        is_packed=chance.random() < 0.6,
        has_zero_points=chance.random() < 0.3,
        has_bias=chance.random() < 0.3,
        activation=pick(["Swish", "Swish", "Gelu", "FastGelu", "Relu"]),
        turning=pick([None, None, 16, 0]),
        options=tuple(({name: value for name, value in options.items() if chance.random() < 0.25} | rare).items()),
        accuracy_level=0,
    )


def steps(chance: random.Random) -> list[tuple[int, list[int], int]]:
    """Each has a count of new tokens, each sample's count of past ones, and a capacity."""
    long = chance.choice([300, 700, 2500, 4200])
    return [
        (1, [0], 4),
        (1, [long - 1], long),
        (1, [chance.randrange(long), chance.randrange(20)], long),
        (chance.randint(2, 5), [chance.randint(1, 70)], 80),
        (19, [0], 19),
        (12, [19], 40),
    ]


def write(folder: Path, seed: int) -> None:
    chance, noise = random.Random(seed), np.random.default_rng(seed)
    shape = random_shape(chance, seed)
    # The CPU provider has no kernel for the joined nodes, so it gets those that they stand for.
    is_joined = seed % 8 == 4
    if is_joined:
        shape = replace(shape, is_packed=False, has_zero_points=False, activation="Swish")
    model = Network(shape, seed).model().SerializeToString()
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    for number, (tokens, pasts, capacity) in enumerate(steps(chance)):
        before = np.array(pasts)[:, None]
        is_past, is_real = (np.arange(capacity) < before + more for more in (0, tokens))
        inputs: list[Array] = [noise.integers(shape.vocabulary, size=(len(pasts), tokens))]
        inputs.append(is_real[:, : max(pasts) + tokens].astype(np.int64))
        for _ in range(2 * shape.layers):
            cache = noise.normal(size=(len(pasts), shape.kv_heads, capacity, shape.size))
            inputs.append((cache * is_past[:, None, :, None]).astype(shape.dtype))
        outputs = session.run(None, {port.name: own for port, own in zip(session.get_inputs(), inputs, strict=True)})
        (data := folder / f"test_data_set_{number}").mkdir(parents=True)
        for side, arrays in [("input", inputs), ("output", outputs)]:
            for position, array in enumerate(arrays):
                (data / f"{side}_{position}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    (folder / "model.onnx").write_bytes(Network(replace(shape, is_joined=is_joined), seed).model().SerializeToString())
    tolerance = 1e-2 if shape.dtype == "float16" else 1e-4
    (folder / "data.json").write_text(json.dumps({"rtol": tolerance, "atol": tolerance, "state": STATE}))
