"""The link checks: the rules on a whole program, such as cycles and the memory scopes of agents.

They read interfaces and sets of references, never a body. The walks do not recurse, because a chain of
references may be thousands long.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from touba_core.base.codes import Error, Hint, Warn
from touba_core.base.diagnostic import Diagnostic, Note
from touba_core.base.refs import Ref
from touba_core.base.spans import InItem, Mention, Site, Span
from touba_core.semantics.context import declared_here
from touba_core.semantics.facts import References
from touba_core.semantics.fix_hints import MissingScopes
from touba_core.semantics.outline import kind_of
from touba_core.semantics.permissions import access_site, caller_name_in
from touba_core.semantics.scope import Scope
from touba_core.semantics.symbols import Access, Symbol

N = TypeVar("N", bound=Hashable)

_MAX_CYCLE_SHOWN = 8


def cycles(roots: Iterable[N], successors: Callable[[N], Iterable[N]], seen: set[N]) -> Iterator[list[N]]:
    """Walks depth first, adding what it reaches to `seen`, and yields for each edge that closes a cycle.

    Each yielded path ends with that edge, and starts where the cycle does, unless the cycle is very long.
    """
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        path = [root]
        depth_of = {root: 0}
        pending = [iter(successors(root))]
        while pending:
            node = next(pending[-1], None)
            if node is None:
                pending.pop()
                del depth_of[path.pop()]
            elif node in depth_of:
                yield [*path[max(depth_of[node], len(path) - _MAX_CYCLE_SHOWN) :], node]
            elif node not in seen:
                seen.add(node)
                depth_of[node] = len(path)
                path.append(node)
                pending.append(iter(successors(node)))


def next_steps(goals: Iterable[N], predecessors: Mapping[N, Iterable[N]]) -> dict[N, N]:
    """Maps each node that reaches a goal to its next step on a shortest path. A goal maps to itself."""
    next_step = {goal: goal for goal in goals}
    queue = list(next_step)
    for target in queue:
        for source in predecessors.get(target, ()):
            if source not in next_step:
                next_step[source] = target
                queue.append(source)
    return next_step


def _format_cycle(names: list[str]) -> str:
    arrows = " → ".join(f"`{name}`" for name in names)
    return arrows if names[0] == names[-1] else f"`{names[-1]}` → … → {arrows}"


class LinkInput(NamedTuple):
    scope: Scope
    # By the ordinal of the item.
    references: list[References]


class LinkContext(NamedTuple):
    input_of: Callable[[str], LinkInput]
    has_module: Callable[[str], bool]
    # Results from other programs. The walks stop at these, so a long chain of imports is walked once.
    without_cycles: Container[str]
    is_link_safe: Callable[[Ref], bool]


@dataclass(frozen=True, eq=False)
class LinkResult:
    diagnostics: list[Diagnostic]


def check_links(entry: str, context: LinkContext) -> tuple[LinkResult, set[Ref]]:
    """Runs the link checks, and also returns the link-safe declarations.

    Nothing that a link-safe declaration reaches can cause a link diagnostic in any program.
    """
    checker = _LinkChecker(entry, context)
    return checker.check(), checker.link_safe()


def linked_refs(entry: str, input_of: Callable[[str], LinkInput], known: Set[Ref] = frozenset()) -> set[Ref]:
    """The declarations that the entry links, except those in `known` and what only they lead to."""
    pending = [ref for ref in _roots(input_of(entry)) if ref not in known]
    found = set(pending)
    for ref in pending:
        new = [
            one for one in _dependencies(_references(ref, input_of)) if one not in found and one not in known
        ]
        found.update(new)
        pending += new
    return found


def _roots(entry: LinkInput) -> list[Ref]:
    return [ref for ref, _ in entry.scope.names.values() if ref]


def _references(ref: Ref, input_of: Callable[[str], LinkInput]) -> References:
    scope, references = input_of(ref.module)
    return references[scope.outline.declarations[ref.name][0]]


def _dependencies(references: References) -> list[Ref]:
    targets = (site.target for site in references.sites if site.role != "caller")
    return [target for target in dict.fromkeys(targets) if target.kind != "trigger"]


class _LinkChecker:
    def __init__(self, entry: str, context: LinkContext) -> None:
        self._entry = entry
        self._context = context
        self._input_of = cache(context.input_of)
        # In the order of the walk, so that diagnostics come in the same order on every run.
        self._linked: dict[Ref, References] = {}
        self._closing_a_cycle: set[Ref] = set()

    def check(self) -> LinkResult:
        diagnostics = [*self._import_cycles(), *self._link(), *self._endless_records()]
        agents = [symbol for ref in self._linked if ref.kind == "agent" and (symbol := self._symbol(ref))]
        diagnostics += (found for agent in agents for found in self._missing_callers(agent))
        if agents:
            routes = self._routes_to_memories()
            unknown = (ref for ref, references in self._linked.items() if references.has_unknown_targets)
            in_doubt = next_steps((ref for ref in unknown if ref.kind != "agent"), self._callers)
            diagnostics += (found for agent in agents for found in self._scopes(agent, routes, in_doubt))
        return LinkResult(diagnostics)

    def link_safe(self) -> set[Ref]:
        foreign = [ref for ref in self._linked if ref.module != self._entry]
        users: dict[Ref, list[Ref]] = {}
        for ref in foreign:
            for target in _dependencies(self._linked[ref]):
                users.setdefault(target, []).append(ref)
        own = (ref for ref in users if ref.module == self._entry)
        return set(foreign) - next_steps([*own, *filter(self._may_matter, foreign)], users).keys()

    def _may_matter(self, ref: Ref) -> bool:
        if ref in self._closing_a_cycle or self._linked[ref].has_unknown_targets:
            return True
        if ref.kind == "tool":
            return bool((tool := self._symbol(ref)) and tool.accesses)
        callers = self._targets(ref, "caller")
        return any(caller.module != ref.module or not self._symbol(caller) for caller in callers)

    def _symbol(self, ref: Ref) -> Symbol | None:
        symbol = self._input_of(ref.module).scope.symbol(ref.name)
        return symbol if symbol and symbol.ref == ref else None

    def _targets(self, ref: Ref, *roles: str) -> list[Ref]:
        return [site.target for site in self._linked[ref].sites if site.role in roles]

    def _import_cycles(self) -> Iterator[Diagnostic]:
        def imports(name: str) -> list[str]:
            return [
                one for one in self._input_of(name).scope.imported if one not in self._context.without_cycles
            ]

        for cycle in cycles([self._entry], imports, set()):
            outline = self._input_of(cycle[-2]).scope.outline
            ordinal, line = next(item for item in outline.imports.items() if item[1].module.text == cycle[-1])
            yield Diagnostic(
                Error.ImportCycleDetected,
                InItem(outline.path, ordinal, Span.of(line.module)),
                f"This import closes a cycle: {_format_cycle(cycle)}.",
                "Move what they share to another module. A caller needs no import: write its name in full.",
            )

    def _link(self) -> Iterator[Diagnostic]:
        def to_walk(refs: list[Ref]) -> list[Ref]:
            return [ref for ref in refs if ref.module == self._entry or not self._context.is_link_safe(ref)]

        def dependencies(ref: Ref) -> list[Ref]:
            found = self._linked[ref] = _references(ref, self._input_of)
            return to_walk(_dependencies(found))

        for cycle in cycles(to_walk(_roots(self._input_of(self._entry))), dependencies, set()):
            owner, target = cycle[-2:]
            self._closing_a_cycle.add(owner)
            # A cycle that spans modules is already reported as a cycle of imports.
            if owner.module != self._entry and all(ref.module == owner.module for ref in cycle):
                site = next(s for s in self._linked[owner].sites if s.target == target and s.role != "caller")
                yield Diagnostic(
                    Error.ImportCycleDetected,
                    Mention(owner, site),
                    f"`{target.name}` refers to itself ({_format_cycle([ref.name for ref in cycle])}), "
                    f"so `{self._entry}` cannot link it.",
                    "Recursion is allowed only in the module that is compiled, not in one that it imports.",
                    (declared_here(target),),
                )

    def _endless_records(self) -> Iterator[Diagnostic]:
        def held(ref: Ref) -> list[Ref]:
            return [target for target in self._targets(ref, "field") if target.module == self._entry]

        own = [ref for ref in self._linked if ref.kind == "type" and ref.module == self._entry]
        for cycle in cycles(own, held, set()):
            owner, target = cycle[-2:]
            yield Diagnostic(
                Warn.EndlessRecordType,
                Mention(owner, Site("field", target)),
                f"No `{target.name}` can exist, since each must hold another: "
                f"{_format_cycle([ref.name for ref in cycle])}.",
                f"Make this field `Optional of {target.name}` or `List of {target.name}`.",
            )

    def _missing_callers(self, agent: Symbol) -> Iterator[Diagnostic]:
        if agent.ref.module == self._entry:
            return
        for caller in self._targets(agent.ref, "caller"):
            # Asking whether a module is there may walk all the imports.
            is_there = caller.module in self._linked_modules or self._context.has_module(caller.module)
            module = self._input_of(caller.module) if is_there else None
            if module and (self._symbol(caller) or module.scope.outline.may_declare(caller.name)):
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
                f"The caller `{caller.kind} {caller_name_in(caller, agent.ref.module)}` "
                f"is not part of the program `{self._entry}`.",
                help,
            )

    @cached_property
    def _linked_modules(self) -> set[str]:
        return {ref.module for ref in self._linked}

    def _routes_to_memories(self) -> dict[Access, dict[Ref, Ref]]:
        """Maps each memory access to the declarations that reach a tool that makes it, with their next steps.

        One search backwards for each access costs less than one forwards for each agent.
        """
        tools: dict[Access, list[Ref]] = {}
        for ref in self._linked:
            if ref.kind == "tool" and (tool := self._symbol(ref)):
                for access in tool.accesses:
                    tools.setdefault(access, []).append(ref)
        return {access: next_steps(accessors, self._callers) for access, accessors in tools.items()}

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
        uses = self._targets(agent.ref, "uses")
        needed = set()
        for access, next_step in routes.items():
            entries = [ref for ref in uses if ref in next_step]
            if entries:
                needed.add(access)
            # The agent's own check reports a tool that it lists itself.
            is_indirect = entries and all(ref.kind != "tool" for ref in entries)
            if is_indirect and access not in agent.accesses and not agent.is_unsure_of("memory"):
                yield _scope_missing(agent.ref, access, entries[0], next_step)
        is_unsure = self._linked[agent.ref].has_unknown_targets or any(ref in in_doubt for ref in uses)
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
        f"An agent does not get a skill's scopes. To allow it, add `memory {access}` to `{agent.name}`.",
        (Note(Mention(caller, Site("call", tool)), f"`{caller.name}` calls `{tool.name}` here."),),
        MissingScopes((access,)),
    )
