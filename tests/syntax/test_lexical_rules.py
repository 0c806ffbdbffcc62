"""Spacing, words, numbers, strings and line ends."""

import pytest

from tests.support import ROOT, project
from touba_core.project.workspace import Workspace
from touba_core.syntax import tree
from touba_core.syntax.source_file import parse


def syntax_codes(text):
    return [diagnostic.code for chunk in parse(text).chunks for diagnostic in chunk.diagnostics]


def in_body(line):
    return f"strategy S\n    do\n        {line}\n"


def value_of(expression):
    [give] = parse(in_body(f"give {expression}")).chunks[0].item.first(tree.Do).body
    return give.value


@pytest.mark.parametrize(
    "line",
    [
        "give 1+2*3",
        "give\t[ 1,2 ]",
        "give text (1)",
        "give record Pin{x as 1}",
        "give record Pin { }",
        "give 0.50   ",
        "give 1# one",
        "give not",
        "give textual.if.type",
        "give in and or",
        "give [for for for in in if if]",
        "give f",
        'give f"{f"{"}"}"} {record Pin {x as "a"}.x}"',
        'give f"a # {b} #"',
        'give "{ # \x7f"',
        "bind true as Int = 1",
    ],
)
def test_accepted(line):
    assert syntax_codes(in_body(line)) == []


@pytest.mark.parametrize(
    "line",
    [
        *("give -1", "give 01", "give 1.", "give .5", "give 1e3", "give 1_000", "give \u0663"),
        *("give ( 1)", "give (1 )", "give [1 ,2]", "give [1,]", "give a .b", "give a. b", "give(1)"),
        *(
            "give not(a)",
            "give (a)and b",
            "give a < b < c",
            "give a[0]",
            "give a(1)",
            "give text",
            "give none",
        ),
        *(
            "give copy a{x as 1}",
            "give copy a {}",
            "bind a as Int= 1",
            "bind a as Int =1",
            "bind a as List = 1",
        ),
        *('give f"{ a}"', 'give f"{}"', 'give f"}"', 'give f"{a"', 'give "a\\"', 'give "\0"', "give é"),
        *("give 1\t", "give 1\t# one", "give 1 # a\rb", "give 1\rstop", 'give "a"stop', "if present"),
    ],
)
def test_refused_with_one_error(line):
    assert syntax_codes(in_body(line)) == ["AstError"]


@pytest.mark.parametrize("content", [r"\x41", r"\u12", r"\ud83e", r"\udd8a\ud83e", r"\'", "\t", "\x1f"])
@pytest.mark.parametrize("opening", ['"', 'f"'])
def test_text_that_is_not_json(opening, content):
    assert syntax_codes(in_body(f'give {opening}{content}"')) == ["InvalidTextLiteral"]


@pytest.mark.parametrize(
    ("content", "value"), [(r"\ud83e\udd8a", "🦊"), (r"\\n", "\\n"), (r"\/\"", '/"'), (r"\u202e", "\u202e")]
)
def test_text_is_decoded_once(content, value):
    assert value_of(f'"{content}"').value == value


def test_braces_in_a_template_are_halved_before_escapes_are_decoded():
    [run] = value_of(r'f"{{\u007b\u007b}}"').parts
    assert run.value == "{{{}"


def test_a_template_that_starts_with_a_hash_is_accepted_with_a_warning():
    assert syntax_codes(in_body('give f" #{code}"')) == ["TemplateStartsWithHash"]


def bracketed(node):
    match node:
        case tree.Binary():
            return f"({bracketed(node.left)} {node.operator.text} {bracketed(node.right)})"
        case tree.Not():
            return f"(not {bracketed(node.operand)})"
        case tree.FieldAccess():
            return f"{bracketed(node.base)}.{node.name.text}"
    return node.token.text


@pytest.mark.parametrize(
    "grouped",
    [
        "((a - b) - c)",
        "((a ++ b) + (c % d))",
        "((not a.b) == c)",
        "((not a) * b)",
        "(a or ((b < c) and (d != (e // f))))",
    ],
)
def test_precedence(grouped):
    assert bracketed(value_of(grouped.replace("(", "").replace(")", ""))) == grouped


def file_errors(text):
    workspace = Workspace()
    workspace.set_buffer(ROOT / "app.tb", parse(text))
    return [error.code for error in workspace.snapshot.program(ROOT / "app.tb").errors]


@pytest.mark.parametrize(
    "text",
    [
        "module app",
        "\ufeffmodule app\r\nmemory M\n",
        "  \n  # note\nmodule if.type\n \t \n",
        "memory M\nmodule is # late\n",
        "module app\nenum E\n    a\n# at the margin\n\t\n           # anywhere\n    b",
    ],
)
def test_accepted_files(text):
    assert file_errors(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a note\n",
        " module app\n",
        "\t\nmodule app\n",
        "module app\r",
        "module app\n\t# note\n",
        "module app\n\ufeff\n",
        "module app\nmodule app\n",
        "module app\nenum E\n",
        "module app\n    memory M\n",
        "module app\nenum E\n    a\n        b\n",
    ],
)
def test_refused_files(text):
    assert file_errors(text) == ["AstError"]


def test_only_the_first_direction_control_of_a_file_is_reported():
    loaded = project('# \u2066\ndefine Name as Text = "\u202e"\n')
    assert [(r.code, loaded.text_of(r.span)) for r in loaded.reports()] == [
        ("SourceTextDirectionInvalid", "\u2066")
    ]
