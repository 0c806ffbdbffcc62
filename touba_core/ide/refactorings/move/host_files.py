"""What a move changes in JSON files besides refs: a scenario's program, and the names in rules."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Edit
from touba_core.ide.host.json_files import host_file
from touba_core.ide.host.rules import rule_checker
from touba_core.ide.navigation.occurrences import written_refs
from touba_core.ide.refactorings.move.plan import Plan
from touba_core.ide.refactorings.programs import changed_limits
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import path_in_project
from touba_core.manifest.json_data import data_test
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import run_limits
from touba_core.runner.json_files import HostFile, program_of, relative


def program_edits(plan: Plan, after: Snapshot, files: Iterable[HostFile]) -> Iterator[Edit]:
    """Points each scenario at a program that still has all that it names, with the same run limits."""
    before, home, goal = plan.origin.snapshot, plan.origin.module.path, plan.destination.path
    for file in (file for file in files if file.kind == "scenario"):
        old = program_of(before, file)
        loaded = {outline.path for outline in old.load.modules.values()} if old else set()
        if not old or loaded.isdisjoint((home, goal)):
            continue
        is_ours = home in loaded
        is_data = data_test(file.kind, file.text)
        written = (one.meaning for one in written_refs(file.text) if not is_data(one.found.start()))
        named = [ref for ref in written if isinstance(ref, Ref) and ref in old.linked_refs]
        wanted = [plan.after(ref) if is_ours else ref for ref in named]
        entry = Ref.parse(file.string_at("entry") or "")
        paths = [old.entry.path]
        if entry in plan.moved and is_ours:
            paths.insert(0 if old.entry.path == home else 1, goal)
        elif entry and (outline := old.outline(entry.module)):
            paths.append(outline.path)
        programs = [after.program(path) for path in paths]
        fitting = [one for one in programs if one.linked_refs.issuperset(wanted)]
        shown = path_in_project(before, file.path)
        if not fitting:
            lost = next(ref for ref in wanted if ref not in programs[0].linked_refs)
            raise RefactoringError(
                f"The scenario {shown} names `{lost.name}`, which would no longer be part of its program."
            )
        new = next((one for one in fitting if run_limits(one) == run_limits(old)), fitting[0])
        for reason in changed_limits(f"the scenario {shown}", old, new):
            raise RefactoringError(reason)
        if new.entry.path != old.entry.path:
            edited = host_file(after, file.path)
            node = edited and edited.root and edited.root.get("program")
            assert node
            text = json.dumps(relative(new.entry.path, file.path), ensure_ascii=False)
            yield Edit(FileSpan(file.path, node.start, node.end), text)


class RuleName(NamedTuple):
    """A constant or a type that a rule's `when` names. It is looked up from the module of the rule's tool."""

    file: Path
    # The rule's index in its file.
    rule: int
    tool: Ref
    meaning: Ref


def rule_names(snapshot: Snapshot, files: Iterable[HostFile]) -> list[RuleName]:
    found: list[RuleName] = []
    for path in (file.path for file in files if file.kind == "rules"):
        file = host_file(snapshot, path)
        checker = file and rule_checker(snapshot, file)
        for index, rule in enumerate(checker.rules if checker else ()):
            written, when = rule.get("tool"), rule.get("when")
            tool = checker.tool_scope(written.string or "") if checker and written else None
            if tool and when and when.string:
                meanings = tool.expression(when.string).facts.meanings.values()
                found += (
                    RuleName(path, index, tool.tool.ref, one) for one in meanings if isinstance(one, Ref)
                )
    return found


def lost_rule_names(plan: Plan, after: Snapshot, files: list[HostFile]) -> list[RuleName]:
    """The names in rules that would no longer mean what they do, with the refs from before the move."""
    kept = set(rule_names(after, files))
    return [
        name
        for name in rule_names(plan.origin.snapshot, files)
        if name not in kept
        and name._replace(tool=plan.after(name.tool), meaning=plan.after(name.meaning)) not in kept
    ]
