"""python scripts/random_models/nodes.py DIR ROUNDS [FIRST_ROUND [OP...]]: write model cases for scripts/check-models.

Each round gives one random node of every com.microsoft op. The expected values are ONNX Runtime's: of that node, or
where it has no kernel for the CPU, of other nodes that compute the same.
"""

import json
import sys
from pathlib import Path

from attention import ATTENTION
from builder import port
from call import MICROSOFT, Call, Dice, one_node
from experts import EXPERTS
from fused import FUSED
from onnx import numpy_helper
from stateful import STATEFUL


def write(folder: Path, call: Call, dice: Dice) -> None:
    """Half of the models know only their inputs' ranks. Half of the quantised ones have all but one as weights."""
    is_open, has_weights = dice.flip(), call.op in EXPERTS and dice.flip()
    inputs, outputs = [], []
    for i, x in enumerate(call.inputs):
        dims = [] if x is None else [f"x{i}_{axis}" if is_open and x.size > 1 else n for axis, n in enumerate(x.shape)]
        inputs.append(None if x is None else port(f"x{i}", x.dtype, dims))
    for i, y in enumerate(call.outputs):
        outputs.append(None if y is None else port(f"y{i}", y.dtype))
    (data := folder / "test_data_set_0").mkdir(parents=True)
    for side, values in [("input", call.inputs[:1] if has_weights else call.inputs), ("output", call.outputs)]:
        for position, value in enumerate(own for own in values if own is not None):
            (data / f"{side}_{position}.pb").write_bytes(numpy_helper.from_array(value).SerializeToString())
    model = one_node(call.op, inputs, outputs, MICROSOFT, call.attributes)
    if has_weights:
        weights = [numpy_helper.from_array(x, f"x{i}") for i, x in enumerate(call.inputs) if i and x is not None]
        model.graph.initializer.extend(weights)
        del model.graph.input[1:]
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    tolerance = max(call.tolerance, 5e-3 if dice.dtype == "f2" else 0.0)
    (folder / "data.json").write_text(json.dumps({"rtol": tolerance, "atol": tolerance}))


if len(sys.argv) < 3:
    sys.exit(__doc__)
first = int(sys.argv[3]) if len(sys.argv) > 3 else 0
for number in range(first, first + int(sys.argv[2])):
    for name, make in (ATTENTION | STATEFUL | FUSED | EXPERTS).items():
        if name in (sys.argv[4:] or [name]):
            rolls = Dice(f"{name}-{number}")
            write(Path(sys.argv[1], f"{name}-{number}"), make(rolls), rolls)
