from pathlib import Path

import pytest

from tests.support import project
from touba_core.base.codes import Warn
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.refactorings import extract
from touba_core.review.accepting import REASON_PLACEHOLDER, accept_comments, accepting_edit
from touba_core.syntax.source_file import parse

PATH = Path("app.tb")
ACCEPT = "# touba: accept BranchNeverTaken because it is planned"
SOURCE = """module app
strategy Run
    gives Text
    do
{}
        give "b"
"""


def comments(body, spell=str):
    indented = "\n".join(line and f"        {line}" for line in body.split("\n"))
    return accept_comments(PATH, parse(spell(SOURCE.format(indented))))


@pytest.mark.parametrize("spell", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("body", "line"),
    [
        (f'if false  {ACCEPT}\n    give "#"', 5),
        (f'{ACCEPT}\nif false\n    give "#"', 6),
        (f'{ACCEPT}\n# for next year\nif false  # a note\n    give "#"', 7),
    ],
)
def test_a_comment_belongs_to_its_own_line_or_to_the_next_statement(body, line, spell):
    (found,), malformed = comments(body, spell)
    assert (found[1:], malformed) == ((Warn.BranchNeverTaken, "it is planned", "Run", line, "if false"), [])


@pytest.mark.parametrize(
    ("comment", "said"),
    [
        ("# touba: accept BranchNeverTaken", "gives no reason"),
        ("# touba: accept BranchNeverTaken because ...", "gives no reason"),
        ("# touba: accept BranchNeverTaken since it is", "does not have the form"),
        ("# Touba: ignore BranchNeverTaken because it is", "does not have the form"),
        ("# touba: accept BranchNeverTakn because it is", "Did you mean `BranchNeverTaken`?"),
        ("# touba: accept RuleViolated because it is", "cannot accept a broken"),
        (f"{ACCEPT}\n", "No statement follows"),
    ],
)
def test_a_near_miss_accepts_nothing_and_is_reported(comment, said):
    valid, (report,) = comments(comment)
    assert (valid, report.code) == ([], Warn.AcceptCommentInvalid)
    assert said in report.sentences


@pytest.mark.parametrize(
    "body", [f'bind note as Text = "{ACCEPT}"', f"# Write {ACCEPT}", "# Touba: a language for agents"]
)
def test_strings_and_prose_are_no_such_comments(body):
    assert comments(body) == ([], [])


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_the_inserted_comment_counts_once_it_has_a_reason(line_break):
    text = SOURCE.format("").replace("\n", line_break)
    span, inserted = accepting_edit(PATH, parse(text), text.index('give "b"'), Warn.RuntimeFailurePossible)
    edited = text[: span.start] + inserted + text[span.end :]
    assert edited.count("\n") == edited.count(line_break)
    assert accept_comments(PATH, parse(edited)).valid == []
    (found,) = accept_comments(PATH, parse(edited.replace(REASON_PLACEHOLDER, "it is rare"))).valid
    assert (found.code, found.statement) == (Warn.RuntimeFailurePossible, 'give "b"')


def test_a_comment_stays_with_its_statement_when_a_fix_adds_a_line_above():
    loaded = project(SOURCE.format(f'        {ACCEPT}\n        if 1 +$0 2 > 5\n            give "a"'))
    path, offset = loaded.cursor
    (action,) = extract.refactorings(loaded.snapshot, FileSpan(path, offset, offset))
    (found,) = accept_comments(path, applied(loaded.snapshot, action.build().change).source(path)).valid
    assert found.statement == "if value > 5"
