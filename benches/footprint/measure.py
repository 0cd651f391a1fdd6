"""Measures clean release builds of dependent crates, beside a hand-written wgpu program.

Run it on an idle machine: `python benches/footprint/measure.py [PROGRAM...]`. It fails if a budget is missed.
Each program is built twice, in turn with the others, and its shorter time counts.
The models need `pip install huggingface_hub`.
"""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from building import Build, build, prepare, run_build_script

# The most memory that compiling a model may take, beyond its file's size.
COMPILER_BYTES = 300_000_000
ROUNDS = 2


@dataclass(frozen=True)
class Program:
    package: str
    features: str
    # Against the hand-written program.
    most_ratio: float
    most_extra_bytes: float
    # A repository of Hugging Face's, and a file in it.
    model: tuple[str, str] | None = None


PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PROGRAMS = {
    "bitwise": Program("with-opkiln", "", 1.5, 130_000),
    "full": Program("with-opkiln", "full", 2, 130_000),
    "MiniLM": Program("with-model", "", 1.7, 1_000_000, ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
    "Piper": Program("with-model", "piper", 2.7, float("inf"), PIPER),
}


def measure(program: Program) -> tuple[Build, int, int]:
    """Its build, the most bytes of memory that compiling its model took, and the bytes of that file."""
    if program.model:
        from huggingface_hub import hf_hub_download

        os.environ["MODEL"] = hf_hub_download(*program.model)
    with tempfile.TemporaryDirectory() as target:
        ours = build(Path(target), program.package, program.features)
        print(f"{program.package} {program.features}: {ours.seconds:.0f} s", file=sys.stderr)
        if not program.model:
            return ours, 0, 0
        return ours, run_build_script(Path(target)), os.path.getsize(os.environ["MODEL"])


def main() -> None:
    prepare()
    programs = {"by hand": Program("by-hand", "", 1, 0)} | {name: PROGRAMS[name] for name in sys.argv[1:] or PROGRAMS}
    rounds = [{name: measure(program) for name, program in programs.items()} for _ in range(ROUNDS)]
    best = {name: min((own[name] for own in rounds), key=lambda own: own[0].seconds) for name in programs}
    (base, _, _), misses = best.pop("by hand"), []
    print("| Program | Clean build | Ratio | Stripped size | Over | Kernels linked | Compiler's memory |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    print(f"| Hand-written wgpu | {base.seconds:.0f} s | | {len(base.binary) / 1e3:,.0f} kB | | | |")
    for name, (ours, peak, size) in best.items():
        program, checks, memory = programs[name], {}, ""
        if program.model:
            memory = f"{peak / 1e6:.0f} MB, for a file of {size / 1e6:.0f}"
            checks["the compiler takes too much memory"] = peak <= size + COMPILER_BYTES
        else:
            checks["the result differs"] = ours.output == base.output
            checks["another op's WGSL is linked"] = all(b"return ~a" in kernel for kernel in ours.linked)
        ratio, extra = ours.seconds / base.seconds, len(ours.binary) - len(base.binary)
        print(
            f"| opkiln, {name} | {ours.seconds:.0f} s | {ratio:.2f} | {len(ours.binary) / 1e3:,.0f} kB"
            f" | {extra / 1e3:,.0f} kB | {len(ours.linked)} of {ours.generated:,} | {memory} |"
        )
        checks["the build is too slow"] = ratio <= program.most_ratio
        checks["the binary is too large"] = extra <= program.most_extra_bytes
        misses += [f"{name}: {miss}" for miss, holds in checks.items() if not holds]
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    main()
