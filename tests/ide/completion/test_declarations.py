import pytest

from tests.ide.completion.offers import SHOP, app, labels, offers, take

DECLARATIONS = [
    "strategy",
    "skill",
    "tool",
    "agent",
    "function",
    "type",
    "enum",
    "define",
    "memory",
    "trigger",
]


def test_an_empty_file_starts_with_the_module_line_that_its_path_asks_for():
    fixture = "# file: src/shop/orders.tb\n$0"
    assert labels(fixture)[0] == "module"
    assert take(fixture, "module") == ("module shop.orders", [])
    assert labels("# file: src/shop/orders.tb\nmodule shop.o$0") == ["shop.orders"]


def test_imports_and_limits_are_offered_only_above_the_declarations():
    assert labels("$0\nmemory Notes\n") == ["import", "limits run", *DECLARATIONS]
    assert labels("limits run\n    max_steps as 1\n$0\nmemory Notes\n") == DECLARATIONS
    assert labels("memory Notes\n\nstra$0") == DECLARATIONS


@pytest.mark.parametrize("label", [*DECLARATIONS, "limits run"])
def test_each_snippet_is_a_valid_declaration(label):
    assert take("$0\n\nstrategy Strategy\n    do\n        stop\n", label)[1] == []


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("function F\n    gives Int", ["description", "takes", "do"]),
        (
            'tool T\n    description "x"\n    gives Int',
            ["takes", "requires", "secrets", "uses memory", "human.approve"],
        ),
        (
            "tool T\n    human.approve\n    requires network",
            ["description", "takes", "gives", "requires", "secrets", "uses memory"],
        ),
        ("skill S\n    do\n        stop", ["description", "takes", "gives", "uses", "memory", "on failure"]),
        (
            'agent A\n    responsibility "x"',
            ["description", "takes", "gives", "uses", "memory", "callable_by"],
        ),
        ('trigger T\n    on schedule "every 1h"', ["runs strategy", "limits"]),
        ("strategy S", ["description", "takes", "gives", "uses", "memory", "do"]),
    ],
)
@pytest.mark.parametrize("typed", ["", "de"])
def test_only_the_clauses_that_a_declaration_may_still_take(declaration, expected, typed):
    assert labels(f"{declaration}\n    {typed}$0\n\nmemory Next\n") == expected


def test_a_clause_below_the_cursor_counts_too_but_not_the_line_being_typed():
    assert labels("function F\n    $0\n    gives Int\n    do\n        give 1\n") == ["description", "takes"]
    assert take("function F\n    giv$0es Int\n    do\n        give 1\n", "gives")[1] == []


@pytest.mark.parametrize(
    "line",
    [
        "function F\n    takes a as Int, b as $0",
        "function F\n    gives Or$0",
        "function F\n    gives List of Optional of $0",
        "type Line\n    order is $0",
        "define Most as $0",
        "function F\n    do\n        bind a as $0 = 1",
        "function F\n    do\n        give none($0)",
    ],
)
def test_types(line):
    found = labels(app(f"enum Own\n    a\n\n{line}\n"))
    assert [label for label in found if label != "Line"] == [
        "Own",
        *("Text", "Boolean", "Int", "Float", "Date", "Approval", "List", "Optional"),
        *("Speed", "Order"),
    ]


def test_a_type_from_another_module_brings_its_import():
    text, errors = take(app("tool Ship\n    gives Or$0\n"), "Order")
    assert text == "module app\n\nimport type Order from shop.parts\n\ntool Ship\n    gives Order\n"
    assert errors == []


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("a $0", ["is", "are"]),
        ("a is List $0", ["of"]),
        ("a is Text $0", ["format", "length", "default"]),
        ("a is Int min 0 $0", ["max", "default"]),
        ("a are List of Int $0", ["length", "default"]),
        ("a is Int min $0", []),
        ("a is Boolean default $0", ["true", "false"]),
        ("a is Optional of Int default $0", ["none(Int)"]),
        ("$0", []),
    ],
)
def test_the_rest_of_a_field(field, expected):
    assert labels(f"type Line\n    {field}\n") == expected


def test_the_value_of_a_constant():
    assert (
        take(app("import type Speed from shop.parts\ndefine Usual as Speed = $0\n"), "Speed.instant")[1] == []
    )
    assert labels("enum E\n    a\n    b\ndefine Usual as E = E.$0") == ["a", "b"]


def test_capabilities_that_are_not_listed_yet():
    found = labels("tool T\n    requires process\n    requires network, $0, secret_read\n")
    assert found[0] == "network_local"
    assert len(found) == 7


def test_secrets_that_other_tools_name():
    fixture = "tool A\n    secrets BANK_KEY, MAIL_KEY\ntool B\n    secrets MAIL_KEY, $0\n"
    assert labels(fixture) == ["BANK_KEY"]


def test_limits_that_are_not_set_yet():
    fixture = "limits run\n    max_steps as 5\n    max_$0\n    max_run_ms as 1\n"
    assert labels(fixture) == ["max_tool_calls", "max_agent_invocations", "max_provider_calls"]
    assert labels("trigger T\n    limits\n        timeout_ms as 1\n        $0") == ["max_runs_per_day"]


