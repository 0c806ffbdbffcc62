"""The property: wherever a refactoring is offered and can be built, the program keeps its meaning."""

import json
import random
import re
import shutil
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from difflib import unified_diff
from functools import partial
from itertools import combinations_with_replacement, zip_longest
from pathlib import Path
from typing import NamedTuple

from tests.ide.refactorings.meaning.programs import generated
from tests.ide.refactorings.meaning.versions import Version, commit, write
from tests.support import EXAMPLES
from touba_core.base.codes import Warn
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.refactorings import move
from touba_core.ide.refactorings.offers import refactorings_at
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.project.git import Repository, Revision
from touba_core.project.workspace import Workspace
from touba_core.review.comparison import Comparer
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

EXAMPLE_NAMES = sorted(path.name for path in EXAMPLES.iterdir() if path.is_dir())
NEW_MODULE = "fresh.place"
_MIN_WORLDS = 3
_SCENARIOS = 3
_KEYWORDS = ("bind", "callable_by", "give", "gives", "stop", "takes", "on failure", "limits run")
_RUNNABLE = ("trigger", "strategy", "skill", "function")


class Offer(NamedTuple):
    title: str
    selection: FileSpan
    build: Callable
    # The declaration around the selection, by its kind and name.
    inside: str
    # The title in general terms, as in "Inline the constant _ here".
    kind: str


class Problem(NamedTuple):
    # The check that failed.
    kind: str
    offer: Offer
    evidence: str

    def __str__(self):
        path, start, end = self.offer.selection
        return f"{self.kind}: {self.offer.title}, at {path.name} {start}..{end}\n{self.evidence}"


def _in_general(message):
    """A title or a reason without the names and numbers of one place."""
    text = re.sub(r"`([^`]*)`|\d+", lambda found: found[0] if found[1] in _KEYWORDS else "_", message)
    return re.sub(r"_((,| and| or) _)+", "_", text)


def _in_turns(lists):
    return [one for turn in zip_longest(*lists) for one in turn if one]


def _selections(item):
    """Every run of statements, every expression, and a cursor on every name and literal."""
    for node in tree.descendants(item.node):
        if isinstance(node, tree.Expression):
            yield node.start, node.end
        if isinstance(node, tree.Scalar):
            yield node.start, node.start
        for field in fields(node):
            value = getattr(node, field.name)
            if field.name in ("body", "otherwise") and value:
                yield from (
                    (first.start, last.end) for first, last in combinations_with_replacement(value, 2)
                )
            elif isinstance(value, Token) and (field.name != "keyword" or isinstance(node, tree.Call)):
                yield value.start, value.start


