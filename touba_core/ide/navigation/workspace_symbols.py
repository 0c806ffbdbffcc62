"""Finds modules, declarations, fields and members of enums by a part of their name or of their ref."""

from __future__ import annotations

import re
from collections.abc import Iterator
from heapq import nsmallest
from itertools import compress, count, islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, get_args

from touba_core.base.cooperative import checkpoint, finished
from touba_core.base.refs import DeclarationKind
from touba_core.base.spans import FileSpan, Spanned
from touba_core.ide.diagnostics import workspace_files
from touba_core.ide.document_structure import Kind
from touba_core.ide.navigation.references import text_of
from touba_core.project.disk import is_json
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.outline import kind_of
from touba_core.syntax import tree

# An editor asks again at every key, so a longer list would only be slower.
MAX_SYMBOLS = 256

_KIND_WORDS = (*get_args(DeclarationKind), "module", "enum")
_QUERY = re.compile(rf"(?:(?P<kind>{'|'.join(_KIND_WORDS)})(?P<after_kind>:|\s+))?(?P<rest>.*)", re.DOTALL)


class WorkspaceSymbol(NamedTuple):
    # Editors filter the answer by the query again, so this is as qualified as the query was.
    label: str
    kind: Kind
    # A module, or a module and a declaration. A module has none.
    container: str
    span: FileSpan


class _Candidate(NamedTuple):
    name: str
    kind: Kind
    container: str
    # The ordinal of its item, and its place there. None stands for the name of that declaration.
    ordinal: int
    at: Spanned | None = None

    @property
    def ref_kind(self) -> str:
        return "type" if self.kind == "enum" else self.kind

    @property
    def is_member(self) -> bool:
        return self.kind in ("field", "member")


class _Query:
    """A parsed query, such as `Ship`, `orders.Ship`, `tool:shop.orders/Ship`, `tool:` or `tool Ship`."""

    def __init__(self, text: str) -> None:
        found = _QUERY.fullmatch(text.lstrip().strip('"'))
        assert found is not None
        self._kind, self._after_kind = found["kind"], found["after_kind"]
        self._rest: str = found["rest"].strip()
        parts: tuple[str, str, str] = self._rest.rpartition("/" if "/" in self._rest else ".")
        self._container, self._separator, self._name = parts
        # The letters of the name in order, within one name.
        letters = [re.escape(letter) for letter in self._name]
        gaps = (rf"(?:(?!{letter})[\w.])*+{letter}" for letter in letters[1:])
        self.letters = re.compile("".join([*letters[:1], *gaps]), re.IGNORECASE)

    def may_match_in(self, text: str) -> bool:
        """Whether a declaration with this text, or a member of it, can match."""
        return self._after_kind == ":" or bool(self.letters.search(text))

    def rank(self, candidate: _Candidate) -> tuple[int, int] | None:
        """How well a symbol matches, where lower is better. None if it does not match."""
        if self._kind and self._kind not in (candidate.kind, candidate.ref_kind):
            return None
        if candidate.is_member and not self._rest:
            return None
        if candidate.kind == "module":
            rank = _match_rank(self._rest, candidate.name)
            return None if rank is None else (rank, 0)
        name, container = (
            _match_rank(self._name, candidate.name),
            _match_rank(self._container, candidate.container),
        )
        # `tool:shop` is the start of a ref, as much as it is a tool with that name.
        if name is None and self._after_kind == ":" and candidate.container.startswith(self._rest):
            return _SCATTERED, 0
        return None if name is None or container is None else (name, container)

    def label(self, candidate: _Candidate) -> str:
        if self._after_kind == ":":
            return f"{self._kind}:{candidate.container}{'/' if candidate.container else ''}{candidate.name}"
        qualified = self._separator and candidate.container
        name = f"{candidate.container}{self._separator}{candidate.name}" if qualified else candidate.name
        return f"{self._kind} {name}" if self._kind else name


_SAME, _SAME_LETTERS, _START, _INSIDE, _SCATTERED = range(5)


def _match_rank(typed: str, name: str) -> int | None:
    if typed == name or not typed:
        return _SAME
    typed, name = typed.lower(), name.lower()
    if typed in name:
        return _SAME_LETTERS if typed == name else _START if name.startswith(typed) else _INSIDE
    letters = iter(name)
    return _SCATTERED if all(letter in letters for letter in typed) else None


def workspace_symbols(snapshot: Snapshot, folders: list[Path], text: str) -> list[WorkspaceSymbol]:
    """The best matches in these folders, the open files and their projects. Nothing is type-checked."""
    query, ranked = _Query(text), []
    buffers = (path for path in snapshot.files.buffers if not is_json(path))
    for path in dict.fromkeys([*workspace_files(snapshot, folders), *buffers]):
        if query.letters.search(text_of(snapshot, path)):
            for candidate in _names_in(snapshot, path, query):
                if (rank := query.rank(candidate)) is not None:
                    name = candidate.name
                    order = rank, candidate.is_member, len(name), name, candidate.container
                    ranked.append((order, path, candidate))
    return [
        WorkspaceSymbol(
            query.label(candidate),
            candidate.kind,
            candidate.container,
            _span(snapshot, path, candidate),
        )
        for _, path, candidate in nsmallest(MAX_SYMBOLS, ranked, key=lambda found: found[0])
    ]


def _names_in(snapshot: Snapshot, path: Path, query: _Query) -> Iterator[_Candidate]:
    """Reads few trees, since those of a closed file may have to be parsed again."""
    finished(snapshot.files.parsing(path))
    outline = snapshot.outline(path)
    if outline is None:
        return
    module = outline.module or path.stem
    for ordinal, line in outline.module_lines.items():
        if line.name.is_complete:
            yield _Candidate(line.name.text, "module", "", ordinal, line.name)
    for name, (ordinal, kind) in outline.declarations.items():
        if kind != "type":
            yield _Candidate(name, kind, module, ordinal)
        elif query.may_match_in(outline.chunks[ordinal].text):
            yield from _declared_by(outline.node(name), module, ordinal)
    for ordinal, node in outline.repeats.items():
        yield from _declared_by(node, module, ordinal)


def _declared_by(node: tree.Declaration, module: str, ordinal: int) -> Iterator[_Candidate]:
    is_enum, owner = isinstance(node, tree.Enum), f"{module}.{node.name.text}"
    yield _Candidate(node.name.text, "enum" if is_enum else kind_of(node), module, ordinal)
    for name in tree.member_names(node) if kind_of(node) == "type" else ():
        if name.text:
            yield _Candidate(name.text, "member" if is_enum else "field", owner, ordinal, name)


def _span(snapshot: Snapshot, path: Path, candidate: _Candidate) -> FileSpan:
    checkpoint()
    file = snapshot.source(path)
    indices = compress(count(), map(attrgetter("interface"), file.chunks))
    index = next(islice(indices, candidate.ordinal, None))
    if (at := candidate.at) is None:
        node = file.chunks[index].item
        assert isinstance(node, tree.Declaration)
        at = node.name
    return FileSpan(path, file.offsets[index] + at.start, file.offsets[index] + at.end)
