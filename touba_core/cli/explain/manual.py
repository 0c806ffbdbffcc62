"""The pages of `docs/` as `touba explain` reads them: their sections, their entries for codes, their links.

An entry is a `### Code` section of `diagnostics.md`, or a row of a table that is headed `Code`, `Cause` and
`What to do` on any page. So a code is explained once, next to its subject.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[2]
_DIAGNOSTICS = "diagnostics"

_FENCE = r"^(?P<fence> *`{3,}).*\n(?s:.*?)^(?P=fence) *$"
_FENCE_OR_HEADING = re.compile(rf"{_FENCE}|^(?P<level>#+) (?P<title>.+)$", re.MULTILINE)
_CODE_OR_LINK = re.compile(
    rf"{_FENCE}|`[^`]+`|(?P<image>!?)\[(?P<text>(?:`[^`]*`|[^][`])*)\]\((?P<target>[^)\s]+)\)", re.MULTILINE
)
_TABLE = re.compile(r"^(\|.*\|)\n\|[-| :]+\|\n((?:\|.*\|(?:\n|\Z))+)", re.MULTILINE)


class Section(NamedTuple):
    """A heading, with the text under it and its subsections."""

    level: int
    title: str
    text: str
    # The part of `text` that is neither the heading nor a subsection.
    body: str

    @property
    def anchor(self) -> str:
        """What follows `#` in a link to it, by GitHub's rule."""
        return re.sub(r"[^\w\- ]", "", self.title.lower()).replace(" ", "-")

    def rows(self) -> Iterator[dict[str, str]]:
        """The rows of its own tables, each by the titles of the columns."""
        for header, rows in _TABLE.findall(self.body):
            for row in rows.splitlines():
                yield dict(zip(_cells(header), _cells(row), strict=False))


def _cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


class Entry(NamedTuple):
    """What one page says about a code. Some codes have one entry as a diagnostic and one as a run's error."""

    code: str
    page: Page
    # The titles of the page and of its chapter, which say what kind of code it is.
    place: str
    text: str


class Page:
    """One Markdown file of the manual."""

    def __init__(self, name: str, text: str, folder: str = ".") -> None:
        self.name = name
        self.text = text
        # Relative to `docs/`. The page's links start here.
        self.folder = folder

    @cached_property
    def sections(self) -> list[Section]:
        """In the page's order. The first is the whole page."""
        headings = [found for found in _FENCE_OR_HEADING.finditer(self.text) if found["level"]]
        starts = [*((len(found["level"]), found.start()) for found in headings), (0, len(self.text))]
        sections = []
        for index, heading in enumerate(headings):
            level, start = starts[index]
            end = next(offset for other, offset in starts[index + 1 :] if other <= level)
            body = self.text[heading.end() : starts[index + 1][1]]
            sections.append(Section(level, heading["title"], self.text[start:end], body.strip()))
        return sections

    def entries(self) -> Iterator[Entry]:
        place = ""
        for section in self.sections:
            if section.level <= 2:
                place = ": ".join(dict.fromkeys((self.sections[0].title, section.title)))
            elif self.name == _DIAGNOSTICS:
                yield Entry(section.title, self, place, section.body)
            for row in section.rows():
                if row.keys() >= {"Code", "Cause", "What to do"}:
                    for code in re.findall(r"`(\w+)`", row["Code"]):
                        yield Entry(code, self, place, _row_in_prose(row))


def _row_in_prose(row: Mapping[str, str]) -> str:
    severity = f"**{row['Severity'].capitalize()}.** " if "Severity" in row else ""
    return f"{severity}{_sentence(row['Cause'])}\n\n**What to do:** {_sentence(row['What to do'])}"


def _sentence(cell: str) -> str:
    return cell[:1].upper() + cell[1:].removesuffix(".") + "."


@cache
def pages() -> dict[str, Page]:
    """Every page, by its file's name without `.md`, which is unique across the folders."""
    # A wheel has them inside the package.
    folder = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parent / "docs"
    return {
        path.stem: Page(path.stem, path.read_text("utf-8-sig"), path.parent.relative_to(folder).as_posix())
        for path in sorted(folder.rglob("*.md"), key=lambda path: path.stem)
    }


@cache
def entries() -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for page in pages().values():
        for entry in page.entries():
            found.setdefault(entry.code, []).append(entry)
    return found


def with_links_as_commands(text: str, page: Page, command: str) -> str:
    """Rewrites the links in a part of a page for a reader who has no files to follow them to.

    `command` is how that reader runs `touba explain`.
    """
    printed = {section.anchor for section in Page(page.name, text).sections}

    def rewritten(found: re.Match[str]) -> str:
        label, target = found["text"], found["target"]
        if target is None or "://" in target:
            return found[0]
        if found["image"]:
            return f"(A picture: {label})"
        path, _, anchor = target.partition("#")
        name = posixpath.basename(path).removesuffix(".md") or page.name
        in_source = posixpath.normpath(f"docs/{page.folder}/{path}")
        if name not in pages() or (path and not in_source.startswith("docs/")):
            return f"{label} (`{in_source}` in the source)"
        if name == page.name and anchor in printed:
            return label
        is_code = label.strip("`") in entries()
        arguments = label.strip("`") if is_code else f"{name} {anchor}".strip()
        return f"`{command} {arguments}`" if label == f"{name}.md" else f"{label} (`{command} {arguments}`)"

    return _CODE_OR_LINK.sub(rewritten, text)
