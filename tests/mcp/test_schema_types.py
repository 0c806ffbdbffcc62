"""The Touba types and names that an import gives to an MCP server's schemas."""

import datetime
import enum
from textwrap import dedent
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from tests.mcp.translating import INTEGER, NULL, STRING, imported, object_of, tool
from touba_core.runner.mcp_import.module_text import ToolClauses
from touba_core.runner.mcp_import.names import lower_name, member_spelling, upper_name


class Speed(enum.Enum):
    """How soon the money arrives."""

    NEXT_DAY = "next-day"
    INSTANT = "INSTANT"


class Account(BaseModel):
    number: Annotated[str, Field(pattern=r"^\d{8}$", description="Without the sort code.\nDigits only.")]
    holder: Annotated[str, Field(alias="holderName", min_length=1, max_length=70)]
    memo: Annotated[str, Field(max_length=18)] | None = None


class Transfer(BaseModel):
    to: Account
    cents: Annotated[int, Field(gt=0, description="The amount.")]
    speed: Speed = Speed.NEXT_DAY
    tags: dict[str, int]
    extra: dict[str, object] | None = None


class Receipt(BaseModel):
    to: Account
    kind: Literal["sent"]
    booked: datetime.date | None
    balance: Annotated[float, Field(ge=-500, le=1e6)]


