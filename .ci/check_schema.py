"""Holds codegen/manifest.schema.json to the manifests in the checkout, and to the generator."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator

ROOT = Path(__file__).parent.parent
MANIFESTS = [
    "ops/*/*/manifest.json",
    "templates/**/*.json",
    "examples/*/ops/*/manifest.json",
    "tests/*/ops/*/manifest.json",
]
MISTAKES = [
    {"nmae": "Add"},
    {"formatVersion": 2},
    {"inputs": {"x": {"host": "string"}}},
    {"typeConstraints": {"T": ["float64"]}},
    {"params": {"n": {"type": "u16", "value": 1}}},
    {"inputs": {"x": {"narrowing": "wrapping"}}},
    {"variants": [{"passes": [{"repeat": {"times": 2}, "passes": []}]}]},
    {"variants": [{"passes": [{"dispatch": {"thread": 1}}]}]},
    {"variants": [{"passes": [{"bindings": [{"arg": "x", "buffer": "read-only"}]}]}]},
]


def keys(schema: Any) -> Iterator[str]:
    """Every key that the schema allows anywhere."""
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        for part in schema.values():
            yield from keys(part)


def generator_keys() -> set[str]:
    """The generator lists the keys of each kind of object in a string."""
    paths = [*(ROOT / "codegen/src/check").glob("*.rs"), ROOT / "codegen/src/read/families.rs"]
    source = "".join(path.read_text() for path in paths)
    lists = re.findall(r'(?:only_keys\(\s*|check_keys\(op, |KEYS: &str = |ports\("\w+", )"([^"]*)"', source)
    lists += re.findall(r'NOTES: &str = "([^"]*)"', (ROOT / "codegen/src/read/dialect.rs").read_text())
    # `fields` belongs to dialect 1.0, and any object takes the next two, and families are gone before the check.
    return set(re.findall(r"[$\w]+", " ".join(lists))) - {"fields"} | {"description", "provenance", "variantFamilies"}


def main() -> None:
    schema = json.loads((ROOT / "codegen/manifest.schema.json").read_text())
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    paths = [path for pattern in MANIFESTS for path in ROOT.glob(pattern)]
    # The schema is not of dialect 1.0.
    paths = [path for path in paths if not isinstance(json.loads(path.read_text()).get("inputs"), list)]
    faults = [
        f"{path.relative_to(ROOT)}: {error.json_path}: {error.message}"
        for path in paths
        for error in validator.iter_errors(json.loads(path.read_text()))
    ]
    faults += [f"the schema accepts {mistake}" for mistake in MISTAKES if validator.is_valid(mistake)]
    faults += [
        f"only one of the schema and the generator knows `{key}`" for key in set(keys(schema)) ^ generator_keys()
    ]
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(paths)} manifests and skeletons satisfy the schema")


if __name__ == "__main__":
    main()
