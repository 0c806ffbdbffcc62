"""Reads the examples and tables of the pages that teach the language."""

import re
from pathlib import Path

from touba_core.cli.explain.manual import pages

FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
_STARTS_ITEM = re.compile(r"(?m)^(?=[a-z])")
_HEADER_ORDER = ("module", "import", "limits")


def blocks(page, language):
    return [text for kind, text in FENCE.findall(pages()[page].text) if kind == language]


def rows(page):
    return [row for section in pages()[page].sections for row in section.rows()]


def code_in(text):
    return re.findall(r"`([^`\n]+)`", text)


def merged(*sources):
    """One module's text from its pieces. A declaration replaces an earlier one of the same name."""
    items = {item.partition("\n")[0]: item for source in sources for item in _STARTS_ITEM.split(source)[1:]}
    rank = {word: index for index, word in enumerate(_HEADER_ORDER)}
    ordered = sorted(items.values(), key=lambda item: rank.get(item.split()[0], len(rank)))
    return re.sub(
        r"(?m)^(import .*\n)\n(?=import )", r"\1", "\n".join(f"{item.rstrip()}\n" for item in ordered)
    )


def fixture(files):
    """The files as `tests.support` takes them. The first is the entry."""
    return "".join(f"# file: {Path(name).as_posix()}\n{text}" for name, text in files.items())
