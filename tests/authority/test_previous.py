"""The warning on `distinct_from "previous"` where no approval can come before."""

import asyncio
import random
from collections import Counter
from contextlib import chdir

import pytest
from click.testing import CliRunner

from tests.authority.analysed import (
    TAKES,
    agent,
    analysed,
    analysis_of,
    approve,
    binding,
    block,
    call,
    composer,
    manifest,
    on,
    parallel,
)
from tests.authority.test_soundness import MOST_WAITS, World, Writer
from touba_core.air.digest import render
from touba_core.base.refs import name_of
from touba_core.cli.main import main
from touba_core.review.analyses import no_previous_approval
from touba_core.review.reports import entry_json
from touba_core.runtime import runs
from touba_core.runtime.options import Controls
from touba_core.runtime.state.store import Store

PREVIOUS = 'distinct_from as "previous"'
FIRST, SECOND = approve("first"), approve("second", PREVIOUS)
COUNTERSIGN = composer("skill Countersign", SECOND)
GATE = composer("skill Gate", FIRST)
COUNTERSIGNED = f"tool Countersigned\n{TAKES}    human.approve\n        with {PREVIOUS}\n"


def run(*statements, uses="Read Pay Signed", **keys):
    return composer("skill Run", *statements, uses=uses, **keys)


def falling_back(first, to="Countersign"):
    return run(
        call(first, "done"), uses=f"{first} {to}", after=block("on failure handler", f"fallback {to}\n")
    )


def warned(*declarations, **keys):
    return [name_of(one.subject) for one in no_previous_approval(analysed(*declarations, **keys))]


CASES = {
    "alone": ([run(SECOND)], ["Run"]),
    "another rule": ([run(approve("only", 'distinct_from as "initiator"'))], []),
    "after an approval": ([run(FIRST, SECOND)], []),
    "before one": ([run(SECOND, FIRST)], ["Run"]),
    "after one on some route": ([run(block("if n > 0", FIRST), SECOND)], []),
    "in the other branch": ([run(block("if n > 0", FIRST), block("else", SECOND))], ["Run"]),
    "after a branch that leaves": ([run(block("if n > 0", FIRST, "give n\n"), SECOND)], ["Run"]),
    "after a rejection": ([run(FIRST + on("rejected", SECOND, "give n\n"))], ["Run"]),
    "after a callee's": ([GATE, run(call("Gate", "done"), SECOND, uses="Gate")], []),
    "after a callee that stops once approved": (
        [
            composer("skill Gate", block("if n > 0", FIRST, "stop\n")),
            run(call("Gate", "done"), SECOND, uses="Gate"),
        ],
        ["Run"],
    ),
    "after a tool's own": ([run(call("Signed", "done"), SECOND)], []),
    "after a tool with none": ([run(call("Pay", "done"), SECOND)], ["Run"]),
    "called after one": ([COUNTERSIGN, run(FIRST, call("Countersign", "done"), uses="Countersign")], []),
    "called before one": (
        [COUNTERSIGN, run(call("Countersign", "done"), FIRST, uses="Countersign")],
        ["Countersign"],
    ),
    "called twice": (
        [COUNTERSIGN, run(call("Countersign", "one"), call("Countersign", "two"), uses="Countersign")],
        [],
    ),
    "called through another skill": (
        [
            COUNTERSIGN,
            composer("skill Middle", call("Countersign", "done"), uses="Countersign"),
            run(FIRST, call("Middle", "done"), uses="Middle"),
        ],
        [],
    ),
    "in a loop": ([run(block("for i in [1, 2]", SECOND))], []),
    "in a loop of one iteration": ([run(block("for i in [1]", SECOND))], ["Run"]),
    "in such a loop in another": ([run(block("for i in [1, 2]", block("for j in [1]", SECOND)))], []),
    "in a loop that it leaves": ([run(block("for i in [1, 2]", SECOND, "give n\n"))], ["Run"]),
    "after a loop's": ([run(block("for i in [1]", FIRST), SECOND)], []),
    "in a recursion": ([run(SECOND, block("if n > 0", call("Run", "done")), uses="Run")], []),
    "in parallel": ([COUNTERSIGN, run(parallel("Countersign", "all"), uses="Countersign")], []),
    "in a parallel of one": (
        [COUNTERSIGN, run(parallel("Countersign", "all", most=1), uses="Countersign")],
        ["Countersign"],
    ),
    "after a parallel's": ([GATE, run(parallel("Gate", "all"), SECOND, uses="Gate")], []),
    "chosen by an agent": ([COUNTERSIGN, agent("Clerk", "Countersign")], []),
    "after an agent, which may ask for a review": (
        [
            agent("Clerk", "Read", "strategy Run"),
            composer("strategy Run", call("Clerk", "done"), SECOND, uses="Clerk"),
        ],
        [],
    ),
    "the fallback of an approved call": ([COUNTERSIGN, falling_back("Signed")], []),
    "the fallback of another call": ([COUNTERSIGN, falling_back("Pay")], ["Countersign"]),
    "a tool's own": (
        [COUNTERSIGNED, run(call("Countersigned", "done"), uses="Countersigned")],
        ["Countersigned"],
    ),
    "a tool's own after one": (
        [COUNTERSIGNED, run(FIRST, call("Countersigned", "done"), uses="Countersigned")],
        [],
    ),
}


