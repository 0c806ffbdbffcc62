"""A rename that leaves no error may still change what a run does. Those are refused."""

import pytest

from tests.ide.rename.checks import refusal, renamed
from tests.support import project

AGENTS = """
# file: src/app.tb
module app
import tool Pay, Note from bank
import agent Relay from bank

agent Payer
    responsibility "Pays."
    takes cents as Int, cap as Int
    gives Text
    uses Pay
    uses Note
    callable_by strategy Run

strategy Run
    uses Relay
    do
        bind parcel as Int = 1
        bind other as Int = 2
        Relay
        bind later as Int = 3
# file: src/bank.tb
module bank

tool Pay
    takes cents as Int
    gives Text

tool Note
    takes cap as Int, words as Text, topic as Text
    gives Text

tool Ship
    takes parcel as Int
    gives Text

tool Wrap
    takes box as Int
    gives Text

agent Relay
    responsibility "Hands on."
    uses Shipper
    callable_by strategy app.Run

agent Shipper
    responsibility "Ships."
    uses Ship
    uses Wrap
    callable_by agent Relay
"""
BLOCKS = """
    tool Log
        takes line as Int
        gives Text
    tool Pay
        takes cents as Int
        gives Text
    strategy Run
        takes all as List of Int
        uses Log
        uses Pay
        do
            bind line as Int = 1
            bind spare as Int = 2
            Log
            for cents in all
                Log
            Pay
            bind after as Int = 3
"""


def test_the_fixtures_are_valid():
    assert [project(fixture).program.errors for fixture in (AGENTS, BLOCKS)] == [[], []]


@pytest.mark.parametrize(
    ("fixture", "cursor", "name", "reason"),
    [
        (AGENTS, "takes ce$0nts as Int\n", "cap", "src/app.tb:9, when `Payer` chooses `Pay` without"),
        (AGENTS, "takes ce$0nts as Int\n", "amount", "`cents` is passed only because"),
        (AGENTS, "takes ce$0nts as Int,", "amount", "`cents` is passed only because"),
        # An agent with no interface has its caller's scope, through any number of such agents.
        (AGENTS, "bind par$0cel", "item", "when `Shipper` chooses `Ship` without arguments"),
        (AGENTS, "takes par$0cel", "other", "when `Shipper` chooses `Ship` without arguments"),
        (AGENTS, "bind ot$0her", "box", "`Wrap` takes its arguments by name when `Shipper` gives it none"),
        (AGENTS, "takes b$0ox", "other", "would start to receive `other`"),
        (BLOCKS, "takes li$0ne", "spare", "`Log` is given `line` only because"),
        # The run still has the loop's last item.
        (BLOCKS, "for ce$0nts", "item", "`Pay` is given `cents` only because"),
    ],
)
def test_a_link_by_name_may_not_change(fixture, cursor, name, reason):
    assert reason in refusal(cursor, name, fixture)


@pytest.mark.parametrize(
    ("fixture", "cursor", "name"),
    [
        (AGENTS, "Int, c$0ap", "ceiling"),
        (AGENTS, "wor$0ds", "cents"),
        (AGENTS, "bind ot$0her", "second"),
        (AGENTS, "bind la$0ter", "box"),
        (BLOCKS, "bind af$0ter", "cents"),
    ],
)
def test_a_name_that_passes_nothing_is_free(fixture, cursor, name):
    [line] = renamed(cursor, name, fixture)
    assert f"{name} as " in line


def judging(*lines, manifest="{}"):
    body = "".join(f"        {line}\n" for line in lines)
    return f"""
# file: src/app.tb
module app
import function IsWord from words

enum Risk
    low
    high

enum Tide
    ebb
    severe

define Worst as Text = "high"

type Row
    label is Text

tool File
    takes level as Text
    gives Text

function Label
    takes r as Risk
    gives Text
    do
        give f"<{{text(r)}}>"

strategy Run
    takes r as Risk, s as Risk, tide as Tide, word as Text
    uses File
    do
{body}# file: src/words.tb
module words
function IsWord
    takes r as Text
    gives Boolean
    do
        give r == "high"
# file: touba.manifest.json
{manifest}
"""


def condition(expression):
    return (f"bind is_so as Boolean = {expression}",)


@pytest.mark.parametrize(
    "lines",
    [
        condition('text(r) == "high"'),
        condition('"severe" != (text(r))'),
        condition("text(r) == Worst"),
        condition("text(r) == word"),
        condition("text(r) == text(tide)"),
        condition('text(Risk.high) == "high"'),
        condition('f"{text(r)}!" == "high!"'),
        condition('join([text(one) for one in [r, s]], ",") == "low,high"'),
        ("bind names as List of Text = sort([text(r), word])",),
        ("Label", "    with r as s", "    into label", *condition('label == "<high>"')),
        ("bind row as Row = record Row {label as text(r)}", *condition('row.label == "high"')),
        ("for name in [text(r)]", *(f"    {line}" for line in condition('name == "high"'))),
        ("if present some(text(r)) as name", *(f"    {line}" for line in condition('name == "high"'))),
        ("IsWord", "    with r as text(s)"),
        # By name, the member itself reaches a `Text`.
        ("IsWord",),
    ],
    ids=" ".join,
)
def test_a_member_whose_text_decides_something_keeps_its_name(lines):
    assert project(judging(*lines)).program.errors == []
    assert 'the member becomes the text "high", which is ' in refusal("hi$0gh\n", "severe", judging(*lines))


@pytest.mark.parametrize(
    "lines",
    [
        condition("r == Risk.high"),
        condition('text(r) == "low"'),
        condition('text(r) == "higher"'),
        condition("text(r) == text(s)"),
        condition('text(Risk.low) == word and text(tide) == "high"'),
        ("show", '    with message as f"The risk is {text(r)}."', *condition('word == "high"')),
        ("File", "    with level as text(r)"),
    ],
    ids=" ".join,
)
def test_a_member_whose_text_decides_nothing_is_renamed(lines):
    assert project(judging(*lines)).program.errors == []
    assert "app.tb: severe" in renamed("hi$0gh\n", "severe", judging(*lines))


def test_a_member_whose_text_the_manifest_constrains_keeps_its_name():
    rules = '{"payload_constraints": {"input": {"level": {"allowed_values": ["low", "severe"]}}}}'
    fixture = judging(
        "File", "    with level as text(r)", manifest=f'{{"bindings": {{"tool:app/File": {rules}}}}}'
    )
    assert "which is constrained at touba.manifest.json:1" in refusal("hi$0gh\n", "severe", fixture)
