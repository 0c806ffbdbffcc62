"""One mistake earns one diagnostic, and the code around it is still checked."""

import pytest

from tests.support import ROOT, check, project
from tests.syntax.editing import LIBRARY
from touba_core.syntax.source_file import parse

DESK, BOOKS, LOANS = LIBRARY


def library():
    return project("".join(f"# file: {name}\n{text}" for name, text in LIBRARY.items()))


def test_three_mistakes_in_three_declarations_are_three_errors():
    check("""
        type Parcel
            weight Int
            #      ^^^ AstError
            label is Text
        function Postage
            takes parcel as Parcel
            gives Int
            do
                give parcel.weight *
                #                  ^ AstError
        skill Send
            gives Text
            do
                give "on its way
                #    ^^^^^^^^^^^ AstError
    """)


def test_the_rest_of_each_broken_declaration_is_still_checked():
    check("""
        type Parcel
            weight Int
            #      ^^^ AstError
            label is Txet
            #        ^^^^ UnknownTypeReference
        function Postage
            gives Int
            do
                bind base as Int = (1 +
                #                     ^ AstError
                give base ++ "p"
                #         ^^ InvalidExpressionOperandType
        skill Send
            description 'Posts it.'
            #           ^ AstError
            gives Text
            do
                Postage
                    into cost
                give cost
                #    ^^^^ IncompatibleExpressionType
    """)


def test_a_misspelt_header_still_declares_its_name_and_signature():
    error, _ = check("""
        fucntion Half
        #^^^^^^^ AstError
            takes whole as Int
            gives Float
            do
                give whole / 2
        skill Split
            gives Int
            do
                Half
                    with whole as 3
                    into part
                give part
                #    ^^^^ IncompatibleExpressionType
    """)
    assert error.help == "Did you mean `function`?"


def test_the_block_under_an_unreadable_line_is_still_checked():
    check("""
        strategy Wait
            do
                unless true
                #^^^^^ AstError
                    bind hours as Int = "two"
                    #                   ^^^^^ IncompatibleExpressionType
    """)


def test_an_expression_spread_over_lines_is_one_error():
    [error] = check("""
        function Primes
            gives List of Int
            do
                give [
                #    ^ AstError
                    2,
                    3
                ]
    """)
    assert "line break" in error.help


@pytest.mark.parametrize("name", LIBRARY)
@pytest.mark.parametrize("step", ["  ", "   ", "\t", " " * 8])
def test_another_habit_of_indentation_is_one_error_for_each_declaration(name, step):
    loaded = library()
    file = parse(LIBRARY[name].replace("    ", step))
    loaded.workspace.set_buffer(ROOT / name, file)
    blamed = [file.index_at(report.span.start) for report in loaded.reports()]
    assert blamed == [index for index, chunk in enumerate(file.chunks) if f"\n{step}" in chunk.text]


LINE_SLIPS = {
    "a space too many": lambda line: f" {line}",
    "two spaces too many": lambda line: f"  {line}",
    "a space too few": lambda line: line.removeprefix(" "),
    "two spaces too few": lambda line: line.removeprefix("  "),
    "tabs": lambda line: line.replace("    ", "\t"),
    "a colon": lambda line: f"{line}:",
    "a semicolon": lambda line: f"{line};",
    "a tab at the end": lambda line: f"{line}\t",
    "no closing quote": lambda line: "".join(line.rsplit('"', 1)),
    "no `as`": lambda line: line.replace(" as ", " ", 1),
}


@pytest.mark.parametrize("slip", LINE_SLIPS.values(), ids=LINE_SLIPS)
def test_a_slip_on_any_line_is_one_error_on_that_line(slip):
    loaded = library()
    for name, text in LIBRARY.items():
        path = ROOT / name
        sound = loaded.snapshot.source(path)
        for number, line in enumerate(text.splitlines()):
            if not line or line.startswith("#") or slip(line) == line:
                continue
            start, _ = sound.line(number)
            file = sound.edited(start, start + len(line), slip(line))
            loaded.workspace.set_buffer(path, file)
            found = [(r.code, r.span.path, file.line_at(r.span.start)[0]) for r in loaded.reports()]
            assert found == [("AstError", path, number)], slip(line)
        loaded.workspace.set_buffer(path, sound)