def test_memories_and_their_modes():
    assert labels(app("memory Own\ntool T\n    uses memory $0\n")) == ["Own", "Ledger"]
    assert labels("memory Own\nskill S\n    memory Own read\n    memory Own $0\n") == ["write"]


def test_uses_offers_first_what_the_body_calls_and_nothing_that_is_listed():
    tools = "".join(f"tool {name}\n    gives Text\n" for name in "ABC")
    fixture = f"{tools}skill S\n    uses A\n    uses $0\n    gives Text\n    do\n        C\n"
    assert labels(fixture) == ["C", "B", "S"]


def test_an_agent_may_list_functions_and_agents():
    assert labels(app("agent Run\n    uses $0\n")) == ["Charge", "Fee", "Clerk", "Stranger"]


def test_callers_are_qualified_when_they_live_elsewhere():
    fixture = """
        # file: src/desk.tb
        module desk
        agent Clerk
            responsibility "Answers."
            callable_by strategy Listed
            callable_by KIND$0
        strategy Listed
            do
                stop
        strategy Near
            do
                stop
        skill Never
        # file: src/shop/app.tb
        module shop.app
        strategy Far
    """
    assert labels(fixture.replace("KIND", "strategy ")) == ["Near", "shop.app.Far"]
    assert labels(fixture.replace("KIND", ""))[:3] == [
        "strategy Near",
        "strategy shop.app.Far",
        "agent Clerk",
    ]
    assert (
        "callable_by strategy shop.app.Far\n"
        in take(fixture.replace("KIND", "strategy shop.a"), "shop.app.Far")[0]
    )


def test_imports():
    assert labels(app("import $0\n"))[:3] == ["type", "define", "function"]
    assert labels(app("import tool Charge $0\n")) == ["from"]
    assert labels(app("import tool Charge from shop.$0\n")) == ["shop.parts"]
    assert take(app("import tool Charge from shop.p$0\n"), "shop.parts")[1] == []
    assert take(app("import tool Ch$0\n"), "Charge") == (
        "module app\n\nimport tool Charge from shop.parts\n",
        [],
    )
    assert labels(app("import type Order, $0 from shop.parts\n")) == ["Speed"]
    assert labels(app("import type Order from shop.parts\nimport type $0\n")) == ["Speed"]


def test_nothing_is_imported_from_a_module_that_imports_this_one():
    fixture = app("memory Own\ntool T\n    uses memory $0\n")
    assert labels(fixture.replace("shop.parts\n", "shop.parts\nimport memory Own from app\n")) == ["Own"]


def test_nothing_is_imported_that_a_package_does_not_export():
    fixture = (
        "# file: src/app.tb\nmodule app\ntool T\n    gives $0\n"
        '# file: touba.project.json\n{"packages": [{"name": "shop"}]}\n'
        '# file: packages/shop/touba.package.json\n{"exports": ["type:shop.parts/Speed"]}\n'
    ) + SHOP.replace("src/", "packages/shop/src/")
    assert [label for label, item in offers(fixture).items() if item.additions] == ["Speed"]


TRIGGER = """
    define Most as Int = 1
    define Name as Text = "x"
    strategy Run
        takes count as Int, label as Text
        do
            stop
    trigger Start
        on request POST "/run"
        runs strategy Run
        with label as Name
        """


def test_a_trigger_is_offered_its_missing_arguments_and_their_values():
    assert labels(TRIGGER + "$0") == ["with count", "limits"]
    assert labels(TRIGGER + "with $0") == ["count"]
    assert labels(TRIGGER + "with count as $0") == ["payload", "Most"]
    assert labels(TRIGGER.replace("request POST", "schedule") + "with count as $0") == ["Most"]


def test_the_approval_of_a_tool_takes_a_policy_alone():
    fixture = 'tool T\n    human.approve\n        with role as "boss"\n        '
    assert labels(fixture + "$0") == ["with timeout_ms", "with distinct_from", "with exclude_signers"]
    assert labels(fixture + "with distinct_from as $0")[0] == '"initiator"'


def test_a_fallback_gives_what_its_skill_gives():
    fixture = app(
        "skill S\n    gives Int\n    do\n        stop\n    on failure handler\n        fallback $0\n"
    )
    assert labels(fixture) == ["Fee"]


@pytest.mark.parametrize(
    "line",
    ["# gi$0", 'description "gi$0"', 'description "gi$0', "gives Int # $0", "takes $0", "takes a as Int, $0"],
)
def test_nothing_in_comments_texts_and_new_names(line):
    assert labels(f"function F\n    {line}\n") == []


def test_the_caller_under_the_cursor_is_offered_from_the_middle_of_its_name():
    fixture = 'agent A\n    responsibility "Answers."\n    callable_by strategy R$0un\n'
    assert labels(f"{fixture}strategy Run\n    do\n        stop\n") == ["Run"]
