"""Shows verification in a tool's hover, in the lenses and hovers of a rules file, and in code actions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

from lsprotocol import types

from touba_core.base.diagnostic import listing, shortened
from touba_core.base.refs import ref_kind
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.card import Card
from touba_core.ide.edits import Action, Change, Edit
from touba_core.ide.host.json_files import host_file
from touba_core.ide.verification.context_fix import CannotShowError, ContextFix
from touba_core.ide.verification.tracking import Mark
from touba_core.project.disk import is_json
from touba_core.project.host_files import RULES_FILE
from touba_core.project.program import Report
from touba_core.review.accepting import ACCEPTABLE, accepting_edit
from touba_core.review.markdown import inline
from touba_lsp.conversions import diagnostic_of
from touba_lsp.documents import View
from touba_lsp.handlers.authority import subject_at
from touba_lsp.server import ToubaServer
from touba_lsp.verifications import TOO_LARGE, Project, TrackedProblem

VERIFY, SHOW_VERDICT, SHOW_TO_SIGNER = "touba.verify", "touba.showVerdict", "touba.showToSigner"
DEBUG_WITNESS, SAVE_WITNESS = "touba.debugWitness", "touba.saveWitness"

_VERDICTS = {"proved": "Proved", "violated": "Violated", "unknown": "Undecided"}
MAX_TITLE = 60
GONE = "This is no longer found in the present text."


def _obstacle(ls: ToubaServer, view: View, project: Project) -> str | None:
    """Says what keeps a project from being verified. An open source's errors count before the pause."""
    if not project.is_pending(view.snapshot):
        return project.obstacle
    sources = (one.path for one in ls.documents if one.path in project.input.files and not is_json(one.path))
    broken = next((path for path in sources if view.snapshot.program(path).entry.errors), None)
    return f"`{broken.name}` has errors" if broken else None


# A tool's hover


def with_conditions(ls: ToubaServer, view: View, card: Card, at: FileOffset, *, has_links: bool) -> Card:
    """Adds to a tool's hover when it is called with no approval, without waiting for the solver."""
    is_shown = ls.settings.verifies and view.documents.find(view.uri) and not is_json(view.path)
    subject = subject_at(view, at) if is_shown and view.path.is_absolute() else None
    if subject is None or ref_kind(subject) != "tool":
        return card
    project = ls.verifications.project_of(view)
    is_current = project and not project.is_pending(view.snapshot)
    obstacle = project and not (is_current and project.has_all_entries) and _obstacle(ls, view, project)
    if obstacle:
        facts = [inline(f"Its conditions are not verified, since {obstacle}.")]
    elif not (project and is_current and subject in project.routes):
        facts = ["Its conditions are being verified."]
    else:
        facts = []
        for words, call in project.routes[subject]:
            facts.append(f"{words} ({_place(view, call, has_links=has_links)})" if call else words)
    return replace(card, facts=[*card.facts, *facts])


def _place(view: View, mark: Mark, *, has_links: bool) -> str:
    words = f"{mark.path.name}:{mark.line + 1}"
    uri = quote(view.uri_of(mark.path), safe=":/%", errors="replace")
    return f"[{inline(words)}]({uri}#L{mark.line + 1})" if has_links else words


# The rules file


class RuleState(NamedTuple):
    """What is known of a rule that the rules file has now."""

    name: str
    # Of its name.
    span: FileSpan
    # A verdict, or why there is none.
    title: str
    # One sentence, which may have code spans.
    reason: str
    # Its mark on a statement, or else on the rule.
    problem: TrackedProblem | None = None


def rule_states(ls: ToubaServer, view: View) -> Iterator[RuleState]:
    is_verified = ls.settings.verifies and view.path.name == RULES_FILE and view.path.is_absolute()
    file = host_file(view.snapshot, view.path) if is_verified else None
    written = file and file.root and file.root.get("rules")
    if not (file and written):
        return
    project = ls.verifications.project_of(view)
    obstacle = project and _obstacle(ls, view, project)
    is_current = project and not project.is_pending(view.snapshot)
    results = {rule.name: rule for rule in project.rules} if project and is_current else {}
    for node in filter(None, (rule.get("name") for rule in written.elements)):
        name, span = node.string or "", FileSpan(view.path, node.start, node.end)
        result = results.get(name)
        if project and result and not (obstacle and result.verdict == "unknown"):
            problem = next((one for one in project.all_problems() if one.problem.rule == name), None)
            yield RuleState(name, span, _VERDICTS[result.verdict], result.reason, problem)
        elif obstacle:
            yield RuleState(name, span, f"Not verified: {obstacle}", f"It is not verified, since {obstacle}.")
        else:
            yield RuleState(name, span, "Verifying…", "It is being verified.")


