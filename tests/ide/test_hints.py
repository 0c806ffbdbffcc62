import pytest

from tests.ide.completion.offers import body
from tests.support import project
from touba_core.base.spans import FileSpan
from touba_core.ide.inlay_hints import type_hints
from touba_core.ide.signature_help import signature_help

RUN = "Run(order as Order, fee as Int, names as List of Text, coupon as Optional of Text) gives"


def shown(fixture):
    """The label, and the argument that is highlighted in it."""
    loaded = project(fixture)
    found = signature_help(loaded.snapshot, loaded.cursor)
    if found is None:
        return None
    start, end, _ = (0, 0, None) if found.active is None else found.arguments[found.active]
    return found.label, found.label[start:end]


@pytest.mark.parametrize(
    ("lines", "active"),
    [
        ("$0", "order as Order"),
        ("with order as order\n    with $0", "fee as Int"),
        ("with na$0", "names as List of Text"),
        ("with fee as (1 + $0\n    with order as order", "fee as Int"),
        ("with unknown as $0", ""),
        ("into $0", ""),
    ],
)
def test_signature_help_marks_the_argument_of_the_line(lines, active):
    assert shown(body(f"Run\n    {lines}")) == (f"{RUN} Text", active)


def test_signature_help_for_the_other_statements_that_take_arguments():
    assert shown(body("parallel Run\n    each a in $0")) == (f"{RUN} List of Text", "")
    assert shown(body("ask\n    $0")) == ("ask(prompt as Text) gives Text", "prompt as Text")
    assert shown(body("human.approve\n    with role as $0"))[1] == "role as Text"
    trigger = "strategy Run\n    takes a as Int\ntrigger T\n    runs strategy Run\n    "
    assert shown(trigger + "with $0") == ("Run(a as Int)", "a as Int")
    assert shown(trigger + "$0") is None


@pytest.mark.parametrize(
    "lines",
    ["Run$0", "Run\n$0", "Unknown\n    $0", "if true\n    $0", "human.approve\n    on expired\n        $0"],
)
def test_no_signature_help_outside_the_block_of_a_known_call(lines):
    assert shown(body(lines)) is None


def test_signature_help_describes_a_target_from_another_module():
    loaded = project(
        body("Charge\n    $0").replace("import type", "import tool Charge from shop.parts\nimport type")
    )
    assert signature_help(loaded.snapshot, loaded.cursor).card.plain() == "Charges a card."


HINTED = body("""
    Run
        with fee as
        into receipt
        #    ^^^^^^^ Text
    bind written as Int = 1
    for line in [order]
    #   ^^^^ Order
        if present coupon as code
        #                    ^^^^ Text
            bind all as List of Text = [name ++ code for name in names]
            #                                            ^^^^ Text
    parallel Run
        each one in names
        #    ^^^ Text
        into many
        #    ^^^^ List of Text
    Unknown
        into lost
""")


def test_hints_give_the_types_that_are_not_written_and_are_known():
    loaded = project(HINTED)
    hints = type_hints(loaded.snapshot, FileSpan(loaded.entry, 0, len(HINTED)))
    assert [(hint.at.offset, str(hint.type)) for hint in hints] == [
        (at.end, text) for at, text in loaded.marks()
    ]
    assert [loaded.show(hint.declared) for hint in hints if hint.declared] == [
        "src/shop/parts.tb:12:6 `Order`"
    ]


def test_hints_stay_within_the_range():
    loaded = project(HINTED)
    second, third = (span for span, _ in loaded.marks()[1:3])
    hints = type_hints(loaded.snapshot, second._replace(end=third.end))
    assert [hint.at.offset for hint in hints] == [second.end, third.end]
