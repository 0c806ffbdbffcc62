"""A fingerprint ignores names and layout, and nothing else."""

import pytest

from tests.authority.analysed import analysis_of, approve, block, call, composer, source
from touba_core.authority.shapes import Shapes, with_renames

RUN = "strategy:app/Run"
PROGRAM = source(
    'define Most as Int = 5\ndefine Least as Int = 1\ndefine Label as Text = "skill:app/Inner"\n',
    'type Note\n    description is Text default "a"\n    size is Int max 9\n',
    composer("skill Inner", call("Read", "got"), ending="give got\n"),
    composer("skill Other", call("Pay", "got"), ending="give got\n"),
    composer(
        "strategy Run",
        call("Inner", "first"),
        call("Other", "second"),
        "bind note as Note = record Note { size as first }\n",
        'bind words as Text = "tool:app/Pay"\nbind label as Text = Label\n',
        approve("signed", 'role as "tool:app/Read"', "timeout_ms as Most * 1000"),
        block(
            "for left in [first, Least]", block("for right in [second]", call("Pay", "paid", "left - right"))
        ),
        uses="Inner Other Pay",
    ),
)


def fingerprint(text, renames=None):
    return Shapes(with_renames(analysis_of(text).document, renames or {})).fingerprint(RUN)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("first", "early"),
        ("left", "one"),
        ("Most", "Top"),
        ("Other", "Payer"),
        ("It is.", "It was."),
        ("\nskill", "\n\n# A.\nskill"),
    ],
)
def test_names_prose_and_layout_do_not_count(old, new):
    assert old in PROGRAM
    assert fingerprint(PROGRAM.replace(old, new)) == fingerprint(PROGRAM)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("left - right", "right - left"),
        ("[first, Least]", "[second, Least]"),
        ("[first, Least]", "[first, Most]"),
        ("Most * 1000", "Least * 1000"),
        ("Int = 5", "Int = 6"),
        ("max 9", "max 10"),
        ('default "a"', 'default "b"'),
        ('"tool:app/Pay"', '"tool:app/Paid"'),
        ('"tool:app/Read"', '"tool:app/Reed"'),
        ('"skill:app/Inner"', '"skill:app/Outer"'),
        ("        Read\n", "        Pay\n"),
    ],
)
def test_anything_else_counts(old, new):
    assert old in PROGRAM
    assert fingerprint(PROGRAM.replace(old, new)) != fingerprint(PROGRAM)


def test_a_tool_is_another_one_unless_it_was_renamed_and_text_is_never_renamed():
    renamed = PROGRAM.replace("Pay", "Send").replace("tool:app/Send", "tool:app/Pay")
    assert fingerprint(renamed) != fingerprint(PROGRAM)
    assert fingerprint(renamed) == fingerprint(PROGRAM, {"tool:app/Pay": "tool:app/Send"})
