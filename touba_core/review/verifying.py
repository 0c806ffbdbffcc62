"""Verifies a project, for `touba verify` and for editors: from its files to located verdicts and findings.

A rule speaks of every entry, so it is judged on the whole project whichever files were asked for. If any part
of the project cannot be read or compiled, no rule is proved.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import Witness, named
from touba_core.base.codes import Warn, is_error
from touba_core.base.spans import FileSpan
from touba_core.compiler.linker import LoweringCache, compile_program
from touba_core.manifest.json_places import problem_span
from touba_core.manifest.json_tree import JsonNode
from touba_core.manifest.json_values import Problem
from touba_core.manifest.model import Manifest
from touba_core.manifest.project_files import Project
from touba_core.manifest.rules_file import RulesFile, WrittenRule
from touba_core.manifest.settings_file import SettingsFile
from touba_core.manifest.validation import parsed_as
from touba_core.project.disk import Unreadable, is_json
from touba_core.project.program import Report, in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.review import accepting
from touba_core.review.analyses import WarningSet
from touba_core.review.conditions import ConditionCompiler
from touba_core.review.entries import ProjectEntries, root_of
from touba_core.review.places import PlaceFinder
from touba_core.review.rule_checks import RuleChecker
from touba_core.review.settings import assumed_limits, find_settings, with_raised_limits
from touba_core.review.verdicts import FindingResult, Located, NotShown, RuleResult, Verification
from touba_core.verification import results
from touba_core.verification.results import HiddenValues, Rule, Statement, Target

Solve = Callable[[Iterable[Target], Sequence[Rule]], results.Report]
Model = TypeVar("Model", bound=BaseModel)


def by_project(snapshot: Snapshot, files: Iterable[Path]) -> dict[Path, list[Path] | None]:
    """Groups files by their project's root. None stands for all the sources of a project."""
    groups: dict[Path, list[Path]] = {}
    for file in files:
        groups.setdefault(root_of(snapshot, file), []).append(file)
    return {root: None if any(map(is_json, own)) else own for root, own in groups.items()}


def verify_project(
    snapshot: Snapshot,
    root: Path,
    files: Collection[Path] | None = None,
    *,
    manifest: Path | None = None,
    rules: Path | None = None,
    solve: Solve | None = None,
    needs_valid_files: bool = False,
) -> Verification:
    """Judges a project's rules, and searches `files`, or else all its sources, for findings.

    `manifest` and `rules` replace the project's own. `solve` replaces the verifier, so that a caller can
    cache its answers. Nothing is raised for a bad file: the result lists it. What the other files allow is
    still verified, unless `needs_valid_files` is set.
    """
    project = ProjectEntries(snapshot, root, files or ())
    verifier = _Verifier(project, files, manifest or project.manifest, rules or project.rules)
    return verifier.run(solve or _solve, needs_valid_files=needs_valid_files)


def _solve(targets: Iterable[Target], rules: Sequence[Rule]) -> results.Report:
    # Imported here because a project with errors should not pay for loading the solver.
    from touba_core.verification.verifier import verify

    return verify(targets, rules)


