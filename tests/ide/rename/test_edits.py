import pytest

from tests.ide.navigation.shop import SHOP, in_line, with_cursor
from tests.ide.rename.checks import renamed
from tests.support import project
from touba_core.ide.edits import applied
from touba_core.ide.rename.rename import prepare_rename, rename


@pytest.mark.parametrize(
    ("cursor", "line"),
    [
        ("into sent$0", "app.tb: into «sent»"),
        ("strategy shop.app.R$0un", "staff.tb: callable_by strategy shop.app.«Run»"),
        ("strategy sh$0op.app.Run", "staff.tb: callable_by strategy «shop.app».Run"),
        ("from shop.st$0aff", "app.tb: import agent Clerk from «shop.staff»"),
        ('"to$0ol:', 'touba.manifest.json: "tool:shop.orders/«Ship»": {'),
        ('"tool:shop.or$0ders', 'touba.manifest.json: "tool:«shop.orders»/Ship": {'),
        ("parcel.add$0ress", 'touba.manifest.json: "parcel.«address».city": {"non_empty": true},'),
    ],
)
def test_prepare_gives_the_part_that_would_change(cursor, line):
    loaded = with_cursor(cursor)
    span, name = prepare_rename(loaded.snapshot, loaded.cursor)
    assert (in_line(loaded, span), name) == (line, loaded.text_of(span))


@pytest.mark.parametrize("cursor", ["strategy R$0un", "Only shop.app.R$0un", '"strategy:shop.app/R$0un"'])
def test_a_declaration_takes_qualified_callers_comments_and_the_project_file_along(cursor):
    assert renamed(cursor, "Start") == [
        "app.tb: strategy Start",
        "app.tb: runs strategy Start",
        "staff.tb: # Only shop.app.Start may ask.",
        "staff.tb: callable_by strategy shop.app.Start",
        'touba.project.json: {"project_version": "touba-project-v1", "entry": "strategy:shop.app/Start"}',
    ]


def test_a_tool_takes_its_imports_and_its_binding_along():
    assert renamed("uses Sh$0ip", "Send") == [
        "app.tb: import tool Send from shop.orders",
        "app.tb: uses Send",
        "app.tb: Send",
        "orders.tb: tool Send",
        'touba.manifest.json: "tool:shop.orders/Send": {',
    ]


@pytest.mark.parametrize(
    "head",
    [
        '"run_plan_schema_version": "touba-run-plan-v1"',
        '"fragment_schema_version": "touba-binding-fragment-v1"',
        '"resource_bindings_schema_version": "touba-resource-bindings-v1"',
    ],
)
def test_every_hand_kept_kind_of_file_follows(head):
    fixture = (
        SHOP
        + f'# file: config/other.json\n{{{head},\n"agent:shop.staff/Clerk": ["agent:shop.staff/Clerks"]}}'
    )
    assert renamed("agent Cl$0erk\n", "Aide", fixture)[-1] == (
        'other.json: "agent:shop.staff/Aide": ["agent:shop.staff/Clerks"]}'
    )


def test_a_tools_parameter_takes_its_with_lines_and_its_constraints_along():
    assert renamed("takes par$0cel", "text") == [
        "app.tb: with text as order",
        "orders.tb: takes text as Order",
        'touba.manifest.json: "text.address.city": {"non_empty": true},',
        'touba.manifest.json: "text.speed": {"allowed_values": ["fast"]}',
    ]


def test_a_strategys_parameter_changes_in_a_payload_map_but_the_path_in_the_request_stays():
    assert renamed("takes or$0der", "basket") == [
        "app.tb: takes basket as Order",
        "app.tb: with parcel as basket",
        "app.tb: with basket as payload.order",
        'touba.manifest.json: "payload": {"map": {"basket": "$.order"}}',
    ]


def test_a_field_may_take_a_keywords_name():
    assert renamed("ci$0ty is", "date") == [
        "app.tb: give sent.address.date",
        "orders.tb: date is Text",
        'touba.manifest.json: "parcel.address.date": {"non_empty": true},',
        'touba.manifest.json: "billing.value.date": {"allowed_values": ["fast"]}',
    ]


def test_a_member_changes_among_allowed_values():
    assert renamed("fa$0st", "quick") == [
        "orders.tb: quick",
        'touba.manifest.json: "parcel.speed": {"allowed_values": ["quick"]}',
    ]


def test_a_local_changes_in_holes_but_not_in_text_and_may_share_a_name_with_another_block():
    fixture = """
        function Greet
            takes names as List of Text
            gives Text
            do
                for one in names
                    give one
                bind who as Text = "who"
                give f"who {who}" # who
    """
    assert renamed("bind w$0ho", "one", fixture) == [
        'app.tb: bind one as Text = "who"',
        'app.tb: give f"who {one}" # who',
    ]


def test_the_same_name_changes_nothing():
    assert renamed("into se$0nt", "sent") == []


def test_a_byte_order_mark_crlf_and_a_missing_last_break_stay():
    text = "\ufeffmodule app\r\nmemory No$0tes # 😀\r\nagent A\r\n    memory Notes read"
    loaded = project(f"# file: src/app.tb\n{text}")
    after = applied(loaded.snapshot, rename(loaded.snapshot, loaded.cursor, "Log"))
    assert after.source(loaded.entry).text == text.replace("$0", "").replace("Notes", "Log")


def test_errors_that_hide_no_use_are_no_obstacle():
    fixture = """
        function Half
            takes n as Int
            do
                bind m as Int = n /
                give ghost
        function Other
            do
                bind = n
    """
    assert renamed("takes $0n", "size", fixture) == [
        "app.tb: takes size as Int",
        "app.tb: bind m as Int = size /",
    ]


TWICE = """
    tool Fetch
        takes id as Int
        gives Text
    tool Fetch # again
        takes id as Text
        gives Text
    skill S
        gives Text
        uses Fetch
        do
            Fetch
                with id as "wrong"
"""


def test_renaming_the_second_of_two_declarations_leaves_the_uses_to_the_first():
    assert renamed("Fe$0tch # again", "Find", TWICE) == ["app.tb: tool Find # again"]
    assert renamed("i$0d as Text", "key", TWICE) == ["app.tb: takes key as Text"]
    assert renamed("tool Fe$0tch", "Find", TWICE) == [
        "app.tb: tool Find",
        "app.tb: uses Find",
        "app.tb: Find",
    ]


def test_a_rename_mends_a_collision_with_an_import():
    fixture = """
        # file: src/app.tb
        module app
        import memory Notes from lib
        memory Notes # own
        # file: src/lib.tb
        module lib
        memory Notes
    """
    assert renamed("No$0tes # own", "Log", fixture) == ["app.tb: memory Log # own"]


def test_the_author_of_a_package_renames_its_exports_too():
    fixture = """
        # file: src/kit/a.tb
        module kit.a
        memory Notes
        # file: touba.package.json
        {"exports": ["memory:kit.a/Notes"]}
    """
    assert renamed("No$0tes", "Log", fixture) == [
        "a.tb: memory Log",
        'touba.package.json: {"exports": ["memory:kit.a/Log"]}',
    ]


def test_a_project_inside_this_one_keeps_its_own_names():
    inner = SHOP.replace("# file: ", "# file: demo/")
    assert renamed("strategy R$0un", "Start", SHOP + inner) == renamed("strategy R$0un", "Start")
