import pytest

from tests.support import project

KITCHEN = """
define Batch as Int = 4
memory Pantry
tool Bake
    takes size as Float
    gives Text
tool Fetch
    gives Text
    requires memory_read
    uses memory Pantry read
agent Taster
    responsibility "Taste."
    gives Text
agent Porter
    responsibility "Carry."
    callable_by strategy Cook
strategy Cook
    takes sizes as List of Int
    gives List of Text
    uses Bake
    uses Fetch
    uses Taster
    uses Porter
    do
        parallel Bake
            each one in sizes
            max_concurrency 4
            max_items 4
            with size as one
            into loaves
        give loaves
"""


def errors(*replacements):
    text = KITCHEN
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    loaded = project(text)
    return [(error.code, loaded.text_of(error.span)) for error in loaded.program.errors]


@pytest.mark.parametrize(
    "change",
    [
        ("loaves", "one"),
        ("size as one", "size as 2"),
        ("in sizes", "in [1, 2, 3, 4, 5]"),
        ("max_items 4", "max_items 9007199254740991"),
    ],
)
def test_accepted(change):
    assert errors(change) == []


@pytest.mark.parametrize("line", ["each one in sizes", "max_concurrency 4", "max_items 4"])
def test_each_clause_is_written_exactly_once(line):
    assert errors((line, "")) == [("AstError", "parallel")]
    assert errors((line, f"{line}\n            {line}")) == [("DuplicateCallArgument", line.split()[0])]


@pytest.mark.parametrize(
    ("change", "code", "blamed"),
    [
        (("max_concurrency 4", "max_concurrency 5"), "AstError", "5"),
        (("max_items 4", "max_items 0"), "AstError", "0"),
        (("max_items 4", "max_items 9007199254740992"), "AstError", "9007199254740992"),
        (("max_items 4", "max_items as 4"), "AstError", "as"),
        (("max_items 4", "max_items Batch"), "AstError", "Batch"),
        (("into loaves\n        give loaves", ""), "AstError", "parallel"),
        (("with size as one", ""), "MissingExplicitCallArgument", "Bake"),
        (("in sizes", "in Batch"), "InvalidLoopCollection", "Batch"),
        (("in sizes", "in [one]"), "InvalidLoopCollection", "one"),
        (("in sizes", 'in ["large"]'), "IncompatibleExpressionType", "one"),
        ((" one", " sizes"), "DuplicateResultBinding", "sizes"),
        (("give loaves", "give one"), "InvalidGiveValue", "one"),
        (("gives List of Text", "gives Text"), "IncompatibleExpressionType", "loaves"),
        (("uses Bake", ""), "CapabilityNotDeclaredInUses", "Bake"),
    ],
)
def test_refused(change, code, blamed):
    assert errors(change) == [(code, blamed)]


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("Nothing", "StrategyInterfaceRequired"),
        ("Pantry", "StrategyInterfaceRequired"),
        ("Porter", "StrategyInterfaceRequired"),
        ("Batch", "UnknownReference"),
        ("Taster", "AgentCallerNotAllowed"),
        ("Fetch", "OwnerMemoryScopeMissing"),
    ],
)
def test_refused_targets(target, code):
    assert errors(("parallel Bake", f"parallel {target}"), ("with size as one", "")) == [(code, target)]


def test_a_function_cannot_run_even_a_function_in_parallel():
    loaded = project("""
        function Ones
            gives Int
            do
                parallel Ones
                    each _n in [1]
                    max_concurrency 1
                    max_items 1
                    into ones
                give sum(ones)
    """)
    assert [(e.code, loaded.text_of(e.span)) for e in loaded.reports()] == [("FunctionNotPure", "parallel")]