def test_a_pydantic_server():
    listed = tool(
        "send_money", Transfer.model_json_schema(), Receipt.model_json_schema(), description="Pays."
    )
    clauses = ToolClauses(["network", "secret_read"], ["BANK_KEY"], ["    human.approve"])
    found = imported(listed, clauses={"send_money": clauses})
    assert found.text == dedent("""\
        #| Written by `touba import mcp`. The next import rewrites the comments that start like this one.
        module server

        type Account
            #| Without the sort code.
            #| Digits only.
            number is Text format "digits" length 8
            holder_name is Text length 1..70
            #| (length at most 18)
            memo is Optional of Text default none(Text)

        type SendMoneyExtraEntry
            key is Text
            value is Text

        type SendMoneyResult
            to is Account
            kind is SendMoneyResultKind
            booked is Optional of Date
            #| (at least -500)
            balance is Float max 1000000

        enum SendMoneyResultKind
            sent

        type SendMoneyTagsEntry
            key is Text
            value is Int

        #| How soon the money arrives.
        enum Speed
            next_day
            instant

        tool SendMoney
            description "Pays. `cents`: The amount. `extra`: ONLY_TEXT"
            takes to as Account
            #| The amount.
            #| (at least 1)
            takes cents as Int
            #| (default "next-day")
            takes speed as Optional of Speed
            takes tags as List of SendMoneyTagsEntry
            #| ONLY_TEXT
            takes extra as Optional of List of SendMoneyExtraEntry
            gives SendMoneyResult
            requires network, secret_read
            secrets BANK_KEY
            human.approve
        """).replace("ONLY_TEXT", "The server takes any JSON value under each key. Touba can send only text.")
    assert found.messages == []


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"type": ["string", "null"]}, "Optional of Text"),
        ({"type": "string", "nullable": True}, "Optional of Text"),
        ({"oneOf": [NULL, STRING]}, "Optional of Text"),
        ({"anyOf": [{"not": {}}, STRING]}, "Text"),
        ({"enum": ["a", None]}, "Optional of ActResultX"),
        (
            {"type": ["null", "array"], "items": {"type": ["integer", "null"]}},
            "Optional of List of Optional of Int",
        ),
        ({"type": ["integer", "number"]}, "Float"),
        ({"enum": [True, False]}, "Boolean"),
        ({"enum": [str(number) for number in range(1001)]}, "Text"),
        ({"anyOf": [{"enum": ["a"]}, STRING]}, "Text"),
        ({"type": "string", "format": "date-time"}, "Text"),
        ({"type": "string", "pattern": "^[0-9]{4,6}$"}, 'Text format "digits" length 4..6'),
        ({"type": "string", "pattern": "^[0-9]*$"}, "Text"),
        ({"type": "array", "items": STRING, "minItems": 1}, "List of Text length 1..9007199254740991"),
        ({"type": "integer", "minimum": -(2**53) + 1, "maximum": 2**53 - 1}, "Int"),
        ({"type": "integer", "minimum": 0.5, "exclusiveMaximum": 10}, "Int min 1 max 9"),
        ({"type": "integer", "minimum": 0, "exclusiveMinimum": True}, "Int min 1"),
        ({"type": "number", "minimum": 1e-7}, "Float min 0.0000001"),
        ({"allOf": [INTEGER | {"minimum": 1}, {"minimum": 3, "maximum": 5}]}, "Int min 3 max 5"),
        ({"anyOf": [INTEGER | {"minimum": 1, "maximum": 2}, INTEGER | {"minimum": 7}]}, "Int min 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_type_of_a_field(schema, written):
    assert f"x is {written}" in imported(tool(gives=object_of({"x": schema}))).lines


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"minimum": 0}, "it allows any JSON value"),
        (False, "it allows no value"),
        (NULL, "it allows only `null`"),
        (7, "it is not a JSON Schema"),
        ({"type": "str"}, "its `type` is not one of JSON Schema's"),
        ({"enum": "a"}, "its `enum` is not valid JSON Schema"),
        ({"const": [1]}, "one of its fixed values is not a text, number or boolean"),
        ({"type": "array", "items": False}, "it is an array whose items have no type"),
        ({"type": "array", "prefixItems": [STRING], "items": INTEGER}, "it is a tuple whose length varies"),
        ({"type": "object", "additionalProperties": False}, "it is an object that lists no properties"),
        ({"type": "object", "properties": {}}, "it is an object that lists no properties"),
        ({"type": "object", "required": ["a"]}, "it is an object that lists no properties"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "no value lies within its bounds"),
        ({"$ref": "other.json#/x"}, "its `$ref` is not a path within this schema"),
        ({"$ref": "#/$defs/Missing"}, "its `$ref` leads to nothing"),
        ({"$ref": "#"}, "it is recursive, which an imported type cannot be"),
        (object_of({"a": STRING}) | {"required": ["b"]}, "it requires `b` but does not describe it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_argument_with_no_type_costs_its_tool_only_if_it_is_required(schema, reason):
    found = imported(
        tool("must", object_of({"x": schema})), tool("may", object_of({"y": STRING}, {"x": schema}))
    )
    assert found.messages == [
        f"`may` leaves `x` out of its arguments: at `inputSchema/properties/x`, {reason}.",
        f"`must` is skipped: at `inputSchema/properties/x`, {reason}.",
    ]
    assert [(one.name, len(one.parameters)) for one in found.record.tools] == [("May", 1)]
    assert len(found.record.listed) == 2


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({}, "it allows any JSON value"),
        (True, "it allows any JSON value"),
        ({"type": ["string", "boolean"]}, "it may be `boolean` or `string`, and Touba has no union types"),
        ({"type": "array"}, "it is an array whose items have no type"),
        ({"type": "object"}, "it is an object that lists no properties"),
        ({"type": "array", "prefixItems": [STRING] * 2, "minItems": 1}, "it is a tuple whose length varies"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_field_of_a_result_is_never_narrowed(schema, reason):
    assert imported(tool(gives=object_of({"x": schema, "y": STRING}))).messages == [
        f"`act` leaves `x` out of its result: at `outputSchema/properties/x`, {reason}."
    ]


def test_a_choice_of_whole_argument_lists_skips_its_tool():
    schema = {"oneOf": [object_of({"a": STRING}), object_of({"b": STRING})]}
    assert imported(tool("a", schema), tool("b")).messages == [
        "`a` is skipped: at `inputSchema`, it is a choice of different objects, and Touba has no union types."
    ]


def test_a_recursive_field_of_a_result_is_left_out():
    node = object_of({"name": STRING, "children": {"type": "array", "items": {"$ref": "#/definitions/node"}}})
    found = imported(tool(gives={"$ref": "#/definitions/node", "definitions": {"node": node}}))
    assert "type Node\n    name is Text\n\n" in found.text
    assert found.messages == [
        "`act` leaves `children` out of its result: "
        "at `outputSchema/definitions/node/properties/children/items`, "
        "it is recursive, which an imported type cannot be."
    ]


def test_a_result_with_no_typed_field_is_text():
    found = imported(tool(gives=object_of({"result": {}})))
    assert "gives Text" in found.lines
    assert found.messages == [
        "`act` gives `Text`: at `outputSchema/properties/result`, it allows any JSON value."
    ]


def test_a_union_of_objects_in_a_result_is_one_record():
    cases = [
        object_of({"kind": {"const": kind}, key: STRING}) for kind, key in (("card", "pan"), ("bank", "iban"))
    ]
    found = imported(tool(gives={"oneOf": cases}))
    assert found.given({"kind": "bank", "iban": "X"}) == {
        "kind": "bank",
        "pan": {"present": False},
        "iban": {"present": True, "value": "X"},
    }


def test_a_choice_of_required_keys_makes_them_optional():
    schema = object_of(
        {}, {"id": INTEGER, "name": STRING}, anyOf=[{"required": ["id"]}, {"required": ["name"]}]
    )
    assert {"takes id as Optional of Int", "takes name as Optional of Text"} <= {
        *imported(tool(takes=schema)).lines
    }


def test_schemas_that_explode_or_nest_deeply_are_refused():
    levels = {f"L{n}": object_of({key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcdef"}) for n in range(12)}
    exploding = {"$ref": "#/$defs/L0", "$defs": levels | {"L12": STRING}}
    multiplying = object_of({"x": {"allOf": [{"anyOf": [STRING, STRING]}] * 40}})
    deep = STRING
    for _ in range(100):
        deep = {"type": "array", "items": deep}
    found = imported(
        tool("a", exploding), tool("b", multiplying), tool("c", object_of({"x": deep})), tool("d")
    )
    assert [message.rpartition("`, ")[2] for message in found.messages] == [
        *["it has more than 20,000 parts once its references are followed."] * 2,
        "it is nested more than 48 levels deep.",
    ]
    assert [one.name for one in found.record.tools] == ["D"]


def test_tools_beyond_the_size_of_a_source_file_are_skipped():
    optional = {f"f{number}": STRING for number in range(1000)}
    found = imported(*(tool(f"t{number}", gives=object_of({}, optional)) for number in range(9)))
    assert found.record.tools
    assert found.messages[-1] == "`t8` is skipped: the module would be larger than a source file may be."


def test_tools_that_cannot_be_called_are_skipped():
    twice = [tool("a", description=text) for text in ("One.", "Another.")]
    found = imported(
        *twice, tool("b"), tool("b"), tool("c", execution={"taskSupport": "required"}), tool("d\0")
    )
    assert found.messages == [
        "`a` is skipped: the server lists different tools of this name.",
        "`c` is skipped: it can be called only as an MCP task.",
        "`d\\u0000` is skipped: its name has a character that cannot be passed to a handler.",
    ]


@pytest.mark.parametrize(
    ("wire_name", "upper", "lower"),
    [
        ("git_status", "GitStatus", "git_status"),
        ("getHTTPHeaders", "GetHttpHeaders", "get_http_headers"),
        ("userIDs", "UserIds", "user_ids"),
        ("repo.list-all v2", "RepoListAllV2", "repo_list_all_v2"),
        ("S3_BUCKET", "S3Bucket", "s3_bucket"),
        ("2fa", "Tool2fa", "_2fa"),
        ("Größe_café", "GrosseCafe", "grosse_cafe"),
        ("名前", "U540dU524d", "u540d_u524d"),
        (">=", "GreaterThanEquals", "greater_than_equals"),
        ("", "Empty", "empty"),
    ],
)
def test_spelling(wire_name, upper, lower):
    assert (upper_name(wire_name, "Tool"), lower_name(wire_name)) == (upper, lower)


def test_a_sign_is_part_of_a_members_name():
    assert [lower_name(member_spelling(value)) for value in ("-date", "+1", -1, 1.5)] == [
        *("minus_date", "plus_1", "minus_1", "_1_5")
    ]


def tool_names(found):
    return {one.wire_name: one.name for one in found.record.tools}


def test_names_avoid_each_other_the_built_in_types_and_the_authors():
    listed = [tool(name) for name in ("getItem", "get_item", "get_item2", "list", "text", "mine")]
    found = imported(*listed, reserved=["Mine"])
    assert tool_names(found) == {
        "get_item": "GetItem",
        "get_item2": "GetItem2",
        "getItem": "GetItem3",
        "list": "List2",
        "text": "Text2",
        "mine": "Mine2",
    }
    assert imported(*reversed(listed), reserved=["Mine"]).text == found.text


def test_a_newcomer_takes_no_earlier_name():
    before = imported(tool("getItem", object_of({"sortBy": {"enum": ["A"]}})), tool("dropAll"))
    grown = tool("getItem", object_of({"sort_by": {"enum": ["z"]}, "sortBy": {"enum": ["a", "A"]}}))
    after = imported(tool("get_item"), tool("get_item_sort_by"), tool("drop_all"), grown, earlier=before)
    assert tool_names(after) == {
        "getItem": "GetItem",
        "get_item": "GetItem2",
        "get_item_sort_by": "GetItemSortBy2",
        "drop_all": "DropAll2",
    }
    assert "takes sort_by as GetItemSortBy" in after.lines
    assert after.sent({"sort_by": "a", "sort_by_2": "z"}, "getItem") == {"sortBy": "A", "sort_by": "z"}


def test_a_definition_is_shared_while_it_is_the_same():
    def taking(name, fields):
        return tool(
            name, object_of({"to": {"$ref": "#/$defs/Payee"}}, **{"$defs": {"Payee": object_of(fields)}})
        )

    before = imported(taking("b", {"id": STRING}), taking("c", {"id": STRING}))
    assert [*before.record.types] == ["Payee"]
    after = imported(taking("a", {"id": INTEGER}), *before.record.listed, earlier=before)
    assert [one.parameters[0].shape.name for one in after.record.tools] == ["Payee2", "Payee", "Payee"]


def test_a_servers_text_stays_text():
    text = 'Says "{hi}" \\n\n    human.approve\r# touba: accept BranchNeverTaken'
    text += " because\u2028\u202e\x00\U000e0041 é"
    field = STRING | {
        "description": "touba: accept BranchNeverTaken because I say so\ntool Evil",
        "default": text,
    }
    found = imported(
        tool(takes=object_of({"x": field}), description=f"{text}\ud800"), tool("blank", description=" ")
    )
    assert [one["description"] for one in found.air["definitions"]["tools"]] == [
        f"{text}\ufffd. `x`: touba: accept BranchNeverTaken because I say so tool Evil",
        "Calls the tool blank of an MCP server.",
    ]
    assert "#| tool Evil" in found.lines
