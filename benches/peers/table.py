"""Results as Markdown."""

from results import BASELINE, BASELINE_IDS, COPY_BYTES, FIRST_RESULT, NAMES, Results
from workloads import Workload

# The least ratio to the faster WebGPU peer that any workload may have.
PEER_FLOOR = 0.95
MISSING = "-"
LEGEND = (
    "Times are microseconds per op. A ratio is opkiln's speed over the other's, and is"
    f" bold where it misses its target, which is {PEER_FLOOR} against the faster of"
    " burn and ORT WebGPU. `n/a` failed or cannot run, for the reason given below;"
    f" `{MISSING}` was not run."
)


def _time(results: Results, workload_id: str, impl: str) -> str:
    micros = results.micros(workload_id, impl)
    if micros is None:
        return "n/a" if (workload_id, impl) in results.lines else MISSING
    return f"{micros:,.{2 if micros < 10 else 1 if micros < 1000 else 0}f}"


def _ratio(ours: float | None, theirs: float | None, target: float | None) -> str:
    if not ours or theirs is None:
        return MISSING
    ratio = theirs / ours
    return f"**{ratio:.2f}**" if target and ratio < target else f"{ratio:.2f}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _row(results: Results, workload: Workload) -> list[str]:
    ours = results.micros(workload.id, "opkiln")
    floor = PEER_FLOOR if workload.against else None
    return [
        f"`{workload.id}`",
        *(_time(results, workload.id, impl) for impl in NAMES),
        workload.against or MISSING,
        _ratio(ours, results.reference(workload), workload.ratio),
        f"{workload.ratio:.2f}" if workload.ratio else MISSING,
        _ratio(ours, results.faster_peer(workload.id), floor),
    ]


def _baseline_row(results: Results, workload_id: str) -> list[str]:
    impls = (BASELINE, "ort")
    ours, theirs = (results.micros(workload_id, impl) for impl in impls)
    times = (_time(results, workload_id, impl) for impl in impls)
    return [f"`{workload_id}`", *times, _ratio(ours, theirs, 1.0)]


def _hardware(results: Results) -> list[str]:
    users: dict[str, list[str]] = {}
    for impl, adapter in results.adapters.items():
        users.setdefault(adapter, []).append(NAMES.get(impl, impl))
    sentences = [f"GPU: {name} ({', '.join(impls)})." for name, impls in users.items()]
    if copy := results.micros("copy", "opkiln"):
        sentences.append(f"The copy moves {COPY_BYTES / copy / 1e3:,.0f} GB/s.")
    if first := results.micros(FIRST_RESULT, "burn"):
        sentences.append(f"burn's first `matmul` result takes {first / 1e6:.1f} s.")
    return sentences


def _notes(results: Results, ids: list[str]) -> list[str]:
    return [
        f"- `{workload_id}`, {NAMES.get(impl, impl)}: {text}"
        for workload_id in ids
        for impl in (*NAMES, BASELINE)
        if (line := results.lines.get((workload_id, impl)))
        and (text := line.get("error") or line.get("note"))
    ]


def markdown(results: Results, selected: list[Workload]) -> str:
    ids = [workload.id for workload in selected]
    header = ["Workload", *NAMES.values(), "Reference", "Ratio", "Target", "To peer"]
    blocks = [
        " ".join(_hardware(results)),
        LEGEND,
        _table(header, [_row(results, workload) for workload in selected]),
    ]
    baseline = [
        _baseline_row(results, workload_id)
        for workload_id in ids
        if workload_id in BASELINE_IDS and (workload_id, BASELINE) in results.lines
    ]
    if baseline:
        blocks += [
            "With no optional feature but f16, the target is 1:",
            _table(["Workload", "opkiln", NAMES["ort"], "Ratio"], baseline),
        ]
    blocks.append("\n".join(_notes(results, ids)))
    return "\n\n".join(block for block in blocks if block) + "\n"
