"""Fails if today's API lacks anything that a release had: check_api.py RELEASED_LISTING TODAYS_LISTING

A released line must still be there, but for changes that no caller can notice: more members in a list of impls or in a
non-exhaustive enum, a future for an `async fn`, and a bound that the old one implies.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# A comma that no bracket encloses.
COMMA = re.compile(r", (?![^<(]*[>)])")
BOUND = re.compile(r"(\b[A-Z]\d?: |: impl )(\w+)")
# An item's path, the impl that the line is in, and the line.
Fact = tuple[str, str, str]


def atoms(line: str, name: str) -> list[str]:
    """The line in one spelling, and once for each member of its list."""
    line = re.sub(r"async (fn .*) -> (.*)", r"\1 -> impl Future<Output = \2>", re.sub(r"\bSelf\b", name, line))
    if found := re.fullmatch(r"(#\[non_exhaustive\] .*?) \{ (.*) \}", line):
        return [f"{found[1]} {{ {own} }}" for own in COMMA.split(found[2]) if "private fields" not in own] + [found[1]]
    if found := re.fullmatch(r"(impl(?:<.*?>)?) ([^{]*) for ([^{]*)", line):
        traits, types = COMMA.split(found[2]), COMMA.split(found[3])
        return [f"{found[1]} {trait} for {own}" for trait in traits for own in types]
    return [line]


def facts(listing: str) -> Iterator[Fact]:
    item = impl = ""
    for line in Path(listing).read_text().splitlines():
        if not line.startswith(" "):
            item, line = line.split(": ", 1)
        is_member = line.startswith(" " * 8)
        impl = impl if is_member else line.strip()
        yield from ((item, impl * is_member, own) for own in atoms(line.strip(), item.split("::")[-1]))


def op_of(item: str) -> str:
    """The same for an op's function, builder and module, whose traits hide the crate's."""
    found = re.match(r"opkiln::ops::((?:microsoft::|preview::|text::)?\w+)", item)
    return found[1].replace("_", "").lower() if found else ""


def without_bounds(fact: Fact) -> tuple[Fact, list[str]]:
    item, impl, line = fact
    if not line.startswith(("pub fn", "impl<")):
        return fact, []
    return (item, impl, BOUND.sub(r"\1", line)), [trait for _, trait in BOUND.findall(line)]


def implications(today: set[Fact]) -> dict[tuple[str, str], set[str]]:
    """For an op and a trait, the traits that follow from it: its supertraits, and those with a blanket impl for it."""
    follows = defaultdict(set)
    for item, _, line in today:
        if found := re.match(r"pub trait (\w+): (\w+)|impl<T: (\w+)> (\w+) for T$", line):
            narrow, wide = filter(None, found.groups())
            follows[op_of(item), narrow].add(wide)
    return follows


def lost(released: set[Fact], today: set[Fact]) -> Iterator[Fact]:
    follows, bounds_today = implications(today), dict(map(without_bounds, today))

    def implies(op: str, old: str, new: str) -> bool:
        return old == new or any(implies(op, own, new) for own in follows[op, old] | follows["", old])

    for fact in released - today:
        bare, old = without_bounds(fact)
        new = bounds_today.get(bare)
        if new is None or len(old) != len(new) or not all(map(implies, [op_of(fact[0])] * len(old), old, new)):
            yield fact


if __name__ == "__main__":
    missing = sorted(lost(set(facts(sys.argv[1])), set(facts(sys.argv[2]))))
    for item, _, line in missing:
        print(f"{item} has lost `{line}`", file=sys.stderr)
    sys.exit(bool(missing))
