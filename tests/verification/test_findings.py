"""The four findings, the open routes of a tool, and scenarios that cover branches."""

import pytest

from tests.verification.written import PAY, assert_passes, declared, source, target, verified
from touba_core.verification.coverage import cover
from touba_core.verification.results import Turn
from touba_core.verification.verifier import open_routes

ADVICE = "call Adviser(payee=payee) -> advice\n"
SIZED = (
    "type Sized\n    count is Int min 0 max 1000\n"
    "    large is Int min 0 max 1000000000\n    code is Text length 1..4\n"
)


def findings(body, *others, **keys):
    result = verified(source(body, *others, **keys))
    assert result.warnings == []
    return [f"{one.code} at {one.at.place.code}: {one.message}" for one in result.findings]


CLEAN = {
    "all is shown": 'approve f"{payee} {text(cents)}"\npay payee, cents',
    "each value has its own signer": 'approve cents\napprove other\npay "a", cents\npay "b", other',
    "constants": 'approve 1\npay "bank", 5',
    "no approval at all": "pay payee, cents",
    "an approval's id": "approve cents -> a\npay a.request_id, cents",
    "an earlier write's reply": (
        'approve cents\npay "bank", cents -> receipt\ncall Log(note=f"Paid as {receipt}")'
    ),
    "a read after an approval": "approve cents\ncall Read(payee=payee)",
    "a tool's own approval": 'approve "Fine?"\ncall Signed(cents=cents)',
    "a model's value that is shown": (
        f"{ADVICE}approve advice\npay advice.payee, advice.cents -> r\ncall Log(note=r)"
    ),
    "a model that chooses a branch": f"{ADVICE}if advice.cents > 5\n    pay payee, cents",
    "an overflow of any number": "bind n as Int = cents * other + cents",
    "a guarded division": "if other != 0\n    bind n as Int = cents // other",
    "a division that is cut short": "bind is_so as Boolean = other != 0 and cents % other == 0",
    "a filtered division": "bind ns as List of Int = [9 // (b.cents - 1) for b in bills if b.cents > 1]",
    "a guarded constraint": (
        "if cents > 0\n    bind b as Bill = record Bill { payee as payee, cents as cents }"
    ),
    "a loop that searches": 'for b in bills\n    give "found"',
}


@pytest.mark.parametrize("case", CLEAN)
def test_a_sound_program_has_no_finding(case):
    assert findings(CLEAN[case]) == []


FOUND = {
    "an argument is not shown": (
        "approve cents\npay payee, cents",
        (
            "ArgumentNotApproved at Pay: `Run` calls `Pay` with "
            "`payee`, which an approval before it does not show."
        ),
    ),
    "a model's value is not seen": (
        f"{ADVICE}pay payee, advice.cents",
        "ModelControlsWrite at Pay: `Run` calls `Pay` with `cents` from a model, and no signer sees it.",
    ),
    "a model's value is seen only if large": (
        f'{ADVICE}if advice.cents > 9\n    approve advice\npay "bank", advice.cents',
        "ModelControlsWrite at Pay",
    ),
    "a division": (
        "bind n as Int = cents // (other - 3)",
        "`Run` divides by zero when `other` is 3. The run fails",
    ),
    "a division in a list": (
        "bind ns as List of Int = [9 % (b.cents - 2) for b in bills]",
        "`bills[0].cents` is 2",
    ),
    "a constraint": (
        "bind b as Bill = record Bill { payee as payee, cents as cents }",
        "`Bill.cents` must be at least 1 when `cents` is 0. The run fails with `RecordValueInvalid`.",
    ),
    "a date": ("bind day as Date = date(payee)", "makes a date of a text that is not one"),
    "a comparison of lists": ("bind is_so as Boolean = bills == bills", "compares two records or lists"),
    "a timeout": ("approve 1; timeout_ms=cents", "computes a `timeout_ms` that is not from 1"),
    "a dead branch": (
        'if cents > 5 and cents < 3\n    give "no"',
        "BranchNeverTaken at if cents > 5 and cents < 3",
    ),
    "a dead else": (
        'for b in bills\n    if b.cents > 0\n        give "yes"',
        "condition that is never false",
    ),
    "a dead case": (
        (
            'if speed == Speed.slow\n    give "slow"\nmatch speed\n    case Speed.slow\n'
            '        give "a"\n    case Speed.fast\n        call Log(note="b")'
        ),
        "BranchNeverTaken at case Speed.slow: `Run` never takes this case.",
    ),
    "a dead loop": (
        'for b in [b for b in bills if b.cents < 0]\n    give "no"',
        "never runs the body of this loop",
    ),
}


