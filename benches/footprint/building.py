"""Builds the crates in this folder, in release and on two cores."""

import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Build:
    seconds: float
    binary: bytes
    output: bytes
    # The generated kernels that the binary holds, of all that were generated.
    linked: list[bytes]
    generated: int


def prepare() -> None:
    """Fetches the versions that the library is tested with."""
    shutil.copy(HERE.parents[1] / "Cargo.lock", HERE)
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=HERE, check=True)


def build(target: Path, package: str, features: str = "") -> Build:
    command = ["cargo", "build", "--quiet", "--release", "--jobs=2", "-p", package, f"--features={features}"]
    start = time.perf_counter()
    subprocess.run([*command, "--target-dir", str(target)], cwd=HERE, check=True)
    seconds = time.perf_counter() - start
    program = target / "stripped"
    subprocess.run(["strip", "-o", program, target / "release" / package], check=True)
    binary, kernels = program.read_bytes(), [path.read_bytes() for path in target.glob("**/out/**/wgsl/*")]
    linked = [kernel for kernel in kernels if kernel in binary]
    return Build(seconds, binary, subprocess.check_output([program]), linked, len(kernels))


def run_build_script(target: Path) -> int:
    """Compiles with-model's model again, and gives the most bytes of memory that this took."""
    (script,) = target.glob("release/build/with-model-*/build-script-build")
    with tempfile.TemporaryDirectory() as out:
        variables = os.environ | {"OUT_DIR": out, "DEP_OPKILN_ROOT": str(HERE.parents[1])}
        _, status, usage = os.wait4(subprocess.Popen([script], env=variables, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        raise SystemExit("the build script failed")
    return usage.ru_maxrss * 1024