class _Verifier:
    def __init__(
        self,
        project: ProjectEntries,
        files: Collection[Path] | None,
        manifest: Path | None,
        rules: Path | None,
    ) -> None:
        self._project, self._snapshot = project, project.snapshot
        self._is_partial = files is not None
        self._files = dict.fromkeys(project.sources if files is None else files)
        self._result = Verification(project.root, rules, manifest, [], [], [], [], [], [], [], [], [])
        self._locator = _Locator(project)
        self._conditions = ConditionCompiler()
        # By a rule's name, what is wrong with it.
        self._problems: dict[str, list[Report]] = {}
        self._importers = project.with_importers(self._files) if self._is_partial else set()

    def run(self, solve: Solve, *, needs_valid_files: bool) -> Verification:
        result, project = self._result, self._project
        if self._snapshot.files.exists(project.project_file):
            self._read(Project, project.project_file)
        if settings := find_settings(self._snapshot, project.root):
            self._read(SettingsFile, settings)
        manifest = self._read(Manifest, result.manifest) if result.manifest else None
        # Under other bindings, entries or limits than the real ones, even a witness could mislead.
        can_solve = not (result.invalid or result.unreadable)
        written = self._read(RulesFile, result.rules_file) if result.rules_file else None
        self._check_sources(has_rules=bool(written and written.rules))
        is_whole = can_solve and not (result.errors or result.unreadable)
        rules = list(self._rules(written)) if written else []
        usable = [rule for _, _, rule in rules if rule]
        report = results.Report([], [], [])
        if needs_valid_files and (result.invalid or result.unreadable):
            can_solve = is_whole = False
        if can_solve and (entries := self._entries(usable)):
            report = solve(self._targets(entries, manifest), usable)
        verdicts = {verdict.rule.name: verdict for verdict in report.rules}
        for one, span, rule in rules:
            verdict = verdicts.get(one.name)
            if verdict and (is_whole or verdict.verdict != "proved"):
                result.rules.append(self._rule_result(verdict, span))
            else:
                reason, causes = self._obstacle(one, rule)
                follows = any(is_error(cause.code) for cause in causes)
                result.rules.append(
                    RuleResult(one.name, one.tool, span, "unknown", reason, follows_from_error=follows)
                )
        self._add_findings(report, is_whole=is_whole)
        return result._replace(errors=in_file_order(result.errors), advice=in_file_order(result.advice))

    def _obstacle(self, written: WrittenRule, rule: Rule | None) -> tuple[str, Sequence[Report]]:
        """Says why a rule was not solved or its proof does not count, with the diagnostics behind that."""
        result = self._result
        if result.errors:
            name = result.errors[0].span.path.name
            return f"There is an error in `{name}`, so not every run is known.", result.errors
        if result.unreadable:
            return "A file of the project cannot be read, so not every run is known.", ()
        if rule is None:
            return "It names something that the program does not have.", self._problems[written.name]
        if others := [one for one in result.invalid if one.span.path != result.rules_file]:
            return f"`{others[0].span.path.name}` is not valid, so not every run is known.", others
        return "The project has no entry.", ()

    # The files

    def _read(self, model: type[Model], path: Path) -> Model | None:
        text = self._snapshot.files.text(path)
        if isinstance(text, Unreadable):
            self._result.unreadable.append(str(text))
        elif isinstance(loaded := parsed_as(model, text), list):
            self._result.invalid.extend(self._report(path, problem) for problem in loaded)
        else:
            return loaded
        return None

    def _report(self, path: Path, problem: Problem) -> Report:
        span = FileSpan(path, *problem_span(self._snapshot.source(path).text, problem))
        return Report(span, problem.code, problem.message, problem.help)

    def _check_sources(self, *, has_rules: bool) -> None:
        """Collects the errors that matter. Any source may hide an entry, and so break a rule."""
        result, project = self._result, self._project
        result.errors.extend(self._report(project.project_file, problem) for problem in project.missing())
        if not project.is_complete:
            result.unreadable.append(f"{project.root}: this folder is too large to search for every source")
        if not result.invalid:
            result.unreadable.extend(project.layout.problems)
        for path in dict.fromkeys([*self._files, *project.sources, *project.by_source]):
            if has_rules or self._leads_to_files(path):
                if isinstance(source := self._snapshot.files.source(path), Unreadable):
                    result.unreadable.append(str(source))
                elif not project.runner_of(path, project.by_source.get(path, ())):
                    program = self._snapshot.program(path)
                    result.errors.extend(program.errors)
                    result.unreadable.extend(map(str, program.unreadable))

    def _leads_to_files(self, source: Path) -> bool:
        """Whether a source is one of the files that were asked for, or imports one."""
        return source in self._importers or not self._is_partial

    # What the solver is asked

    def _rules(self, written: RulesFile) -> Iterator[tuple[WrittenRule, FileSpan, Rule | None]]:
        """Yields each rule, the span of its name, and its form for the solver if it has no errors."""
        path = self._result.rules_file
        assert path is not None
        checker = RuleChecker(self._project, path, self._snapshot.source(path).text)
        for one, node in zip(written.rules, checker.rules, strict=True):
            name = node.get("name") or node
            yield one, FileSpan(path, name.start, name.end), self._rule(one, node, checker)

    def _rule(self, written: WrittenRule, node: JsonNode, checker: RuleChecker) -> Rule | None:
        problems, tool = list(checker.reports(node)), checker.tool_scope(written.tool)
        self._problems[written.name] = problems
        # An error in a source may be what hides a name, so the rules file is not blamed for it.
        self._result.invalid.extend(() if self._result.errors else problems)
        if problems or tool is None or tool.program.errors:
            return None
        if written.entry and not self._runners(written.entry):
            return None
        when = self._conditions.compile(tool, written.when) if written.when else None
        if written.when and when is None:
            return None
        return Rule(
            written.name,
            written.tool,
            written.entry,
            when,
            written.never,
            written.needed_approvals,
            written.role,
            tuple(written.shown or ()),
            tuple(written.not_from_model or ()),
            written.max_calls,
        )

    def _runners(self, ref: str) -> list[Path]:
        """The sources from which a declaration can be run."""
        found = (self._project.runner_of(entry.source, [ref]) for entry in self._project.named(ref))
        return list(filter(None, found))

    def _entries(self, rules: Sequence[Rule]) -> dict[Path, dict[str, bool]]:
        """The entries to verify by their source, each with whether it is one of the project's."""
        project, found = self._project, dict[Path, dict[str, bool]]()
        # The files that were asked for come first, so that a witness starts in one of them if it can.
        for source in sorted(project.by_source, key=lambda source: source not in self._files):
            refs = project.by_source[source]
            if (rules or self._leads_to_files(source)) and (runner := project.runner_of(source, refs)):
                found.setdefault(runner, {}).update(dict.fromkeys(refs, True))
        for ref in (rule.entry for rule in rules if rule.entry):
            for runner in self._runners(ref):
                found.setdefault(runner, {}).setdefault(ref, False)
        for source, refs_there in list(project.with_higher_budgets(found)):
            found[source] = refs_there | found.get(source, {})
        self._result.entries.extend(dict.fromkeys(ref for refs in found.values() for ref in refs))
        return found

    def _targets(self, entries: dict[Path, dict[str, bool]], manifest: Manifest | None) -> Iterator[Target]:
        """Compiles one program at a time, so that only one is in memory."""
        warnings, lowered = WarningSet(), LoweringCache()
        options = with_raised_limits(assumed_limits(self._snapshot, self._project.root))
        for source, refs in entries.items():
            program = self._snapshot.program(source)
            analysis = Analysis(compile_program(program, lowered), manifest, options)
            if self._leads_to_files(source):
                warnings.add(analysis, program)
            warnings.count_callers(analysis, program)
            for ref, is_project_entry in refs.items():
                yield Target(analysis, ref, source, self._result.manifest, is_project_entry)
            self._project.release(source)
        self._result.advice.extend(one.report() for one in warnings if one.span.path in self._files)

    # What it answers

    def _rule_result(self, verdict: results.RuleVerdict, span: FileSpan) -> RuleResult:
        rule, witness = verdict.rule, verdict.witness
        at = verdict.statement and self._locator.locate(verdict.statement, witness)
        hidden = self._locator.not_shown(verdict.hidden, witness)
        return RuleResult(rule.name, rule.tool, span, verdict.verdict, verdict.reason, at, witness, hidden)

    def _add_findings(self, report: results.Report, *, is_whole: bool) -> None:
        result, used = self._result, set()
        comments = cache(lambda path: accepting.accept_comments(path, self._snapshot.source(path)))
        for found in sorted(self._findings(report, is_whole=is_whole), key=lambda found: found.at.span):
            place = found.at.place
            on_line = (one for one in comments(place.path).valid if one.line == place.line)
            if comment := next((one for one in on_line if one.code == found.code), None):
                used.add(comment)
                result.accepted.append((found, comment))
            else:
                result.findings.append(found)
        result.warnings.extend(filter(None, map(self._incomplete, report.undecided)))
        for path in filter(self._snapshot.outline, self._files):
            valid, malformed = comments(path)
            result.warnings.extend(malformed)
            # Only a complete search shows that a statement has no such finding.
            if is_whole and not report.undecided:
                result.warnings.extend(accepting.unused(one) for one in valid if one not in used)

    def _findings(self, report: results.Report, *, is_whole: bool) -> Iterator[FindingResult]:
        for finding, hidden in report.findings:
            where, witness = finding.source_ref, finding.witness
            # An entry that could not be verified may take the branch.
            if witness is None and not is_whole:
                continue
            at = self._locator.locate(Statement(finding.owner or finding.subject, where), witness)
            if at and (
                at.place.path in self._files
                or not self._is_partial
                or (witness and witness.source in self._files)
            ):
                not_shown = self._locator.not_shown(hidden, witness)
                yield FindingResult(finding.code, finding.message, finding.help, at, witness, not_shown)

    def _incomplete(self, undecided: results.Undecided) -> Report | None:
        entry = self._locator.locate(Statement(undecided.entry))
        at = (undecided.statement and self._locator.locate(undecided.statement)) or entry
        if not (at and entry and self._leads_to_files(entry.place.path)):
            return None
        message = f"The search for findings in {named(undecided.entry)} is incomplete. {undecided.reason}"
        return Report(at.span, Warn.VerificationIncomplete, message)


class _Locator:
    """Finds the statements of any of a project's programs, without keeping those programs."""

    def __init__(self, project: ProjectEntries) -> None:
        self._project = project
        self._finder = cache(lambda path: PlaceFinder(project.snapshot.program(path)))

    def locate(self, statement: Statement, witness: Witness | None = None) -> Located | None:
        owner, where = statement
        homes = self._project.declarations.get(owner, [])
        if witness and len(homes) != 1:
            homes = [witness.source]
        # Two entry files may declare the same module.
        named_in_air = (path for path in homes if where and path.as_posix().endswith(f"/{where.source_id}"))
        if (home := next(named_in_air, homes[0] if homes else None)) is None:
            return None
        finder = self._finder(home)
        place = finder.place(owner, where)
        item = place and finder.program.declaration(place.owner)
        return Located(place, item.span(place.head)) if place and item else None

    def not_shown(self, hidden: HiddenValues | None, witness: Witness | None) -> NotShown | None:
        approval = hidden and self.locate(hidden.approval, witness)
        return NotShown(hidden.tool, hidden.paths, approval) if hidden and approval else None
