"""The service that the verifying process runs. It is the only part of an editor that loads the solver."""

from __future__ import annotations

import hashlib
import pickle
from collections import Counter
from collections.abc import Iterator, Set
from pathlib import Path

from touba_core.authority.findings import named, quoted
from touba_core.base import processes
from touba_core.base.diagnostic import counted, listing
from touba_core.ide.verification.conditions import Outcome, conditions_in_words
from touba_core.ide.verification.projects import Request
from touba_core.ide.verification.solutions import Route, Solutions
from touba_core.ide.verification.summary import (
    HiddenArguments,
    Problem,
    RouteLine,
    RuleSummary,
    StoredWitness,
    VerificationSummary,
)
from touba_core.ide.verification.tracking import Mark
from touba_core.project.discovery import files_under
from touba_core.project.program import Related, Report
from touba_core.project.snapshot import Snapshot
from touba_core.project.tree_cache import TreeCache
from touba_core.project.workspace import Workspace
from touba_core.review import wording
from touba_core.review.places import PlaceFinder
from touba_core.review.verdicts import FindingResult, RuleResult, Verification
from touba_core.review.verifying import verify_project
from touba_core.review.witnesses import file_stem
from touba_core.verification.results import Target

_MAX_ROUTES = 6
_MAX_CONDITIONS = 8
_MAX_NAMED_FILES = 3


class VerificationService:
    """Answers the server's requests, and keeps each project's solutions between them."""

    def __init__(self) -> None:
        # On a busy machine, the editor and the server come first.
        processes.lower_priority()
        self._workspace = Workspace(trees=TreeCache())
        self._solutions: dict[Path, Solutions] = {}
        # Only the project that was verified last keeps its AIR.
        self._last: tuple[Request, Snapshot] | None = None

    def verify(self, request: Request, roots: Set[Path]) -> VerificationSummary:
        """Verifies a project as `touba verify` does, and forgets those that are not among `roots`."""
        self._solutions = {root: self._solutions.get(root) or Solutions() for root in {*roots, request.root}}
        for solutions in self._solutions.values():
            solutions.targets = []
        self._last, snapshot, solutions = None, self._snapshot(request), self._solutions[request.root]
        found = verify_project(snapshot, request.root, request.sources, solve=solutions.solve)
        self._last = request, snapshot
        programs = map(snapshot.program, {target.source for target in solutions.targets})
        sources = frozenset(module.path for program in programs for module in program.modules.values())
        rules = (RuleSummary(r.name, Mark.of(snapshot, r.span), r.verdict, r.reason) for r in found.rules)
        invalid = [report for report in found.invalid if report.span.path != found.rules_file]
        is_whole = not (found.errors or found.unreadable or invalid)
        problems = _Problems(snapshot).of(found)
        return VerificationSummary(tuple(rules), problems, sources, _obstacle(found), is_whole)

    def routes(self, request: Request, roots: Set[Path], tool: str) -> list[RouteLine]:
        """Words the conditions under which the project's entries call a tool with no approval."""
        if self._last is None or self._last[0] != request:
            self.verify(request, roots)
        assert self._last is not None
        return list(_route_lines(self._last[1], self._solutions[request.root], tool))

    def _snapshot(self, request: Request) -> Snapshot:
        self._workspace.refresh()
        self._workspace.set_texts(request.unsaved)
        snapshot = self._workspace.snapshot
        snapshot.keep_only(set(request.sources or files_under(snapshot, [request.root]).paths))
        return snapshot


def _obstacle(found: Verification) -> str | None:
    if names := list(dict.fromkeys(report.span.path.name for report in (*found.errors, *found.invalid))):
        return f"{listing(names, max_shown=_MAX_NAMED_FILES)} {'have' if names[1:] else 'has'} errors"
    return f"not every file can be read ({found.unreadable[0].rstrip('.')})" if found.unreadable else None


