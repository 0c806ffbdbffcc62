import pytest

from tests.ide.completion.offers import app, body, labels, offers, take
from tests.support import project
from touba_core.ide.completion.complete import completions, documentation
from touba_core.ide.completion.items import MAX_NAMES


def targets(fixture):
    return [label for label, item in offers(fixture).items() if item.kind == "callable"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("function", ["Run", "Fee"]),
        ("skill", ["Run", "Fee", "Charge"]),
        ("strategy", ["Run", "Fee", "Charge", "Clerk"]),
    ],
)
@pytest.mark.parametrize("typed", ["", "C"])
def test_only_the_targets_that_the_body_may_call(kind, expected, typed):
    assert targets(body(f"{typed}$0", kind)) == expected


def test_a_function_is_offered_no_impure_statement():
    assert set(labels(body("$0", "skill"))) - set(labels(body("$0", "function"))) == {
        *("Charge", "parallel", "show", "ask", "human.approve", "human.review")
    }


def test_a_call_brings_its_arguments_its_import_and_its_uses_line():
    fixture = body("Cha$0\ngive result")
    text, errors = take(fixture, "Charge")
    assert errors == []
    assert "import tool Charge from shop.parts\n" in text
    assert text.endswith(
        "    uses Charge\n    do\n        Charge\n            with order as order\n"
        "            with fee as fee\n            into result\n        give result\n"
    )
    item = offers(fixture)["Charge"]
    assert [addition.line for addition in item.additions] == [
        "import tool Charge from shop.parts",
        "uses Charge",
    ]
    assert item.snippet.endswith("with fee as ${2:fee}\n    into ${3:result}")


def test_lines_that_are_added_keep_the_line_ends_of_the_file():
    fixture = body("Cha$0\ngive result")
    loaded = project(fixture)
    loaded.workspace.set_buffer(loaded.entry, loaded.snapshot.source(loaded.entry).edited(10, 10, "\r"))
    found = completions(loaded.snapshot, loaded.cursor._replace(offset=loaded.cursor.offset + 1))
    [charge] = [item for item in found.items if item.label == "Charge"]
    assert [addition.edit.text[:2] for addition in charge.additions] == ["\r\n", "\r\n"]


def test_a_call_that_is_listed_comes_first_and_adds_nothing():
    fixture = "tool A\n    gives Text\ntool B\n    gives Text\nskill S\n    uses B\n    do\n        $0"
    first, *_ = offers(fixture).values()
    assert (first.label, first.additions) == ("B", [])


def test_a_call_that_has_its_lines_is_only_renamed():
    assert offers(body("Cha$0\n    with fee as 1"))["Charge"].text == "Charge"


def test_the_name_of_a_result_clashes_with_no_local():
    text, errors = take(body('Cha$0\nbind result as Text = ""\ngive result'), "Charge")
    assert "into result_2" in text
    assert errors == []


def test_parallel_expands_to_all_its_clauses():
    assert take(body("bind items as List of Int = [1]\nparallel $0"), "Fee")[1] == []


@pytest.mark.parametrize("label", ["show", "ask", "stop"])
def test_statements_that_are_whole_as_they_come(label):
    assert take(body("$0"), label)[1] == []


def test_the_dot_of_an_approval_is_part_of_its_word():
    assert "        human.review\n            with context as" in take(body("human.$0"), "human.review")[0]


def test_else_follows_only_an_if():
    assert labels(body("if fee > 0\n    stop\n$0"))[:2] == ["else", "else if"]
    assert "else" not in labels(body("if fee > 0\n    stop\nelse\n    stop\n$0"))
    assert "else" not in labels(body("if fee > 0\n    stop\n    $0"))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("Run\n    with fee as 1\n    $0\n    with names as []", ["with order", "with coupon", "into"]),
        ("Run\n    with fee as 1\n    with o$0\n    into a", ["order", "names", "coupon"]),
        ("Run\n    with fee $0", ["as"]),
        ("Run\n    into $0", []),
        ("Unknown\n    $0", ["into"]),
        ("show\n    $0", ["with message"]),
        ("ask\n    with prompt as x\n    $0", ["into"]),
        (
            "parallel Run\n    max_items 3\n    $0",
            [*("with order", "with fee", "with names", "with coupon"), "each", "max_concurrency", "into"],
        ),
        ("human.approve\n    on $0\n    on expired\n        stop", ["rejected"]),
        ("human.approve\n    with role as $0", []),
    ],
)
def test_the_lines_that_a_statement_still_lacks(lines, expected):
    assert labels(body(lines)) == expected


@pytest.mark.parametrize(
    "line",
    [
        "give order.$0",
        "give order.n$0",
        'give f"{order.$0}"',
        'give f"Order {order.$0',
        "give (copy order { cents as 1 }).$0",
        "give join([each.$0 for each in [order]], x)",
        "bind a as = 3\ngive order.$0",
        "for line in [order]\n    if line.$0",
        "human.approve\n    on rejected\n        give order.$0",
    ],
)
def test_fields_after_a_dot(line):
    assert sorted(labels(body(line))) == ["cents", "note", "number", "speed"]


def test_fields_of_an_approval_and_of_nothing_else():
    assert labels(body("human.approve\n    into ok\ngive ok.$0"))[0] == "decision"
    assert labels(body("give names.$0")) == labels(body("give coupon.$0")) == labels(body("give 1.$0")) == []


