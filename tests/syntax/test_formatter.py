import random
import re
from textwrap import dedent

import pytest

from tests.programs import all_programs, valid_programs
from tests.support import EXAMPLES, compiled
from touba_core.base.spans import Span
from touba_core.syntax.formatter.format import format_file
from touba_core.syntax.formatter.on_type import after_typing
from touba_core.syntax.formatter.whitespace import apply_whitespace_edits
from touba_core.syntax.lexer import comments
from touba_core.syntax.source_file import parse

TIDY = dedent("""\
    module app

    import tool Pay, Undo from bank
    import type Order from bank

    # Pays what is owed.
    skill Settle
        takes order as Order, fee as Int
        gives Text
        uses Pay
        do
            if not (order.paid or fee > 1)
                # Twice the fee.
                Pay
                    with cents as sum([fee, fee]) * 2
                    into receipt
                give f"Paid  {receipt}"
            else
                give "a  b"
    """)


def formatted(text, *spans):
    return apply_whitespace_edits(text, format_file(parse(text), spans or None).changes)


def without_places(value):
    if isinstance(value, dict):
        return {key: without_places(inner) for key, inner in value.items() if key != "source_ref"}
    return [without_places(inner) for inner in value] if isinstance(value, list) else value


def comments_of(text):
    chunks = parse(text).chunks
    return [chunk.text[start:end].strip() for chunk in chunks for start, end in comments(chunk.leaves)]


MESSES = {
    "tabs": lambda text: text.replace("    ", "\t"),
    "two spaces": lambda text: text.replace("    ", "  "),
    "eight spaces": lambda text: text.replace("    ", " " * 8),
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "blank lines": lambda text: "\n\n" + text.replace("\n\n", "\n\n\n\n") + "\n\n",
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "no last line break": lambda text: text.rstrip(),
    "tight": lambda text: text.replace(", ", ",").replace(" > ", ">").replace(" * ", "*"),
    "loose": lambda text: (
        text.replace(" as ", "   as\t").replace("([", " ( [ ").replace("{receipt}", "{ receipt }")
    ),
    "a stray space": lambda text: text.replace("    gives", "     gives").replace("    uses", "   uses"),
}


@pytest.mark.parametrize("mess", MESSES)
@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_there_is_one_style_and_the_line_ends_are_kept(mess, mark, line_end):
    assert formatted(mark + MESSES[mess](TIDY).replace("\n", line_end)) == mark + TIDY.replace("\n", line_end)


def test_a_declaration_that_cannot_be_parsed_is_left_alone():
    broken = "function   Half\n\tdo\n\t\tgive  (1 +  \n"
    assert (
        formatted(f"module  app\n\n{broken}\ndefine  A as Int=1\n")
        == f"module app\n\n{broken}\ndefine A as Int = 1\n"
    )


@pytest.mark.parametrize(
    "body",
    [
        "        if a\n            Pay\n          Undo\n",
        "        if a\n            if b\n                Pay\n          else\n                Undo\n",
        "        if a\n            Pay\n\t  Undo\n",
    ],
)
def test_a_line_that_could_belong_to_two_branches_is_not_moved(body):
    text = f"module app\n\nskill  Run\n    do\n{body}"
    assert formatted(text) == text


def test_a_stray_byte_order_mark_is_not_moved_to_the_start():
    text = "\n\ufeffmodule  app\n"
    assert formatted(text) == text


@pytest.mark.parametrize("text", ["memory  Notes # a \r \n", "memory  Notes \r \n", "# a \r \n"])
def test_a_lone_carriage_return_is_not_made_into_a_line_end(text):
    assert formatted(text) == text


def test_a_range_does_not_leave_a_tab_on_the_first_line():
    assert formatted(" \n\t\n# a \nmodule  app\n", Span(0, 1)) == "# a \nmodule  app\n"


def test_a_range_takes_its_own_lines_but_a_declaration_is_indented_whole():
    text = "define A as Int=1\ndefine B as Int=2\n\nfunction F\n\tgives  Int\n\tdo\n\t\tgive 1+1\n"
    assert formatted(text, Span(20, 21)) == text.replace("=2", " = 2")
    last = Span(text.index("1+1"), len(text))
    assert formatted(text, last) == text.replace("\t", "    ").replace("1+1", "1 + 1")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("    do\n    $0", "    do\n        "),
        ("    do\n        if a\n$0", "    do\n        if a\n            "),
        ("    do\n        Pay\n        $0", "    do\n        Pay\n            "),
        (
            "    do\n        if a\n            give 1\n            $0",
            "    do\n        if a\n            give 1\n        ",
        ),
        (
            "    do\n        if a\n            Pay\n            else$0",
            "    do\n        if a\n            Pay\n        else",
        ),
        (
            "    do\n        Pay\n            into a\n            give $0",
            "    do\n        Pay\n            into a\n        give ",
        ),
        ("    do\n        give 1\n        on failure$0", "    do\n        give 1\n    on failure"),
        ('    do\n        give "if $0', '    do\n        give "if '),
    ],
)
def test_the_line_being_typed_is_indented(typed, expected):
    text = f"skill Run\n{typed}".removesuffix("$0")
    character = text[-1] if text.rpartition("\n")[2].strip() else "\n"
    assert (
        apply_whitespace_edits(text, after_typing(parse(text), len(text), character))
        == f"skill Run\n{expected}"
    )


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.tb")), ids=lambda path: path.name)
def test_the_examples_are_formatted(path):
    assert format_file(parse(path.read_text(encoding="utf-8"))) == ([], [])


def test_formatting_is_idempotent_and_keeps_every_comment():
    for sample in all_programs():
        for text in (text for name, text in sample.files.items() if name.endswith(".tb")):
            once = formatted(text)
            assert formatted(once) == once, sample.origin
            assert comments_of(once) == comments_of(text), sample.origin


@pytest.mark.parametrize("indent", ["    ", "\t", "  "])
def test_formatting_keeps_the_air_of_every_valid_program(indent):
    def reformatted(text):
        return formatted(re.sub(r"(?m)^(    )+", lambda found: indent * (len(found[0]) // 4), text))

    for sample in valid_programs():
        files = {
            name: reformatted(text) if name.endswith(".tb") else text for name, text in sample.files.items()
        }
        after = compiled("".join(f"# file: {name}\n{text}" for name, text in files.items()))
        assert without_places(after) == without_places(compiled(sample.fixture)), sample.origin


def test_a_line_pushed_out_of_place_is_put_back_or_left_alone():
    choices = random.Random(3)
    mended_count = 0
    for path in sorted(EXAMPLES.rglob("*.tb")):
        text = path.read_text(encoding="utf-8")
        lines = text.split("\n")
        for number, line in enumerate(lines):
            if line.startswith(" ") and not line.lstrip().startswith("#"):
                moved = choices.choice([line[1:], line[2:], " " + line, "  " + line, "   " + line])
                messy = "\n".join([*lines[:number], moved, *lines[number + 1 :]])
                result = formatted(messy)
                assert result in (text, messy), f"{path.name}:{number + 1}"
                mended_count += result == text
    assert mended_count > 200
