"""The limits on depth and size, at their boundaries and far past them."""

import inspect
import sys
from contextlib import contextmanager

import pytest

from tests.support import printed, project
from touba_core.syntax import source_file
from touba_core.syntax.limits import MAX_NODES
from touba_core.syntax.source_file import parse

TOO_COMPLEX = ["SourceComplexityExceeded"]
DECLARATIONS = "type Link\n    next is Link\nenum Way\n    up\n"


@contextmanager
def default_recursion_limit():
    """Python's 1000 frames, of which a server or a command line may have spent 150."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 850)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def errors(text):
    with default_recursion_limit():
        return [error.code for error in project(text).program.errors]


def in_body(lines):
    body = "".join(f"        {line}\n" for line in lines)
    return f"{DECLARATIONS}strategy Deep\n    takes link as Link, ok as Boolean\n    do\n{body}"


def giving(expression):
    return in_body([f"give {expression}"])


# How each form nests, and the deepest that a `give` directly under `do` takes.
FORMS = {
    "sum": (lambda n: " + ".join("1" * n), 252),
    "and": (lambda n: " and ".join(["ok"] * n), 252),
    "not": (lambda n: "not " * n + "ok", 251),
    "field": (lambda n: "link" + ".next" * n, 251),
    "parentheses": (lambda n: "(" * n + "1" + ")" * n, 125),
    "list": (lambda n: "[" * n + "1" + "]" * n, 125),
    "some": (lambda n: "some(" * n + "1" + ")" * n, 125),
    "text": (lambda n: "text(" * n + "1" + ")" * n, 125),
    "date": (lambda n: "text(date(" * n + '"2024-02-29"' + "))" * n, 62),
    "sort": (lambda n: "sort(" * n + "[1]" + ")" * n, 124),
    "sum of list": (lambda n: "sum([" * n + "1" + "])" * n, 62),
    "concat": (lambda n: "concat([], " * n + "[1]" + ")" * n, 124),
    "join": (lambda n: "join([], " * n + '""' + ")" * n, 125),
    "right operand": (lambda n: "1 + (" * n + "1" + ")" * n, 83),
    "comprehension value": (lambda n: "[" * n + "1" + " for x in [1]]" * n, 124),
    "comprehension source": (lambda n: "[x for x in " * n + "[1]" + "]" * n, 124),
    "template": (lambda n: 'f"{' * n + '""' + '}"' * n, 83),
    "record": (lambda n: "record Link { next as " * n + "link" + " }" * n, 83),
    "copy base": (lambda n: "copy " * n + "link" + " { next as link }" * n, 125),
    "copy field": (lambda n: "copy link { next as " * n + "link" + " }" * n, 83),
}


@pytest.mark.parametrize(("nested", "deepest"), FORMS.values(), ids=FORMS)
def test_each_form_is_accepted_up_to_the_limit_and_no_further(nested, deepest):
    assert errors(giving(nested(deepest))) == []
    assert errors(giving(nested(deepest + 1))) == TOO_COMPLEX


@pytest.mark.parametrize("nested", [nested for nested, _ in FORMS.values()], ids=FORMS)
def test_far_deeper_nesting_is_one_error(nested):
    assert errors(giving(nested(1500))) == TOO_COMPLEX


@pytest.mark.parametrize("opening", ["(", "[", "some(", 'f"{', "copy ", "not (", "record Link { next as "])
def test_nesting_that_is_never_closed_is_one_error(opening):
    assert errors(giving(opening * 1500)) == TOO_COMPLEX


@pytest.mark.parametrize(
    "place",
    [
        "define Deep as Int = {}",
        "type Deep\n    size is Int default {}",
        "limits run\n    max_steps as {}",
        "tool Deep\n    gives Text\n    human.approve\n        with timeout_ms as {}",
    ],
)
@pytest.mark.parametrize("form", ["sum", "field", "template"])
def test_the_limit_holds_outside_bodies(place, form):
    assert errors(place.format(FORMS[form][0](1500))) == TOO_COMPLEX


def test_each_block_around_an_expression_takes_two_levels():
    def summing(count):
        return in_body(["if ok", f"    give {FORMS['sum'][0](count)}"])

    assert errors(summing(250)) == []
    assert errors(summing(251)) == TOO_COMPLEX


def test_a_type_may_have_any_number_of_wrappers():
    assert errors(in_body([f"bind deep as {'List of ' * 1500}Int = []"])) == []


def nested_blocks(head, count, innermost="stop"):
    """Each copy of `head` stands in the block that the last line of the one before opens."""
    lines, indent = [], ""
    for number in range(count):
        lines += (indent + line.format(number) for line in head)
        indent = " " * (len(lines[-1]) - len(lines[-1].lstrip()) + 4)
    return in_body([*lines, indent + innermost])


# The declaration and its `do` take two of the 63 levels.
BLOCKS = {
    "if": (["if ok"], 61),
    "else": (["if ok", "    stop", "else"], 61),
    "while": (["while ok"], 61),
    "for": (["for item{} in [1]"], 61),
    "match": (["match Way.up", "    case Way.up"], 30),
}


@pytest.mark.parametrize(("head", "deepest"), BLOCKS.values(), ids=BLOCKS)
def test_blocks_nest_63_levels_deep(head, deepest):
    assert errors(nested_blocks(head, deepest)) == []
    assert errors(nested_blocks(head, deepest + 1)) == ["AstError"]
    assert errors(nested_blocks(head, 400)) == ["AstError"]


def test_approvals_nested_far_too_deep_are_one_error():
    head = ["human.approve", "    with context as 1", "    into verdict{}", "    on rejected"]
    assert errors(nested_blocks(head, 400)) == ["AstError"]


def test_lines_that_cannot_be_read_nest_no_deeper():
    assert set(errors(nested_blocks(["unless ok"], 400))) == {"AstError"}


@pytest.mark.parametrize("nested", [nested for nested, _ in FORMS.values()], ids=FORMS)
def test_deep_expressions_in_the_deepest_block(nested):
    assert errors(nested_blocks(["if ok"], 61, f"give {nested(30)}")) == []
    assert errors(nested_blocks(["if ok"], 61, f"give {nested(300)}")) == TOO_COMPLEX


def test_each_else_if_is_nested_in_the_one_before():
    def chain(links):
        return in_body(["if ok", "    stop", *["else if ok", "    stop"] * links])

    assert errors(chain(100)) == []
    assert errors(chain(1500)) == TOO_COMPLEX


def test_a_long_chain_of_references_is_followed_without_recursion():
    chain = "".join(f"type T{n}\n    next is T{n + 1}\n" for n in range(1500))
    assert errors(f"{chain}type T1500\n    size is Int\n") == []


def test_a_long_chain_of_imports_is_followed_without_recursion():
    files = "".join(
        f"# file: src/m{n}.tb\nmodule m{n}\nimport memory M{n + 1} from m{n + 1}\nmemory M{n}\n"
        for n in range(1000)
    )
    assert errors(f"{files}# file: src/m1000.tb\nmodule m1000\nmemory M1000\n") == []


def test_a_wide_list_is_not_deep():
    assert errors(giving(f"[{', '.join('1' * 2000)}]")) == []


def test_a_file_with_too_many_nodes_keeps_its_text_and_has_one_error():
    text = f"module app\n{giving('[' + '1,' * (MAX_NODES // 2) + '1]')}"
    assert errors(text) == TOO_COMPLEX
    assert printed(parse(text)) == text


@pytest.mark.parametrize(("limit", "value"), [("MAX_NODES", 30), ("MAX_CHARACTERS", 80), ("MAX_LINES", 5)])
def test_edits_take_a_file_past_a_size_limit_and_back(monkeypatch, limit, value):
    monkeypatch.setattr(source_file, limit, value)
    small, more = "module app\nmemory Kept\n", "".join(f"memory Extra{n}\n" for n in range(10))
    grown = parse(small).edited(len(small), len(small), more)
    assert grown.is_refused
    assert printed(grown) == small + more
    shrunk = grown.edited(len(small), len(small + more), "")
    assert [chunk.text for chunk in shrunk.chunks if chunk.item] == ["module app\n", "memory Kept\n"]
