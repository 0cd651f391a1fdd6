"""Times published .onnx files on opkiln and on ONNX Runtime WebGPU, and their networks on PyTorch with CUDA graphs.

It prints JSON lines, and then Markdown tables.
MODELS is a folder with NAME/model.onnx for each of the names in file_workloads.py.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnxruntime as ort
from onnx import numpy_helper

from file_workloads import WORKLOADS, FileWorkload
from programs import ROOT
from results import Line

# Each build's options for scripts/check-models.
BUILDS = {"opkiln": [], "f16": ["--f16"], "unfused": ["--no-fusion"]}
# The most that an output's error may be, as a share of its root mean square.
F16_ERROR = 0.02
PATIENCE_SECONDS = 120
# The workload whose first result is timed, and how often.
FIRST_RESULT_OF, FIRST_RESULT_ROUNDS = "minilm-1x128", 3
HERE = Path(__file__).resolve().parent
PARTS = [*BUILDS, "ort", "torch", "first-result"]

Command = list[str | Path]


def write_case(folder: Path, model: Path, workload: FileWorkload) -> None:
    """The expected values are those of ONNX Runtime's CPU provider."""
    (data := folder / "test_data_set_0").mkdir(parents=True)
    (folder / "model.onnx").symlink_to(model.resolve())
    session, inputs = ort.InferenceSession(model, providers=["CPUExecutionProvider"]), workload.inputs()
    outputs = session.run(None, {port.name: own for port, own in zip(session.get_inputs(), inputs, strict=True)})
    for side, arrays in [("input", inputs), ("output", outputs)]:
        for position, array in enumerate(arrays):
            (data / f"{side}_{position}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())


def run(command: Command, variables: dict[str, str] | None = None) -> tuple[str, list[Line]]:
    """The program's first line, which names the adapter, and its JSON lines. If it fails, the last says why."""
    environment = os.environ | (variables or {})
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_SECONDS, env=environment)
    except subprocess.TimeoutExpired:
        return "", [{"error": f"stopped after {PATIENCE_SECONDS} s"}]
    lines = done.stdout.splitlines() or [""]
    results = [json.loads(line) for line in lines if line.startswith("{")]
    failure = {"error": f"exit status {done.returncode}: {done.stdout}"}
    return lines[0], [*results, failure] if done.returncode or not results else results


def measure(command: Command, variables: dict[str, str] | None = None) -> Line:
    adapter, results = run(command, variables)
    return {"adapter": adapter} | {key: value for result in results for key, value in result.items()}


def on_torch(workload: FileWorkload) -> Iterator[tuple[str, Line]]:
    _, lines = run([sys.executable, HERE / "files_torch.py", workload.id])
    for impl, dtype in [("torch", "float32"), ("torch-f16", "float16")]:
        line = next((own for own in lines if own.get("id") == dtype), lines[-1])
        yield impl, {key: value for key, value in (lines[0] | line).items() if key not in ("id", "impl")}


