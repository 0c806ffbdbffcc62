"""The checker's only window on the rest of the program. It remembers every answer that it gave."""

from __future__ import annotations

from collections.abc import Callable

from touba_core.base.places import Ref
from touba_core.base.spelling import nearest
from touba_core.semantics.scope import Scope
from touba_core.semantics.signatures import Resolution
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import BUILTINS


class Environment:
    """One module's view of a program."""

    def __init__(self, scope: Scope, scope_of: Callable[[str], Scope | None] = lambda _: None) -> None:
        self.scope = scope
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


class Lookups:
    """The answers that one check depended on. While they all hold, so does its result."""

    __slots__ = ("module", "names", "suggestions", "symbols")

    def __init__(self, module: str) -> None:
        self.module = module
        self.names: dict[str, Resolution] = {}
        self.symbols: dict[Ref, Symbol | None] = {}
        self.suggestions: dict[tuple[str, tuple[str, ...]], str | None] = {}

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
