import pytest

from tests.ide.navigation.shop import SHOP, in_line, with_cursor
from tests.support import project, write_files
from touba_core.base.spans import FileOffset
from touba_core.ide.navigation.references import references
from touba_core.project.workspace import Workspace


def check_references(fixture):
    loaded = project(fixture)
    found = references(loaded.snapshot, loaded.cursor)
    assert sorted(map(loaded.show, found)) == sorted(loaded.show(span) for span, _ in loaded.marks())


def found_from(marked, fixture=SHOP, within=None, **options):
    loaded = with_cursor(marked, fixture, within)
    return [in_line(loaded, span) for span in references(loaded.snapshot, loaded.cursor, **options)]


def test_the_shop_is_valid():
    assert project(SHOP).program.errors == []


@pytest.mark.parametrize(
    "cursor", ["tool Sh$0ip from", "uses $0Ship", "Ship$0\n    desc", '"tool:sh$0op.orders']
)
def test_a_tool_is_found_in_every_module_and_in_the_manifest(cursor):
    assert found_from(cursor) == [
        "app.tb: import tool «Ship» from shop.orders",
        "app.tb: uses «Ship»",
        "app.tb: «Ship»",
        "orders.tb: tool «Ship»",
        'touba.manifest.json: "tool:shop.orders/«Ship»": {',
    ]


def test_the_declaration_can_be_left_out():
    assert found_from("type Add$0ress", with_declaration=False) == [
        "orders.tb: address is «Address»",
        "orders.tb: billing is Optional of «Address»",
    ]


def test_qualified_refs_count_in_files_that_import_nothing():
    assert found_from("strategy R$0un") == [
        "app.tb: strategy «Run»",
        "app.tb: runs strategy «Run»",
        'orders.tb: description "Ships for strategy:shop.app/«Run»."',
        "staff.tb: # Only shop.app.«Run» may ask.",
        "staff.tb: callable_by strategy shop.app.«Run»",
        'touba.project.json: {"project_version": "touba-project-v1", "entry": "strategy:shop.app/«Run»"}',
    ]


@pytest.mark.parametrize("generated", ["build/app.air.json", "build/run.json"])
def test_a_generated_file_is_searched_only_from_inside(generated):
    *elsewhere, own = found_from("shop.app/R$0un", within=generated)
    assert elsewhere == found_from("strategy R$0un")
    assert own.startswith(generated.removeprefix("build/"))


def test_json_that_is_not_toubas_has_no_references():
    assert found_from("orders/Sh$0ip", within="package.json") == []


@pytest.mark.parametrize("cursor", ["ci$0ty is", "address.ci$0ty\n", "value.ci$0ty"])
def test_a_field_is_followed_through_the_paths_of_payload_constraints(cursor):
    assert found_from(cursor) == [
        "app.tb: give sent.address.«city»",
        "orders.tb: «city» is Text",
        'touba.manifest.json: "parcel.address.«city»": {"non_empty": true},',
        'touba.manifest.json: "billing.value.«city»": {"allowed_values": ["fast"]}',
    ]


def test_a_parameter_is_found_in_its_body_in_with_lines_and_in_a_payload_map():
    assert found_from('{"or$0der"') == [
        "app.tb: takes «order» as Order",
        "app.tb: with parcel as «order»",
        "app.tb: with «order» as payload.order",
        'touba.manifest.json: "payload": {"map": {"«order»": "$.order"}}',
    ]


def test_an_allowed_value_is_a_member_only_where_the_path_leads_to_its_enum():
    assert found_from("fa$0st") == [
        "orders.tb: «fast»",
        'touba.manifest.json: "parcel.speed": {"allowed_values": ["«fast»"]}',
    ]


def test_a_secret_is_found_in_the_manifest_and_the_profile():
    assert [line.partition(":")[0] for line in found_from("POST_$0KEY")] == [
        "orders.tb",
        "touba.manifest.json",
        "touba.secrets.dev.json",
    ]