def first_results(command: Command) -> Iterator[tuple[str, Line]]:
    """The median of fresh processes: with the driver's shader cache empty, and then as that process left it."""
    rounds = []
    for _ in range(FIRST_RESULT_ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            nvidia = {"__GL_SHADER_DISK_CACHE": "1", "__GL_SHADER_DISK_CACHE_PATH": cache}
            rounds.append([measure(command, nvidia | {"MESA_SHADER_CACHE_DIR": cache}) for _ in range(2)])
    for state, results in zip(["cold", "warm"], zip(*rounds, strict=True), strict=True):
        failures = [own for own in results if "millis" not in own]
        yield state, failures[0] if failures else sorted(results, key=lambda own: own["millis"])[len(results) // 2]


def measure_all(workload: FileWorkload, case: Path, runners: Path, parts: list[str]) -> Iterator[tuple[str, Line]]:
    def opkiln(build: str, *flags: str) -> Command:
        (case / "data.json").write_text(json.dumps({"rms": F16_ERROR if build == "f16" else workload.error}))
        return [runners / build / "check-models", *flags, case]

    def peer(*flags: str) -> Command:
        return [sys.executable, HERE / "files_ort.py", workload.id, *flags, case]

    for build in (own for own in BUILDS if own in parts and (own != "f16" or workload.in_f16)):
        flags = ["--time", *["--download"] * workload.downloads, *["--cosine"] * workload.embeds]
        yield build, measure(opkiln(build, *flags))
    if "ort" in parts:
        yield "ort", measure(peer())
    if "torch" in parts and workload.on_torch:
        yield from on_torch(workload)
    if "first-result" in parts and workload.id == FIRST_RESULT_OF:
        for impl, command in [("opkiln", opkiln("opkiln", "--first-result")), ("ort", peer("--first-result"))]:
            yield from ((f"{impl}-{state}", result) for state, result in first_results(command))


def print_table(header: list[str], rows: dict[str, list[str]]) -> None:
    """Rows with no figure are left out."""
    filled = [[f"`{name}`", *cells] for name, cells in rows.items() if any(cells)]
    for row in [header, ["---", *["---:"] * (len(header) - 1)], *filled] if filled else []:
        print("\n" * (row is header) + f"| {' | '.join(row)} |")


def print_tables(results: dict[str, dict[str, Line]]) -> None:
    def cells(name: str, impls: list[str], key: str, style: str) -> list[str]:
        figures = (results[name].get(impl, {}).get(key) for impl in impls)
        return ["" if figure is None else format(figure, style) for figure in figures]

    def speeds(name: str) -> list[str]:
        *ours, theirs = (results[name].get(impl, {}).get("micros") for impl in ["opkiln", "f16", "ort"])
        ratios = [f"{theirs / own:.2f}" if own and theirs else "" for own in ours]
        times = cells(name, [*BUILDS, "ort", "torch", "torch-f16"], "micros", ",.0f")
        return [*times[:4], *ratios, *cells(name, ["opkiln"], "dispatches", "d"), *times[4:]]

    def cosines(name: str) -> list[str]:
        return [cell for key in ["token_cosine", "sentence_cosine"] for cell in cells(name, ["f16"], key, ".6f")]

    header = ["Model", "opkiln", "In f16", "Without fusion", "ORT WebGPU", "To ORT", "In f16", "Dispatches"]
    print_table([*header, "PyTorch, CUDA graph", "In f16"], {name: speeds(name) for name in results})
    print_table(["Least cosine in f16", "Of a token", "Of a sentence"], {name: cosines(name) for name in results})
    starts = ["opkiln-cold", "ort-cold", "opkiln-warm", "ort-warm"]
    header = ["First result, ms", "opkiln, cold", "ORT, cold", "opkiln, warm", "ORT, warm"]
    print_table(header, {name: cells(name, starts, "millis", ",.0f") for name in results})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, metavar="MODELS")
    parser.add_argument("ids", nargs="*", help="the workloads to time (default: all)")
    parser.add_argument("--runners", type=Path, help=f"a folder with a prebuilt runner in each of {', '.join(BUILDS)}")
    parser.add_argument("--only", default=",".join(PARTS), help="what to measure (default: %(default)s)")
    arguments = parser.parse_intermixed_args()
    parts = arguments.only.split(",")
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"--only takes some of {','.join(PARTS)}, not {','.join(unknown)}")
    results: dict[str, dict[str, Line]] = {}
    ort.set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as temporary:
        runners = arguments.runners or Path(temporary)
        needed = [own for own in BUILDS if own in parts or (own == "opkiln" and "first-result" in parts)]
        for build in [] if arguments.runners else needed:
            flags = ["--release", *BUILDS[build], "--build-only", str(runners / build)]
            subprocess.run([ROOT / "scripts/check-models", *flags, arguments.models], check=True)
        for workload in (own for own in WORKLOADS if own.id in arguments.ids or not arguments.ids):
            case = Path(temporary, workload.id, workload.model)
            write_case(case, arguments.models / workload.model / "model.onnx", workload)
            for impl, result in measure_all(workload, case, runners, parts):
                results.setdefault(workload.id, {})[impl] = result
                print(json.dumps({"id": workload.id, "impl": impl, **result}), flush=True)
    print_tables(results)


if __name__ == "__main__":
    main()
