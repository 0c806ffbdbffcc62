"""Ways to say where something is."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, cast, get_args

DeclarationKind = Literal[
    "constant", "type", "memory", "function", "tool", "skill", "agent", "strategy", "trigger"
]
MODULE_PATTERN = r"[a-z_]\w*+(?:\.[a-z_]\w*+)*+"
REF_PATTERN = re.compile(
    rf"\b({'|'.join(get_args(DeclarationKind))}):({MODULE_PATTERN})/([A-Z]\w*+)", re.ASCII
)


class Spanned(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


class Span(NamedTuple):
    """Code points counted from the start of a chunk, so that it holds wherever the chunk moves."""

    start: int
    end: int

    @classmethod
    def of(cls, spanned: Spanned) -> Span:
        return cls(spanned.start, spanned.end)


class FileSpan(NamedTuple):
    """Code points counted from the start of a file."""

    path: Path
    start: int
    end: int


class FileOffset(NamedTuple):
    path: Path
    offset: int


class Ref(NamedTuple):
    """The identity of a declaration. Importing it does not change it."""

    kind: DeclarationKind
    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.module}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> Ref | None:
        found = REF_PATTERN.fullmatch(text)
        return found and cls(cast(DeclarationKind, found[1]), found[2], found[3])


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
# and the diagnostic that holds it need not be worked out again.
Anchor = Ref | Member | Mention | InItem
