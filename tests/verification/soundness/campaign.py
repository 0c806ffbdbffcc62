"""The soundness property: no rehearsal contradicts a proof, and every witness shows what it claims."""

import asyncio
import json
import random
import re
from collections import Counter
from contextlib import contextmanager, nullcontext
from difflib import unified_diff
from functools import cached_property
from typing import NamedTuple
from unittest.mock import patch

from tests.verification.soundness.changes import unexplained
from tests.verification.soundness.mutations import EDITS, REWRITES, mutated
from tests.verification.soundness.programs import WRITES, generated
from tests.verification.soundness.rehearsals import World, replayed
from tests.verification.soundness.rules import (
    approvals_before,
    calls_of,
    for_the_solver,
    generated_rules,
    surely_breaks,
    surely_keeps,
)
from touba_core.base.codes import Warn
from touba_core.base.refs import name_of
from touba_core.scenarios.file_format import Scenario
from touba_core.scenarios.judging import judge
from touba_core.verification.comparison import compare
from touba_core.verification.coverage import cover
from touba_core.verification.examples import Simplifier
from touba_core.verification.prover import Prover
from touba_core.verification.results import Rule, Turn
from touba_core.verification.verifier import open_routes, verify

_RUNS = 24
# A filter that picks a loop's items by another value chooses a branch, and a run does not show which.
_PICKS_ITEMS = re.compile(r"^ *(for|each|bind \w+ as List) .* if \(e\S* \S+ [a-z]", re.MULTILINE)
_OWN_FAILURES = ("RuntimeFailure", "RecordValueInvalid")


class Problem(NamedTuple):
    # `contradiction` if a run contradicts a proof, or `witness` if a witness does not show its claim.
    kind: str
    claim: str
    evidence: str

    def __str__(self):
        return f"{self.kind}: {self.claim}\n{self.evidence}"


@contextmanager
def _no_witnesses():
    """Skips the search for witnesses, which takes most of the time and on which no proof depends."""
    with (
        patch.object(Prover, "bounded", lambda *_: iter(())),
        patch.object(Simplifier, "example", lambda *_, **__: None),
        patch("touba_core.verification.comparison.BOUNDS", (1,)),
    ):
        yield


