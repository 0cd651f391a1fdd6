"""python scripts/random_models DIR COUNT [FIRST_SEED]: write random graphs as model cases, for scripts/check-models.

Needs `pip install onnx onnxruntime`. The expected values are ONNX Runtime's, with its optimiser off.
Every tenth seed also gives a graph of the steps in each of layers.py, sequences.py and small.py, and every fifth one of
those in exports.py.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

from builder import NEWEST, Builder, Rejected, Value, model, port, read_names
from exports import EXPORTS
from idioms import IDIOMS
from layers import LAYERS
from onnx import helper, numpy_helper
from sequences import SEQUENCES
from small import SMALL
from steps import STEPS, Step

OPSETS = [7, 9, 10, 11, 12, 13, 17, 18, 21]
# The lengths of the named dims, in each data set.
DIMS = [{"a": 2, "b": 4}, {"a": 1, "b": 6}, {"a": 3, "b": 2}, {"a": 4, "b": 1}]
# Many steps are invalid on these, so only some graphs get them.
EMPTY_DIMS = [{"a": 0, "b": 3}, {"a": 2, "b": 0}]


def grow(g: Builder, count: int, layers: list[Step] | None) -> None:
    while count > 0:
        sizes = len(g.nodes), len(g.values), len(g.constants)
        try:
            g.random.choice(layers or (IDIOMS if g.random.random() < 0.25 else STEPS))(g)
            count -= 1
        except Rejected:
            del g.nodes[sizes[0] :], g.values[sizes[1] :], g.constants[sizes[2] :]


def write(folder: Path, seed: int, layers: list[Step] | None = None) -> None:
    sets = DIMS if layers and layers is not EXPORTS else DIMS + EMPTY_DIMS[seed % 4 :][:1]
    opset = NEWEST if layers in (SEQUENCES, SMALL) else random.Random(seed).choice(OPSETS[-3:] if layers else OPSETS)
    g = Builder(seed, opset, len(sets))
    ports = []
    for dtype in ["f4", g.random.choice(["f4", "i8", "i4"])]:
        dims: list[Any] = [g.random.choice(["a", "b", 1, 2, 3, 4]) for _ in range(g.random.randint(1, 4))]
        g.values.append(Value(g.name(), [g.noise([own.get(dim, dim) for dim in dims], dtype) for own in sets]))
        ports.append(port(g.values[-1].name, dtype, dims))
    grow(g, 4 if layers in (SEQUENCES, SMALL, EXPORTS) else 8 if layers else 14, layers)
    read = {name for node in g.nodes for name in read_names(node)}
    inputs, outputs = g.values[:2], [v for v in g.values[2:] if v.name not in read or g.random.random() < 0.05]
    graph = helper.make_graph(g.nodes, folder.name, ports, [port(v.name, v.dtype) for v in outputs], g.initializers())
    for i in range(len(sets)):
        (data := folder / f"test_data_set_{i}").mkdir(parents=True)
        for side, values in [("input", inputs), ("output", outputs)]:
            for position, value in enumerate(values):
                (data / f"{side}_{position}.pb").write_bytes(
                    numpy_helper.from_array(value.samples[i]).SerializeToString()
                )
    (folder / "model.onnx").write_bytes(model(graph, g.opset).SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": 1e-3, "atol": 1e-3}))


if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
first = int(sys.argv[3]) if len(sys.argv) == 4 else 0
for number in range(first, first + int(sys.argv[2])):
    write(Path(sys.argv[1], f"random-{number}"), number)
    if number % 5 == 0:
        write(Path(sys.argv[1], f"exports-{number}"), number, EXPORTS)
    if number % 10 == 0:
        write(Path(sys.argv[1], f"layers-{number}"), number, LAYERS)
        write(Path(sys.argv[1], f"sequences-{number}"), number, SEQUENCES)
        write(Path(sys.argv[1], f"small-{number}"), number, SMALL)
