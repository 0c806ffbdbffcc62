"""Bounds the memory that syntax trees take in a long-lived process, by parsing a declaration again on demand.

Trees, and the facts about their nodes, are two thirds of a checked project. Importers and the link checks
read neither. So a closed file's declarations keep only the rest, and a `TreeCache` has the trees used last.

Facts are keyed by the identity of nodes, so a tree and its facts are dropped together. Code that keeps a node
while it reads other files must keep its `Item`. For as long as that lives, the chunk gives the same tree.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from weakref import WeakKeyDictionary, ref

from touba_core.base.diagnostic import Diagnostic
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Facts, Local
from touba_core.semantics.scope import Answers
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk, parse_chunk
from touba_core.syntax.source_file import SourceFile
from touba_core.syntax.tokens import Token

# Those of about 7,000 lines, which take 6 MB with their facts.
_MAX_NODES = 40_000
# Shared, since an empty one for each declaration would take megabytes.
_NO_DIAGNOSTICS: list[Diagnostic] = []
_NO_SUGGESTIONS: dict[tuple[str, tuple[str, ...]], str | None] = {}
_NO_IMPLICIT_ARGS: dict[Token, list[Local]] = {}


class TreeHolder:
    """Owns an `EvictableChunk`'s tree once it is parsed, and the facts about that tree's nodes."""

    __slots__ = ("__weakref__", "parsed")

    def __init__(self, parsed: _Parsed | None = None) -> None:
        self.parsed = parsed


class _Parsed:
    __slots__ = ("chunk", "facts")

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        # A chunk has several while snapshots differ in what its names mean.
        self.facts: WeakKeyDictionary[Facts, Facts] = WeakKeyDictionary()

    def check(self, environment: Answers) -> Facts:
        assert isinstance(self.chunk.item, tree.Declaration)
        return check_declaration(self.chunk, self.chunk.item, environment)


class TreeCache:
    """Keeps the most recently used trees alive, up to a number of nodes."""

    def __init__(self, max_nodes: int = _MAX_NODES) -> None:
        self._max_nodes = max_nodes
        # Each with its number of nodes, the least recently used first.
        self._recent: OrderedDict[TreeHolder, int] = OrderedDict()
        self._node_count = 0
        # A thread that compiles may read a tree while the main one does.
        self.lock = threading.RLock()

    def evictable(self, file: SourceFile) -> SourceFile:
        """The same file, with the trees of its declarations given over to this cache."""
        replaced = {
            chunk: EvictableChunk(chunk, self)
            for chunk in dict.fromkeys(file.items)
            if not isinstance(chunk, EvictableChunk) and isinstance(chunk.item, tree.Declaration)
        }
        return SourceFile([replaced.get(chunk, chunk) for chunk in file.chunks]) if replaced else file

    def note_use(self, holder: TreeHolder, node_count: int) -> None:
        with self.lock:
            if holder in self._recent:
                self._recent.move_to_end(holder)
                return
            self._recent[holder] = node_count
            self._node_count += node_count
            while self._node_count > self._max_nodes and len(self._recent) > 1:
                self._node_count -= self._recent.popitem(last=False)[1]


class EvictableChunk(Chunk):
    """A declaration whose `item` and `leaves` are parsed again if they are read after their eviction."""

    __slots__ = ("_cache", "_holder")

    def __init__(self, chunk: Chunk, cache: TreeCache) -> None:
        self.text, self.interface = chunk.text, chunk.interface
        self.diagnostics = chunk.diagnostics or _NO_DIAGNOSTICS
        self.damage, self.node_count, self.line_count = chunk.damage, chunk.node_count, chunk.line_count
        self._line_starts = None
        holder = TreeHolder(_Parsed(chunk))
        self._cache, self._holder = cache, ref(holder)
        cache.note_use(holder, self.node_count)

    def holder(self) -> TreeHolder:
        """The one holder of its tree. This parses nothing."""
        with self._cache.lock:
            if (holder := self._holder()) is None:
                holder = TreeHolder()
                self._holder = ref(holder)
        return holder

    def parsed(self) -> _Parsed:
        with self._cache.lock:
            holder = self.holder()
            holder.parsed = parsed = holder.parsed or _Parsed(parse_chunk(self.text))
            self._cache.note_use(holder, self.node_count)
        return parsed

    def check(self, environment: Answers) -> Facts:
        parsed = self.parsed()
        whole = parsed.check(environment)
        facts = _EvictableFacts(whole, self)
        parsed.facts[facts] = whole
        return facts

    def __getattr__(self, name: str) -> object:
        # Python calls this for the slots that `__init__` has left empty.
        return getattr(self.parsed().chunk, name)


class _EvictableFacts(Facts):
    """Facts whose tables by node are made again, from the recorded lookups, for each parse of their chunk."""

    __slots__ = ("__weakref__", "_chunk")

    def __init__(self, whole: Facts, chunk: EvictableChunk) -> None:
        self.lookups, self.symbol = whole.lookups, whole.symbol
        self.diagnostics, self.references = whole.diagnostics or _NO_DIAGNOSTICS, whole.references
        self._chunk = chunk
        self.lookups.suggestions = self.lookups.suggestions or _NO_SUGGESTIONS
        # A rename reads this of every declaration, and few have any.
        if not whole.implicit_args:
            self.implicit_args = _NO_IMPLICIT_ARGS

    def __getattr__(self, name: str) -> object:
        parsed = self._chunk.parsed()
        if (whole := parsed.facts.get(self)) is None:
            whole = parsed.facts.setdefault(self, parsed.check(self.lookups))
        return getattr(whole, name)
