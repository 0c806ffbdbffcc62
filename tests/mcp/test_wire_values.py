"""The conversion of arguments and results by an import record, and the record's file."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.mcp.translating import ABSENT, INTEGER, NULL, STRING, imported, object_of, some, tool
from touba_core.air import model as air
from touba_core.manifest.mcp.record import RecordError, parse_record, read_record, record_text
from touba_core.manifest.mcp.values import ConversionError, touba_result
from touba_core.runtime.value_types import Types

NULLABLE = {"anyOf": [STRING, NULL]}


def test_left_out_and_null_are_kept_apart():
    optional = {"b": STRING, "c": NULLABLE | {"default": None}, "d": NULLABLE | {"default": "x"}}
    found = imported(tool(takes=object_of({"a": NULLABLE}, optional)))
    assert found.sent(dict.fromkeys("abcd", ABSENT)) == {"a": None}
    assert found.sent({"a": some("1"), "b": some(""), "c": some("3"), "d": some(ABSENT)}) == {
        "a": "1",
        "b": "",
        "c": "3",
        "d": None,
    }


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        (INTEGER | {"minimum": -5}, -6, "The server requires the argument `x` to be at least -5."),
        (
            {"type": "array", "items": STRING | {"maxLength": 2}},
            ["ab", "abc"],
            "The server requires the argument `x[1]` to have a length of at most 2.",
        ),
        (STRING | {"pattern": r"^\d+$"}, "1a", "The server requires the argument `x` to be all digits."),
        (
            {"additionalProperties": INTEGER},
            [{"key": "k", "value": 1}] * 2,
            "The argument `x` has the same key twice.",
        ),
        (
            {"enum": ["a"]},
            "b",
            "The argument `x` does not have the type that the tool was imported with. "
            "Run `touba import mcp` again.",
        ),
    ],
)
def test_an_argument_that_the_server_would_refuse_is_not_sent(schema, value, message):
    with pytest.raises(ConversionError) as raised:
        imported(tool(takes=object_of({"x": schema}))).sent({"x": value})
    assert str(raised.value) == message


def test_a_result_keeps_only_the_fields_of_its_type():
    found = imported(tool(gives=object_of({"itemCount": INTEGER}, {"a": STRING, "b": STRING})))
    value = found.given({"itemCount": 2.0, "item_count": 9, "b": None, "new": 1})
    assert json.dumps(value) == json.dumps({"item_count": 2, "a": ABSENT, "b": ABSENT})


def test_an_unknown_enum_value_does_not_pass_for_a_member():
    found = imported(tool(gives=object_of({"state": {"enum": ["PAID", 1]}})))
    assert found.given({"state": 1.0}) == {"state": "_1"}
    for value in ("paid", True):
        with pytest.raises(ConversionError, match=r"`result\.state` is not a member of the enum"):
            found.given({"state": value})


def test_a_structured_result_may_come_as_text():
    record = imported(tool(gives=object_of({"n": INTEGER}))).record

    def result_of(text):
        return touba_result(record, record.tools[0], {"content": [{"type": "text", "text": text}]})

    assert result_of('{"n": 1}') == {"n": 1}
    with pytest.raises(ConversionError, match="has no `structuredContent`"):
        result_of("Done.")


def test_a_text_result_loses_no_block():
    found = imported(tool())
    blocks = [
        {"type": "text", "text": "One"},
        {"type": "image", "data": "AA==", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "Two"}},
        {"type": "resource", "resource": {"uri": "file:///b", "blob": "AQ=="}},
        {"type": "resource_link", "uri": "file:///c", "name": "c"},
        {"type": "new"},
    ]
    assert touba_result(found.record, found.record.tools[0], {"content": blocks}).split("\n") == [
        *("One", "data:image/png;base64,AA==", "Two"),
        *("data:application/octet-stream;base64,AQ==", "file:///c", '{"type":"new"}'),
    ]
    assert found.given({"n": 1}) == '{"n":1}'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("touba-mcp-v1", "touba-mcp-v3", "is not of version `touba-mcp-v1` or `touba-mcp-v2`"),
        ('"wire_name": "x"', '"wire_name": "x", "may_be_leftout": true', "a key under `tools` .* is unknown"),
        ('"ActX": {', '"ActX": {"form": "set",', "is damaged: a `form` is unknown"),
        ('"module"', "<<<<<<<", "is damaged: line 3 is not JSON"),
        ('"wire_name"', '"other"', "is damaged: `wire_name` is missing or has the wrong type"),
        ('"ActX": {', '"Other": {', "is damaged: a shape names a type that `types` lacks"),
        ('"named"', '"other"', "is damaged: a `kind` is unknown"),
    ],
)
def test_a_damaged_record_is_refused(old, new, message):
    text = record_text(imported(tool(takes=object_of({"x": {"enum": ["a"]}}))).record)
    with pytest.raises(RecordError, match=message):
        parse_record(text.replace(old, new), "record")


def test_a_record_is_read_with_a_byte_order_mark_and_crlf(tmp_path):
    record, path = (
        imported(tool(takes=object_of({"é": INTEGER | {"minimum": 0}}))).record,
        tmp_path / "a.json",
    )
    with pytest.raises(RecordError, match="does not exist"):
        read_record(path)
    path.write_bytes(record_text(record).replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_record(path) == record


PIECES = [
    *(
        "text",
        "type",
        "default",
        "is",
        "true",
        "none",
        "List",
        "Text",
        "present",
        "value",
        "aB",
        "a_b",
        "a-b",
    ),
    *('"', "\\", "{", "}", "#", "~", "/", " ", "\t", "\n", "\r", "\x85", "\u2028", "\u202e", "\ufeff", "\0"),
    *("\ud800", "1", "é", "名", "😀", "touba: accept BranchNeverTaken because"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)


@st.composite
def schema_with_value(draw, definitions, depth=0):
    """A schema that Touba can type, and a value that fits it."""
    leaves = ["string", "integer", "number", "boolean", "date", "enum"]
    kind = draw(st.sampled_from(leaves + ["object", "array", "map", "nullable", "ref"] * 2 * (depth < 3)))
    inner = schema_with_value(definitions, depth + 1)
    slack = st.integers(0, 2)
    if kind == "string":
        value = draw(TEXTS)
        schema = STRING | {
            "minLength": max(len(value) - draw(slack), 0),
            "maxLength": len(value) + draw(slack),
        }
    elif kind in ("integer", "number"):
        value = draw(st.integers(-9, 9) if kind == "integer" else st.floats(-9, 9))
        schema = {"type": kind, "minimum": value - draw(slack), "exclusiveMaximum": value + 0.5 + draw(slack)}
    elif kind == "boolean":
        schema, value = {"type": kind}, draw(st.booleans())
    elif kind == "date":
        schema, value = STRING | {"format": "date"}, draw(st.dates()).isoformat()
    elif kind == "enum":
        values = draw(st.lists(TEXTS | st.integers(-2, 2) | st.booleans(), min_size=1, max_size=4))
        schema, value = {"enum": values}, draw(st.sampled_from(values))
    elif kind == "object":
        schema, value = draw(object_with_value(definitions, depth + 1))
    else:
        schema, value = draw(inner)
        if kind == "array":
            schema, value = {"type": "array", "items": schema, "maxItems": 2}, [value] * draw(slack)
        elif kind == "map":
            schema, value = (
                {"additionalProperties": schema},
                dict.fromkeys(draw(st.lists(TEXTS, max_size=2)), value),
            )
        elif kind == "nullable":
            schema, value = {"anyOf": [schema, NULL]}, draw(st.sampled_from([value, None]))
        else:
            name = f"{draw(st.sampled_from(['Text', 'act', '1']))}{'_' * len(definitions)}"
            definitions[name], schema = schema, {"allOf": [{"$ref": f"#/$defs/{name}"}]}
    return schema | {"description": draw(TEXTS)}, value


@st.composite
def object_with_value(draw, definitions, depth=0):
    members = draw(st.dictionaries(TEXTS, schema_with_value(definitions, depth), min_size=1, max_size=3))
    # A result does not tell `null` from a missing key, so a `null` is always required here.
    required = [key for key, (_, value) in members.items() if value is None or draw(st.booleans())]
    value = {key: value for key, (_, value) in members.items() if key in required or draw(st.booleans())}
    return {
        "type": "object",
        "properties": {k: s for k, (s, _) in members.items()},
        "required": required,
    }, value


@settings(max_examples=80)
@given(data=st.data(), description=TEXTS)
def test_any_schema_checks_clean_and_its_values_come_back(data, description):
    definitions = {}
    inner, value = data.draw(object_with_value(definitions))
    schema = object_of({"x": inner}, **{"$defs": definitions})
    jsonschema.validate({"x": value}, schema)
    found = imported(tool("act", schema, schema, description=description))
    assert found.messages == []

    result = found.given({"x": value})
    types = Types(air.TypeDefinition.model_validate(one) for one in found.air["definitions"]["types"])
    assert types.mismatch(result, f"type:server/{found.record.tools[0].result.name}", "result") is None
    assert json.dumps(found.sent(result), sort_keys=True) == json.dumps({"x": value}, sort_keys=True)
    assert imported(*found.record.listed, earlier=found).text == found.text


JSON = st.recursive(
    st.sampled_from([None, True, False, 0, -1, 2.5, 10**400, float("inf"), "#", "#/items", "date", "^\\d+$"])
    | st.sampled_from(["string", "integer", "number", "array", "object", "null"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    *(
                        "type",
                        "type",
                        "properties",
                        "required",
                        "items",
                        "additionalProperties",
                        "enum",
                        "const",
                    ),
                    *(
                        "anyOf",
                        "allOf",
                        "$ref",
                        "default",
                        "minimum",
                        "exclusiveMaximum",
                        "maxLength",
                        "minItems",
                    ),
                    *("pattern", "format", "description", "nullable", "not"),
                ]
            ),
            inner,
            max_size=4,
        )
    ),
    max_leaves=10,
)


@settings(max_examples=80)
@given(schema=JSON, json_type=st.sampled_from(["string", "integer", "number", "array", "object"]))
def test_a_malformed_schema_is_typed_or_reported(schema, json_type):
    typed = {"type": json_type} | schema if isinstance(schema, dict) else schema
    found = imported(
        tool("a", object_of({"x": typed}), object_of({"x": typed})), {"name": "b", "inputSchema": schema}
    )
    for name in "ab":
        assert found.record.tool(name) or any(
            one.startswith(f"`{name}` is skipped") for one in found.messages
        )
