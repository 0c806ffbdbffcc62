"""Decides what a move takes along and which imports it needs, or why it cannot be made.

It reads the declaration's module and the outlines of those that are imported, so an offer can afford it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from touba_core.air.traversal import reachable
from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing, with_article
from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.host.json_files import host_files
from touba_core.ide.navigation.references import checked
from touba_core.ide.refactorings.move.destinations import Destination, imported_names
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import installed_package, path_in_project
from touba_core.project.disk import is_json
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.imported_tools import is_imported
from touba_core.runner.json_files import HostFile
from touba_core.semantics.link import cycles
from touba_core.semantics.outline import Outline
from touba_core.semantics.vocabulary import CALLABLE_KINDS
from touba_core.syntax import tree

_ONLY_IN_ENTRY = "Recursion is allowed only in the module that is compiled, not in one that it imports."
_IMPORTED = "was imported from an MCP server, and the next import would declare it here again."


@dataclass(frozen=True)
class Origin:
    """The declaration to move, in its module."""

    snapshot: Snapshot
    program: Program
    module: Module
    item: Item
    ref: Ref
    # By the name of a tool of this module, what the rules on it name and only an import can keep in scope.
    named_by_rules: Mapping[str, Sequence[Ref]] = field(default_factory=dict)

    def has_in_header(self, selection: FileSpan) -> bool:
        file = self.module.file
        start, line = file.line(file.line_start(self.item.offset)[0])
        return start <= selection.start and selection.end <= start + len(line)

    def obstacle(self) -> str | None:
        """Why the declaration can move to no module at all."""
        name, path = self.ref.name, self.module.path
        if package := installed_package(self.snapshot, path, path):
            return f"`{name}` is declared in the package `{package.name}`, which this project only uses."
        if not path.is_absolute():
            return "Save this file first, so that other modules can find it."
        if self.module.scope.outline.module is None:
            return "This file has no `module` line."
        if is_imported(self.snapshot, path, self.ref):
            return f"`{name}` {_IMPORTED}"
        if self.ref.kind == "trigger":
            return (
                "A trigger fires only in the module that is compiled, and its accepted events are recorded "
                "by its ref. Move the strategy that it runs instead."
            )
        return self.fault_in(name)

    def fault_in(self, name: str) -> str | None:
        """An error that keeps us from knowing what one of the module's declarations means."""
        if self.module.scope.resolve(name).is_doubtful:
            return f"`{name}` is declared or imported twice in `{self.ref.module}`. Fix that first."
        item = self.declaration(name)
        is_faulty = any(isinstance(found.code, Error) for found in item.diagnostics)
        if is_faulty or (item.facts and any(one.is_doubtful for one in item.facts.lookups.names.values())):
            return f"`{name}` has an error, or names something that has one. Fix that first."
        return None

    def declaration(self, name: str) -> Item:
        item = self.module.declaration(name)
        assert item
        return item

    def mentions(self, name: str) -> list[Ref]:
        """The declarations that one of the module's names, its callers included."""
        facts = self.declaration(name).facts
        return [one for one in facts.meanings.values() if isinstance(one, Ref)] if facts else []

    def needs(self, name: str) -> list[Ref]:
        """What must be in scope wherever one of the module's declarations is.

        A caller from the same module is not among them, since its name can be qualified. One that is imported
        stays so, because the import may be all that loads its module.
        """
        item = self.declaration(name)
        lines = item.node.every(tree.CallableBy) if isinstance(item.node, tree.Callable) else []
        callers = {line.caller.start: line.caller for line in lines}
        found = list(self.named_by_rules.get(name, ()))
        for written, meaning in item.facts.meanings.items() if item.facts else ():
            if not isinstance(meaning, Ref) or written.start == _name_start(item):
                continue
            caller = callers.get(written.start)
            if caller is None or (len(caller.parts) == 1 and meaning.module != self.ref.module):
                found.append(meaning)
        return list(dict.fromkeys(found))

    def own_needs(self, name: str) -> list[str]:
        return [ref.name for ref in self.needs(name) if ref.module == self.ref.module]

    def user_of(self, ref: Ref, besides: Collection[str]) -> str | None:
        """A declaration of the module that needs this one, other than those named."""
        users = (name for name in self._lookers.get(ref.name, ()) if name not in besides)
        return next((name for name in users if ref in self.needs(name)), None)

    @cached_property
    def _lookers(self) -> dict[str, list[str]]:
        """By name, the declarations that look it up."""
        found: dict[str, list[str]] = {}
        chunks = self.module.file.items
        for user, (ordinal, _) in self.module.scope.outline.declarations.items():
            facts = self.module.declarations.get(chunks[ordinal])
            for name in facts.lookups.names if facts else ():
                found.setdefault(name, []).append(user)
        for tool, refs in self.named_by_rules.items():
            for ref in refs:
                found.setdefault(ref.name, []).append(tool)
        return found

    def recursion_under(self, names: Iterable[str]) -> str | None:
        """A declaration of the module that refers to itself, and to which these lead."""
        return next((cycle[-1] for cycle in cycles(names, self.own_needs, set())), None)

    @cached_property
    def host_files(self) -> list[HostFile]:
        return host_files(self.snapshot, self.module.path)

    @cached_property
    def is_importable(self) -> bool:
        """Whether the file lies where an import of its module looks. An entry file may have any name."""
        return self.module.path.as_posix().endswith(f"/{self.ref.module.replace('.', '/')}.tb")


