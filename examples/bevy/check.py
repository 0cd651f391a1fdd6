"""Fails unless the right half of a saved frame is what ONNX Runtime makes of its left half: check.py FRAME.png"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

frame = np.asarray(Image.open(sys.argv[1]).convert("RGB"), np.float32).transpose(2, 0, 1)[None] / 255
scene, shown = np.split(frame, 2, axis=3)
(wanted,) = onnxruntime.InferenceSession(Path(__file__).parents[1] / "outline.onnx").run(None, {"picture": scene})
error, ink = 255 * np.abs(shown - wanted).max(), (wanted.max(axis=1) == 0).mean()
print(f"The largest error is {error:.2f} of 255, and {ink:.0%} of the picture is ink.")
# A byte is rounded on its way to the file, after the device has encoded it as sRGB.
sys.exit(0 if error <= 1.5 and ink > 0.02 else 1)
