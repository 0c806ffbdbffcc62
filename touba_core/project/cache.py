"""Results kept from one snapshot to the next.

Nothing here is ever invalidated. Each result is stored with its inputs, and is used again only if they
are the same, so a snapshot of any age gets right answers.
"""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from touba_core.base.steps import Steps
from touba_core.project.module import Module
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Facts
from touba_core.semantics.header import Absence, Exports, check_header
from touba_core.semantics.lookups import Environment
from touba_core.semantics.outline import Outline, interfaces_of
from touba_core.semantics.scope import Scope
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import SourceFile


class ScopeInputs(NamedTuple):
    module: str
    outline: Outline
    imported: dict[str, Outline]
    absences: dict[str, Absence]
    exports: dict[str, Exports]


class Resolved(NamedTuple):
    inputs: ScopeInputs
    scope: Scope
    header: dict[int, Facts]


class _Checked(NamedTuple):
    module: Module
    # The scopes of the other modules whose symbols its declarations looked up.
    scopes_read: dict[str, Scope | None]


@dataclass
class Cache:
    _outlines: dict[Path, tuple[SourceFile, Outline]] = field(default_factory=dict)
    _resolved: dict[Path, Resolved] = field(default_factory=dict)
    _checked: dict[Path, _Checked] = field(default_factory=dict)

    def outline(self, path: Path, file: SourceFile) -> Outline:
        """The same object for as long as the file's interfaces stay the same."""
        last_file, outline = self._outlines.get(path, (None, None))
        if outline is None or (last_file is not file and outline.interfaces != interfaces_of(file)):
            outline = Outline(path, file)
        self._outlines[path] = (file, outline)
        return outline

    def resolved(self, inputs: ScopeInputs) -> Resolved:
        last = self._resolved.get(inputs.outline.path)
        if last and last.inputs == inputs:
            return last
        scope = Scope(inputs.module, inputs.outline, inputs.imported, last.scope if last else None)
        found = Resolved(inputs, scope, check_header(scope, inputs.absences, inputs.exports))
        self._resolved[inputs.outline.path] = found
        return found

    def checking(
        self, file: SourceFile, resolved: Resolved, scope_of: Callable[[str], Scope | None]
    ) -> Steps[Module]:
        scope = resolved.scope
        last = self._checked.get(scope.outline.path)
        same_surroundings = (
            last is not None
            and last.module.scope is scope
            and all(scope_of(name) is read for name, read in last.scopes_read.items())
        )
        if last and same_surroundings and last.module.file is file:
            return last.module
        environment = Environment(scope, scope_of)
        known = last.module.declarations if last else {}
        declarations: dict[Chunk, Facts] = {}
        for chunk in file.items:
            facts = known.get(chunk)
            if facts and (same_surroundings or facts.lookups.still_hold(environment)):
                declarations[chunk] = facts
            elif isinstance(chunk.item, tree.Declaration):
                yield
                declarations[chunk] = check_declaration(chunk, chunk.item, environment)
        read = {**last.scopes_read} if last and same_surroundings else {}
        module = Module(file, scope, resolved.header, declarations)
        self._checked[scope.outline.path] = _Checked(module, read | environment.scopes_read)
        return module

    def keep_only(self, paths: Set[Path]) -> None:
        for table in (self._outlines, self._resolved, self._checked):
            for path in table.keys() - paths:
                del table[path]
