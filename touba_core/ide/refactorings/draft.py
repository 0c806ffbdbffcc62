"""A change that is built up in steps, each of which edits the result of the one before."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from touba_core.base.spans import FileSpan, Span
from touba_core.ide.edits import Change, Edit, by_file, edited_text, joined, replacement
from touba_core.ide.formatting import formatting
from touba_core.project.disk import is_json
from touba_core.project.snapshot import Snapshot

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BLANKS = " \t\r\n"


class _Run(NamedTuple):
    """A stretch of the original text that no edit has touched, with its old and its new start."""

    old: int
    new: int
    length: int


@dataclass(frozen=True)
class Draft:
    before: Snapshot
    # The present text of each file that was edited or created.
    texts: Mapping[Path, str] = field(default_factory=dict)
    # A created file has no entry here.
    _kept: Mapping[Path, list[_Run]] = field(default_factory=dict)

    @classmethod
    def of(cls, snapshot: Snapshot, change: Change) -> Draft:
        assert not change.moved
        return cls(snapshot, change.created).edited(change.edits)

    @cached_property
    def after(self) -> Snapshot:
        return self.before.with_texts(self.texts) if self.texts else self.before

    @property
    def sources(self) -> list[Path]:
        """The Touba sources that were edited or created."""
        return [
            path for path in self.texts if path.suffix == ".tb" or not (path.is_absolute() or is_json(path))
        ]

    @property
    def edited_sources(self) -> list[Path]:
        """Those of the `sources` that were there before."""
        return [path for path in self.sources if not self.is_created(path)]

    def is_created(self, path: Path) -> bool:
        return path in self.texts and path not in self._kept

    def edited(self, edits: Iterable[Edit]) -> Draft:
        """The draft with more edits, whose spans are those of `after`. They get the file's line breaks."""
        grouped = by_file(replacement(self.after, *edit) for edit in edits)
        texts, kept = dict(self.texts), dict(self._kept)
        for path, found in grouped.items():
            file = self.after.source(path)
            texts[path] = edited_text(file, found)
            if not self.is_created(path):
                runs = kept.get(path, [_Run(0, 0, len(file.text))])
                for edit in reversed(found):
                    runs = list(_cut(runs, edit))
                kept[path] = runs
        return Draft(self.before, texts, kept) if grouped else self

    def new_spans(self, path: Path) -> list[Span]:
        """Where a file has new text. The span of a deletion is empty."""
        if self.is_created(path):
            return [Span(0, len(self.texts[path]))]
        return [new for _, new in self._differences(path)]

    def formatted(self) -> Draft:
        """Formats the lines with new text, and the blank lines around them and around each deletion."""
        draft = self.edited(edit for path in self.sources for edit in self._formatting(path))
        return draft.edited(edit for path in self.sources for edit in draft._last_line_break(path))

    def change(self) -> Change:
        """The smallest edits that lead from the original files to the present ones."""
        edits = []
        for path in self._kept:
            old_text, new_text = self.before.source(path).text, self.texts[path]
            for old, new in self._differences(path):
                removed, added = old_text[old.start : old.end], new_text[new.start : new.end]
                head = _shared_length(removed, added)
                tail = _shared_length(removed[head:][::-1], added[head:][::-1])
                span = FileSpan(path, old.start + head, old.end - tail)
                edits.append(Edit(span, added[head : len(added) - tail]))
        return Change(joined(edits), {path: self.texts[path] for path in self.texts if self.is_created(path)})

    def _differences(self, path: Path) -> Iterator[tuple[Span, Span]]:
        """The old and the new span of each edit, without the lines that it writes again as they were."""
        old_text, new_text = self.before.source(path).text, self.texts[path]
        old = new = 0
        for run in [*self._kept[path], _Run(len(old_text), len(new_text), 0)]:
            removed, added = _LINE.findall(old_text[old : run.old]), _LINE.findall(new_text[new : run.new])
            olds = list(accumulate(map(len, removed), initial=old))
            news = list(accumulate(map(len, added), initial=new))
            for verb, a, b, c, d in SequenceMatcher(None, removed, added).get_opcodes():
                if verb != "equal":
                    yield Span(olds[a], olds[b]), Span(news[c], news[d])
            old, new = run.old + run.length, run.new + run.length

    def _formatting(self, path: Path) -> Iterator[Edit]:
        text = self.texts[path]
        written, around = [], []
        for start, end in self.new_spans(path):
            first, last = len(text[:start].rstrip(_BLANKS)), len(text) - len(text[end:].lstrip(_BLANKS))
            around.append(FileSpan(path, max(first - 1, 0), min(last + 1, len(text))))
            if code := text[start:end].strip(_BLANKS):
                at = text.index(code, start)
                line_end = text.find("\n", at + len(code))
                written.append(Span(text.rfind("\n", 0, at) + 1, len(text) if line_end < 0 else line_end))
        for edit in formatting(self.after, path, around):
            start, end = edit.span.start, edit.span.end
            is_written = any(span.start <= start <= span.end for span in written)
            is_between_lines = "\n" in edit.text + text[start:end]
            if is_written or (is_between_lines and any(one.start <= start <= one.end for one in around)):
                yield edit

    def _last_line_break(self, path: Path) -> Iterator[Edit]:
        """Removes the last line break again if the file had none."""
        text = self.texts[path]
        original = "" if self.is_created(path) else self.before.source(path).text
        if original and not original.endswith("\n") and text.endswith("\n"):
            yield Edit(FileSpan(path, len(text.rstrip("\r\n")), len(text)), "")


def _cut(runs: list[_Run], edit: Edit) -> Iterator[_Run]:
    (_, start, end), text = edit
    for old, new, length in runs:
        if new < start:
            yield _Run(old, new, min(length, start - new))
        if (lost := max(end - new, 0)) < length:
            yield _Run(old + lost, new + lost + len(text) - (end - start), length - lost)


def _shared_length(one: str, other: str) -> int:
    """The length of the common start of two texts. It never ends inside a CRLF, read in either direction."""
    differing = (at for at, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs)
    shared = one[: next(differing, len(other))]
    is_inside = any(text[len(shared) - 1 : len(shared) + 1] in ("\r\n", "\n\r") for text in (one, other))
    return len(shared.rstrip("\r\n") if is_inside else shared)
