"""The rules on a whole program. They read interfaces and sets of references, and never a body."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from touba_core.base.codes import Error, Hint, Warn
from touba_core.base.diagnostic import Diagnostic, Note
from touba_core.base.places import InItem, Mention, Ref, Site, Span
from touba_core.semantics import graphs
from touba_core.semantics.authority import access_site, written_from
from touba_core.semantics.context import declared_here
from touba_core.semantics.facts import References
from touba_core.semantics.outline import kind_of
from touba_core.semantics.remedies import MissingScopes
from touba_core.semantics.scope import Scope
from touba_core.semantics.symbols import Access, Symbol


class LinkInput(NamedTuple):
    scope: Scope
    # By the ordinal of the item.
    references: list[References]


class Linked(NamedTuple):
    refs: set[Ref]
    diagnostics: list[Diagnostic]


def check_links(entry: str, modules: Mapping[str, LinkInput]) -> Linked:
    return _Linker(entry, modules).check()


class _Linker:
    def __init__(self, entry: str, modules: Mapping[str, LinkInput]) -> None:
        self._entry = entry
        self._modules = modules
        # In the order of the walk, so that diagnostics come in the same order on every run.
        self._linked: dict[Ref, References] = {}

    def check(self) -> Linked:
        diagnostics = [*self._import_cycles(), *self._link(), *self._endless_records()]
        agents = [symbol for ref in self._linked if ref.kind == "agent" and (symbol := self._symbol(ref))]
        diagnostics += (found for agent in agents for found in self._missing_callers(agent))
        if agents:
            routes = self._routes_to_memories()
            unknown = (ref for ref, references in self._linked.items() if references.has_unknown_targets)
            in_doubt = self._routes_to(ref for ref in unknown if ref.kind != "agent")
            diagnostics += (found for agent in agents for found in self._scopes(agent, routes, in_doubt))
        return Linked(set(self._linked), diagnostics)

    def _symbol(self, ref: Ref) -> Symbol | None:
        module = self._modules.get(ref.module)
        symbol = module.scope.symbol(ref.name) if module else None
        return symbol if symbol and symbol.ref == ref else None

    def _targets(self, ref: Ref, *roles: str) -> list[Ref]:
        return [site.target for site in self._linked[ref].sites if site.role in roles]

    def _import_cycles(self) -> Iterator[Diagnostic]:
        for cycle in graphs.cycles([self._entry], lambda name: self._modules[name].scope.imported, set()):
            outline = self._modules[cycle[-2]].scope.outline
            ordinal, line = next(item for item in outline.imports.items() if item[1].module.text == cycle[-1])
            yield Diagnostic(
                Error.ImportCycleDetected,
                InItem(outline.path, ordinal, Span.of(line.module)),
                f"This import closes a cycle: {graphs.shown(cycle)}.",
                "Move what they share to another module. A caller needs no import: write its name in full.",
            )

    def _link(self) -> Iterator[Diagnostic]:
        def needs(ref: Ref) -> list[Ref]:
            scope, references = self._modules[ref.module]
            found = self._linked[ref] = references[scope.outline.declarations[ref.name][0]]
            targets = (site.target for site in found.sites if site.role != "caller")
            return [target for target in dict.fromkeys(targets) if target.kind != "trigger"]

        roots = [ref for ref, _ in self._modules[self._entry].scope.names.values() if ref]
        for cycle in graphs.cycles(roots, needs, set()):
            owner, target = cycle[-2:]
            # A cycle that spans modules is already reported as a cycle of imports.
            if owner.module != self._entry and all(ref.module == owner.module for ref in cycle):
                site = next(s for s in self._linked[owner].sites if s.target == target and s.role != "caller")
                yield Diagnostic(
                    Error.ImportCycleDetected,
                    Mention(owner, site),
                    f"`{target.name}` refers to itself ({graphs.shown([ref.name for ref in cycle])}), "
                    f"so `{self._entry}` cannot link it.",
                    "Recursion is allowed only in the module that is compiled, not in one that it imports.",
                    (declared_here(target),),
                )

    def _endless_records(self) -> Iterator[Diagnostic]:
        def held(ref: Ref) -> list[Ref]:
            return [target for target in self._targets(ref, "field") if target.module == self._entry]

        own = [ref for ref in self._linked if ref.kind == "type" and ref.module == self._entry]
        for cycle in graphs.cycles(own, held, set()):
            owner, target = cycle[-2:]
            yield Diagnostic(
                Warn.EndlessRecordType,
                Mention(owner, Site("field", target)),
                f"No `{target.name}` can exist, since each must hold another: "
                f"{graphs.shown([ref.name for ref in cycle])}.",
                f"Make this field `Optional of {target.name}` or `List of {target.name}`.",
            )

    def _missing_callers(self, agent: Symbol) -> Iterator[Diagnostic]:
        if agent.ref.module == self._entry:
            return
        for caller in self._targets(agent.ref, "caller"):
            module = self._modules.get(caller.module)
            if self._symbol(caller) or (module and module.scope.outline.may_declare(caller.name)):
                continue
            declared = module.scope.outline.declarations.get(caller.name) if module else None
            if declared:
                help = f"`{caller.name}` is declared as `{kind_of(declared[1])}`."
            elif module:
                help = f"`{caller.module}` declares no `{caller.name}`."
            else:
                help = f"Nothing in the program imports `{caller.module}`, and `callable_by` loads no module."
            yield Diagnostic(
                Error.ImportDeclarationNotFound,
                Mention(agent.ref, Site("caller", caller)),
                f"The caller `{caller.kind} {written_from(caller, agent.ref.module)}` "
                f"is not part of the program `{self._entry}`.",
                help,
            )

    def _routes_to_memories(self) -> dict[Access, dict[Ref, Ref]]:
        """For each access, everything that leads to a tool that makes it, with its next step there.

        One search backwards for each access costs less than one forwards for each agent.
        """
        tools: dict[Access, list[Ref]] = {}
        for ref in self._linked:
            if ref.kind == "tool" and (tool := self._symbol(ref)):
                for access in tool.accesses:
                    tools.setdefault(access, []).append(ref)
        return {access: self._routes_to(makers) for access, makers in tools.items()}

    def _routes_to(self, goals: Iterable[Ref]) -> dict[Ref, Ref]:
        next_step = {goal: goal for goal in goals}
        queue = deque(next_step)
        while queue:
            target = queue.popleft()
            for caller in self._callers.get(target, ()):
                if caller not in next_step:
                    next_step[caller] = target
                    queue.append(caller)
        return next_step

    @cached_property
    def _callers(self) -> dict[Ref, list[Ref]]:
        callers: dict[Ref, list[Ref]] = {}
        for ref in self._linked:
            if ref.kind in ("skill", "strategy"):
                for target in self._targets(ref, "call"):
                    callers.setdefault(target, []).append(ref)
        return callers

    def _scopes(
        self, agent: Symbol, routes: dict[Access, dict[Ref, Ref]], in_doubt: Container[Ref]
    ) -> Iterator[Diagnostic]:
        catalogue = self._targets(agent.ref, "uses")
        needed = set()
        for access, next_step in routes.items():
            entries = [ref for ref in catalogue if ref in next_step]
            if entries:
                needed.add(access)
            # The agent's own check reports a tool that it lists itself.
            is_indirect = entries and all(ref.kind != "tool" for ref in entries)
            if is_indirect and access not in agent.accesses and not agent.is_unsure_of("memory"):
                yield _scope_missing(agent.ref, access, entries[0], next_step)
        is_unsure = self._linked[agent.ref].has_unknown_targets or any(ref in in_doubt for ref in catalogue)
        if agent.ref.module == self._entry and not is_unsure:
            for access in agent.accesses:
                if access not in needed:
                    message = (
                        f"No tool that `{agent.ref.name}` can reach {access.mode}s `{access.memory.name}`."
                    )
                    yield Diagnostic(Hint.UnusedMemoryScope, Mention(agent.ref, access_site(access)), message)


def _scope_missing(agent: Ref, access: Access, entry: Ref, next_step: dict[Ref, Ref]) -> Diagnostic:
    caller = entry
    while next_step[caller].kind != "tool":
        caller = next_step[caller]
    tool = next_step[caller]
    return Diagnostic(
        Error.OwnerMemoryScopeMissing,
        Mention(agent, Site("uses", entry)),
        f"`{entry.name}` leads to `{tool.name}`, which {access.mode}s the memory `{access.memory.name}`, "
        f"and `{agent.name}` has no scope for that.",
        f"A skill's scopes are not lent to an agent. To allow it, add `memory {access}` to `{agent.name}`.",
        (Note(Mention(caller, Site("call", tool)), f"`{caller.name}` calls `{tool.name}` here."),),
        MissingScopes((access,)),
    )