@pytest.mark.parametrize("case", FOUND)
def test_a_mistake_earns_one_finding(case):
    body, words = FOUND[case]
    (finding,) = findings(body)
    assert words in finding


def test_only_an_overflow_of_constrained_numbers_is_a_finding():
    assert findings("bind n as Int = s.count * s.large", SIZED, takes="s as Sized") == []
    (finding,) = findings("bind n as Int = s.large * s.large", SIZED, takes="s as Sized")
    assert "computes an `Int` that is out of range" in finding


def test_the_length_of_a_computed_text():
    def built(code):
        return findings(f"bind t as Sized = copy s {{ code as {code} }}", SIZED, takes="s as Sized")

    assert built("text(s.count)") == []
    assert "`Sized.code` must be of length 4 or less" in built('f"n{text(s.count)}"')[0]


def test_a_skill_that_can_end_without_its_result():
    skill = declared("skill Maybe", 'if cents > 0\n    give "yes"', "cents as Int")
    (finding,) = findings("call Maybe(cents=cents)", skill)
    assert "`Maybe` reaches its end without giving a result when `cents` is 0" in finding


def test_a_failure_that_the_program_handles_is_no_finding():
    share = declared("function Share -> Int", "give 100 // cents", "cents as Int")
    skill = declared(
        "skill Try", 'call Share(cents=cents)\ngive "ok"', "cents as Int", "on failure business\n    stop\n"
    )
    assert findings("call Try(cents=cents)", share, skill) == []


def test_a_branch_is_dead_only_if_no_entry_takes_it():
    sign = declared("function Sign -> Int", "if cents > 0\n    give 1\ngive 0", "cents as Int")
    assert len(findings("call Sign(cents=5)", sign)) == 1
    assert (
        findings("call Sign(cents=5)", sign, declared("strategy Other", 'call Sign(cents=0)\ngive "ok"'))
        == []
    )


def routes(body):
    found = open_routes(target(text := source(body)), PAY)
    lines = text.split("\n")
    return sorted(
        [(lines[node.source_ref.start_line].strip(), holds) for _, node, holds in one.conditions]
        for one in found
    )


def test_open_routes_name_only_the_tests_that_matter():
    assert routes("approve 1\npay payee, 1") == []
    assert routes('if other > 0\n    give "no"\npay payee, 1') == [[]]
    assert routes('if other > 0\n    give "no"\nif cents > 9\n    approve 1\npay payee, 1') == [
        [("if cents > 9", False)]
    ]
    assert routes("if cents > 9\n    if other > 0\n        approve 1\npay payee, 1") == [
        [("if cents > 9", False)],
        [("if other > 0", False)],
    ]
    assert routes('if cents < 5\n    pay payee, 1\n    give "small"\napprove 1\npay payee, 1') == [
        [("if cents < 5", True)]
    ]


def test_few_scenarios_cover_all_that_can_be_taken():
    steps = "".join(f"if cents > {number}\n    call Log(note=payee)\n" for number in range(6))
    text = source(f'{steps}if other > other\n    give "never"')
    entry = target(text)
    (graph,) = entry.analysis.document.execution_graphs
    wanted = [
        Turn(node.id, role) for node in graph.nodes if node.kind == "branch" for role in ("true", "false")
    ]
    scenarios, impossible, undecided = cover([entry], wanted)
    assert (len(scenarios), impossible, undecided) == (2, [wanted[-2]], [])
    assert sorted(turn for _, turns in scenarios for turn in turns) == sorted(set(wanted) - {wanted[-2]})
    for witness, _ in scenarios:
        assert_passes(witness, text)
