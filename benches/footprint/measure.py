"""Measures clean release builds of a dependent crate, beside a hand-written wgpu program.

Run it on an idle machine: `python benches/footprint/measure.py`. It fails if a budget is missed.
"""

import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXTRA_BYTES = 300_000
TIME_RATIOS = {"bitwise": 1.5, "full": 2.5}


@dataclass(frozen=True)
class Build:
    seconds: float
    binary: bytes
    output: bytes
    # The generated kernels that the binary holds, of all that were generated.
    linked: list[bytes]
    generated: int


def build(package: str, *options: str) -> Build:
    with tempfile.TemporaryDirectory() as target:
        command = ["cargo", "build", "--quiet", "--release", "--jobs=2", "-p", package]
        start = time.perf_counter()
        subprocess.run([*command, "--target-dir", target, *options], cwd=HERE, check=True)
        seconds = time.perf_counter() - start
        program = Path(target, "release", package)
        subprocess.run(["strip", program], check=True)
        binary = program.read_bytes()
        kernels = [path.read_bytes() for path in Path(target).glob("**/opkiln/wgsl/*")]
        linked = [kernel for kernel in kernels if kernel in binary]
        output = subprocess.check_output([program])
        return Build(seconds, binary, output, linked, len(kernels))


def main() -> None:
    # The same versions as the library is tested with.
    shutil.copy(HERE.parents[1] / "Cargo.lock", HERE)
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=HERE, check=True)
    base = build("by-hand")
    print("| Program | Clean build | Ratio | Stripped size | Over | Kernels linked |")
    print("|---|---:|---:|---:|---:|---:|")
    print(f"| Hand-written | {base.seconds:.0f} s | | {len(base.binary) / 1e3:,.0f} kB | | |")
    misses = []
    for name, budget in TIME_RATIOS.items():
        ours = build("with-opkiln", *(["--features=full"] if name == "full" else []))
        ratio, extra = ours.seconds / base.seconds, len(ours.binary) - len(base.binary)
        print(
            f"| opkiln, `{name}` | {ours.seconds:.0f} s | {ratio:.2f} | {len(ours.binary) / 1e3:,.0f} kB"
            f" | {extra / 1e3:,.0f} kB | {len(ours.linked)} of {ours.generated} |",
            flush=True,
        )
        checks = {
            "the build is too slow": ratio <= budget,
            "the binary is too large": extra <= EXTRA_BYTES,
            "the result differs": ours.output == base.output,
            "another op's WGSL is linked": all(b"return ~a" in kernel for kernel in ours.linked),
        }
        misses += [f"{name}: {miss}" for miss, holds in checks.items() if not holds]
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    main()