class Trial:
    """The checks of one project. They add to `problems`, and count what happened in `counts`."""

    def __init__(self, name, folder, worlds=48):
        """`name` is a seed, an example's name or a folder's absolute path. The project is put in `folder`.

        Of so many worlds for an entry, those are kept that take a turn or meet a failure that is new.
        """
        self.name, self.root = name, folder.resolve() / Path(str(name)).name
        self.problems, self.counts = [], Counter()
        self._world_count, self._worlds, self._seen = worlds, {}, set()
        if isinstance(name, int):
            write(self.root, generated(name))
            write(self.root, self._recorded_scenarios(Version(Workspace().snapshot, self.root)))
        else:
            shutil.copytree(
                EXAMPLES / name, self.root, ignore=shutil.ignore_patterns(".touba", "__pycache__")
            )
        commit(self.root)
        self.old = Version(Workspace().snapshot, self.root)
        self._scenarios = sorted(self.root.rglob("*.scenario.json"))
        assert not self.old.checked.errors, list(map(self.old.shown, self.old.checked.errors))
        self._gate = Comparer(Revision(Repository(self.root), "HEAD"), self.old.snapshot)

    def _recorded_scenarios(self, version):
        """The longest runs that pass as scenarios. A run whose group was ended early may not."""
        runs = [run for _, run in self._runs_of(version, "strategy Main") if not run.ran_out_of_steps]
        found = {}
        for run in sorted(runs, key=lambda run: -len(run.exchanges)):
            name = f"scenarios/run-{len(found)}.scenario.json"
            text = json.dumps(run.as_scenario("../src/app.tb"), indent=2) + "\n"
            if len(found) < _SCENARIOS and not version.failures_of(self.root / name, text):
                found[name] = text
        return found

    def _runs_of(self, version, entry):
        if entry not in self._worlds:
            source, kept, covered = version.declarations[entry][0], [], set()
            for number in range(self._world_count):
                seed = [self.name, entry, number]
                run = version.rehearse(source, entry, seed)
                if number < _MIN_WORLDS or not run.covers <= covered:
                    kept.append((seed, run))
                    covered |= run.covers
            self._worlds[entry] = kept
        return self._worlds[entry]

    def offers(self):
        """Everything that can be chosen anywhere in the project."""
        snapshot, found = self.old.snapshot, []
        modules = [snapshot.program(path).entry for path in self.old.sources]
        for item in (item for module in modules for item in module.items() if item.ref):
            inside = f"{item.ref.kind} {item.ref.name}"
            for start, end in dict.fromkeys(_selections(item)):
                selection = FileSpan(item.path, item.offset + start, item.offset + end)
                for one in refactorings_at(snapshot, selection, lambda _: True, [self.root]):
                    if one.disabled:
                        self.counts[f"disabled: {self._kind_of(one.title)}: {_in_general(one.disabled)}"] += 1
                    else:
                        found.append(Offer(one.title, selection, one.build, inside, self._kind_of(one.title)))
            name = item.span(item.node.name)
            for module in (NEW_MODULE, *(one.name for one in modules if one.path != item.path)):
                build = partial(move.move_declaration, snapshot, FileOffset(*name[:2]), module, [self.root])
                where = "a new" if module == NEW_MODULE else "an existing"
                title = f"Move `{item.ref.name}` by command to {where} module `{module}`"
                found.append(Offer(title, name, build, inside, self._kind_of(title)))
        return found

    def _kind_of(self, title):
        if named := re.match(r"(Inline|Move) `(\w+)`", title):
            kinds = (key.split()[0] for key in self.old.declarations if key.split()[1] == named[2])
            title = title.replace(" ", f" the {next(kinds, 'local')} ", 1)
        return _in_general(title)

    def sample(self, size, only=""):
        """Takes extracting, inlining and moving in turn, and likewise the kinds of each."""
        groups, offers = {}, [one for one in self.offers() if re.search(only, one.kind)]
        random.Random(f"sample {self.name}").shuffle(offers)
        for offer in offers:
            groups.setdefault(offer.kind.split()[0], {}).setdefault(offer.kind, []).append(offer)
        return _in_turns(_in_turns(kinds.values()) for kinds in groups.values())[:size]

    def check(self, offer):
        """Returns the version after the refactoring, unless it was refused or has been checked before."""
        try:
            change = offer.build().change
            new = Version(applied(self.old.snapshot, change), self.root)
        except RefactoringError as error:
            self.counts[f"refused: {offer.kind}: {_in_general(str(error))}"] += 1
            return None
        except Exception:
            self.problems.append(Problem("crash", offer, traceback.format_exc()))
            return None
        difference = self._difference(new)
        if difference in self._seen:
            return None
        self._seen.add(difference)
        self.counts[f"applied: {offer.kind}"] += 1
        found = list(self._faults(offer, new, change)) if difference else [("no change", "")]
        self.problems += (Problem(kind, offer, f"{text}\n{difference}") for kind, text in found)
        return new

    def _difference(self, new):
        def lines(version, path):
            text = version.snapshot.files.text(path)
            return text.splitlines() if isinstance(text, str) else []

        return "\n".join(
            line
            for path in sorted(new.snapshot.files.buffers)
            for line in unified_diff(
                lines(self.old, path), lines(new, path), path.name, path.name, lineterm=""
            )
        )

    def _faults(self, offer, new, change):
        old = self.old
        if errors := [*map(new.shown, new.checked.errors), *new.checked.unreadable]:
            yield "error", errors[0]
            return
        # Inlining may repeat a warning, or put the constants of an operation that always failed side by side.
        known = {one.code for one in old.checked.warnings}
        if offer.title.startswith("Inline"):
            known |= {Warn.OperationAlwaysFails, Warn.DivisionByZeroConstant}
        if warnings := [one for one in new.checked.warnings if one.code not in known]:
            yield "warning", new.shown(warnings[0])
        if len(new.leftovers) > len(old.leftovers):
            yield "leftover", "\n".join(map(new.shown, new.leftovers))
        if untidy := new.unformatted - old.unformatted:
            yield "format", str(sorted(untidy))
        if lost := old.comments - new.comments:
            yield "comment", str(sorted(lost))
        adds_caller = bool(new.callers - old.callers)
        if adds_caller != ("callable_by" in offer.title):
            yield "title", f"The new callers are {sorted(new.callers - old.callers)}."
        for path in (change.moved.get(path, path) for path in self._scenarios):
            self.counts["scenarios played"] += 1
            if failures := new.failures_of(path):
                yield "scenario", f"{path.name}: {failures[0]}"
                break
        if evidence := next(self._differing_runs(offer, new), None):
            yield "behaviour", evidence
        elif not adds_caller:
            self.counts["gate comparisons"] += 1
            changes = self._gate.compare(new.snapshot, [self.root], new.sources).changes
            if gains := [one.row.text for one in changes if one.finding.is_gain]:
                yield "gate", "\n".join(gains)

    def _differing_runs(self, offer, new):
        """Rehearses the declaration at the selection, and each strategy and trigger."""
        for entry, (source, _) in self.old.declarations.items():
            is_wanted = entry.startswith(_RUNNABLE if entry == offer.inside else _RUNNABLE[:2])
            if not is_wanted or (entry not in new.declarations and offer.title.startswith("Inline")):
                continue
            for seed, before in self._runs_of(self.old, entry):
                after = new.rehearse(source, entry, seed)
                if before.ran_out_of_steps or after.ran_out_of_steps:
                    self.counts["rehearsals left out, at the limit on steps or depth"] += 1
                    continue
                self.counts["rehearsals compared"] += 1
                if before.behaviour != after.behaviour:
                    yield f"{before.start}\nbefore:\n{before.behaviour}\nafter:\n{after.behaviour}"
