"""Import lines, and the checks on the linked program."""

import pytest

from tests.support import check, project

MAPS = """
        # file: src/maps.tb
        module maps
        import type Unit from units
        enum Terrain
            flat
        type Route
            terrain is Terrain
            unit is Unit
        function Plan
            gives Route
            do
                stop
        # file: src/units.tb
        module units
        enum Unit
            mile
"""


def test_each_name_of_a_line_is_checked_on_its_own():
    errors = check(f"""
        # file: src/app.tb
        module app
        import type Route, Terrain, Plan, Unit, Ruote from maps
        #                           ^^^^ ImportKindMismatch
        #                                 ^^^^ ImportDeclarationNotFound
        #                                       ^^^^^ ImportDeclarationNotFound
        {MAPS}""")
    assert [error.help for error in errors] == [
        "Write `import function Plan from maps`.",
        "That module imports it but does not re-export it. Import it from `units`.",
        "Did you mean `Route`?",
    ]


def test_the_kind_is_not_compared_when_the_import_fails_anyway():
    unsupported, *_ = check(f"""
        # file: src/app.tb
        module app
        import enum Terrain from maps
        #      ^^^^ ImportKindUnsupported
        import tool Route from maps
        #           ^^^^^ ImportNameCollision
        import function Plan, Plan from maps
        #                     ^^^^ DuplicateImport
        memory Route
        {MAPS}""")
    assert unsupported.help == "Did you mean `type`?"


def test_nothing_follows_from_a_module_that_is_not_found():
    check("""
        import type Route from atlas
        #                      ^^^^^ ImportModuleNotFound
        import tool Locate from atlas
        #                       ^^^^^ ImportModuleNotFound
        skill Travel
            gives Route
            uses Locate
            do
                Locate
                    with near as record Route { miles as 1 }
                    into place
                give place.route
    """)


def test_an_import_is_needed_only_to_write_the_name_of_a_type():
    *_, case = check(f"""
        # file: src/app.tb
        module app
        import function Plan from maps
        strategy Travel
            do
                Plan
                    into route
                if copy route {{ unit as route.unit }} == route
                    give text(route.unit)
                bind again as Route = route
                #             ^^^^^ UnknownTypeReference
                match route.terrain
                    case Terrain.flat
                    #    ^^^^^^^ MatchCaseTypeMismatch
                        stop
        {MAPS}""")
    assert case.help == "Add `import type Terrain from maps`."


def test_types_that_share_a_name_are_told_apart_in_the_message():
    [error] = check(f"""
        # file: src/app.tb
        module app
        import type Route from maps
        enum Unit
            mile
        function UnitOf
            takes route as Route
            gives Unit
            do
                give route.unit
                #    ^^^^^^^^^^ IncompatibleExpressionType
        {MAPS}""")
    assert error.message == "Expected `app.Unit`, found `units.Unit`."


def test_a_loaded_file_is_checked_in_full_and_no_other_is():
    check("""
        # file: src/app.tb
        module app
        import memory Trips from log
        agent Guide
            responsibility "Guide."
            callable_by strategy tours.Tour
        # file: src/log.tb
        module log
        memory Trips
        define Unused as Int = true
        #                      ^^^^ IncompatibleExpressionType
        # file: src/tours.tb
        module tours
        define Unloaded as Int = true
    """)


def test_a_cycle_is_reported_on_the_import_that_closes_it():
    [error] = check("""
        # file: src/app.tb
        module app
        import memory North from north
        import memory South from south
        # file: src/north.tb
        module north
        import memory South from south
        memory North
        # file: src/south.tb
        module south
        import memory North from north
        #                        ^^^^^ ImportCycleDetected
        memory South
    """)
    assert error.message == "This import closes a cycle: `north` → `south` → `north`."


def test_two_ways_to_one_module_are_no_cycle():
    check(f"""
        # file: src/app.tb
        module app
        import type Unit from units
        import type Route from maps
        {MAPS}""")


RECURSIVE = """
    # file: src/app.tb
    module app
    import {} from paths
    # file: src/paths.tb
    module paths
    memory Seen
    type Fork
        branches are List of Fork
    function Root
        gives Fork
        do
            stop
    function Walk
        gives Int
        do
            Walk
            stop
    skill Wander
        gives Int
        uses Wander
        do
            stop
"""


@pytest.mark.parametrize(
    ("imported", "blamed"),
    [
        ("memory Seen", []),
        ("function Root", ["Fork"]),
        ("function Walk", ["Walk"]),
        ("skill Wander", ["Wander"]),
    ],
)
def test_recursion_is_an_error_once_another_module_links_it(imported, blamed):
    loaded = project(RECURSIVE.format(imported))
    found = [(error.code, loaded.text_of(error.span)) for error in loaded.program.errors]
    assert found == [("ImportCycleDetected", name) for name in blamed]
    assert loaded.snapshot.program(loaded.entry.with_name("paths.tb")).errors == []


def test_only_a_linked_agent_needs_its_callers_to_be_loaded():
    check("""
        # file: src/app.tb
        module app
        import agent Guide from staff
        # file: src/staff.tb
        module staff
        agent Guide
            responsibility "Guide."
            callable_by strategy tours.Tour
            #                    ^^^^^^^^^^ ImportDeclarationNotFound
        agent Driver
            responsibility "Drive."
            callable_by strategy tours.Tour
        # file: src/tours.tb
        module tours
        strategy Tour
            do
                stop
    """)


def test_a_caller_is_not_linked_through_callable_by():
    check("""
        # file: src/app.tb
        module app
        import agent Guide from staff
        # file: src/staff.tb
        module staff
        agent Guide
            responsibility "Guide."
            callable_by strategy Tour
        strategy Tour
            uses Tour
            uses Guide
            do
                Guide
    """)