def only_report(name, old, new):
    loaded = library()
    loaded.replace(old, new, name)
    reports = loaded.reports()
    assert [report.code for report in reports] == ["AstError"]
    return reports[0], loaded.text_of(reports[0].span)


@pytest.mark.parametrize(
    ("name", "code", "width", "slipped_width"),
    [
        (DESK, "match book.shelf", 8, 12),
        (DESK, "match book.shelf", 8, 0),
        (DESK, "case Shelf.open", 12, 8),
        (DESK, "case Shelf.rare", 12, 8),
        (DESK, "parallel Lend", 8, 12),
        (DESK, "human.approve", 12, 8),
        (DESK, "on rejected", 16, 12),
        (DESK, "max_steps as", 4, 0),
        (DESK, "memory Ledger write", 4, 0),
        (DESK, "gives Float", 4, 8),
        (DESK, "limits\n", 4, 8),
        (DESK, "timeout_ms as", 8, 0),
        (BOOKS, "shelf is", 4, 0),
        (LOANS, "Stamp\n", 12, 0),
        (LOANS, "function Apologise", 0, 4),
    ],
)
def test_a_line_at_the_wrong_level_is_the_one_blamed(name, code, width, slipped_width):
    _, blamed = only_report(name, f"\n{' ' * width}{code}", f"\n{' ' * slipped_width}{code}")
    assert code.startswith(blamed)


def test_a_slipped_line_is_told_both_widths():
    error, _ = only_report(DESK, "    case Shelf.open", "case Shelf.open")
    assert error.message == "This line is indented by 8 spaces, but its block by 12."


@pytest.mark.parametrize(
    ("name", "keyword", "rest"),
    [
        (DESK, "import", "type Book"),
        (DESK, "import", "define Grace"),
        (DESK, "import", "skill Lend"),
        (DESK, "function", "Fine"),
        (DESK, "strategy", "Serve\n    takes"),
        (DESK, "trigger", "Request"),
        (DESK, "takes", "title"),
        (DESK, "gives", "Float"),
        (DESK, "uses", "Clerk"),
        (DESK, "memory", "Ledger write"),
        (DESK, "bind", "book"),
        (DESK, "give", "answer"),
        (DESK, "with", "days"),
        (DESK, "into", "fine"),
        (DESK, "case", "Shelf.open"),
        (BOOKS, "type", "Book"),
        (BOOKS, "enum", "Shelf"),
        (LOANS, "agent", "Clerk"),
        (LOANS, "callable_by", "strategy desk"),
    ],
)
def test_a_line_that_lacks_its_keyword_is_the_one_blamed(name, keyword, rest):
    _, blamed = only_report(name, f"{keyword} {rest}", rest)
    assert rest.startswith(blamed)


@pytest.mark.parametrize(
    ("written", "meant", "rest"),
    [
        ("Give", "give", " (days"),
        ("return", "give", " (days"),
        ("Match", "match", " book"),
        ("If", "if", " present"),
        ("Human", "human", ".approve"),
        ("let", "bind", " book"),
        ("whlie", "while", " reply"),
        ("elif", "else if", " fine"),
        ("returns", "gives", " Float"),
        ("def", "function", " Fine"),
    ],
)
def test_a_wrong_keyword_is_told_the_right_one(written, meant, rest):
    error, blamed = only_report(DESK, meant + rest, written + rest)
    assert (blamed, error.help) == (written, f"Did you mean `{meant}`?")


def test_a_declaration_may_be_named_like_a_keyword():
    check("""
        function Match
            gives Int
            do
                Match
                    into again
                give again
    """)


def test_a_caller_that_has_no_name_yet_is_not_refused():
    check("""
        agent Guide
            responsibility "Show the way."
        strategy
        #^^^^^^^ AstError
            uses Guide
            do
                Guide
    """)


def test_a_secret_written_in_place_of_its_handle_is_not_repeated():
    error, _ = only_report(LOANS, "STAMP_KEY", "hunter2")
    assert "hunter2" not in f"{error.message} {error.help}"
