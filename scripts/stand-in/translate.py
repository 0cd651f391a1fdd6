#!/usr/bin/env python3
"""Reads a kernel's WGSL, translates it to MSL with naga, builds that with clang, and prints the program's path.

`check` sets the environment. Programs are kept by the hash of what they are made from, beside their sources.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
COMMON = ["-std=c++20", "-march=native", "-fno-exceptions", "-fno-strict-aliasing", "-fwrapv", "-w", f"-I{HERE}"]
# Scalar code, all in one function. Forced inlining would come before the optimiser, and hide what it does to callees.
AS_FOR_A_GPU = ["-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-inline-threshold=100000"]
FLAGS = {
    # x86's own estimates of reciprocals are NaN at zero and infinity, which says nothing of a GPU.
    "fast-math": ["-O2", "-ffast-math", "-mrecip=none", *AS_FOR_A_GPU],
    # Only the sanitiser's calls are wanted. device.cpp takes the place of its library.
    "workgroup": [
        *("-O1", "-fsanitize=thread", "-fno-sanitize-thread-func-entry-exit"),
        *("-mllvm", "-tsan-instrument-read-before-write"),
    ],
}
BUILTINS = {
    "threadgroup_position_in_grid": "metal::uint3(self.group[0], self.group[1], self.group[2])",
    "thread_index_in_threadgroup": "self.index",
    "simdgroup_index_in_threadgroup": "self.subgroup",
    "thread_index_in_simdgroup": "self.lane",
    "threads_per_simdgroup": "self.subgroup_size",
    "simdgroups_per_threadgroup": "self.subgroups",
}
ENTRY = re.compile(r"\[\[max_total_threads_per_threadgroup\((\d+)\)\]\] kernel void main_\(\n(.*?)\n\) \{\n", re.DOTALL)
BINDING = re.compile(r"@binding\((\d+)\) var<[^>]*> (\w+): ([^;]+);")
UNSIZED = re.compile(r"array<[^,]*>")
PARAMETER = re.compile(r"[, ] (device|constant|threadgroup)? ?([\w:]+)(?: const)?&? (\w+)(?: \[\[(\w+).*)?")


def to_msl(wgsl: str) -> str:
    return subprocess.check_output([os.environ["STAND_IN_BACKENDS"], "--msl"], input=wgsl, text=True)


def to_cpp(msl: str) -> str:
    """Rewrites what C++ spells differently: literals, swizzles and attributes. No arithmetic changes."""
    text = re.sub(r"#include .*|\[\[[a-z].*?\]\]", "", msl)
    text = re.sub(r"\b(\d+\.\d+)h\b", r"half(\1f)", text)
    text = re.sub(r"\b(\d+\.\d+(?:e-?\d+)?)\b(?![.\w])", r"\1f", text)
    return re.sub(r"\.([xyzw]{2,4})\b", lambda m: f".swizzle<{','.join(str('xyzw'.index(c)) for c in m[1])}>()", text)


def program_source(wgsl: str, msl: str) -> str:
    """The kernel, and the `description` and `invoke` that device.h declares."""
    entry = ENTRY.search(msl)
    assert entry, "naga wrote no entry point"
    bindings = BINDING.findall(wgsl)
    numbers = {name.rstrip("_"): number for number, name, _ in bindings}
    sizes = [f"sizes[{number}]" for number, _, kind in bindings if UNSIZED.fullmatch(kind)]
    assert len(sizes) == len(re.findall(r"^    uint size\d+;", msl, re.MULTILINE)), "naga dropped a buffer's size"
    arguments: list[str] = []
    variables: list[str] = []
    for line in entry[2].splitlines():
        parameter = PARAMETER.fullmatch(line)
        assert parameter, line
        space, kind, name, attribute = parameter.groups()
        if kind == "_mslBufferSizes":
            arguments.append(f"{kind}{{{', '.join(sizes)}}}")
        elif space == "threadgroup":
            arguments.append(f"*({kind}*)(shared + {len(variables)} * VARIABLE_BYTES)")
            variables.append(f'{{"{name}", sizeof({kind})}}')
        elif space:
            number = numbers[name if name in numbers else re.sub(r"_\d*$", "", name)]
            arguments.append(f"*({kind}*)buffers[{number}]")
        else:
            arguments.append(BUILTINS[attribute])
    label = wgsl.splitlines()[0].removeprefix("// ")
    waits = int("threadgroup_barrier" in msl or "simd_" in msl)
    return f"""#include "metal.h"
namespace {{
{to_cpp(msl)}
}}
const Kernel description = {{"{label}", {entry[1]}, {waits}, {len(variables)}, {{{", ".join(variables)}}}}};
void invoke(const Invocation& self, char* const* buffers, const unsigned* sizes, char* shared) {{
    main_({", ".join(arguments)});
}}
"""


def build(wgsl: str) -> Path:
    clang, kept, flags = os.environ["CLANG"], Path(os.environ["STAND_IN_FOLDER"]), FLAGS[os.environ["STAND_IN_MODE"]]
    tools = b"".join((HERE / name).read_bytes() for name in ["metal.h", "device.h", "device.cpp", "translate.py"])
    # The first line is a label, which may name any of the ops that share the kernel.
    program = kept / hashlib.sha256(wgsl.partition("\n")[2].encode() + clang.encode() + tools).hexdigest()[:20]
    if not program.exists():
        with tempfile.TemporaryDirectory(dir=kept) as name:
            folder, source = Path(name), program.with_suffix(".cpp")
            (folder / "kernel.cpp").write_text(program_source(wgsl, to_msl(wgsl)))
            (folder / "kernel.cpp").replace(source)
            subprocess.run([clang, *COMMON, *flags, "-c", source, "-o", folder / "kernel.o"], check=True)
            # Linking with fast math also flushes subnormals, as Apple's GPUs do.
            link = [clang, *(flag for flag in flags if flag == "-ffast-math")]
            subprocess.run([*link, "kernel.o", kept / "device.o", "-lm", "-o", "program"], cwd=folder, check=True)
            (folder / "program").replace(program)
    return program


def main() -> None:
    wgsl = sys.stdin.read()
    try:
        print(build(wgsl))
    except Exception:
        # The runtime takes this for a driver's refusal, and tries another variant. So it would go unseen.
        with open(os.environ["STAND_IN_FINDINGS"], "a") as findings:
            print(wgsl.splitlines()[0].removeprefix("// "), "can't be built", sep=": ", file=findings)
        raise


if __name__ == "__main__":
    main()
