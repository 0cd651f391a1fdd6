"""Lists the public items in rustdoc's pages, with their signatures: list_api.py CRATE_FOLDER..."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import html

HEADER = "*[@class='code-header']"
# Where a page has the impls that were written or derived, and the automatic ones.
WRITTEN = (
    "//*[@id='trait-implementations-list' or @id='implementors-list'] | //*[@id='foreign-impls']/following-sibling::*"
)
AUTOMATIC = "//*[@id='synthetic-implementations-list']"


def text(element: Any) -> str:
    """On one line, however rustdoc wrapped or folded it."""
    for fold in element.xpath(".//summary"):
        fold.drop_tree()
    for block in element.xpath(".//div"):
        block.text, block.tail = f" {block.text or ''}", f" {block.tail or ''}"
    line = " ".join(re.sub(r"// (Required|Provided) methods?|ⓘ", "", element.text_content()).split())
    return re.sub(r",? (?=\))|,(?= \})|,$|(?<=\() ", "", line)


def methods(page: Any) -> Iterator[str]:
    """Sorted, so that moving one between impls changes nothing."""
    impls: dict[str, list[str]] = defaultdict(list)
    for header in page.xpath(f"//*[@id='implementations-list']//{HEADER}"):
        if header.tag == "h3":
            members = impls[text(header)]
        else:
            members.append(text(header))
    for impl, members in sorted(impls.items()):
        yield impl
        yield from (f"    {member}" for member in sorted(members))


def traits(page: Any, is_trait: bool) -> Iterator[str]:
    """A type's traits share a line, and so do a trait's types."""
    written, automatic = (
        {text(header) for header in page.xpath(f"({place})//{HEADER}[self::h3]")} for place in (WRITTEN, AUTOMATIC)
    )
    impls = {impl for impl in written if "StructuralPartialEq" not in impl}
    impls |= {impl for impl in automatic if re.search(r"[ !](Send|Sync) for", impl)}
    lines = defaultdict(list)
    for head, trait, own in re.findall(r"^(impl(?:<.*?>)?) (.*) for (.*)$", "\n".join(sorted(impls)), re.MULTILINE):
        around, item = ((f"{head} {trait} for ", ""), own) if is_trait else ((f"{head} ", f" for {own}"), trait)
        lines[around].append(item)
    yield from (before + ", ".join(items) + after for (before, after), items in lines.items())


def associated_types(page: Any) -> Iterator[str]:
    """A program can name these, so their values are part of the API."""
    lines = set()
    for header in page.xpath(f"({WRITTEN})//{HEADER}"):
        if header.tag == "h3":
            impl = text(header)
        elif text(header).startswith("type "):
            lines.add(f"{impl} {{ {text(header)} }}")
    yield from sorted(lines)


def listing(crate: Path) -> Iterator[str]:
    for index in sorted(crate.rglob("index.html")):
        module = "::".join(index.parent.relative_to(crate.parent).parts)
        yield from (
            f"{module}: {text(use)}" for use in html.parse(index).xpath("//*[contains(@class, 'reexports')]/dt")
        )
    links = html.parse(crate / "all.html").xpath("//ul[@class='all-items']//a")
    for name, path in sorted((link.text_content(), crate / link.get("href")) for link in links):
        page = html.parse(path)
        declaration = page.xpath("//pre[contains(@class, 'item-decl')]")[0]
        yield f"{crate.name}::{name}: {text(declaration)}"
        members = [*methods(page), *traits(page, path.name.startswith("trait.")), *associated_types(page)]
        yield from (f"    {line}" for line in members)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        print(*listing(Path(folder)), sep="\n")
