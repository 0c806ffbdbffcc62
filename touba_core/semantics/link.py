"""The link checks: the rules on a whole program, such as cycles and the memory scopes of agents.

They read interfaces and sets of references, never a body. The walks do not recurse, because a chain of
references may be thousands long.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import field
from functools import cached_property
from typing import NamedTuple, TypeVar

from touba_core.base.codes import Error, Hint, Warn
from touba_core.base.diagnostic import Diagnostic, Note
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.base.spans import InItem, Mention, Site, Span
from touba_core.semantics.context import declared_here
from touba_core.semantics.facts import References
from touba_core.semantics.fix_hints import MissingScopes
from touba_core.semantics.permissions import access_site, caller_name_in
from touba_core.semantics.reach import components, depth_first, stops_of
from touba_core.semantics.scope import Scope
from touba_core.semantics.symbols import Access, Symbol

N = TypeVar("N", bound=Hashable)
V = TypeVar("V")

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


class _MemoryUse(NamedTuple):
    """The memory accesses of the tools that a declaration calls, directly or not."""

    accesses: frozenset[Access]
    # A call on the way has an unknown target, so there may be more.
    is_in_doubt: bool


_Stops = dict[Ref, tuple[Ref, ...]]


@light_dataclass(slots=True)
class LinkSummaries:
    """What the declarations of one module reach. It is the same in every program, and filled on demand."""

    # The stops of a walk to the declarations that may cause a link diagnostic.
    to_suspects: _Stops = field(default_factory=dict)
    # The stops of a walk to the declarations that use a memory.
    to_memory_users: _Stops = field(default_factory=dict)
    memory_use: dict[Ref, _MemoryUse] = field(default_factory=dict)


class LinkContext(NamedTuple):
    input_of: Callable[[str], LinkInput]
    has_module: Callable[[str], bool]
    # These two are shared with other programs, so a long chain is walked once.
    # The first gives the stops of a walk from a module to the import cycles under it.
    to_import_cycles: Callable[[str], tuple[str, ...]]
    summaries_of: Callable[[str], LinkSummaries]


@light_dataclass(frozen=True, eq=False)
class LinkResult:
    diagnostics: list[Diagnostic]


def check_links(entry: str, context: LinkContext) -> LinkResult:
    return _LinkChecker(entry, context).check()


def linked_refs(entry: str, input_of: Callable[[str], LinkInput], known: Set[Ref] = frozenset()) -> set[Ref]:
    """The declarations that the entry links, except those in `known` and what only they lead to."""
    pending = [ref for ref in _roots(input_of(entry)) if ref not in known]
    found = set(pending)
    for ref in pending:
        # The entry's own declarations refer only to names in its scope, which are all roots.
        for one in _dependencies(_references(ref, input_of)) if ref.module != entry else ():
            if one not in found and one not in known:
                found.add(one)
                pending.append(one)
    return found


def _roots(entry: LinkInput) -> list[Ref]:
    return [ref for ref, _ in entry.scope.names.values() if ref]


def _references(ref: Ref, input_of: Callable[[str], LinkInput]) -> References:
    scope, references = input_of(ref.module)
    return references[scope.outline.declarations[ref.name][0]]


def _dependencies(references: References) -> list[Ref]:
    targets: dict[Ref, None] = {}
    for role, target in references.sites:
        if role != "caller" and target.kind != "trigger":
            targets[target] = None
    return list(targets)


class _Remembered(dict[str, V]):
    """A function's results by module name. `functools.cache` takes longer to set up than most link checks."""

    def __init__(self, function: Callable[[str], V]) -> None:
        self._function = function

    def __missing__(self, name: str) -> V:
        found = self[name] = self._function(name)
        return found


