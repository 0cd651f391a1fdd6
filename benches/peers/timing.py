"""The timing method and the output that the Python peers share.

burn/src/timing.rs follows the same method.
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import workloads
from workloads import Workload

WARM_UPS = 3
# An idle GPU lowers its clock, and takes a while under load to raise it again.
WAKING_SECONDS = 0.5
BATCHES = 5
BATCH_SECONDS = 0.04
# Below this, the host's work for each call may hide the kernel's time.
SHORT_MICROS = 100.0
# Where the peers set the target, they get the benefit of the doubt for longer.
SHORT_REFERENCE_MICROS = 1000.0
RECORDED_CALLS = 32
# These may launch a kernel for each step, so the host can hide their time at any length.
MANY_KERNELS = {"LSTM", "GRU", "RNN"}

Action = Callable[[], object]


class UnsupportedError(Exception):
    """The peer cannot run this workload."""


@dataclass(frozen=True)
class Timing:
    micros: float
    note: str = ""


def median_micros(call: Action, wait: Action) -> float:
    """Microseconds per call: the median of several batches, each ending in a wait."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    seconds = [batch(1) for _ in range(WARM_UPS)][-1]
    # A lone call's time is mostly the wait, so earlier batches size the timed ones.
    awake = time.perf_counter() + WAKING_SECONDS
    while time.perf_counter() < awake:
        seconds = batch(math.ceil(BATCH_SECONDS / seconds))
    calls = math.ceil(BATCH_SECONDS / seconds)
    return statistics.median(batch(calls) for _ in range(BATCHES)) * 1e6


def worth_replaying(workload: Workload, micros: float) -> bool:
    short = SHORT_REFERENCE_MICROS if workload.against == "peers" else SHORT_MICROS
    if workload.op in MANY_KERNELS:
        return True
    # The cost of issuing calls is what `chain` measures, so it is never replayed.
    return micros < short and workload.ops == 1


def calls_to_record(micros: float) -> int:
    """A call that fills a batch by itself gains nothing from more than one beside it."""
    return 2 if micros > BATCH_SECONDS * 1e6 else RECORDED_CALLS


def reason(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def fastest(outcomes: dict[str, float | str]) -> Timing:
    """The best of several ways to run a workload, each a time or why it failed."""
    note = "; ".join(
        f"{way}: {outcome}" if isinstance(outcome, str) else f"{way}: {outcome:.1f} µs"
        for way, outcome in outcomes.items()
    )
    times = [outcome for outcome in outcomes.values() if not isinstance(outcome, str)]
    if not times:
        raise UnsupportedError(note)
    return Timing(min(times), note if len(outcomes) > 1 else "")


def selected_workloads(description: str | None) -> list[Workload]:
    parser = argparse.ArgumentParser(description=description)
    workloads.add_arguments(parser)
    arguments = parser.parse_intermixed_args()
    return workloads.select(arguments.workloads, arguments.ids)


def report(
    impl: str,
    adapter: str,
    selected: list[Workload],
    measure: Callable[[Workload], Timing],
) -> None:
    """Prints the adapter, then each workload's time or why there is none."""
    print(json.dumps({"impl": impl, "adapter": adapter}), flush=True)
    for workload in selected:
        start = time.perf_counter()
        line: dict[str, object] = {"id": workload.id, "impl": impl}
        try:
            timing = measure(workload)
        except Exception as error:  # noqa: BLE001 (the peers' errors share no base)
            line["error"] = reason(error)
        else:
            line["micros"] = round(timing.micros, 3)
            if timing.note:
                line["note"] = timing.note
        print(json.dumps(line), flush=True)
        seconds = time.perf_counter() - start
        print(f"{impl}: {workload.id} took {seconds:.1f}s", file=sys.stderr)