class _Problems:
    """Turns a verification into the problems that an editor marks, each with an id of its own."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._seen: Counter[object] = Counter()

    def of(self, found: Verification) -> tuple[Problem, ...]:
        return (
            *(problem for rule in found.rules for problem in self._of_rule(rule)),
            *(self._problem(one.report(), one) for one in found.findings),
            *map(self._problem, found.warnings),
        )

    def _of_rule(self, rule: RuleResult) -> Iterator[Problem]:
        """Marks a rule that is not proved on its statement, if it has one, and then in the rules file.

        One that an error leaves undecided is not marked, since one mistake should earn one error.
        """
        if not rule.follows_from_error and (report := rule.report()):
            yield self._problem(report, rule)
            if rule.at:
                words = "This statement breaks it." if rule.witness else "This statement stands in the way."
                on_rule = report._replace(span=rule.span, related=(Related(rule.at.span, words),))
                yield self._problem(on_rule, rule._replace(hidden=None))

    def _problem(self, report: Report, result: RuleResult | FindingResult | None = None) -> Problem:
        rule, hidden = result.name if isinstance(result, RuleResult) else None, result and result.hidden
        snapshot, at = self._snapshot, Mark.of(self._snapshot, report.span)
        # A message may quote the witness's values, which any edit can change.
        key = str(report.code), rule, at.path, at.text
        self._seen[key] += 1
        return Problem(
            hashlib.sha256(ascii((key, self._seen[key])).encode()).hexdigest()[:16],
            report.code,
            report.message,
            report.help,
            at,
            tuple((Mark.of(snapshot, span), message) for span, message in report.related),
            rule,
            StoredWitness(pickle.dumps(result.witness), file_stem(result))
            if result and result.witness
            else None,
            hidden and HiddenArguments(hidden.tool, hidden.paths, Mark.of(snapshot, hidden.approval.span)),
        )


def _route_lines(snapshot: Snapshot, solutions: Solutions, tool: str) -> Iterator[RouteLine]:
    reaching = {
        index: target
        for index, target in enumerate(solutions.targets)
        if target.is_project_entry and tool in (target.entry, *target.analysis.reach.targets_of(target.entry))
    }
    # The solver is asked only about open routes, so it cannot contradict the hover's "behind an approval".
    still_open = {index: target for index, target in reaching.items() if not _is_guarded(target, tool)}
    lines: dict[tuple[str, Mark | None], list[str]] = {}
    undecided = []
    for index, target in still_open.items():
        if target.entry == tool:
            yield RouteLine("It is an entry of the project, so a run can start at it with no approval.")
        elif (routes := solutions.open_routes(index, tool)) is None:
            undecided.append(named(target.entry))
        else:
            places = PlaceFinder(snapshot.program(target.source))
            for route in routes:
                lines.setdefault(_worded(snapshot, places, route), []).append(named(target.entry))
    for (when, call), entries in list(lines.items())[:_MAX_ROUTES]:
        names = wording.listed(dict.fromkeys(entries))
        yield RouteLine(f"Called with no approval from {names} {when}", call)
    if (more := len(lines) - _MAX_ROUTES) > 0:
        yield RouteLine(f"Also called with no approval under {counted(more, 'other condition')}.")
    if undecided:
        yield RouteLine(f"Undecided: whether {wording.listed(undecided)} can call it with no approval.")
    if not reaching:
        yield RouteLine("No entry of the project calls it.")
    elif not (lines or undecided or any(target.entry == tool for target in still_open.values())):
        why = " Conditions rule out each of their open routes." if still_open else ""
        yield RouteLine(f"Proved: the project's entries never call it without an approval.{why}")


def _is_guarded(target: Target, tool: str) -> bool:
    if target.entry == tool:
        return bool(target.analysis.coverage.of_tool[tool].approvals)
    return target.analysis.reach.is_guarded(target.entry, tool)


def _worded(snapshot: Snapshot, places: PlaceFinder, route: Route) -> tuple[str, Mark | None]:
    """Words a route's conditions, to follow the names of its entries, and finds its call."""
    program, outcomes = places.program, []
    for statement, is_true in route.conditions:
        if (place := places.place(*statement)) and (item := program.declaration(place.owner)):
            outcomes.append(Outcome(item, place.head.start, is_true))
    call = places.place(*route.call)
    caller = call and program.declaration(call.owner)
    phrases = [
        # The same name may mean another value in another declaration.
        f"{phrase} in {quoted(symbol.ref.name)}" if symbol and call and symbol.ref != call.owner else phrase
        for phrase, outcome in conditions_in_words(outcomes)
        for symbol in [outcome.item.symbol]
    ]
    if len(phrases) > _MAX_CONDITIONS:
        earlier = counted(len(phrases) - _MAX_CONDITIONS, "earlier condition")
        phrases = [*phrases[-_MAX_CONDITIONS:], f"under {earlier}"]
    when = f"when {' and '.join(phrases)}" if phrases else "whenever a run comes to the call"
    return when, Mark.of(snapshot, caller.span(call.head)) if call and caller else None
