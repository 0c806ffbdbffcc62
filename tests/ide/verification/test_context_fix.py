"""The fix that adds arguments to an approval's context, judged by the formatter and the verifier."""

from textwrap import dedent, indent

import pytest

from tests.support import project
from touba_core.authority.analysis import Analysis
from touba_core.base.codes import Warn
from touba_core.compiler.linker import compile_program
from touba_core.ide.edits import applied
from touba_core.ide.verification.context_fix import CannotShowError, ContextFix
from touba_core.project.host_files import host_root
from touba_core.review.verifying import verify_project
from touba_core.syntax.formatter.format import format_file
from touba_core.verification.comparison import compare
from touba_core.verification.results import Target

PROGRAM = """module app

type Line
    iban is Text
    cents is Int min 0 max 1000

tool Pay
    takes iban as Text, cents as Int
    gives Text

tool Send
    takes line as Line
    gives Text

skill Sign
    takes cents as Int
    gives Int
    do
        human.approve
            with context as cents
            into _signed
        give 1

# The entry.
strategy Run
    takes iban as Text, cents as Int, line as Line, lines as List of Line
    gives Text
    uses Pay
    uses Send
    uses Sign
    do
{}
        give "done"
"""


def approve(context, name="_signed"):
    return f"human.approve\n    with context as {context}\n    into {name}\n"


def pay(iban="iban", cents="cents"):
    return f"Pay\n    with iban as {iban}\n    with cents as {cents}\n"


def loaded(body, line_break="\n"):
    made = project(PROGRAM.format(indent(dedent(body).strip(), " " * 8)).replace("\n", line_break))
    assert made.program.errors == []
    return made.snapshot, made.entry


def unapproved(snapshot, entry):
    findings = verify_project(snapshot, host_root(snapshot, entry)).findings
    return [one for one in findings if one.code is Warn.ArgumentNotApproved]


def fix_of(snapshot, entry):
    [finding] = unapproved(snapshot, entry)
    tool, paths, approval = finding.hidden
    return ContextFix(snapshot, finding.at.span, approval.span, tool, paths)


def target(snapshot, entry):
    return Target(Analysis(compile_program(snapshot.program(entry))), "strategy:app/Run", entry)


@pytest.mark.parametrize(
    ("body", "contexts"),
    [
        (approve('f"Pay {text(cents)}"') + pay(), ['f"Pay {text(cents)} (iban: {iban})"']),
        (
            approve('"Pay {it}?"') + pay(),
            ['record PayContext { summary as "Pay {it}?", iban as iban, cents as cents }'],
        ),
        (approve("cents") + "Pay", ['f"{text(cents)} (iban: {iban})"']),
        (approve("line") + pay(cents="line.cents"), ["record PayContext { line as line, iban as iban }"]),
        (
            approve("iban") + "bind doubled as Int = line.cents + 1\n" + pay(cents="doubled * 2"),
            ['f"{iban} (cents: {text((line.cents + 1) * 2)})"'],
        ),
        (
            approve("line") + "bind other as Line = copy line { iban as iban }\nSend\n    with line as other",
            ["record SendContext { line as line, iban as iban }"],
        ),
        (
            approve("cents") + "for one in lines\n" + indent(pay("one.iban"), "    "),
            ["record PayContext { cents as cents, lines as lines }"],
        ),
        (
            approve("cents")
            + "if cents > 9\n"
            + indent(approve("cents", "_second") + approve('f"{iban} {text(cents)}"', "_third"), "    ")
            + pay(),
            ['f"{text(cents)} (iban: {iban})"'] * 2 + ['f"{iban} {text(cents)}"'],
        ),
    ],
    ids=["template", "text", "bare call", "record", "later bind", "swapped field", "loop", "three signers"],
)
def test_the_finding_is_gone_and_nothing_is_lost(body, contexts):
    before, entry = loaded(body)
    after = applied(before, fix_of(before, entry).change())
    file = after.source(entry)
    lines = file.text.partition("# The entry.\nstrategy")[2].split("\n")
    assert [line.partition("context as ")[2] for line in lines if "context as" in line] == contexts
    assert (after.program(entry).errors, format_file(file).changes) == ([], [])
    assert unapproved(after, entry) == []
    assert compare(target(before, entry), target(after, entry), {}).verdict == "harmless"


def test_a_new_type_has_the_line_breaks_of_its_file():
    before, entry = loaded(approve("line") + pay(cents="line.cents"), "\r\n")
    text = applied(before, fix_of(before, entry).change()).source(entry).text
    assert "type PayContext\r\n    line is Line\r\n    iban is Text\r\n\r\n# The entry." in text


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (
            approve("cents") + 'ask\n    with prompt as "To?"\n    into said\n' + pay("said"),
            "`said` gets its value only after the approval",
        ),
        ("Sign\n    with cents as cents\n" + pay(), "in another declaration"),
        (
            approve("iban") + "if line.cents > 0\n" + indent(pay(cents="100 // line.cents"), "    "),
            "may fail if it is computed before",
        ),
    ],
    ids=["later answer", "approval in a skill", "guarded division"],
)
def test_a_fix_that_cannot_be_made_says_why(body, reason):
    with pytest.raises(CannotShowError, match=reason):
        fix_of(*loaded(body))