def test_members_after_an_enum_that_is_not_imported_yet():
    fixture = body("if order.speed == Speed.$0\n    stop\nstop")
    assert labels(fixture) == ["standard", "instant"]
    assert take(fixture, "instant")[1] == []


@pytest.mark.parametrize(
    ("lines", "first"),
    [
        ("bind a as Int = $0", ["fee", "order.cents", "Vat"]),
        ("bind a as Float = 2 * ($0", ["fee", "order.cents", "Vat"]),
        ("bind a as Int = order.$0", ["cents"]),
        ("give $0", ["order.number", "order.note", "Greeting"]),
        ('give f"{$0}"', ["order.number"]),
        ("if $0", ["true", "false"]),
        ("if order.speed == $0", ["order.speed", "Speed.standard", "Speed.instant"]),
        ("if present $0", ["coupon"]),
        ("for name in $0", ["names"]),
        ("bind a as Order = $0", ["order", "record Order"]),
        ("bind a as Order = copy order { note as $0 }", ["order.note", "order.number"]),
        ("bind a as Optional of Text = $0", ["coupon", "none(Text)"]),
        ("bind late as Int = 1\nRun\n    with fee as $0", ["fee", "late"]),
        ("give join($0, x)", ["names", "[]"]),
    ],
)
def test_values_of_the_expected_type_come_first(lines, first):
    found = labels(body(lines))
    assert found[: len(first)] == first
    assert len(found) > len(first)


def test_only_the_locals_that_are_visible():
    fixture = body("""
        if fee > 0
            bind ended as Int = 1
        for name in names
            bind before as Int = 1
            bind own as Int = sum([$0 for item in names])
            bind after as Int = 1
    """)
    found = {label for label, item in offers(fixture).items() if item.kind == "local"}
    assert found == {"order", "fee", "names", "coupon", "name", "before", "item"}


def test_a_record_expands_to_the_fields_that_have_no_default():
    assert (
        offers(body("give record $0"))["Order"].text
        == "Order { number as number, cents as cents, speed as speed }"
    )


@pytest.mark.parametrize("form", ["record Order", "copy order"])
def test_the_fields_that_a_record_is_not_given_yet(form):
    assert labels(body(f"give {form} {{ $0")) == ["number", "cents", "speed", "note"]
    assert labels(body(f"give {form} {{ cents as 1, $0, note as x }}")) == ["number", "speed"]
    assert offers(body(f"give {form} {{ c$0 as 1 }}"))["cents"].text == "cents"


CASES = (
    "        match order.speed\n            case Speed.standard\n                stop\n"
    "            case Speed.instant\n                stop\n"
)


@pytest.mark.parametrize(
    ("lines", "label"),
    [
        ("mat$0", "match order.speed"),
        ("match $0", "order.speed"),
        ("match order.$0", "speed"),
        ("match order.speed\n    $0", "case … (all that are missing)"),
        ("match order.speed\n    case Speed.standard\n        stop\n    c$0", "case Speed.instant"),
        ("match order.speed\n    case $0\n    case Speed.instant\n        stop", "Speed.standard"),
        ("match order.speed\n    case Speed.standard\n        stop\n    case Speed.$0", "instant"),
    ],
)
def test_match_expands_to_all_its_cases_and_imports_their_enum(lines, label):
    text, errors = take(body(lines), label)
    assert text.endswith(CASES)
    assert errors == []


def test_a_case_that_is_covered_is_not_offered():
    assert labels(body("match order.speed\n    $0\n    case Speed.instant\n        stop")) == [
        "case Speed.standard"
    ]


def test_an_item_is_documented_like_a_hover_even_before_it_is_imported():
    loaded = project(body("$0"))
    found = completions(loaded.snapshot, loaded.cursor)
    [charge] = [item for item in found.items if item.label == "Charge"]
    assert charge.detail == "tool takes order as Order, fee as Int gives Text"
    assert "Charges a card." in documentation(loaded.snapshot, found.span, charge).plain()


def test_a_long_list_is_cut_to_what_matches_and_says_so():
    tools = "".join(f"tool Step{number}\n    gives Text\n" for number in range(3 * MAX_NAMES))
    fixture = app(f"{tools}skill S\n    uses Step99\n    do\n        TYPED$0\n")
    everything = project(fixture.replace("TYPED", ""))
    assert completions(everything.snapshot, everything.cursor).is_incomplete
    assert len(targets(fixture.replace("TYPED", ""))) == MAX_NAMES
    assert targets(fixture.replace("TYPED", ""))[0] == "Step99"
    assert targets(fixture.replace("TYPED", "s149")) == ["Step149"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("give [name $0]", ["for", "and", "or"]),
        ("give join([text(fee) f$0", ["for", "and", "or"]),
        ("give [name for name $0]", ["in"]),
        ("give [name for name in sort(names) $0]", ["if"]),
        ('give [name for name in names if name == "a" $0]', ["and", "or"]),
        ("give [fee, fee $0]", ["and", "or"]),
        ("give fee > 0 $0", ["and", "or"]),
        ("bind big as Boolean = fee > 9 a$0", ["and", "or"]),
        ("bind big as Boolean $0", []),
        ("give record Order $0", []),
        ("give copy order { cents $0}", ["as"]),
        ("give sum $0", []),
    ],
)
def test_the_words_that_may_follow_an_operand(line, words):
    assert labels(body(line)) == words
