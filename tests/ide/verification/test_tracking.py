import pytest

from tests.lsp.payments import PROGRAM
from tests.support import project
from touba_core.base.spans import FileSpan
from touba_core.ide.verification.tracking import Mark, MarkTracker

CALL = "        Pay\n"


@pytest.mark.parametrize(
    ("edit", "marked"),
    [
        (lambda text: f"# A comment.\n{text}", "Pay"),
        (lambda text: text.replace(CALL, f"        # A comment.\n{CALL}"), "Pay"),
        (lambda text: text.replace("    do\n", "    do\n\n\n").replace("give receipt", "stop"), "Pay"),
        (lambda text: text.replace(CALL, "        if true\n            Pay\n"), "Pay"),
        (lambda text: text.replace(CALL, "        Send\n"), "Send"),
        (lambda text: text.replace(CALL, "        Pay\n        \n"), "Pay"),
        (lambda text: text.replace("\n", "\r\n"), "Pay"),
        (lambda text: text.replace(CALL, ""), None),
    ],
)
def test_a_mark_follows_its_statement(edit, marked):
    made = project(PROGRAM)
    before, start = made.snapshot, PROGRAM.index(CALL) + 8
    mark = Mark.of(before, FileSpan(made.entry, start, start + 3))
    tracker, text = MarkTracker({made.entry: before.source(made.entry)}, [mark]), edit(PROGRAM)
    span = tracker.span(before.with_texts({made.entry: text}), mark)
    assert tracker.has_lost_marks is (marked is None)
    assert (span and text[span.start : span.end]) == marked
    assert span is None or text[span.end :].split()[:2] == ["with", "iban"]