@pytest.mark.parametrize(("declarations", "expected"), CASES.values(), ids=CASES)
def test_it_warns_only_where_no_approval_can_come_before(declarations, expected):
    assert warned(*declarations) == expected


def test_a_binding_s_approval_counts_on_both_sides():
    def paying(**policy):
        return manifest(bindings={"tool:app/Pay": binding(approval_policy=policy)})

    assert warned(run(call("Pay", "done"), SECOND), manifest=paying()) == []
    assert warned(run(call("Pay", "done")), manifest=paying(distinct_from="previous")) == ["Pay"]
    assert warned(run(FIRST, call("Pay", "done")), manifest=paying(distinct_from="previous")) == []


def test_the_message_says_which_half_of_the_rule_is_left():
    (finding,) = no_previous_approval(
        analysed(run(approve("only", 'distinct_from as "initiator_and_previous"')))
    )
    assert finding.message == (
        '`Run` asks for an approval with `distinct_from "initiator_and_previous"`, '
        "but no approval can come before it, so only the initiator is excluded."
    )


def test_the_command_counts_the_callers_in_other_files(tmp_path):
    (tmp_path / "desk.tb").write_text("module desk\n" + composer("skill Countersign", SECOND, uses=""))

    def warnings(*statements):
        imports = "module app\nimport skill Countersign from desk\n"
        (tmp_path / "app.tb").write_text(imports + run(*statements, uses="Countersign"))
        with chdir(tmp_path):
            done = CliRunner().invoke(main, ["authority", "."], catch_exceptions=False)
        assert done.exit_code == 0
        return done.stderr

    assert warnings(FIRST, call("Countersign", "done")) == ""
    shown = warnings(call("Countersign", "done"))
    assert shown.count("warning[NoPreviousApproval]") == 1
    assert "desk.tb:7:9" in shown


class Signers(World):
    """It notes each approval that is asked for after one was granted."""

    def __init__(self, *given):
        super().__init__(*given)
        self.has_granted, self.asked_later = False, set()

    def approval(self, wait):
        if self.has_granted:
            self.asked_later.add(wait.ref.partition(":parallel:")[0])
        decision = super().approval(wait)
        self.has_granted |= decision == "approved"
        return decision


def test_no_rehearsal_has_an_approval_before_one_that_is_warned_of(tmp_path):
    seen = Counter()
    for seed in range(30):
        text = Writer(seed).program().replace("with context as n\n", "with context as n\n@")
        lines = text.split("\n")
        for at, line in enumerate(lines):
            if line.startswith("@"):
                lines[at] = f"{line[1:].partition('into')[0]}with {PREVIOUS}\n{line[1:]}"
        analysis = analysis_of("\n".join(lines), rehearse=True, max_loop_iterations=2, max_agent_steps=2)
        graphs, sites = analysis.calls.graphs, analysis.approval_order.first_in_every_run
        first = {
            graphs[owner].approval_ref(node)
            for owner in sites
            for node in graphs[owner].nodes.values()
            if node.kind == "human_approval" and any(one.where == node.source_ref for one in sites[owner])
        }
        chance = random.Random(seed)
        for entry in ("strategy:app/Run", "skill:app/High") if first else ():
            world = Signers(seed, entry_json(analysis, entry), Counter())
            start = runs.Start(render(analysis.document), entry, {"n": chance.randint(0, 2)})
            asyncio.run(runs.start(Store(tmp_path), start, analysis.options, Controls(on_wait=world.on_wait)))
            assert not first & world.asked_later, seed
            seen["later"] += bool(world.asked_later) and world.counts["waits"] <= MOST_WAITS
        seen["warned"] += bool(first)
    assert min(seen["later"], seen["warned"]) >= 3
