"""Moves a scenario's `approvals` and `questions` to the declarations that now ask for them.

This module loads the runtime, so it is imported only when an approval or an `ask` changes its owner.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from touba_core.base.refs import name_of
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Edit
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.refactoring import RefactoringError, TooSlowError
from touba_core.ide.refactorings.steps import Pair
from touba_core.ide.rename.preconditions import path_in_project
from touba_core.manifest.json_edits import with_items, with_value, without
from touba_core.manifest.json_tree import JsonNode
from touba_core.runner.errors import CannotRunError
from touba_core.runner.json_files import HostFile, program_of
from touba_core.runner.scenarios.preparation import PreparedScenario, prepare_scenario
from touba_core.runner.scenarios.replay import (
    Origin,
    OverBudgetError,
    PlayBudget,
    ReplyUse,
    failure_of,
    first_mismatch,
    reply_uses,
)


class _Reply(NamedTuple):
    node: JsonNode
    # None for `"any"`.
    times: int | None

    @classmethod
    def of(cls, node: JsonNode) -> _Reply:
        times = node.get("times")
        if times is None:
            return cls(node, 1)
        return cls(node, int(times.written) if times.written.isdecimal() else None)

    @property
    def written(self) -> str:
        text = self.node.written
        if self.times == _Reply.of(self.node).times:
            return text
        return without(text, ("times",)) if self.times == 1 else with_value(text, ("times",), self.times)


def with_replies_moved(draft: Draft, files: Iterable[HostFile], pairs: Sequence[Pair]) -> Draft:
    """The draft with its scenarios updated. `pairs` are those of the approvals and `ask`s."""
    budget, refactored = PlayBudget(), draft
    for file in files:
        if file.kind != "scenario" or file.path in draft.texts:
            continue
        # Every scenario is played on one snapshot, so that a program is compiled once.
        scenario = _Scenario(refactored, file, pairs, budget)
        try:
            if edits := list(scenario.edits()):
                draft = draft.edited(edits)
                scenario.check_still_passes(draft)
        except OverBudgetError as limit:
            raise TooSlowError(
                "Scenarios must be played to tell which of their replies move, and together they did not end "
                f"within {limit}. The limit was reached in {path_in_project(draft.before, file.path)}. "
                "Leave the approvals and `ask`s where they are, or move them and their replies by hand."
            ) from None
    return draft


class _Scenario:
    def __init__(self, draft: Draft, file: HostFile, pairs: Sequence[Pair], budget: PlayBudget) -> None:
        self._before, self._file, self._budget = draft.before, file, budget
        self._name = path_in_project(draft.before, file.path)
        self._program = program = program_of(draft.after, file)
        loaded = {outline.path for outline in program.load.modules.values()} if program else set()
        self._pairs = [
            pair
            for pair in pairs
            if program and pair.new.span.path in loaded and pair.new.owner in program.linked_refs
        ]
        self._uses: list[ReplyUse] | None = None

    def edits(self) -> Iterator[Edit]:
        root = self._file.root
        for section, node in root.members.items() if root else ():
            # For each declaration with replies, the statements that they were for and where those are now.
            pairs = {
                ref: [
                    pair for pair in self._pairs if (pair.old.section, str(pair.old.owner)) == (section, ref)
                ]
                for ref in node.members
            }
            askers = {ref: [str(pair.new.owner) for pair in found] for ref, found in pairs.items()}
            if not (left := [ref for ref in askers if set(askers[ref]) - {ref}]):
                continue
            if all(self._moves_whole(pairs[ref], node) for ref in left):
                for ref in left:
                    key = node.members[ref].key
                    assert key
                    yield Edit(FileSpan(self._file.path, key.start + 1, key.end - 1), askers[ref][0])
            else:
                affected = {*left, *(asker for ref in left for asker in askers[ref])}
                lists = self._lists(section, node, {ref: askers[ref] for ref in askers if ref in affected})
                text = self._section(node, lists, affected)
                yield Edit(FileSpan(self._file.path, node.start, node.end), text)

    def _moves_whole(self, pairs: list[Pair], section: JsonNode) -> bool:
        """Whether each statement has one copy, and those are all that one new key would answer."""
        first = pairs[0].new
        copies = {(old.start, new.start) for old, new in pairs}
        asked = {
            new.start for _, new in self._pairs if (new.owner, new.section) == (first.owner, first.section)
        }
        is_one_to_one = len(dict(copies)) == len(copies) and asked == {new for _, new in copies}
        return is_one_to_one and str(first.owner) not in section.members

    def _played(self) -> list[ReplyUse]:
        if self._uses is None:
            prepared = prepare_scenario(self._before, self._file)
            if not isinstance(prepared, PreparedScenario):
                raise self._unplayable(prepared[0].message)
            assert self._program
            origins = {new.start: Origin(old.owner, old.start) for old, new in self._pairs}
            try:
                self._uses = reply_uses(prepared, self._program, origins, self._budget)
            except CannotRunError as error:
                raise self._unplayable(str(error)) from error
        return self._uses

    def _unplayable(self, cause: str) -> RefactoringError:
        return RefactoringError(
            f"Only playing {self._name} can tell which of its replies move, and it cannot be played. {cause}"
        )

    def _lists(
        self, section: str, node: JsonNode, askers: dict[str, list[str]]
    ) -> dict[str, list[tuple[str, _Reply]]]:
        """The new list of each asker. Each reply comes with the ref that it was listed under."""
        replies = {ref: [_Reply.of(one) for one in node.members[ref].elements] for ref in askers}
        uses = [use for use in self._played() if use.section == section and use.listed_under in askers]
        used = Counter((use.listed_under, use.position) for use in uses if not use.is_repeat)
        # What the run leaves unused stays where it is, if anything there still asks.
        spare: dict[str, dict[tuple[str, int], int | None]] = {}
        for ref, found in replies.items():
            keeper = ref if ref in askers[ref] or not askers[ref] else askers[ref][0]
            for position, (_, times) in enumerate(found):
                if used[ref, position] < (times or 1):
                    spare.setdefault(keeper, {})[ref, position] = times and times - used[ref, position]
        lists = {}
        for asker in dict.fromkeys([*(use.asker for use in uses), *spare]):
            own = [use for use in uses if use.asker == asker]
            counts = _counts(own, spare.get(asker, {}), replies)
            lists[asker] = [(ref, replies[ref][at]._replace(times=times)) for (ref, at), times in counts]
        return lists

    def _section(self, node: JsonNode, lists: dict[str, list[tuple[str, _Reply]]], affected: set[str]) -> str:
        """The section's text. A new key takes the place and the layout of the one that its replies left."""
        text, members = self._file.text, []
        for ref, old in sorted(node.members.items(), key=lambda member: member[1].start):
            assert old.key
            if ref not in affected or not (old.elements or ref in lists):
                members.append(text[old.key.start : old.end])
                continue
            new = (
                asker for asker, found in lists.items() if asker not in node.members and found[0][0] == ref
            )
            for asker in filter(lists.__contains__, (ref, *new)):
                elements = with_items(text, old, [reply.written for _, reply in lists[asker]])
                members.append(f'"{asker}"{text[old.key.end : old.start]}{elements}')
        return with_items(text, node, members)

    def check_still_passes(self, draft: Draft) -> None:
        """Plays the scenario again if its replies were split or merged. A renamed key changes nothing."""
        if self._uses is None:
            return
        after = prepare_scenario(draft.after, self._file._replace(text=draft.texts[self._file.path]))
        if isinstance(after, PreparedScenario):
            assert self._program
            mismatch = first_mismatch(after._replace(program=self._program), self._budget)
        else:
            mismatch = after[0].message
        if mismatch and not failure_of(self._before, self._file, self._budget):
            entry = name_of(self._file.string_at("entry") or "")
            raise RefactoringError(f"The scenario {self._name} of `{entry}` would no longer pass. {mismatch}")


def _counts(
    uses: list[ReplyUse], spare: dict[tuple[str, int], int | None], replies: dict[str, list[_Reply]]
) -> list[tuple[tuple[str, int], int | None]]:
    """One asker's replies in their new order, each with its `times`.

    A request takes the first reply that fits and is not spent. So a part of one list can keep its order, but
    replies from several lists must be in the order of their use.
    """
    keys = [(use.listed_under, use.position) for use in uses]

    def is_open(key: tuple[str, int]) -> bool:
        return replies[key[0]][key[1]].times is None

    if len({ref for ref, _ in (*keys, *spare)}) == 1 and not any(use.is_repeat for use in uses):
        counts = Counter(keys)
        return [
            (key, None if is_open(key) else counts[key] + (spare.get(key) or 0))
            for key in sorted({*keys, *spare})
        ]
    runs: list[tuple[tuple[str, int], int | None]] = [(key, len(list(run))) for key, run in groupby(keys)]
    if runs and is_open(runs[-1][0]):
        runs[-1] = runs[-1][0], None
    return [*runs, *spare.items()]