def rule_lenses(ls: ToubaServer, view: View) -> Iterator[tuple[FileSpan, list[types.Command]]]:
    for state in rule_states(ls, view):
        title, tracked = state.title.replace("`", ""), state.problem
        if tracked and not is_json((at := tracked.problem.at).path):
            title += f" at {at.path.name}:{at.line + 1}"
        # VS Code would draw an author's `$(name)` as an icon.
        title = title.replace("$(", "$\u200b(")
        commands = [_command(title, SHOW_VERDICT, view, rule=state.name)]
        if tracked and tracked.problem.witness and ls.settings.is_trusted:
            commands.append(_command("Debug the witness", DEBUG_WITNESS, view, problem=tracked.problem.id))
        if state.title.endswith(TOO_LARGE):
            commands.append(_command("Verify now", VERIFY, view))
        yield state.span, commands


def rule_hover(ls: ToubaServer, view: View, at: FileOffset) -> tuple[Card, FileSpan] | None:
    for state in rule_states(ls, view):
        if state.span.start <= at.offset <= state.span.end:
            verdict = f"{state.title}. " if state.title in _VERDICTS.values() else ""
            return Card(summary=verdict + inline(state.reason)), state.span
    return None


def _command(title: str, command: str, view: View, **keys: object) -> types.Command:
    return types.Command(title, command, arguments=[{"uri": view.uri, **keys, "interactive": True}])


# Code actions


def _problems_at(ls: ToubaServer, view: View, span: FileSpan) -> Iterator[tuple[TrackedProblem, Report]]:
    """Yields the problems on the lines of a span. A cursor in a line's indentation counts too."""
    file = view.snapshot.source(view.path)
    first, last = (file.line_start(offset)[0] for offset in (span.start, span.end))
    for _, tracked, report in ls.verifications.problems_in(view):
        if first <= file.line_start(report.span.start)[0] <= last:
            yield tracked, report


def accept_actions(ls: ToubaServer, view: View, span: FileSpan) -> Iterator[Action]:
    file = view.snapshot.source(view.path)
    # One comment accepts every finding of its code on the statement.
    for report in {(one.span, one.code): one for _, one in _problems_at(ls, view, span)}.values():
        if report.code in ACCEPTABLE:
            edit = Edit(*accepting_edit(view.path, file, report.span.start, report.code))
            yield Action(f"Accept `{report.code}` here with a comment", Change([edit]), fixes=report)


def problem_actions(ls: ToubaServer, view: View, span: FileSpan) -> Iterator[types.CodeAction]:
    """Yields the actions that are commands. One that cannot be done has no command, and says why."""
    for tracked, report in _problems_at(ls, view, span):
        problem, diagnostics = tracked.problem, [diagnostic_of(view, report)]
        subject = f'"{shortened(problem.rule, MAX_TITLE)}"' if problem.rule else f"`{problem.code}`"
        offers = {}
        if problem.witness:
            if ls.settings.is_trusted:
                offers[DEBUG_WITNESS] = f"Debug the witness of {subject}"
            offers[SAVE_WITNESS] = f"Save the witness of {subject} as a scenario"
        if problem.hidden and ls.client_supports("workspace.apply_edit"):
            offers[SHOW_TO_SIGNER] = f"Add {listing(problem.hidden.paths)} to the approval's context"
        for command, title in offers.items():
            action = types.CodeAction(title, types.CodeActionKind.QuickFix, diagnostics)
            try:
                if command == SHOW_TO_SIGNER:
                    context_fix(view, tracked)
                action.command = _command(title, command, view, problem=problem.id)
            except CannotShowError as error:
                action.disabled = types.CodeActionDisabled(str(error))
            yield action


def context_fix(view: View, tracked: TrackedProblem) -> ContextFix:
    problem, tracker, _ = tracked
    hidden = problem.hidden
    call = tracker.span(view.snapshot, problem.at)
    approval = tracker.span(view.snapshot, hidden and hidden.approval)
    if not (hidden and call and approval):
        raise CannotShowError(GONE)
    return ContextFix(view.snapshot, call, approval, hidden.tool, hidden.paths)
