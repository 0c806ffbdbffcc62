import pytest

from tests.compiler.reading import body_of, expressions

DECLARATIONS = """
    define Rate as Float = 2
    enum Size
        small
    type Box
        weight is Float default 1.50
        depth is Float default 2
        tags are List of Text default []
        note is Optional of Text default none(Text)
        due is Date default date("2030-01-31")
        open is Boolean default (false)
        _id is Int
"""


@pytest.mark.parametrize(
    ("of_type", "value", "expected"),
    [
        ("Float", "((1.50))", []),
        ("Text", 'f""', []),
        (
            "Float",
            "Rate / (n - 1)",
            ["binary_op subtract [value:n, int:1] Int", "binary_op divide [constant:Rate, e1] Float"],
        ),
        ("Float", "n // 2", ["binary_op integer_divide [value:n, int:2] Int"]),
        (
            "Boolean",
            "not true or false",
            ["unary_op not [bool:true] Boolean", "binary_op or [e1, bool:false] Boolean"],
        ),
        ("Text", "text(Size.small)", ["enum_value small type:Size", "text_conversion [e1] Text"]),
        ("Date", 'date("2030-01-31")', ["date_conversion [string:2030-01-31] Date"]),
        ("List of Float", "[1, 2]", ["construct_list [int:1, int:2] list:Float"]),
        ("Float", "sum([1])", ["construct_list [int:1] list:Float", "list_sum [e1] Float"]),
        (
            "Optional of List of Int",
            "some([])",
            ["construct_list list:Int", "optional_some [e1] optional:list:Int"],
        ),
        ("Text", 'join([], ",")', ["construct_list list:Text", "text_join [e1, string:,] Text"]),
        (
            "List of Int",
            "[x + 1 for x in sort([n]) if x > 0]",
            [
                "construct_list [value:n] list:Int",
                "list_sort [e1] list:Int",
                "binary_op greater_than [value:x, int:0] Boolean",
                "binary_op add [value:x, int:1] Int",
                "list_comprehension value:x [e2, e4, e3] list:Int",
            ],
        ),
        (
            "List of Int",
            "[x for x in concat(([]), [n])]",
            [
                "construct_list [value:n] list:Int",
                "construct_list list:Int",
                "list_concat [e2, e1] list:Int",
                "list_comprehension value:x [e3, value:x] list:Int",
            ],
        ),
        (
            "Text",
            r'f"{{\u0041{text(n)}"',
            [
                "binary_op text_concat [string:, string:{A] Text",
                "text_conversion [value:n] Text",
                "binary_op text_concat [e1, e2] Text",
            ],
        ),
        (
            "Box",
            "record Box { _id as n + 1 }",
            [
                "binary_op add [value:n, int:1] Int",
                "date_conversion [string:2030-01-31] Date",
                "optional_none optional:Text",
                "construct_list list:Text",
                "construct_record [_id=e1, depth=float:2, due=e2, note=e3, open=bool:false, tags=e4, "
                "weight=float:1.5] type:Box",
            ],
        ),
        (
            "Box",
            "copy box { weight as box.depth, note as none(Text) }",
            [
                "optional_none optional:Text",
                "field_access [value:box] depth Float",
                "copy_record [value:box] [note=e1, weight=e2] type:Box",
            ],
        ),
    ],
)
def test_lowering(of_type, value, expected):
    air = body_of(f"bind v as {of_type} = {value}", takes="n as Int, box as Box", declarations=DECLARATIONS)
    assert expressions(air) == expected


@pytest.mark.parametrize(
    ("value", "entries"),
    [(" + ".join(["1"] * 252), 251), ("(" * 125 + "1" + ")" * 125, 0), ("sum([" * 60 + "1" + "])" * 60, 120)],
    ids=["sum", "parentheses", "forms"],
)
def test_the_deepest_expressions_compile(value, entries):
    assert len(expressions(body_of(f"give {value}"))) == entries
