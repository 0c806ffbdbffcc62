"""Keeps each project's verification, and renews it once typing pauses.

The solver can take long and cannot be interrupted. So it has a child process of its own, which holds up
neither typing nor the reviews of authority, and which is ended if its answer is no longer wanted.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from touba_core.ide.authority.inputs import MAX_AUTOMATIC_LINES
from touba_core.project.disk import is_json
from touba_core.project.host_files import RULES_FILE
from touba_core.project.program import Related, Report
from touba_core.project.snapshot import Snapshot
from touba_core.runner.hosting.child import WorkerError
from touba_lsp.connection import Connection
from touba_lsp.diagnostics.scheduling import Diagnostics
from touba_lsp.documents import View
from touba_lsp.helpers import Helpers, StoppedError
from touba_lsp.settings import EditorSettings

if TYPE_CHECKING:
    from touba_core.ide.verification.projects import ProjectInput, Request
    from touba_core.ide.verification.summary import Problem, RouteLine, RuleSummary, VerificationSummary
    from touba_core.ide.verification.tracking import MarkTracker

# A little longer than the pause of reviews, which take less time and so go first.
_PAUSE_SECONDS = 0.5
# A verification usually follows an edit sooner than this, and diagnostics would flicker if they said so.
_OVERDUE_SECONDS = 2.0
# A new process takes a second to start and has no cached answers, so an unwanted call may run this long.
_GRACE_SECONDS = 3.0
TOO_LARGE = "the project is very large"
_FAILED = "the verifier failed; the server's log has the cause"


class _RemoteService:
    """The `VerificationService` in the verifying process, with a period of grace for an unwanted call."""

    def __init__(self, helpers: Helpers) -> None:
        self._helpers = helpers
        self._started_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    async def ask(self, *arguments: object) -> Any:
        """Raises `StoppedError`, `WorkerError` or `OSError`. Calls must not overlap."""
        self._started_at = time.monotonic()
        try:
            return await self._helpers.verify(*arguments)
        finally:
            if self._timer:
                self._timer.cancel()
                self._timer = None

    def abandon(self) -> None:
        """Gives up the call that is under way, unless it ends within its period of grace."""
        if self._timer is None:
            delay = self._started_at + _GRACE_SECONDS - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(delay, self._helpers.stop_verifier)


class TrackedProblem(NamedTuple):
    problem: Problem
    tracker: MarkTracker
    # It is from an earlier verification, since errors kept the latest from looking at it.
    is_stale: bool = False


@dataclass(eq=False)
class Project:
    """A project's latest verification, and the files that the next is to be made from."""

    input: ProjectInput
    request: Request
    # What the results below were found in. None before the first verification.
    verified: ProjectInput | None = None
    rules: tuple[RuleSummary, ...] = ()
    obstacle: str | None = None
    has_all_entries: bool = False
    tracker: MarkTracker | None = None
    problems: dict[Path, list[TrackedProblem]] = field(default_factory=dict)
    # By a tool's ref.
    routes: dict[str, list[RouteLine]] = field(default_factory=dict)
    is_overdue: bool = False
    # A command has asked for it, so its size is no obstacle until the next change.
    is_demanded: bool = False

    def is_pending(self, snapshot: Snapshot) -> bool:
        return self.verified is not self.input or not self.input.is_current(snapshot)

    def all_problems(self) -> Iterator[TrackedProblem]:
        return (one for some in self.problems.values() for one in some)

    def report(self, snapshot: Snapshot, tracked: TrackedProblem) -> Report | None:
        """A problem as a diagnostic on the present text, or None if its statement has been deleted."""
        problem, tracker, is_stale = tracked
        if (span := tracker.span(snapshot, problem.at)) is None:
            return None
        message = problem.message
        if is_stale:
            message += f" (Stale: not verified again, since {self.obstacle}.)"
        elif self.is_overdue:
            message += " (Out of date: it is being verified again.)"
        places = ((tracker.span(snapshot, mark), words) for mark, words in problem.related)
        related = tuple(Related(place, words) for place, words in places if place)
        return Report(span, problem.code, message, problem.help, related)


