"""Runs the benchmark programs, and accounts for every workload that they were given."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from results import FIRST_RESULT, Line, parse

ROOT = Path(__file__).resolve().parents[2]


class Run:
    """One process, run in the repository's root, that yields its JSON lines."""

    def __init__(self, command: list[str], patience: float | None = None) -> None:
        self.command = command
        # The longest silence after the first line. Before that, cargo may be building.
        self.patience = patience
        self.ending = ""

    def __iter__(self) -> Iterator[Line]:
        try:
            process = subprocess.Popen(
                self.command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8"
            )
        except OSError as error:
            self.ending = f"the program did not start: {error.strerror}"
            return

        def stop() -> None:
            self.ending = f"stopped after {self.patience:g} s without a result"
            process.kill()

        timer = None
        with process:
            for text in process.stdout or ():
                if (line := parse(text)) is None:
                    sys.stderr.write(text)
                    continue
                if timer:
                    timer.cancel()
                if self.patience:
                    timer = threading.Timer(self.patience, stop)
                    timer.daemon = True
                    timer.start()
                yield line
        if timer:
            timer.cancel()
        status = process.returncode
        self.ending = self.ending or f"no result; the program's exit status is {status}"


def peer(
    impl: str, command: list[str], ids: list[str], patience: float
) -> Iterator[Line]:
    """A peer runs its ids in order, so after a crash or a hang it resumes at the next."""
    pending = list(ids)
    while pending:
        words = [f"--{each}" if each == FIRST_RESULT else each for each in pending]
        run, started = Run([*command, *words], patience), False
        for line in run:
            started = True
            if line.get("id") in pending:
                pending.remove(line["id"])
            yield line
        lost = pending[:1] if started else pending
        yield from ({"id": each, "impl": impl, "error": run.ending} for each in lost)
        pending = pending[len(lost) :]


def opkiln(impl: str, command: list[str], expected: list[str]) -> Iterator[Line]:
    run, seen = Run(command), set()
    for line in run:
        seen.add(line.get("id"))
        yield line
    for each in expected:
        if each not in seen:
            yield {"id": each, "impl": impl, "error": run.ending}
