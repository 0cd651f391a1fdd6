"""Times the models of examples/models on opkiln, ONNX Runtime WebGPU and eager PyTorch.

Prints each result as a JSON line, and then a Markdown table.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import programs
from networks import WORKLOADS
from results import NAMES, Line, Results
from workloads import Workload

HERE = Path(__file__).resolve().parent
IMPLS = ("opkiln", "ort", "torch")
MODELS = ("embed", "classify", "chat")
PATIENCE_SECONDS = 60


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=MODELS, help="the models to time (default: all)")
    add("--only", nargs="+", choices=IMPLS, default=IMPLS, help="what to run them on (default: all)")
    add("--opkiln-bin", type=Path, metavar="PATH", help="a prebuilt opkiln-models")
    add("--profile", action="store_true", help="also print opkiln's time by op, on standard error")
    add("--save", type=Path, metavar="PATH", help="write the JSON lines here too")
    return parser.parse_args()


def runs_on(impl: str, workload: Workload) -> bool:
    return impl == "opkiln" or (workload.op != "chat" if impl == "ort" else workload.dtype != "q4")


def run(impl: str, selected: list[Workload], arguments: argparse.Namespace) -> Iterator[Line]:
    if impl != "opkiln":
        ids = [workload.id for workload in selected if runs_on(impl, workload)]
        yield from programs.peer(impl, [sys.executable, str(HERE / f"models_{impl}.py")], ids, PATIENCE_SECONDS)
        return
    program = str(arguments.opkiln_bin.resolve() if arguments.opkiln_bin else programs.ROOT / "scripts" / "run")
    for model in arguments.models:
        command = [program, model, "--bench", *(["--profile"] if arguments.profile else [])]
        yield from programs.opkiln(impl, command, [workload.id for workload in selected if workload.op == model])


def row(results: Results, workload: Workload) -> list[str]:
    times = {impl: results.micros(workload.id, impl) for impl in IMPLS}
    ours, theirs = times["opkiln"], times.get(workload.against or "")
    return [
        f"`{workload.id}`",
        *("–" if time is None else f"{time:,.0f}" for time in times.values()),
        f"{theirs / ours:.2f}× {NAMES[str(workload.against)]}" if ours and theirs else "–",
        f"{workload.ratio}×" if workload.ratio else "–",
    ]


def main() -> None:
    arguments = parse_arguments()
    selected = [workload for workload in WORKLOADS if workload.op in arguments.models]
    lines = []
    for impl in arguments.only:
        for line in run(impl, selected, arguments):
            print(json.dumps(line), flush=True)
            lines.append(line)
    if arguments.save:
        arguments.save.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")

    results = Results(lines)
    print("\n" + "; ".join(f"{NAMES[impl]} on {adapter}" for impl, adapter in results.adapters.items()) + "\n")
    header = ["Model", *(f"{NAMES[impl]}, µs" for impl in IMPLS), "Speed", "Target"]
    for cells in [header, ["---"] * len(header), *(row(results, workload) for workload in selected)]:
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