class Verifications:
    """The latest verification of each project, and the timer that renews them."""

    def __init__(
        self, connection: Connection, diagnostics: Diagnostics, settings: EditorSettings, helpers: Helpers
    ) -> None:
        self._connection, self._diagnostics, self._settings = connection, diagnostics, settings
        self._helpers, self._service = helpers, _RemoteService(helpers)
        # By their roots, those of open files first.
        self._projects: dict[Path, Project] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._overdue_timer: asyncio.TimerHandle | None = None
        self._survey: asyncio.Task[None] | None = None
        self._worker: asyncio.Task[None] | None = None
        # What the service is working on, and whether that is only a hover.
        self._under_way: tuple[ProjectInput, bool] | None = None
        self._progressed = asyncio.Event()

    def project_of(self, view: View) -> Project | None:
        from touba_core.ide.verification.projects import verifying_root

        root = verifying_root(view.snapshot, view.path) if self._projects else None
        return self._projects.get(root) if root else None

    def problems_in(self, view: View) -> Iterator[tuple[Project, TrackedProblem, Report]]:
        """Yields a file's problems. Those of a shared module may come from several projects."""
        for project in self._projects.values():
            for tracked in project.problems.get(view.path, ()):
                if report := project.report(view.snapshot, tracked):
                    yield project, tracked, report

    def reports(self, view: View) -> list[Report]:
        return list(dict.fromkeys(report for _, _, report in self.problems_in(view)))

    async def current(self, root: Path) -> Project | None:
        """Waits until a project has been verified as it is now, however large. None if there is no such."""
        while self._settings.verifies:
            project = self._projects.get(root)
            if self._timer is None and self._survey is None:
                if project and project.obstacle == TOO_LARGE and not project.is_demanded:
                    project.verified, project.is_demanded = None, True
                    self._start_work()
                if project is None or project.verified is project.input:
                    return project
            self._progressed.clear()
            await self._progressed.wait()
        return None

    def renew_after_pause(self) -> None:
        for waiting in (self._timer, self._survey):
            if waiting:
                waiting.cancel()
        self._timer = self._survey = None
        if self._settings.verifies:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_PAUSE_SECONDS, self._start_survey)
            self._overdue_timer = self._overdue_timer or loop.call_later(_OVERDUE_SECONDS, self._mark_overdue)
        elif self._projects:
            self._helpers.stop_verifier()
            self._replace_projects({})
        self._progressed.set()

    def _start_survey(self) -> None:
        self._timer, self._survey = None, asyncio.create_task(self._find_changes())

    async def _find_changes(self) -> None:
        """Finds the projects, and which have changed. The next change cancels it."""
        # The sweep has parsed every file by then, a few declarations at a time.
        await self._diagnostics.sweep.finished.wait()
        try:
            from touba_core.ide.verification.projects import project_inputs

            snapshot, found = self._connection.documents.snapshot, {}
            for given in project_inputs(snapshot, self._connection.documents.folders):
                found[given.root] = self._updated(snapshot, given)
                await asyncio.sleep(0)
            self._replace_projects(found)
            self._start_work()
        except Exception as error:
            self._connection.report_server_error(error, None)
        self._survey = None
        self._progressed.set()

    def _updated(self, snapshot: Snapshot, given: ProjectInput) -> Project:
        if (project := self._projects.get(given.root)) is None:
            return Project(given, given.request(snapshot))
        # After an undo the text is the same, but a mark may have gone with a deleted line.
        has_lost_marks = project.tracker is not None and project.tracker.has_lost_marks
        is_same = project.input.files.keys() == given.files.keys() and project.input.is_current(snapshot)
        if has_lost_marks or not is_same:
            project.input, project.is_demanded = given, False
        project.request = given.request(snapshot)
        if project.is_overdue and project.verified is project.input:
            project.is_overdue = False
            self._publish(project.problems)
        return project

    def _replace_projects(self, projects: dict[Path, Project]) -> None:
        gone = [project for root, project in self._projects.items() if root not in projects]
        self._projects = projects
        self._publish(path for project in gone for path in project.problems)

    def _mark_overdue(self) -> None:
        self._overdue_timer, snapshot = None, self._connection.documents.snapshot
        for project in self._projects.values():
            if project.verified and not project.is_overdue and project.is_pending(snapshot):
                project.is_overdue = True
                self._publish(project.problems)

    def _start_work(self) -> None:
        if self._under_way:
            given, is_hover = self._under_way
            waiting = next((one for one in self._projects.values() if one.verified is not one.input), None)
            if (waiting and waiting.input is not given) or not (waiting or is_hover):
                self._service.abandon()
        elif self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while True:
            await self._helpers.wait_for_verifiers_turn()
            if self._connection.protocol.is_shut_down or (job := next(self._jobs(), None)) is None:
                return
            project, tool = job
            self._under_way = project.input, tool is not None
            try:
                with suppress(StoppedError):
                    await (self._find_routes(project, tool) if tool else self._verify(project))
            finally:
                self._under_way = None
                self._progressed.set()

    def _jobs(self) -> Iterator[tuple[Project, str | None]]:
        """Yields the projects that are due, and then the tools of open files whose hovers are."""
        from touba_core.ide.verification.projects import tools_named_in

        documents = self._connection.documents
        # Typing has begun again, so the inputs may be out of date. The next survey starts the work anew.
        if self._timer is not None:
            return
        yield from ((one, None) for one in self._projects.values() if one.verified is not one.input)
        for document in documents:
            view = documents.view_of(document.path)
            project = None if is_json(view.path) else self.project_of(view)
            if project and project.has_all_entries:
                tools = tools_named_in(view.snapshot, view.path)
                yield from ((project, tool) for tool in tools if tool not in project.routes)

    async def _verify(self, project: Project) -> None:
        from touba_core.ide.verification.summary import VerificationSummary

        given = project.input
        if given.line_count > MAX_AUTOMATIC_LINES and not project.is_demanded:
            summary = VerificationSummary(obstacle=TOO_LARGE)
        else:
            summary = await self._ask("verify", project) or VerificationSummary(obstacle=_FAILED)
        # The child reads closed files itself, so its answer to an outdated request may be about no version.
        if project.input is given and self._projects.get(given.root) is project:
            self._keep(project, summary)

    async def _find_routes(self, project: Project, tool: str) -> None:
        from touba_core.ide.verification.summary import RouteLine

        routes, failed = project.routes, RouteLine(f"Its conditions are not known, since {_FAILED}.")
        routes[tool] = await self._ask("routes", project, tool) or [failed]

    async def _ask(self, method: str, project: Project, *arguments: object) -> Any:
        try:
            return await self._service.ask(method, project.request, set(self._projects), *arguments)
        except (WorkerError, OSError) as error:
            self._connection.report_server_error(error, None)
            return None

    def _keep(self, project: Project, summary: VerificationSummary) -> None:
        from touba_core.ide.verification.tracking import MarkTracker

        marks = [rule.at for rule in summary.rules]
        marks += (mark for problem in summary.problems for mark in problem.marks())
        tracker = MarkTracker(project.input.files, marks)
        problems = [TrackedProblem(problem, tracker) for problem in summary.problems]
        if summary.obstacle:
            problems += _not_looked_at(project, summary)
        paths, project.problems = list(project.problems), {}
        for tracked in problems:
            project.problems.setdefault(tracked.problem.at.path, []).append(tracked)
        project.verified, project.tracker, project.routes = project.input, tracker, {}
        project.rules, project.obstacle = summary.rules, summary.obstacle
        project.has_all_entries = summary.has_all_entries
        project.is_overdue &= project.is_pending(self._connection.documents.snapshot)
        if self._overdue_timer and not (self._timer or self._survey or _is_any_due(self._projects.values())):
            self._overdue_timer.cancel()
            self._overdue_timer = None
        self._publish([*paths, *project.problems])

    def _publish(self, paths: Iterable[Path]) -> None:
        if not self._connection.protocol.is_shut_down:
            self._diagnostics.verified(set(paths))
            if any(document.path.name == RULES_FILE for document in self._connection.documents):
                self._connection.refresh_lenses()


def _is_any_due(projects: Iterable[Project]) -> bool:
    return any(project.verified is not project.input for project in projects)


def _not_looked_at(project: Project, summary: VerificationSummary) -> Iterator[TrackedProblem]:
    """Keeps the problems in sources that errors kept from being verified, or each typo would hide them."""
    found = {problem.id for problem in summary.problems}
    decided = {rule.name for rule in summary.rules if rule.verdict != "unknown"}
    for tracked in project.all_problems():
        problem = tracked.problem
        was_looked_at = problem.rule in decided if problem.rule else problem.at.path in summary.sources
        if not (was_looked_at or problem.id in found or is_json(problem.at.path)):
            yield tracked._replace(is_stale=True)
