import subprocess
import sys

from tests.ide.navigation.shop import in_line, with_cursor
from tests.support import project
from touba_core.ide.navigation.references import highlights


def check_highlights(fixture):
    """The word after each mark is its role."""
    loaded = project(fixture)
    assert highlights(loaded.snapshot, loaded.cursor) == loaded.marks()


def test_a_declaration_is_told_from_its_uses_and_from_prose():
    check_highlights("""
        # Start at app.Fetch.
        #              ^^^^^ comment
        tool Fetch
        #    ^^^^^ declaration
        agent Helper
            responsibility "Fetch with tool:app/Fetch."
            #                                   ^^^^^ string
            uses Fe$0tch
            #    ^^^^^ use
    """)


def test_a_parameter_is_highlighted_on_a_line_that_is_half_typed():
    check_highlights("""
        function Twice
            takes n as Int
            #     ^ declaration
            do
                bind m as Int = $0n *
                #               ^ use
        function Other
            takes n as Int
    """)


def test_a_built_in_type_is_highlighted_in_its_declaration_alone():
    check_highlights("""
        tool A
            takes a as Te$0xt
            #          ^^^^ use
            gives Text
            #     ^^^^ use
        tool B
            gives Text
    """)


def test_of_two_equal_declarations_only_the_one_at_the_cursor_counts():
    check_highlights("""
        tool A
            takes a as Int
        tool A
            takes $0a as Int
            #     ^ declaration
    """)


def test_a_keyword_has_none():
    check_highlights("to$0ol A\n    gives Text")


def test_a_manifest_has_highlights_of_its_own():
    loaded = with_cursor('"par$0cel.speed')
    assert [in_line(loaded, span) for span, _ in highlights(loaded.snapshot, loaded.cursor)] == [
        'touba.manifest.json: "«parcel».address.city": {"non_empty": true},',
        'touba.manifest.json: "«parcel».speed": {"allowed_values": ["fast"]}',
    ]


def test_navigation_and_rename_load_neither_the_air_model_nor_the_runtime():
    features = "touba_core.ide.navigation.references, touba_core.ide.rename.leftovers"
    code = f"import sys, {features}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True).stdout
    assert {"pydantic", "touba_core.air.model", "touba_core.runtime"}.isdisjoint(loaded.split())
