"""What a library has worked out, and what rests on what.

All that is known of a module rests only on the modules that it leads to. So whoever forgets a module must
forget its importers too, and may keep the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.base.places import Ref
from touba_core.project.cache import Resolved
from touba_core.project.module import Module
from touba_core.semantics.link import Linked


@dataclass
class Known:
    """By the name of a module. Each holds only while nothing that the module imports has changed."""

    resolved: dict[str, Resolved] = field(default_factory=dict)
    modules: dict[str, Module] = field(default_factory=dict)
    links: dict[str, Linked] = field(default_factory=dict)
    # Its declarations that lead to nothing which a link check could object to.
    quiet: dict[str, frozenset[Ref]] = field(default_factory=dict)
    # It and all that it imports are checked, were found plainly or not at all, and form no cycle.
    orderly: set[str] = field(default_factory=set)
    # Besides, none of them has an error.
    sound: set[str] = field(default_factory=set)

    def copy(self) -> Known:
        return Known(*(table.copy() for table in vars(self).values()))

    def forget(self, names: Set[str]) -> None:
        self.orderly -= names
        self.sound -= names
        for table in (self.resolved, self.modules, self.links, self.quiet):
            for name in table.keys() & names:
                del table[name]


@dataclass
class Dependents:
    """It only grows and is shared by a library's successors. An entry too many costs work, but is safe."""

    of_path: dict[Path, set[str]] = field(default_factory=dict)
    of_module: dict[str, set[str]] = field(default_factory=dict)

    def with_importers(self, names: Iterable[str]) -> set[str]:
        pending = list(names)
        found = set(pending)
        for name in pending:
            importers = self.of_module.get(name, set()) - found
            found |= importers
            pending += importers
        return found
