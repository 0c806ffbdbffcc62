"""The code actions that take a new project to its first run, in its JSON files and on its tools."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from touba_core.base.codes import HostWarn
from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action
from touba_core.ide.host.checks import problems, report_of, span_of
from touba_core.ide.host.files import host_file, own_files
from touba_core.ide.host.mends import activations, joint_mends, mends
from touba_core.ide.host.scaffolding import new_project
from touba_core.ide.host.subject import Subject
from touba_core.manifest.kinds import CHECKED
from touba_core.project.discovery import project_using
from touba_core.project.disk import is_json
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree

# Every missing binding is marked on the one key `bindings`, and a menu of hundreds helps nobody.
_MOST_MENDED = 20


def host_actions(snapshot: Snapshot, span: FileSpan) -> list[Action]:
    return list(_in_json(snapshot, span) if is_json(span.path) else _in_source(snapshot, span))


def _in_json(snapshot: Snapshot, span: FileSpan) -> Iterator[Action]:
    file = host_file(snapshot, span.path)
    if file and file.kind == "scenario":
        # Imported here to keep pydantic out of the server's start-up.
        from touba_core.ide.scenarios.actions import scenario_actions

        yield from scenario_actions(snapshot, file, _whole_lines(snapshot, span))
    if file is None or file.kind not in CHECKED:
        return
    subject, lines = Subject(snapshot, file), _whole_lines(snapshot, span)
    placed = ((problem, span_of(file, problem)) for problem in problems(subject))
    here = [problem for problem, at in placed if lines.start <= at.start <= lines.end]
    for problem in here[:_MOST_MENDED]:
        is_missing = problem.code is HostWarn.ManifestMissing
        found = (
            new_project(snapshot, span.path, has_manifest=False) if is_missing else mends(subject, problem)
        )
        yield from (replace(action, fixes=report_of(subject, problem)) for action in found)
    yield from joint_mends(subject, here)


def _whole_lines(snapshot: Snapshot, span: FileSpan) -> FileSpan:
    file = snapshot.source(span.path)
    start, text = file.line(file.line_at(span.end)[0])
    return FileSpan(span.path, file.line(file.line_at(span.start)[0])[0], start + len(text))


def _in_source(snapshot: Snapshot, span: FileSpan) -> Iterator[Action]:
    """Only on the first line of an item, since editors ask whenever the cursor moves."""
    item = snapshot.program(span.path).entry.item_at(span.start)
    if item is None or "\n" in item.chunk.text[: span.start - item.offset]:
        return
    ref = item.symbol.ref if item.symbol else None
    if not (isinstance(item.node, tree.ModuleLine) or (ref and ref.kind in ("tool", "agent", "trigger"))):
        return
    # A package's tools are bound by the project that uses it.
    if project_using(snapshot, span.path):
        return
    subjects = [Subject(snapshot, file, span.path) for file in own_files(snapshot, span.path, "manifest")]
    subjects = [subject for subject in subjects if subject.speaks_of(span.path)]
    if ref is None:
        # With nothing wrong, these would only keep a light bulb lit.
        created = new_project(snapshot, span.path, has_manifest=bool(subjects))
        yield from (replace(action, kind="source") for action in created)
    elif not subjects and ref.kind != "agent":
        yield from new_project(snapshot, span.path, has_manifest=False)
    for subject in subjects if ref else ():
        own = [problem for problem in problems(subject) if problem.ref == str(ref)]
        found = [action for problem in own for action in mends(subject, problem)]
        found += [*joint_mends(subject, own), *activations(subject, str(ref))]
        where = f"{subject.name}: " if len(subjects) > 1 else ""
        yield from (replace(action, title=where + action.title, is_preferred=False) for action in found)
