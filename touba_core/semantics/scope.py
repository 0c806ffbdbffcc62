"""A module's namespace, and the checker's only access to the rest of the program.

Every lookup is recorded with its answer, so that a declaration is checked again only if an answer changes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Protocol

from touba_core.base.refs import Ref
from touba_core.base.spelling import nearest
from touba_core.semantics.outline import Outline
from touba_core.semantics.symbols import Resolution, Symbol, symbol_at
from touba_core.semantics.types import BUILTINS

_UNDECLARED = Resolution(None)
_DOUBTFUL = Resolution(None, is_doubtful=True)


class Scope:
    """The top-level names of a module, and the symbols of its declarations.

    It depends only on the outlines of the direct imports. So building one never builds another, and a long
    chain or a cycle of imports needs no special care.
    """

    def __init__(
        self, module: str, outline: Outline, imported: Mapping[str, Outline], previous: Scope | None = None
    ) -> None:
        self.module = module
        self.outline = outline
        self.imported = imported
        self.names = {
            name: Resolution(Ref(kind, module, name)) for name, (_, kind) in outline.declarations.items()
        }
        for repeated in outline.repeated_names:
            self._doubt(repeated)
        for line in outline.imports.values():
            for token in line.names:
                self._import(token.text, line.module.text)
        # Keyed by the text of the interface. With the same names, the same text means the same.
        self._symbols: dict[str, Symbol] = {}
        if previous and previous.module == module and previous.names == self.names:
            kept = previous._symbols.keys() & set(outline.interfaces or ())
            self._symbols = {key: previous._symbols[key] for key in kept}

    def _import(self, name: str, module: str) -> None:
        source = self.imported.get(module)
        found = _DOUBTFUL
        if source and (kind := source.kind(name)):
            found = Resolution(Ref(kind, module, name), is_doubtful=name in source.repeated_names)
        if self.names.setdefault(name, found) != found:
            self._doubt(name)

    def _doubt(self, name: str) -> None:
        self.names[name] = Resolution(self.names[name].ref, is_doubtful=True)

    def resolve(self, name: str) -> Resolution:
        if name in self.names:
            return self.names[name]
        if name and (self.outline.has_all_names or not self.outline.may_declare(name)):
            return _UNDECLARED
        return _DOUBTFUL

    def symbol(self, name: str) -> Symbol | None:
        declared = self.outline.declarations.get(name)
        if declared is None:
            return None
        chunk = self.outline.chunks[declared[0]]
        symbol = self._symbols.get(chunk.interface)
        if symbol is None:
            ref = self.names[name].ref
            assert ref is not None
            symbol = symbol_at(ref, self.resolve, self.outline.node(name), chunk.damage.clauses)
            self._symbols[chunk.interface] = symbol
        return symbol


class Answers(Protocol):
    """What the check of one item can ask, of an `Environment` or of an earlier check's `Lookups`."""

    module: str

    def resolve(self, name: str) -> Resolution: ...

    def symbol(self, ref: Ref) -> Symbol | None: ...

    def nearest_name(self, name: str, kinds: tuple[str, ...]) -> str | None: ...

    def own_symbol(self, name: str, interface: str) -> Symbol | None:
        """The scope's symbol, if it declares the name with this interface. It saves building an equal one."""


class Environment:
    """One module's view of a program."""

    def __init__(self, scope: Scope, scope_of: Callable[[str], Scope | None] = lambda _: None) -> None:
        self.scope = scope
        self.module, self.resolve = scope.module, scope.resolve
        self._scope_of = scope_of
        self.scopes_read: dict[str, Scope | None] = {}

    def symbol(self, ref: Ref) -> Symbol | None:
        if ref.module == self.scope.module:
            return self.scope.symbol(ref.name)
        scope = self.scopes_read[ref.module] = self._scope_of(ref.module)
        return scope.symbol(ref.name) if scope else None

    def nearest_name(self, name: str, kinds: tuple[str, ...]) -> str | None:
        names = [other for other, (ref, _) in self.scope.names.items() if ref and ref.kind in kinds]
        return nearest(name, [*names, *BUILTINS] if kinds == ("type",) else names)

    def own_symbol(self, name: str, interface: str) -> Symbol | None:
        outline = self.scope.outline
        is_same = (
            name in outline.declarations
            and outline.chunks[outline.declarations[name][0]].interface == interface
        )
        return self.scope.symbol(name) if is_same else None


class Lookups:
    """The answers that one check depended on. While they all hold, so does its result."""

    __slots__ = ("module", "names", "suggestions", "symbols")

    def __init__(self, module: str) -> None:
        self.module = module
        self.names: dict[str, Resolution] = {}
        self.symbols: dict[Ref, Symbol | None] = {}
        self.suggestions: dict[tuple[str, tuple[str, ...]], str | None] = {}

    def resolve(self, name: str) -> Resolution:
        return self.names[name]

    def symbol(self, ref: Ref) -> Symbol | None:
        return self.symbols[ref]

    def nearest_name(self, name: str, kinds: tuple[str, ...]) -> str | None:
        return self.suggestions[name, kinds]

    def own_symbol(self, name: str, interface: str) -> Symbol | None:
        return None

    def still_hold(self, environment: Environment) -> bool:
        scope = environment.scope
        return (
            self.module == scope.module
            and all(scope.resolve(name) == answer for name, answer in self.names.items())
            and all(_same(environment.symbol(ref), answer) for ref, answer in self.symbols.items())
            and all(environment.nearest_name(*query) == answer for query, answer in self.suggestions.items())
        )


def _same(first: Symbol | None, second: Symbol | None) -> bool:
    return first is second or first == second
