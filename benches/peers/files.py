"""Times published .onnx files on opkiln and on ONNX Runtime WebGPU, and prints a Markdown table.

MODELS is a folder with NAME/model.onnx for each of the names in file_workloads.py.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime as ort
from onnx import numpy_helper

from file_workloads import WORKLOADS, FileWorkload
from programs import ROOT

# Each build's options for scripts/check-models.
BUILDS = {"opkiln": [], "f16": ["--f16"], "unfused": ["--no-fusion"]}
# The most that an output's error may be, as a share of its root mean square.
F16_ERROR = 0.02
PATIENCE_SECONDS = 120


def write_case(folder: Path, model: Path, workload: FileWorkload) -> None:
    """The expected values are those of ONNX Runtime's CPU provider."""
    (data := folder / "test_data_set_0").mkdir(parents=True)
    (folder / "model.onnx").symlink_to(model.resolve())
    session, inputs = ort.InferenceSession(model, providers=["CPUExecutionProvider"]), workload.inputs()
    outputs = session.run(None, {port.name: own for port, own in zip(session.get_inputs(), inputs, strict=True)})
    for side, arrays in [("input", inputs), ("output", outputs)]:
        for position, array in enumerate(arrays):
            (data / f"{side}_{position}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())


def measure(command: list[str | Path]) -> dict[str, Any]:
    """The program's last JSON line, with its first line, which names the adapter."""
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return {"error": f"stopped after {PATIENCE_SECONDS} s"}
    lines = done.stdout.splitlines()
    results = [json.loads(line) for line in lines if line.startswith("{")]
    return {"adapter": lines[0], **results[-1]} if results else {"error": done.stdout}


def cells(results: dict[str, dict[str, Any]]) -> list[str]:
    times = [results.get(impl, {}).get("micros") for impl in ["opkiln", "f16", "unfused", "ort"]]
    ratios = [f"{times[-1] / own:.2f}" if own and times[-1] else "" for own in times[:2]]
    return [*(f"{own:,.0f}" if own else "" for own in times), *ratios, str(results["opkiln"].get("dispatches", ""))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, metavar="MODELS")
    parser.add_argument("ids", nargs="*", help="the workloads to time (default: all)")
    parser.add_argument("--runners", type=Path, help=f"a folder with a prebuilt runner in each of {', '.join(BUILDS)}")
    arguments, rows = parser.parse_intermixed_args(), []
    ort.set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as temporary:
        runners = arguments.runners or Path(temporary)
        for build, options in {} if arguments.runners else BUILDS.items():
            flags = ["--release", *options, "--build-only", str(runners / build)]
            subprocess.run([ROOT / "scripts/check-models", *flags, arguments.models], check=True)
        for workload in (own for own in WORKLOADS if own.id in arguments.ids or not arguments.ids):
            case, results = Path(temporary, workload.id, workload.model), {}
            write_case(case, arguments.models / workload.model / "model.onnx", workload)
            for build in (own for own in BUILDS if own != "f16" or workload.in_f16):
                (case / "data.json").write_text(json.dumps({"rms": F16_ERROR if build == "f16" else workload.error}))
                flags = ["--time", *["--download"] * workload.downloads]
                results[build] = measure([runners / build / "check-models", *flags, case])
            results["ort"] = measure([sys.executable, Path(__file__).with_name("files_ort.py"), workload.id, case])
            for impl, result in results.items():
                print(json.dumps({"id": workload.id, "impl": impl, **result}), flush=True)
            rows.append([f"`{workload.id}`", *cells(results)])
    header = ["Model", "opkiln", "In f16", "Without fusion", "ORT WebGPU", "To ORT", "In f16", "Dispatches"]
    for row in [header, ["---", *["---:"] * 7], *rows]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
