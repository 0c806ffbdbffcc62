"""Matches the declarations that have gone from one version with those that are new in the next.

A match only decides what is compared with what, so a wrong one cannot hide a change. Tools are the exception:
what a tool does is not in the program, so two are matched only on evidence that they are one.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.authority.shapes import Shape, parameters_of
from touba_core.base.refs import name_of, ref_kind
from touba_core.manifest.model import Manifest

# The share of their words that two edited declarations must have in common.
_MIN_SIMILARITY = 0.7
_MAX_PAIRS_MEASURED = 2500
_WORD = re.compile(r'"(?!kind"|id"|\w+_refs?"|\w+_id"|node:|graph:|expr)[^"]+"')


class Declared(NamedTuple):
    definition: air.Definition
    shape: Shape

    @property
    def prose(self) -> str:
        """Its description and responsibility, without its own name."""
        texts = (getattr(self.definition, key, None) or "" for key in ("description", "responsibility"))
        return "\n".join(texts).replace(self.definition.name, "").strip()


class Side(NamedTuple):
    """What one version has for matching."""

    # Those of the changed files, in the order of the sources.
    declared: Mapping[str, Declared]
    # The refs of the whole project.
    refs: Collection[str]
    # In the same order on both sides, with None where only the other side has one.
    manifests: Sequence[Manifest | None]
    # The entries that the project file declares, in its order.
    entries: Sequence[str]


def match_declarations(old: Side, new: Side) -> dict[str, str]:
    """Maps the old ref of each renamed or moved declaration to its new one."""
    return _Matcher(old, new).matched()


def renamed_members(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """The new name of each renamed field, parameter or enum member.

    If as many names are new as are gone, they are matched in order.
    """
    gone, added = [name for name in old if name not in new], [name for name in new if name not in old]
    return dict(zip(gone, added, strict=True)) if len(gone) == len(added) else {}


_Key = Callable[[Side, str], Hashable | None]


class _Matcher:
    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new = old, new
        self._gone = {ref: None for ref in old.declared if ref not in new.refs}
        self._added = {ref: None for ref in new.declared if ref not in old.refs}
        self._renames: dict[str, str] = {}
        self._handler_uses = Counter(
            (side is old, index, binding.handler.model_dump_json())
            for side in (old, new)
            for index, manifest in enumerate(side.manifests)
            for binding in (manifest.bindings.values() if manifest else ())
        )

    def matched(self) -> dict[str, str]:
        # From the strongest evidence to the weakest.
        keys = self._name, self._own_handler, self._shape_and_prose
        for key in (*keys, self._described_signature, self._described_types):
            self._match_by(key)
        self._match_in_order(self._old.entries, self._new.entries)
        self._match_by_use()
        self._match_by(self._shape)
        self._match_similar()
        self._match_by_use()
        return self._renames

    def _match(self, old: str, new: str) -> None:
        self._renames[old] = new
        del self._gone[old], self._added[new]

    def _match_by(self, key: _Key) -> None:
        """Matches those with the same key, in the order of the sources, if each side has as many."""
        groups: dict[Hashable, tuple[list[str], list[str]]] = {}
        for index, (side, refs) in enumerate([(self._old, self._gone), (self._new, self._added)]):
            for ref in refs:
                if (value := key(side, ref)) is not None:
                    group = ref_kind(ref), self._where_bound(side, ref), value
                    groups.setdefault(group, ([], []))[index].append(ref)
        for gone, added in groups.values():
            for old, new in zip(gone, added, strict=True) if len(gone) == len(added) else ():
                self._match(old, new)

    def _where_bound(self, side: Side, ref: str) -> tuple[bool, ...]:
        both = zip(side.manifests, self._old.manifests, self._new.manifests, strict=True)
        return tuple(ref in own.bindings for own, old, new in both if own and old and new)

    def _name(self, _: Side, ref: str) -> Hashable:
        return name_of(ref)

    def _own_handler(self, side: Side, ref: str) -> Hashable | None:
        """A tool's handlers. One that several tools share tells them apart by ref, so it is no evidence."""
        bound = (
            (index, manifest.bindings[ref].handler.model_dump_json())
            for index, manifest in enumerate(side.manifests)
            if manifest and ref in manifest.bindings
        )
        return tuple(one for one in bound if self._handler_uses[side is self._old, *one] == 1) or None

    def _shape_and_prose(self, side: Side, ref: str) -> Hashable:
        declared = side.declared[ref]
        return declared.shape.text, declared.prose

    def _described_signature(self, side: Side, ref: str) -> Hashable | None:
        declared = side.declared[ref]
        signature: air.Signature | None = getattr(declared.definition, "signature", None)
        if not (signature and declared.prose):
            return None
        return declared.prose, *(one.name for one in signature.inputs)

    def _described_types(self, side: Side, ref: str) -> Hashable | None:
        """For a declaration whose parameters are renamed along with it."""
        declared = side.declared[ref]
        types = (one.type_ref for one in parameters_of(declared.definition))
        return (declared.prose, *types) if declared.prose else None

    def _shape(self, side: Side, ref: str) -> Hashable | None:
        return None if ref_kind(ref) == "tool" else side.declared[ref].shape.text

    def _match_by_use(self) -> None:
        """Matches what the two versions of one declaration name in the same order."""
        pairs = [(ref, self._renames.get(ref, ref)) for ref in self._old.declared if ref not in self._gone]
        for old, new in pairs:
            if new in self._new.declared:
                pairs += self._match_in_order(
                    self._old.declared[old].shape.refs, self._new.declared[new].shape.refs
                )

    def _match_in_order(self, old: Iterable[str], new: Iterable[str]) -> list[tuple[str, str]]:
        gone = [ref for ref in dict.fromkeys(old) if ref in self._gone]
        added = [ref for ref in dict.fromkeys(new) if ref in self._added]
        found: list[tuple[str, str]] = []
        for kind in dict.fromkeys(kind for kind in map(ref_kind, gone) if kind != "tool"):
            before, after = ([ref for ref in refs if ref_kind(ref) == kind] for refs in (gone, added))
            found += zip(before, after, strict=True) if len(before) == len(after) else ()
        for pair in found:
            self._match(*pair)
        return found

    def _match_similar(self) -> None:
        """Matches those that were edited as well as renamed, the most similar first."""
        if len(self._gone) * len(self._added) > _MAX_PAIRS_MEASURED:
            return
        words = {
            ref: set(_WORD.findall(side.declared[ref].shape.text))
            for side, refs in ((self._old, self._gone), (self._new, self._added))
            for ref in refs
        }
        pairs = {
            (old, new): 2 * len(words[old] & words[new]) / max(len(words[old]) + len(words[new]), 1)
            for old in self._gone
            for new in self._added
            if ref_kind(old) == ref_kind(new) not in ("tool", "constant", "memory")
        }
        for (old, new), similarity in sorted(pairs.items(), key=lambda pair: -pair[1]):
            if similarity >= _MIN_SIMILARITY and old in self._gone and new in self._added:
                self._match(old, new)
