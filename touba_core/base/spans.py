"""Positions in source text: spans and offsets, and anchors that name a place in another declaration."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from touba_core.base.refs import Ref


class Spanned(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


class Span(NamedTuple):
    """A range of code points, counted from the start of a chunk so that it holds wherever the chunk moves."""

    start: int
    end: int

    @classmethod
    def of(cls, spanned: Spanned) -> Span:
        return cls(spanned.start, spanned.end)


class FileSpan(NamedTuple):
    """A range of code points, counted from the start of a file."""

    path: Path
    start: int
    end: int


class FileOffset(NamedTuple):
    path: Path
    offset: int


class Member(NamedTuple):
    """A field of a record, a member of an enum or a parameter of a callable."""

    owner: Ref
    name: str


class Site(NamedTuple):
    """The first place where a declaration refers to `target` in a given role."""

    role: Literal["value", "field", "call", "uses", "caller", "read", "write"]
    target: Ref


class Mention(NamedTuple):
    owner: Ref
    site: Site


class InItem(NamedTuple):
    """A span outside any `do` block, in the file's top-level item of that number."""

    path: Path
    ordinal: int
    span: Span


# A place in another declaration is given by name. It then survives edits that move that declaration,
# and the diagnostic that holds it need not be computed again.
Anchor = Ref | Member | Mention | InItem
