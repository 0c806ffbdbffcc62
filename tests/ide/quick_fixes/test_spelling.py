import pytest

from tests.ide.quick_fixes.support import check_fix, titles

BODY = """
enum Size
    small
type Box
    width is Int
function Measure
    takes box as Box, fragile as Boolean
    gives Int
    do
        {}
        give 0
"""


@pytest.mark.parametrize(
    ("written", "title", "mended"),
    [
        ("bind _n as Int = box.widht", "*Change to `width`", "bind _n as Int = box.width"),
        ("bind _s as Size = Size.smal", "*Change to `small`", "bind _s as Size = Size.small"),
        ("bind _b as Boolean = fragil", "*Change to `fragile`", "bind _b as Boolean = fragile"),
        ('bind _t as String = ""', "*Change to `Text`", 'bind _t as Text = ""'),
        ("let _n as Int = 1", "*Change to `bind`", "bind _n as Int = 1"),
        ("bind _n: Int = 1", "*Write `as`", "bind _n as Int = 1"),
        ("bind _b as Boolean = fragile&&true", "*Write `and`", "bind _b as Boolean = fragile and true"),
        ("bind _t as Text = 'é😀'", "*Use straight double quotes", 'bind _t as Text = "é😀"'),
        ("bind _n as Int = 007", "Remove the leading zeros", "bind _n as Int = 7"),
        ("bind _t as Text = 'it's paid'", "*Use straight double quotes", 'bind _t as Text = "it\'s paid"'),
        ("// Some words", "*Start the comment with `#`", "# Some words"),
    ],
)
def test_the_suggestion_is_taken_from_anywhere_on_its_line(written, title, mended):
    check_fix(BODY.format(f"$0{written}"), title, f"-        {written}\n+        {mended}")


def test_a_spelling_that_uncovers_an_error_is_not_preferred():
    check_fix(
        BODY.format("bind _n as Int = $0fragil"),
        "Change to `fragile`",
        "-        bind _n as Int = fragil\n+        bind _n as Int = fragile",
        uncovers=["IncompatibleExpressionType"],
    )


def test_a_rewrite_that_would_fail_in_the_same_place_is_not_offered():
    assert not titles(BODY.format("bind _n as Int = 1 $0: 2"))


def test_the_fixes_of_the_diagnostic_under_the_cursor_come_first():
    assert titles(BODY.format("bind _b as Boolean = fragil and box.$0widht > 0")) == [
        "*Change to `width`",
        "*Change to `fragile`",
    ]


def test_a_declaration_is_indented_again():
    check_fix(
        "strategy Main\n  $0do\n    stop\n",
        "*Indent by four spaces for each level",
        "-  do\n-    stop\n+    do\n+        stop",
    )


def test_a_comment_between_declarations_is_mended_too():
    check_fix("memory A\n\n$0\t# Note\nmemory B\n", "*Replace the tabs with spaces", "-\t# Note\n+    # Note")


@pytest.mark.parametrize(("written", "meant"), [("=<", "<="), ("=>", ">=")])
def test_a_reversed_comparison_is_turned_round(written, meant):
    fixture = BODY.format(f"$0if box.width {written} 2\n            stop")
    changes = f"-        if box.width {written} 2\n+        if box.width {meant} 2"
    check_fix(fixture, f"*Change to `{meant}`", changes)


def test_half_of_an_operator_is_not_rewritten():
    assert not titles(BODY.format("$0bind _n := 1"))