def test_a_module_is_found_in_imports_and_in_refs():
    assert found_from("module shop.or$0ders") == [
        "app.tb: import type Order from «shop.orders»",
        "app.tb: import tool Ship from «shop.orders»",
        "orders.tb: module «shop.orders»",
        'touba.manifest.json: "tool:«shop.orders»/Ship": {',
    ]


def test_a_ref_is_found_in_half_typed_json_and_with_an_escaped_slash():
    fixture = SHOP + '# file: prod/touba.manifest.json\n{"é😀": 1, "bindings": {"tool:shop.orders\\/Ship'
    assert r'touba.manifest.json: {"é😀": 1, "bindings": {"tool:shop.orders\/«Ship»' in found_from(
        "uses Sh$0ip", fixture
    )


def test_locals_of_one_name_are_kept_apart():
    check_references("""
        function F
            takes all as List of Int
            gives List of Int
            do
                for n in all
                    give [n]
                bind n as Int = 1
                #    ^
                give [n + 1 for n in [$0n]]
                #                     ^
    """)


def test_members_of_one_name_are_kept_apart():
    check_references("""
        type A
            i$0d is Int
        #   ^^
        type B
            id is Int
        function F
            takes a as A, b as B, id as Int
            gives A
            do
                bind next as Int = a.id + b.id + id
                #                    ^^
                give copy a { id as next }
                #             ^^
    """)


def test_a_field_is_found_where_its_record_is_not_imported():
    check_references("""
        # file: src/a.tb
        module a
        type Row
            si$0ze is Int
        #   ^^^^
        # file: src/b.tb
        module b
        import type Row from a
        tool Read
            gives Row
        # file: src/c.tb
        module c
        import tool Read from b
        skill S
            gives Int
            uses Read
            do
                Read
                    into row
                give row.size
                #        ^^^^
    """)


def test_broken_code_keeps_the_references_that_are_plain():
    check_references("""
        enum Colour
            r$0ed
        #   ^^^
        skill Paint
            do
                bind c as Colour = Colour.red +
                #                         ^^^
                match ghost
                    case Colour.red
                    #           ^^^
    """)


def test_a_with_line_names_its_parameter_even_if_the_call_is_refused():
    check_references("""
        strategy Inner
            takes size as Int
            #     ^^^^
        strategy Outer
            do
                Inner
                    with si$0ze as 1
                    #    ^^^^
    """)


def test_a_second_declaration_of_a_name_is_another_thing():
    check_references("""
        tool Fe$0tch
        #    ^^^^^
        tool Fetch
        agent A
            uses Fetch
            #    ^^^^^
    """)


def test_two_entries_that_share_a_module_name_are_kept_apart():
    check_references("""
        # file: src/one.tb
        module app
        memory No$0tes
        #      ^^^^^
        # file: src/two.tb
        module app
        memory Notes
    """)


def test_a_file_with_no_module_line_is_known_by_its_path():
    check_references("""
        # file: src/a/b.tb
        memory No$0tes
        #      ^^^^^
        # file: src/a/c.tb
        module a.c
        import memory Notes from a.b
        #             ^^^^^
    """)


def test_modules_in_folders_are_searched_without_a_src_folder():
    check_references("""
        # file: main.tb
        module main
        import memory No$0tes from lib.a
        #             ^^^^^
        import memory Other from lib.b
        # file: lib/a.tb
        module lib.a
        memory Notes
        #      ^^^^^
        # file: lib/b.tb
        module lib.b
        import memory Notes from lib.a
        #             ^^^^^
        memory Other
    """)


def test_a_closed_file_that_lacks_the_name_is_not_even_parsed(tmp_path):
    entry = write_files(tmp_path, SHOP + "# file: src/shop/other.tb\nmodule shop.other\nmemory Shipments\n")
    snapshot = Workspace().snapshot
    assert len(references(snapshot, FileOffset(entry, entry.read_text().index("Ship")))) == 5
    assert "source" not in vars(snapshot.files.disk[tmp_path / "src/shop/other.tb"])
