import pytest

from tests.ide.navigation.shop import in_line, with_cursor
from tests.support import project
from touba_core.ide.navigation.references import type_definition


@pytest.mark.parametrize(
    ("cursor", "expected"),
    [
        ("into se$0nt", "type «Order»"),
        ("as or$0der", "type «Order»"),
        ("with par$0cel", "type «Order»"),
        ("sent.add$0ress", "type «Address»"),
        ("bil$0ling is", "type «Address»"),
        ("uses Sh$0ip", "type «Order»"),
        ("as Or$0der", "type «Order»"),
        ("sl$0ow", "enum «Speed»"),
        ("parcel.sp$0eed", "enum «Speed»"),
        ("orders/Sh$0ip", "type «Order»"),
        ("address.ci$0ty", None),
        ("uses Cl$0erk", None),
        ("module sh$0op.app", None),
        ("d$0o", None),
    ],
)
def test_a_name_leads_to_the_record_or_enum_of_its_type(cursor, expected):
    loaded = with_cursor(cursor)
    link = type_definition(loaded.snapshot, loaded.cursor)
    assert (link and in_line(loaded, link.target)) == (expected and f"orders.tb: {expected}")


def test_a_constant_has_its_type_while_its_value_is_unfinished():
    loaded = project("""
        enum Speed
        #    ^^^^^
        define Us$0ual as Speed =
    """)
    assert type_definition(loaded.snapshot, loaded.cursor).target == loaded.marks()[0][0]
