"""No list may take an Enter that was meant to end a finished line."""

import re

import pytest

from tests.ide.completion.offers import app, body, labels
from tests.programs import valid_programs
from tests.support import project
from touba_core.base.spans import FileOffset
from touba_core.ide.completion.complete import completions

PAYMENTS = "".join(
    f"tool {name}\n    gives Text\n\n" for name in ("PayRefund", "Shipment", "Orders", "Step2", "Approval")
)


def is_finished(fixture):
    loaded = project(fixture)
    found = completions(loaded.snapshot, loaded.cursor)
    assert found.items
    return found.is_line_finished()


def matches(typed, item):
    """As loosely as an editor does: the letters come in this order."""
    letters = iter((item.filter_text or item.label).lower())
    return all(letter in letters for letter in typed.lower())


def takes_enter(loaded, above, line, below):
    """The label that an Enter after `line` would accept, from a fresh list or from one that is still open."""
    # A list opens at the first letter of a word, and some labels span three words.
    opened_at = [word.start() + 1 for word in re.finditer(r"\w+", line)][-3:]
    for column in dict.fromkeys([*opened_at, len(line)]):
        snapshot = loaded.snapshot.with_texts({loaded.entry: above + line[:column] + below})
        found = completions(snapshot, FileOffset(loaded.entry, len(above) + column))
        if found:
            typed = line[found.span.start - len(above) :]
            # A dot makes the editor ask again.
            is_open = "." not in line[column:] and not found.is_line_finished(typed)
            if is_open and (taken := [item.label for item in found.items if matches(typed, item)]):
                return taken[0]
    return None


@pytest.mark.parametrize("is_rest_written", [False, True], ids=["from the top down", "in the whole program"])
def test_no_list_takes_the_enter_at_any_line_end_of_any_program(is_rest_written):
    taken, seen = [], set()
    for sample in valid_programs():
        loaded = project(sample.fixture)
        text = loaded.snapshot.source(loaded.entry).text
        for line in re.finditer(r"(?m)^ *[^#\s].*?(?=\r?$)", text):
            above, below = text[: line.start()], text[line.end() :] if is_rest_written else ""
            # Many fixtures begin alike.
            if (place := (above, line[0], below)) not in seen:
                seen.add(place)
                if label := takes_enter(loaded, *place):
                    taken.append(f"{sample.origin}: `{line[0].strip()}` takes `{label}`")
    assert len(seen) > 2000
    assert taken == []


@pytest.mark.parametrize(
    "line", ['give "Hello."', 'give f"{text(fee)}"', "if (fee > 1)", "give [fee]", "give record Order {}"]
)
def test_nothing_is_offered_against_a_closing_quote_or_bracket(line):
    assert labels(body(f"{line}$0")) == []
    assert "and" in labels(body(f"{line} $0"))


@pytest.mark.parametrize(
    "lines",
    [
        "give order",
        "give order  # why",
        "give order.cents",
        "Charge",
        "ask",
        "stop",
        "if true\n    stop\nelse",
    ],
)
def test_a_whole_word_that_can_end_its_line_finishes_it(lines):
    assert is_finished(body(re.sub(r"(  #.*)?$", r"$0\g<0>", lines, count=1)))


@pytest.mark.parametrize(
    "lines",
    [
        "give ord",
        "give nms",
        "give order.",
        "give ",
        "give",
        "bind",
        "Cha",
        "cha",
        "give text",
        "give record Order",
    ],
)
def test_part_of_a_word_or_a_word_that_needs_more_does_not(lines):
    assert not is_finished(body(f"{lines}$0"))


def test_a_word_with_code_after_it_does_not():
    assert not is_finished(body("give text(fee$0)"))


@pytest.mark.parametrize(
    ("name", "could_be_new"),
    [
        *((name, True) for name in ("Pay", "Order", "Step", "Ship", "Approve", "Refund")),
        *((name, False) for name in ("Pa", "PayRef", "Ord", "Shipm", "Appro")),
    ],
)
def test_a_name_that_may_be_declared_later_finishes_the_line(name, could_be_new):
    fixture = app(f"{PAYMENTS}strategy Run\n    takes ship_to as Text\n    uses {name}$0\n")
    assert is_finished(fixture) == could_be_new


def test_a_constant_may_be_new_where_only_a_record_is_offered():
    assert is_finished(
        "type Rates\n    vat is Int\nfunction Usual\n    gives Rates\n    do\n        give Rate$0\n"
    )


def test_a_module_may_be_new_too():
    assert is_finished(app("import tool Pay from shop$0\n"))
    assert not is_finished(app("import tool Pay from shop.pa$0\n"))