def _name_start(item: Item) -> int:
    assert isinstance(item.node, tree.Declaration)
    return item.node.name.start


def origin_at(snapshot: Snapshot, at: FileOffset) -> Origin | None:
    """The declaration that holds this offset."""
    if is_json(at.path) or snapshot.program(at.path).entry.item_at(at.offset) is None:
        return None
    program, module = checked(snapshot, at.path)
    item = module.item_at(at.offset)
    return Origin(snapshot, program, module, item, item.ref) if item and item.ref else None


@dataclass(frozen=True)
class Plan:
    origin: Origin
    destination: Destination
    # The names of the declarations that move, in the order of their file.
    names: Sequence[str]

    @cached_property
    def moved(self) -> dict[Ref, Ref]:
        """The new ref of each declaration that moves, by its old one."""
        refs = filter(None, (self.origin.declaration(name).ref for name in self.names))
        return {ref: ref._replace(module=self.destination.module) for ref in refs}

    def after(self, ref: Ref) -> Ref:
        return self.moved.get(ref, ref)

    @property
    def taken_along(self) -> list[str]:
        return [name for name in self.names if name != self.origin.ref.name]

    @cached_property
    def needs(self) -> list[Ref]:
        """What the moved declarations need of those that do not move."""
        refs = (ref for name in self.names for ref in self.origin.needs(name))
        return [ref for ref in dict.fromkeys(refs) if ref not in self.moved]

    @cached_property
    def left_behind(self) -> list[str]:
        """The names of the needed declarations that stay in the old module."""
        return [ref.name for ref in self.needs if ref.module == self.origin.ref.module]

    @cached_property
    def imported_back(self) -> list[Ref]:
        """The old refs of the moved declarations that the old module still needs."""
        return [ref for ref in self.moved if self.origin.user_of(ref, self.names)]

    @cached_property
    def dropped_imports(self) -> set[str]:
        """The names that the old module imported only for what moves."""
        origin = self.origin
        imported = (ref for ref in self.needs if ref.module != origin.ref.module)
        unused = (ref.name for ref in imported if not origin.user_of(ref, self.names))
        return {name for name in unused if not origin.module.is_in_damage(name)}

    def import_cycle(self) -> list[str] | None:
        """The modules of a cycle that the move would close. Every new import leads from or to its module."""
        goal = self.destination.module
        return next((one for one in cycles([goal], self._imports_after, set()) if one[-1] == goal), None)

    def may_have_limits(self) -> bool:
        """Whether any `limits run` may apply to a run of the new module's file."""
        if self.destination.is_new and not any(ref.kind in CALLABLE_KINDS for ref in self.needs):
            return False
        loaded = map(self._outline, reachable([self.destination.module], self._imports_after))
        return any(outline.limits for outline in loaded if outline)

    def _outline(self, module: str) -> Outline | None:
        is_goal = module == self.destination.module
        return self.destination.outline if is_goal else self.origin.program.outline(module)

    def _imports_after(self, module: str) -> list[str]:
        source, goal = self.origin.ref.module, self.destination.module
        outline = self._outline(module)
        dropped = self.dropped_imports if module == source else ()
        found = [
            goal if home == source and name in self.names else home
            for home, name in (imported_names(outline) if outline else ())
            if name not in dropped
        ]
        if module == goal:
            found += (ref.module for ref in self.needs)
        elif module == source and self.imported_back:
            found.append(goal)
        return [other for other in dict.fromkeys(found) if other != module]


