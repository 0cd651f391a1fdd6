"""python scripts/optimised_bert.py MODEL DIR: write a BERT as model cases, after ONNX Runtime's transformer optimiser.

MODEL is an export such as onnx/model.onnx of Xenova/all-MiniLM-L6-v2. Then run `scripts/check-models DIR`.
Needs `pip install onnx onnxruntime sympy`. The expected values are those of ONNX Runtime's CPU provider.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model

# The real tokens of each text, in each data set.
LENGTHS = [[1], [12], [70, 9, 33]]
# Every BERT's vocabulary has so many.
WORDS = 1000


def write(source: str, folder: Path, attention: str) -> None:
    options = FusionOptions("bert")
    options.use_multi_head_attention = attention == "MultiHeadAttention"
    folder.mkdir(parents=True)
    optimised = optimize_model(source, "bert", optimization_options=options, opt_level=0)
    optimised.save_model_to_file(str(folder / "model.onnx"))
    model = onnx.load(folder / "model.onnx")
    counts = Counter(node.op_type for node in model.graph.node if node.domain == "com.microsoft")
    print(f"{folder}: {dict(counts)}")
    if not counts[attention]:
        sys.exit(f"the optimiser wrote no {attention}")
    (folder / "data.json").write_text(json.dumps({"rtol": 1e-3, "atol": 1e-4}))

    session = ort.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    for number, lengths in enumerate(LENGTHS):
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        ids = np.random.default_rng(number).integers(1, WORDS, mask.shape)
        values = {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": ids % 2}
        dtypes = {
            own.name: helper.tensor_dtype_to_np_dtype(own.type.tensor_type.elem_type) for own in model.graph.input
        }
        feed = {name: values[name].astype(dtype) for name, dtype in dtypes.items()}
        (data := folder / f"test_data_set_{number}").mkdir()
        for side, arrays in [("input", list(feed.values())), ("output", session.run(None, feed))]:
            for position, array in enumerate(arrays):
                (data / f"{side}_{position}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())


if len(sys.argv) != 3:
    sys.exit(__doc__)
for form in ["Attention", "MultiHeadAttention"]:
    write(sys.argv[1], Path(sys.argv[2], form), form)
