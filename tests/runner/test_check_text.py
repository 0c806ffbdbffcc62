import pytest

from touba_core.runner.forms import check_text

INTEGER, NUMBER = {"type": "integer"}, {"type": "number"}


@pytest.mark.parametrize(
    ("text", "schema"),
    [("9007199254740991", INTEGER), ("1e3", INTEGER), ("0.1", NUMBER), ("1.50", NUMBER), ("\ufeff[1]", {})],
)
def test_a_value_that_a_run_gets_unchanged_passes(text, schema):
    assert check_text(text, schema) == ([], True)


@pytest.mark.parametrize(
    ("text", "schema", "path", "complaint"),
    [
        ("9007199254740993", INTEGER, (), "is outside the range of `Int`"),
        ('{"a": [9223372036854775807]}', {}, ("a", 0), "more digits than a number can hold"),
        ("1.00000000000000000001", INTEGER, (), "would become 1"),
        ('{"cents": 1, "cents": 900}', {}, ("cents",), "is given twice"),
        ('{\n"a": }', {}, (), "is not JSON at line 2"),
        ("1e999", NUMBER, (), ""),
        ("NaN", NUMBER, (), "is not JSON"),
    ],
)
def test_a_value_that_would_change_on_its_way_is_not_exact(text, schema, path, complaint):
    [violation], is_exact = check_text(text, schema)
    assert (violation.path, complaint in violation.complaint, is_exact) == (path, True, False)


def test_a_value_of_the_wrong_type_is_still_exact():
    [violation], is_exact = check_text('"7"', INTEGER)
    assert (violation.complaint, is_exact) == ("must be a whole number", True)