class Trial:
    """The checks of one seed's program. They add to `problems`, and count the verdicts in `counts`."""

    def __init__(self, seed, *, has_witnesses=True):
        self.seed, self.program, self._has_witnesses = seed, generated(seed), has_witnesses
        self.problems, self.counts = [], Counter()
        # What the solver left undecided, and why.
        self.unknowns = []

    def _random(self, purpose):
        return random.Random(f"{purpose} {self.seed}")

    def _solver(self):
        return nullcontext() if self._has_witnesses else _no_witnesses()

    @cached_property
    def runs(self):
        self.counts["runs"] += _RUNS
        return [World(self.program, [self.seed, number]).run() for number in range(_RUNS)]

    @cached_property
    def _twins(self):
        """For each run with a model in it, one in which models give other values."""
        if _PICKS_ITEMS.search(self.program.source):
            return [None] * _RUNS
        return [
            World(self.program, [self.seed, number], model=1).run()
            if any(one.request.section == "agents" for one in run.exchanges)
            else None
            for number, run in enumerate(self.runs)
        ]

    def _refute(self, claim, contradicts):
        """Looks for a run that contradicts what was proved."""
        if run := next(filter(contradicts, self.runs), None):
            self.problems.append(Problem("contradiction", claim, f"{self.program}\n{run}"))

    def _check_witness(self, claim, witness, shows, program=None):
        program, scenario = program or self.program, json.loads(witness.scenario)
        self.counts["witnesses"] += 1
        Scenario.model_validate(scenario)
        mismatches = asyncio.run(judge(program.setup_for(scenario), scenario)).mismatches
        if mismatches or not shows(replayed(program, scenario)):
            evidence = "\n".join([str(program), witness.scenario, *(one.message for one in mismatches)])
            self.problems.append(Problem("witness", claim, evidence))

    def check_rules(self):
        """Checks the verdicts on generated rules, and the findings."""
        rules = generated_rules(self._random("rules"), self.runs, self._twins)
        with self._solver():
            report = verify([self.program.target], for_the_solver(self.program, rules))
        twins = {id(run): twin for run, twin in zip(self.runs, self._twins, strict=True)}
        for rule, verdict in zip(rules, report.rules, strict=True):
            claim = f"{rule.name} is {verdict.verdict}. {verdict.reason}"
            self.counts[f"rules {verdict.verdict}"] += 1
            if verdict.verdict == "proved":
                self._refute(claim, lambda run, rule=rule: surely_breaks(rule, run, twins[id(run)]))
                self.counts["rules proved of calls that runs made"] += any(
                    calls_of(rule, run) for run in self.runs
                )
            elif verdict.verdict == "violated":
                self._check_witness(
                    claim, verdict.witness, lambda run, rule=rule: not surely_keeps(rule, run)
                )
            else:
                self.unknowns.append(claim)
        for finding in (one.finding for one in report.findings):
            self.counts[f"findings {finding.code}"] += 1
            claim = f"{finding.code} on line {finding.source_ref.start_line}: {finding.message}"
            if finding.code is Warn.BranchNeverTaken:
                turns = self._turns_of(finding)
                self._refute(claim, lambda run, turns=turns: turns <= set(run.trail))
            else:
                self._check_witness(claim, finding.witness, lambda run, code=finding.code: _shows(code, run))

    def _turns_of(self, finding):
        """The turns at the statement of a `BranchNeverTaken`, of which it says that no run takes one."""
        words = {"any after it": "", "false": "false", "this loop": "loop_next"}
        role = next((role for phrase, role in words.items() if phrase in finding.text), "true")
        nodes = self.program.target.analysis.calls.graphs[finding.subject].nodes.values()
        return {
            (node.id, role)
            for node in nodes
            if node.source_ref == finding.source_ref and (not role or node.kind in ("branch", "loop"))
        }

    def check_coverage(self):
        """Checks that no turn is called impossible that a run takes, and that scenarios take theirs."""
        target = self.program.target
        graphs = target.analysis.document.execution_graphs
        turns = list(
            dict.fromkeys(Turn(edge.from_node_id, edge.role) for one in graphs for edge in one.edges)
        )
        with _no_witnesses():
            impossible = cover([target], turns).impossible
        self.counts["turns impossible"] += len(impossible)
        for turn in impossible:
            self._refute(f"No run takes {turn}.", lambda run, turn=turn: turn in run.trail)
        if self._has_witnesses:
            wanted = self._random("turns").sample(turns, min(3, len(turns)))
            for witness, taken in cover([target], wanted).scenarios:
                self._check_witness(
                    f"It takes {taken}.", witness, lambda run, taken=taken: {*taken} <= {*run.trail}
                )

    def check_open_routes(self):
        for name in {one.tool for run in self.runs for one in run.exchanges}.intersection(WRITES):
            rule = Rule(name, f"tool:app/{name}")
            if open_routes(self.program.target, rule.tool) == []:
                self.counts["tools with no open route"] += 1
                self._refute(
                    f"{name} is never called without an approval.",
                    lambda run, rule=rule: not all(approvals_before(run, at) for at in calls_of(rule, run)),
                )

    def check_changes(self):
        """Checks the verdicts on one rewrite and two edits."""
        rng, old = self._random("changes"), self.program
        for label, kinds in (("rewrites", REWRITES), ("edits", EDITS), ("edits", EDITS)):
            name, new = mutated(old, kinds, rng)
            with self._solver():
                result = compare(old.target, new.target, {})
            self.counts[f"{label} {result.verdict}"] += 1
            claim = f"The change {name} is {result.verdict}."
            gains = [one for one in result.findings if one.is_gain]
            if result.verdict == "harmless":
                tries = (unexplained(old, new, [self.seed, number]) for number in range(_RUNS // 2))
                if runs := next(filter(None, tries), None):
                    evidence = f"{old}\n{difference(old, new)}\nnew: {runs[0]}\nold: {runs[1]}"
                    self.problems.append(Problem("contradiction", claim, evidence))
            elif result.verdict == "unknown" or label == "rewrites":
                self.unknowns.append(f"{claim} {gains[0].message}\n{difference(old, new)}")
            for gain in gains if result.verdict == "widened" else ():
                self._check_witness(
                    f"{claim} {gain.message}\n{difference(old, new)}",
                    gain.witness,
                    lambda run, gain=gain: _shows_widening(old, gain.subject, run),
                    new,
                )

    def check_all(self):
        self.check_rules()
        self.check_coverage()
        self.check_open_routes()
        self.check_changes()
        return self


def difference(old, new):
    return "\n".join(unified_diff(str(old).split("\n"), str(new).split("\n"), lineterm="", n=2))


def _shows(code, run):
    """Whether a run has what a finding of this code needs."""
    writes = [at for at, one in enumerate(run.exchanges) if one.tool in WRITES]
    if code is Warn.ArgumentNotApproved:
        return any(approvals_before(run, at) for at in writes)
    if code is Warn.ModelControlsWrite:
        return any(one.request.section == "agents" for one in run.exchanges[: max(writes, default=0)])
    return run.outcome.reason in _OWN_FAILURES


def _shows_widening(old, tool, run):
    """Whether a run calls the tool, and the old version does not ask just the same with the same replies."""

    def requests(one):
        return [(each.section, each.ref, each.facts, each.policy) for each in one.playback.requests]

    is_called = any(one.tool == name_of(tool) for one in run.exchanges)
    return is_called and requests(replayed(old, run.start)) != requests(run)
