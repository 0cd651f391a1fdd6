"""Writes language models whose cache is state. Needs `pip install onnx onnxruntime`.

python scripts/decoders/write.py cases DIR COUNT [FIRST_SEED]   small random ones, as cases for scripts/check-models
python scripts/decoders/write.py shapes DIR NAME...             DIR/NAME/model.onnx, with a published model's shapes
python scripts/decoders/write.py steps DIR TOKEN...             DIR/steps.json: ONNX Runtime's logits for that export
"""

import sys
from pathlib import Path

import random_decoders
import reference_steps
from network import Network, Shape

SHAPES = {
    "smollm2-135m": Shape(30, 576, 9, 3, 64, 1536, 49152, is_tied=True),
    "llama-3.2-1b": Shape(16, 2048, 32, 8, 64, 8192, 128256, is_tied=True),
    "llama-3.1-8b": Shape(32, 4096, 32, 8, 128, 14336, 128256),
}

match sys.argv[1:]:
    case ["cases", folder, count, *first] if len(first) < 2:
        start = int(first[0]) if first else 0
        for seed in range(start, start + int(count)):
            random_decoders.write(Path(folder, f"decoder-{seed}"), seed)
    case ["shapes", folder, *names] if names and set(names) <= SHAPES.keys():
        for name in names:
            (own := Path(folder, name)).mkdir(parents=True, exist_ok=True)
            model = Network(SHAPES[name], 0, own / "model.onnx.data").model()
            (own / "model.onnx").write_bytes(model.SerializeToString())
    case ["steps", folder, *prompt] if len(prompt) > 1:
        reference_steps.write(Path(folder), [int(token) for token in prompt])
    case _:
        sys.exit(f"{__doc__}\nThe names are {', '.join(SHAPES)}.")
