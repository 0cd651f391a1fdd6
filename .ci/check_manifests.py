"""Keeps the manifests and skeletons readable: short expressions, no spliced vector types, declared parameters."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
LONGEST = 80
# Keys whose strings are prose or names.
PLAIN = {"description", "provenance", "parameters", "extends", "attributes", "typeConstraints", "typeDefaults"}
PLAIN |= {"name", "domain", "id", "use", "shader", "onnx", "host", "layout", "view", "inPlace", "requires", "type"}
PLAIN |= {"arg", "scratch", "fault", "buffer", "default", "axes"}
BUILT_IN = {"if", "else", "and", "or", "not", "in", "true", "false", "index", "device", "attrs", "tunables", "values"}
BUILT_IN |= {"shapes", "ranks", "present", "inPlace", "dtypes", "tensorDtypes", "logicalDtypes", "repeat"}


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def expressions(part: Any, key: str = "") -> Iterator[str]:
    if key in ("checks", "limits"):
        yield from part
    elif key in ("elementType", "dtype"):
        yield from re.findall(r"\$(\w+)", part)
    elif key == "graph":
        # A call can't be made in steps, so each of its arguments counts alone.
        yield from (argument for call in strings(part) for argument in call.split(", "))
    elif key == "derive":
        yield from strings(part)
    elif isinstance(part, dict):
        for own, value in part.items():
            if value is not None and (own not in PLAIN or key == "params"):
                yield from expressions(value, "bindings" if key == "bindings" and isinstance(value, list) else own)
    elif isinstance(part, list):
        for item in part:
            if not (key == "bindings" and isinstance(item, str)):
                yield from expressions(item)
    elif isinstance(part, str):
        yield part


def names(part: Any) -> Iterator[str]:
    """What a file derives anywhere, or declares as a parameter."""
    if isinstance(part, dict):
        yield from [*part.get("derive", ()), *part.get("parameters", ())]
    if isinstance(part, (list, dict)):
        for item in part.values() if isinstance(part, dict) else part:
            yield from names(item)


def known(manifest: Any) -> set[str]:
    skeletons = (json.loads((ROOT / "templates" / name).read_text()) for name in strings(manifest.get("extends")))
    return set(names(manifest)).union(*map(known, skeletons))


def faults(path: Path) -> Iterator[str]:
    manifest = json.loads(path.read_text())
    defined = known(manifest) | BUILT_IN
    for text in expressions(manifest):
        if len(text) > LONGEST:
            yield f"`{text}` is over {LONGEST} characters: name a step of it"
        if re.search(r"'vec[^']*' *~", text):
            yield f"`{text}` splices a vector type: use a binding's `width`, or `vectorType`"
        if path.name != "manifest.json":
            used = set(re.findall(r"(?<![.\w])[A-Za-z_]\w*\b(?!\()", re.sub(r"'[^']*'", "", text)))
            yield from (f"`{name}` is neither derived nor among the `parameters`" for name in sorted(used - defined))


def main() -> None:
    paths = sorted([*ROOT.glob("ops/*/*/manifest.json"), *ROOT.glob("templates/**/*.json")])
    found = [f"{path.relative_to(ROOT)}: {fault}" for path in paths for fault in faults(path)]
    if found:
        sys.exit("\n".join(found))
    print(f"{len(paths)} manifests and skeletons are in good style")


if __name__ == "__main__":
    main()