def plan_move(origin: Origin, destination: Destination) -> Plan:
    """Plans a move, or raises `RefactoringError`.

    If the new module cannot import from the old one, all that the declaration needs of that must go along.
    """
    plan = Plan(origin, destination, [origin.ref.name])
    if plan.left_behind and (
        not origin.is_importable or plan.import_cycle() or origin.recursion_under(plan.left_behind)
    ):
        needed = set(reachable([origin.ref.name], origin.own_needs))
        in_order = [name for name in origin.module.scope.outline.declarations if name in needed]
        plan = Plan(origin, destination, in_order)
    for check in (_check_what_moves, _check_destination, _check_names, _check_imports, _check_strategies):
        check(plan)
    return plan


def _check_what_moves(plan: Plan) -> None:
    origin = plan.origin
    for ref in (*plan.moved, *plan.needs):
        if ref.kind == "trigger":
            raise RefactoringError(
                f"`{origin.ref.name}` depends on the trigger `{ref.name}`, which can be neither moved nor "
                "imported."
            )
    for ref in plan.moved:
        if is_imported(origin.snapshot, origin.module.path, ref):
            raise RefactoringError(f"`{ref.name}` would have to move too. It {_IMPORTED}")
    for reason in filter(None, map(origin.fault_in, plan.taken_along)):
        raise RefactoringError(reason)
    if recursive := origin.recursion_under(ref.name for ref in plan.imported_back):
        raise RefactoringError(
            f"`{recursive}` refers to itself, and `{origin.ref.module}` would have to import it. "
            f"{_ONLY_IN_ENTRY}"
        )


def _check_destination(plan: Plan) -> None:
    origin, module, outline = plan.origin, plan.destination.module, plan.destination.outline
    if outline is None:
        return
    shown = path_in_project(origin.snapshot, outline.path)
    found = (one for chunk in outline.chunks for one in chunk.diagnostics)
    if outline.is_refused or outline.module is None or any(isinstance(one.code, Error) for one in found):
        raise RefactoringError(f"{shown} has a syntax error. Fix that first.")
    if plan.imported_back and origin.program.outline(module) is None:
        raise RefactoringError(
            f"`{origin.ref.module}` would have to import from `{module}`, and no import finds {shown}."
        )


def _check_names(plan: Plan) -> None:
    """Refuses a name that already means something else in the new module."""
    module, outline = plan.destination.module, plan.destination.outline
    if outline is None:
        return
    imported = {name: home for home, name in imported_names(outline)}
    for ref in (*plan.moved, *plan.needs):
        if ref.module == module:
            continue
        is_needed = ref.name != plan.origin.ref.name
        why = f", and `{plan.origin.ref.name}` needs that of `{ref.module}`" if is_needed else ""
        if kind := outline.kind(ref.name):
            raise RefactoringError(f"`{module}` already has {with_article(kind)} named `{ref.name}`{why}.")
        if imported.get(ref.name, ref.module) != ref.module:
            raise RefactoringError(
                f"`{module}` already imports another `{ref.name}`, from `{imported[ref.name]}`{why}."
            )


def _check_imports(plan: Plan) -> None:
    if cycle := plan.import_cycle():
        along = f", even with {listing(plan.taken_along, max_shown=4)}" if plan.taken_along else ""
        arrows = " → ".join(f"`{module}`" for module in cycle)
        raise RefactoringError(f"The move would close a cycle of imports{along}: {arrows}.")


def _check_strategies(plan: Plan) -> None:
    """Finds the plain cases of a changed default entry or run limit. Only the built change shows the rest."""
    origin, outline = plan.origin, plan.origin.module.scope.outline
    strategies = [ref for ref in outline.refs if ref.kind == "strategy"]
    moved = [ref for ref in strategies if ref in plan.moved]
    staying = [ref for ref in strategies if ref not in plan.moved]
    if staying and strategies[0] in moved and not origin.program.layout.project_root:
        raise RefactoringError(
            f"A run of {path_in_project(origin.snapshot, outline.path)} that names no entry starts at "
            f"`{moved[0].name}`, and would start at `{staying[0].name}`."
        )
    if moved and outline.limits and not plan.may_have_limits():
        remedy = "Create `{}` with" if plan.destination.is_new else "Give `{}`"
        raise RefactoringError(
            f"The `limits run` of `{origin.ref.module}` would stop applying to `{moved[0].name}`. "
            f"{remedy.format(plan.destination.module)} the same limits first."
        )