class _LinkChecker:
    def __init__(self, entry: str, context: LinkContext) -> None:
        self._entry = entry
        self._context = context
        self._input_of = _Remembered(context.input_of).__getitem__
        self._summaries_of = _Remembered(context.summaries_of).__getitem__
        # In the order of the walk, so that diagnostics come in the same order on every run.
        self._linked: dict[Ref, References] = {}

    def check(self) -> LinkResult:
        diagnostics = list(self._import_cycles())
        if not any(map(self._may_lead_to_diagnostic, _roots(self._input_of(self._entry)))):
            return LinkResult(diagnostics)
        diagnostics += self._link()
        diagnostics += self._endless_records()
        agents = [symbol for ref in self._linked if ref.kind == "agent" and (symbol := self._symbol(ref))]
        diagnostics += (found for agent in agents for found in self._missing_callers(agent))
        diagnostics += (found for agent in agents for found in self._scopes(agent))
        return LinkResult(diagnostics)

    def _may_lead_to_diagnostic(self, root: Ref) -> bool:
        if root.module != self._entry:
            return bool(self._to_suspects(root))
        return root.kind == "agent" or (root.kind == "type" and bool(self._targets(root, "field")))

    def _stops(
        self, ref: Ref, table_of: Callable[[Ref], _Stops], is_wanted: Callable[[Ref], bool]
    ) -> tuple[Ref, ...]:
        """What a walk to the wanted declarations visits in place of this one."""
        if ref not in table_of(ref):
            for members, below, is_cycle in components(ref, self._depends_on, lambda r: r in table_of(r)):
                for member in members:
                    stops = (table_of(target)[target] for target in below)
                    table_of(member)[member] = stops_of(member, is_cycle or is_wanted(member), stops)
        return table_of(ref)[ref]

    def _to_suspects(self, ref: Ref) -> tuple[Ref, ...]:
        return self._stops(ref, lambda one: self._summaries_of(one.module).to_suspects, self._is_suspect)

    def _to_memory_users(self, ref: Ref) -> tuple[Ref, ...]:
        return self._stops(
            ref,
            lambda one: self._summaries_of(one.module).to_memory_users,
            lambda one: bool(self._memory_use(one).accesses),
        )

    def _is_suspect(self, ref: Ref) -> bool:
        """Whether this may cause a diagnostic in a program that imports it, though it lies on no cycle."""
        if ref.kind != "agent" or not (agent := self._symbol(ref)):
            return False
        callers = self._targets(ref, "caller")
        has_doubtful_caller = any(one.module != ref.module or not self._symbol(one) for one in callers)
        return has_doubtful_caller or bool(self._missing_scopes(agent))

    def _depends_on(self, ref: Ref) -> list[Ref]:
        return _dependencies(_references(ref, self._input_of))

    def _symbol(self, ref: Ref) -> Symbol | None:
        symbol = self._input_of(ref.module).scope.symbol(ref.name)
        return symbol if symbol and symbol.ref == ref else None

    def _targets(self, ref: Ref, *roles: str) -> list[Ref]:
        return [site.target for site in _references(ref, self._input_of).sites if site.role in roles]

    def _import_cycles(self) -> Iterator[Diagnostic]:
        def imports(name: str) -> list[str]:
            imported = self._input_of(name).scope.imported
            return [stop for one in imported for stop in self._context.to_import_cycles(one)]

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
        # On an import cycle, a shortcut could pass the entry's own declarations, and change their order.
        takes_shortcuts = self._entry not in self._context.to_import_cycles(self._entry)

        def to_walk(refs: list[Ref]) -> list[Ref]:
            found = []
            for ref in refs:
                if ref.module == self._entry:
                    found.append(ref)
                elif stops := self._to_suspects(ref):
                    found += stops if takes_shortcuts else [ref]
            return found

        def dependencies(ref: Ref) -> list[Ref]:
            found = self._linked[ref] = _references(ref, self._input_of)
            return to_walk(_dependencies(found))

        for cycle in cycles(to_walk(_roots(self._input_of(self._entry))), dependencies, set()):
            owner, target = cycle[-2:]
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
            module = self._input_of(caller.module) if self._context.has_module(caller.module) else None
            if module and (self._symbol(caller) or module.scope.outline.may_declare(caller.name)):
                continue
            declared = module.scope.outline.declarations.get(caller.name) if module else None
            if declared:
                help = f"`{caller.name}` is declared as `{declared[1]}`."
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

    def _calls(self, ref: Ref) -> list[Ref]:
        return self._targets(ref, "call") if ref.kind in ("skill", "strategy") else []

    def _accesses(self, ref: Ref) -> Iterable[Access]:
        return tool.accesses if ref.kind == "tool" and (tool := self._symbol(ref)) else ()

    def _memory_use(self, ref: Ref) -> _MemoryUse:
        def table_of(one: Ref) -> dict[Ref, _MemoryUse]:
            return self._summaries_of(one.module).memory_use

        for members, callees, _ in components(ref, self._calls, lambda one: one in table_of(one)):
            below = [table_of(callee)[callee] for callee in callees]
            use = _MemoryUse(
                frozenset().union(*map(self._accesses, members), *(one.accesses for one in below)),
                any(one.is_in_doubt for one in below)
                or any(one.kind != "agent" and self._has_unknown_targets(one) for one in members),
            )
            # An equal summary is shared, to save memory.
            use = below[below.index(use)] if use in below else use
            for member in members:
                table_of(member)[member] = use
        return table_of(ref)[ref]

    def _has_unknown_targets(self, ref: Ref) -> bool:
        return _references(ref, self._input_of).has_unknown_targets

    def _missing_scopes(self, agent: Symbol) -> dict[Access, Ref]:
        """Maps each access that the agent lacks a scope for to the first of its `uses` that leads there."""
        if agent.is_unsure_of("memory"):
            return {}
        uses = self._targets(agent.ref, "uses")
        # The agent's own check reports a tool that it lists itself.
        covered = set(agent.accesses).union(*map(self._accesses, uses))
        return {access: ref for ref in reversed(uses) for access in self._memory_use(ref).accesses - covered}

    @cached_property
    def _routes_to_memories(self) -> dict[Access, dict[Ref, Ref]]:
        """Maps each memory access to the declarations that reach a tool that makes it, with their next steps.

        One search backwards for each access costs less than one forwards for each agent.
        """

        def to_walk(refs: list[Ref]) -> list[Ref]:
            return [stop for ref in refs for stop in self._to_memory_users(ref)]

        tools: dict[Access, list[Ref]] = {}
        callers: dict[Ref, list[Ref]] = {}
        roots = to_walk(_roots(self._input_of(self._entry)))
        for ref in depth_first(roots, lambda ref: to_walk(self._depends_on(ref))):
            for access in self._accesses(ref):
                tools.setdefault(access, []).append(ref)
            for callee in self._calls(ref):
                callers.setdefault(callee, []).append(ref)
        return {access: next_steps(accessors, callers) for access, accessors in tools.items()}

    def _scopes(self, agent: Symbol) -> Iterator[Diagnostic]:
        if missing := self._missing_scopes(agent):
            for access, next_step in self._routes_to_memories.items():
                if access in missing:
                    yield _scope_missing(agent.ref, access, missing[access], next_step)
        if agent.ref.module != self._entry or not agent.accesses or self._has_unknown_targets(agent.ref):
            return
        uses = [self._memory_use(ref) for ref in self._targets(agent.ref, "uses")]
        for access in agent.accesses:
            if not any(use.is_in_doubt or access in use.accesses for use in uses):
                message = f"No tool that `{agent.ref.name}` can reach {access.mode}s `{access.memory.name}`."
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
