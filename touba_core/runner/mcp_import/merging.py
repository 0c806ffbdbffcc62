"""Carries the changes between two generated versions of a module into the author's copy of the first.

It is a three-way merge by name: declarations are matched by their names, and the lines in them by their first
words. So an approval stays on its tool however the lines around it change, which a merge by position cannot
promise.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from touba_core.runner.mcp_import.module_text import GENERATED_COMMENT

_STRING = r'"(?:[^"\\]|\\.)*+"'
_CODE = re.compile(rf'(?:[^"#]|{_STRING})*+')
_WORD = re.compile(rf'{_STRING}|[^\s,"]+|,')
_BOUNDS = ("format", "length", "min", "max", "default")

_Key = tuple[str, int]


class Merged(NamedTuple):
    text: str
    # The lines that both sides changed, such as "`gives` of `Pay`". The author's is now a comment.
    conflicts: list[str]
    # The declarations and lines that are gone but held edits. Each is now a comment.
    retired: list[str]


@dataclass
class _Block:
    """A line of code, with the blank and comment lines before it and the lines that are indented under it."""

    lead: list[str]
    line: str
    children: list[_Block] = field(default_factory=list)

    @property
    def code(self) -> str:
        found = _CODE.match(self.line)
        assert found
        return found[0].rstrip()

    @property
    def remark(self) -> str:
        """The comment at the end of the line, with the blanks before it."""
        return self.line[len(self.code) :]

    @property
    def words(self) -> list[str]:
        return _WORD.findall(self.code)

    @property
    def indent(self) -> str:
        return self.line[: len(self.line) - len(self.line.lstrip())]

    def lines(self) -> Iterator[str]:
        yield from self.lead
        yield self.line
        for child in self.children:
            yield from child.lines()

    def content(self) -> list[list[str]]:
        """Its code and comments without their layout."""
        return [line.split() for line in self.lines() if line.strip()]


def merged(base: str, authors: str, new: str) -> Merged:
    """Merges. `authors` has no syntax error, and its line ends and byte order mark are kept."""
    if base == new:
        return Merged(authors, [], [])
    mark = "\ufeff" if authors.startswith("\ufeff") else ""
    own, tail = _parsed(authors.removeprefix(mark))
    merge = _Merge()
    lines = merge.blocks(_parsed(base)[0], own, _parsed(new)[0], None)
    newline = "\r\n" if "\r\n" in authors else "\n"
    return Merged(mark + newline.join([*lines, *tail, ""]), merge.conflicts, merge.retired)


def _parsed(text: str) -> tuple[list[_Block], list[str]]:
    """The top-level blocks, and the lines after the last code."""
    top: list[_Block] = []
    open_blocks: list[_Block] = []
    lead: list[str] = []
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if not line.strip() or line.lstrip().startswith("#"):
            lead.append(line)
            continue
        block, lead = _Block(lead, line), []
        while open_blocks and len(open_blocks[-1].indent) >= len(block.indent):
            open_blocks.pop()
        (open_blocks[-1].children if open_blocks else top).append(block)
        open_blocks.append(block)
    return top, lead


def _keyed(blocks: Sequence[_Block], *, is_top: bool) -> dict[_Key, _Block]:
    seen: Counter[str] = Counter()
    keyed = {}
    for block in blocks:
        name = " ".join(block.words[: 2 if is_top or _is_parameter(block) else 1])
        keyed[name, seen[name]] = block
        seen[name] += 1
    return keyed


def _is_parameter(block: _Block) -> bool:
    words = block.words
    return words[:1] == ["takes"] and words[2:3] == ["as"]


class _Merge:
    def __init__(self) -> None:
        self.conflicts: list[str] = []
        self.retired: list[str] = []

    def blocks(
        self, base: Sequence[_Block], own: Sequence[_Block], new: Sequence[_Block], owner: _Block | None
    ) -> list[str]:
        were, mine, are = (_keyed(one, is_top=owner is None) for one in (base, own, new))
        order = list(mine)
        after = 0
        for key in are:
            if key in mine:
                after = order.index(key) + 1
            # A line that the author deleted stays deleted. A declaration returns, since others need it.
            elif key not in were or owner is None:
                order.insert(after, key)
                after += 1
        lines: list[str] = []
        for key in order:
            label = f"`{key[0]}` of `{owner.words[1]}`" if owner else f"`{key[0]}`"
            if key not in mine:
                lines += are[key].lines()
            elif key in are:
                lines += self._both(were.get(key), mine[key], are[key], label, owner)
            elif key not in were:
                lines += mine[key].lines()
            elif mine[key].content() != were[key].content():
                self.retired.append(label)
                lines += _comments(were[key].lead, mine[key].lead, [])
                lines += _commented(replace(mine[key], lead=[]))
        return lines

    def _both(
        self, base: _Block | None, own: _Block, new: _Block, label: str, owner: _Block | None
    ) -> list[str]:
        old_lead = base.lead if base else []
        lead = new.lead if own.lead == old_lead else _comments(old_lead, own.lead, new.lead)
        code = _code(base, own, new, owner)
        if code is None:
            self.conflicts.append(label)
            lead, code = [*lead, *_commented(_Block([], own.line))], new.code
        remark = new.remark if own.remark.strip() == (base.remark.strip() if base else "") else own.remark
        below = self.blocks(base.children if base else [], own.children, new.children, own)
        return [*lead, code + remark, *below]


def _code(base: _Block | None, own: _Block, new: _Block, owner: _Block | None) -> str | None:
    """The code of a line that both sides have, or None if their changes clash."""
    were = base.words if base else []
    if new.words in (were, own.words):
        return own.code
    if own.words == were:
        return new.code
    keyword = own.words[0]
    if owner and owner.words[0] == "type":
        return _field(were, own, new)
    if keyword in ("requires", "secrets"):
        kept = (one for one in own.words[1:] if one in new.words or one not in were)
        added = (one for one in new.words[1:] if one not in were)
        labels = [one for one in dict.fromkeys([*kept, *added]) if one != ","]
        return f"{own.indent}{keyword} {', '.join(labels)}" if labels else None
    # An author rewrites a description so that the model reads theirs, whatever the server says.
    return own.code if keyword == "description" else None


def _field(were: list[str], own: _Block, new: _Block) -> str | None:
    """Merges a field's type and each of its constraints separately."""
    versions = [_field_parts(words) for words in (were, own.words, new.words)]
    if versions[1][""] != versions[2][""]:
        return None
    words: list[str] = []
    for part in ("", *_BOUNDS):
        before, mine, theirs = (version.get(part, []) for version in versions)
        if mine not in (before, theirs) and theirs != before:
            return None
        words += theirs if mine == before else mine
    return own.indent + " ".join(words).replace(" , ", ", ")


def _field_parts(words: list[str]) -> dict[str, list[str]]:
    """A field's words by their constraint. Its name and type are under the empty key."""
    parts: dict[str, list[str]] = {"": words[:1]}
    current = ""
    for word in words[1:]:
        if word in _BOUNDS and current != "default":
            current = word
        parts.setdefault(current, []).append(word)
    return parts


def _comments(base: list[str], own: list[str], new: list[str]) -> list[str]:
    """The author's lines before some code, with the generated comments among them brought up to date."""
    if base == new:
        return own
    kept = (line for line in own if not line.lstrip().startswith(GENERATED_COMMENT))
    return [*kept, *filter(str.strip, new)]


def _commented(block: _Block) -> list[str]:
    return [f"{block.indent}# {line.removeprefix(block.indent)}".rstrip() for line in block.lines()]
