"""Runs the benchmark workloads on opkiln, burn, ONNX Runtime WebGPU and PyTorch.

Prints each result as a JSON line, and then a Markdown table.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import chart
import programs
import table
import workloads
from results import BASELINE, BASELINE_IDS, FIRST_RESULT, Line, Results, parse
from workloads import Workload

HERE = Path(__file__).resolve().parent
IMPLS = ("opkiln", BASELINE, "torch", "ort", "burn")


def impl_list(text: str) -> list[str]:
    impls = text.split(",")
    if unknown := [impl for impl in impls if impl not in IMPLS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]} is none of {', '.join(IMPLS)}")
    return impls


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    workloads.add_arguments(parser)
    add = parser.add_argument
    add(
        "--only",
        type=impl_list,
        default=IMPLS,
        metavar="IMPL,...",
        help=f"what to run (default: {','.join(IMPLS)})",
    )
    add(
        "--opkiln-bin",
        type=Path,
        metavar="DIR",
        help="a folder with the prebuilt benches `kernels` and `overhead`",
    )
    add("--burn-bin", type=Path, metavar="PATH", help="a prebuilt burn program")
    add(
        "--timeout",
        type=float,
        default=300,
        metavar="SECONDS",
        help="the most that a peer may spend on one workload (default: %(default)s)",
    )
    add(
        "--load",
        type=Path,
        action="append",
        metavar="PATH",
        help="run nothing, and read JSON lines from this file; may be repeated",
    )
    add("--save", type=Path, metavar="PATH", help="write the JSON lines here too")
    add("--markdown", type=Path, metavar="PATH", help="write the table here too")
    add("--svg", type=Path, metavar="PATH", help="write a chart")
    return parser.parse_intermixed_args()


def run_opkiln(
    impl: str, arguments: argparse.Namespace, selected: list[Workload]
) -> Iterator[Line]:
    def bench(name: str) -> list[str]:
        if arguments.opkiln_bin:
            return [str(arguments.opkiln_bin.resolve() / name), "--json"]
        return ["cargo", "bench", "--bench", name, "--", "--json"]

    ids = [workload.id for workload in selected if workload is not workloads.CHAIN]
    if impl == BASELINE:
        if ids := [each for each in ids if each in BASELINE_IDS]:
            lines = programs.opkiln(impl, [*bench("kernels"), "--baseline", *ids], ids)
            yield from (line | {"impl": impl} for line in lines)
        return
    if ids:
        yield from programs.opkiln(impl, bench("kernels") + ids, ["copy", *ids])
    if workloads.CHAIN in selected:
        yield from programs.opkiln(impl, bench("overhead"), [workloads.CHAIN.id])


def run_peer(
    impl: str, arguments: argparse.Namespace, selected: list[Workload]
) -> Iterator[Line]:
    if impl != "burn":
        command = [sys.executable, str(HERE / f"bench_{impl}.py")]
    elif arguments.burn_bin:
        command = [str(arguments.burn_bin.resolve())]
    else:
        manifest = str(HERE / "burn" / "Cargo.toml")
        command = ["cargo", "run", "--release", "--manifest-path", manifest, "--"]
    command += ["--workloads", str(arguments.workloads.resolve())]
    ids = [workload.id for workload in selected]
    if impl == "burn" and "matmul" in ids:
        ids.insert(0, FIRST_RESULT)
    return programs.peer(impl, command, ids, arguments.timeout)


def run_all(arguments: argparse.Namespace, selected: list[Workload]) -> list[Line]:
    """Runs one program at a time, so that each has the GPU to itself."""
    lines = []
    for impl in arguments.only:
        run = run_opkiln if impl.startswith("opkiln") else run_peer
        for line in run(impl, arguments, selected):
            print(json.dumps(line), flush=True)
            lines.append(line)
    print()
    return lines


def load(paths: list[Path]) -> list[Line]:
    try:
        texts = [path.read_text(encoding="utf-8") for path in paths]
    except OSError as error:
        raise SystemExit(f"cannot read results: {error}") from error
    return [line for text in texts for row in text.splitlines() if (line := parse(row))]


def main() -> None:
    arguments = parse_arguments()
    selected = workloads.select(arguments.workloads, arguments.ids)
    lines = load(arguments.load) if arguments.load else run_all(arguments, selected)
    results = Results(lines)
    markdown = table.markdown(results, selected)
    print(markdown, end="")
    for path, content in (
        (arguments.save, "".join(f"{json.dumps(line)}\n" for line in lines)),
        (arguments.markdown, markdown),
        (arguments.svg, chart.svg(results, selected)),
    ):
        if path:
            path.write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
