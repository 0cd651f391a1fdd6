"""Times decoding and prefill on opkiln and ONNX Runtime WebGPU, for the models of scripts/decoders."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
# Each with its head size, its prompt's length, and the steps of an answer.
MODELS = {"smollm2-135m": (64, 64, 256), "llama-3.2-1b": (64, 1024, 64), "llama-3.1-8b": (128, 1024, 64)}
# The most that the two runtimes' logits may differ by, in RMS over theirs.
MAX_ERROR = 0.05


def run(impl: str, name: str, command: list[str], models: Path) -> list[Any]:
    """Prints a program's lines, and gives the logits among them."""
    arguments = [str(models / name), *map(str, MODELS[name])]
    environment = os.environ | {"MODELS": str(models)}
    done = subprocess.run([*command, *arguments], stdout=subprocess.PIPE, text=True, check=False, env=environment)
    logits = []
    for line in done.stdout.splitlines():
        if line.startswith('{"logits"'):
            logits.append(np.array(json.loads(line)["logits"], float))
        else:
            print(name, impl, line, flush=True)
    return logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to benches/decode.")
    parser.add_argument("models", type=Path, help="the folder of the models")
    parser.add_argument("--opkiln-bin", help="a prebuilt benches/decode")
    arguments, flags = parser.parse_known_args()
    cargo = ["cargo", "run", "--release", "--manifest-path", str(HERE.parent / "decode" / "Cargo.toml"), "--"]
    models, agree = arguments.models.resolve(), True
    for name in (own for own in MODELS if (models / own).is_dir()):
        ours = run("opkiln", name, [*([arguments.opkiln_bin] if arguments.opkiln_bin else cargo), *flags], models)
        theirs = run("ort", name, [sys.executable, str(HERE / "decoders_ort.py")], models)
        errors = [float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a in ours for b in theirs]
        print(name, "the logits differ by", errors, flush=True)
        agree &= bool(errors) and all(error <= MAX_ERROR for error in errors)
    sys.exit(0 if agree else "the runtimes don't agree")


if __name__ == "__main__":
    main()
