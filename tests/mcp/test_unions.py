"""Schemas that allow more than one Touba type can: unions, tuples and values of any type."""

import json
from decimal import Decimal
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, create_model

from tests.mcp.importing import replace_in, touba
from tests.mcp.translating import ABSENT, INTEGER, STRING, imported, object_of, some, tool
from touba_core.manifest.mcp.record import RecordError, parse_record, record_text
from touba_core.manifest.mcp.values import ConversionError

AMOUNT = "12345678901234567.10"


class Card(BaseModel):
    kind: Literal["card"] = "card"
    pan: str


class Bank(BaseModel):
    kind: Literal["bank"] = "bank"
    iban: str
    urgent: Literal[True] | None = None


class Condition(BaseModel):
    field: str


class Every(BaseModel):
    of: "list[Condition | Every]"


Method = Annotated[Card | Bank, Field(discriminator="kind")]


def model_of(annotation):
    return create_model("Arguments", x=(annotation, ...))


def taking(annotation):
    return imported(tool(takes=model_of(annotation).model_json_schema()))


def giving(annotation):
    return imported(tool(gives=model_of(annotation).model_json_schema()))


@pytest.mark.parametrize(
    ("annotation", "written", "argument", "received"),
    [
        (Decimal, "Text", AMOUNT, Decimal(AMOUNT)),
        (Decimal | None, "Optional of Text", some("0.10"), Decimal("0.10")),
        (list[Decimal], "List of Text", [AMOUNT], [Decimal(AMOUNT)]),
        (int | str, "Text", "7", "7"),
        (str | list[str], "List of Text", ["a"], ["a"]),
        (Any, "Text", "a", "a"),
        (list, "List of Text", ["a"], ["a"]),
        (dict[str, Any], "List of ActXEntry", [{"key": "a", "value": "b"}], {"a": "b"}),
        (tuple[str, int], "ActX", {"item_1": "a", "item_2": 1}, ("a", 1)),
        (int | Literal["all"], "ActX", {"number": some(3), "all": ABSENT}, 3),
        (int | Literal["all"], "ActX", {"number": ABSENT, "all": some("all")}, "all"),
        (bool | str, "ActX", {"boolean": some(False)}, False),
        (list[str] | list[int], "ActX", {"integer_list": some([1])}, [1]),
        (str | Card, "ActX", {"card": some({"pan": "4"})}, Card(pan="4")),
        (Method, "ActX", {"bank": some({"kind": "bank", "iban": "X"})}, Bank(iban="X")),
    ],
)
def test_pydantic_reads_what_is_sent(annotation, written, argument, received):
    found = taking(annotation)
    assert (found.messages, f"takes x as {written}" in found.lines) == ([], True)
    sent, model = found.sent({"x": argument}), model_of(annotation)
    jsonschema.validate(sent, model.model_json_schema())
    assert repr(model.model_validate_json(json.dumps(sent)).x) == repr(received)
    assert imported(*found.record.listed, earlier=found).text == found.text


def test_the_module_and_the_model_are_told_how_an_amount_is_sent():
    found = taking(Annotated[Decimal, Field(gt=0, le=500)])
    note = 'The server takes a number or a text. It is sent as text, such as "12.50", so no digit is lost.'
    assert any(line.startswith(f"#| {note}") for line in found.lines)
    [declared] = found.air["definitions"]["tools"]
    assert declared["description"].endswith(f"{note} A number must be more than 0.0 and at most 500.0.")


def test_a_text_with_a_format_does_not_stand_for_a_number():
    found = imported(tool(takes=object_of({"x": {"anyOf": [STRING | {"format": "date"}, INTEGER]}})))
    assert "text is Optional of Date default none(Date)" in found.lines
    assert found.sent({"x": {"number": some(5)}}) == {"x": 5}


def test_a_choice_requires_its_tag_and_no_other_fixed_value():
    flagged = [
        object_of({key: STRING}, {"force": {"const": True}, "kind": {"enum": [key]}}) for key in ("a", "b")
    ]
    found = imported(tool(takes=object_of({"x": {"anyOf": flagged}})))
    fields = found.record.types["ActXA"].fields
    assert [field.name for field in fields if field.may_be_left_out] == ["force"]


@pytest.mark.parametrize("count", [0, 2])
def test_a_choice_is_refused_unless_one_field_is_set(count):
    forms = [("card", some({"kind": "card", "pan": "4"})), ("bank", some({"kind": "bank", "iban": "X"}))]
    with pytest.raises(ConversionError, match=f"`x` must have exactly one field set, and has {count}"):
        taking(Method).sent({"x": dict(forms[:count])})


def test_the_fields_of_a_choice_do_not_depend_on_the_order_of_its_branches():
    forms = [object_of({"name": STRING, key: STRING}) for key in ("iban", "email")]
    for order in (forms, forms[::-1]):
        found = imported(tool(takes=object_of({"x": {"anyOf": order}})))
        argument = {"iban": some({"name": "A", "iban": "X"})}
        assert found.sent({"x": argument}) == {"x": {"name": "A", "iban": "X"}}


def test_a_branch_with_no_type_is_left_out():
    found = taking(Condition | Every)
    assert found.sent({"x": {"field": "a"}}) == {"x": {"field": "a"}}
    assert "#| The server also takes other forms, which Touba cannot send." in found.lines
    [message] = found.messages
    assert message.startswith("`act` leaves the form `every` of a union out of its arguments")


def test_a_union_with_no_typed_branch_skips_its_tool():
    forms = [{"type": "array", "items": False}, {"type": "object", "required": ["a"]}]
    [message] = imported(tool("a", object_of({"x": {"anyOf": forms}})), tool("b")).messages
    assert message.startswith("`a` is skipped")


@pytest.mark.parametrize(
    ("given", "text"),
    [(AMOUNT, AMOUNT), (10**30 + 1, f"1{'0' * 29}1"), (19.99, "19.99"), (-1e-7, "-0.0000001"), (5.0, "5")],
)
def test_a_number_or_text_in_a_result_keeps_its_digits(given, text):
    assert giving(Decimal).given({"x": given}) == {"x": text}


@pytest.mark.parametrize("written", [AMOUNT, "100000000000000000.01", "0.1234567890123456789", "NaN"])
def test_a_number_that_may_have_been_rounded_fails_the_call(written):
    with pytest.raises(ConversionError, match="may have been rounded"):
        giving(Decimal).given({"x": json.loads(written)})


def test_only_a_union_turns_a_number_into_text():
    assert (giving(str).given({"x": 1}), giving(Decimal).given({"x": True})) == ({"x": 1}, {"x": True})


def test_a_tuple_in_a_result_has_all_its_items():
    found = giving(tuple[str, int])
    assert found.given({"x": ["a", 1]}) == {"x": {"item_1": "a", "item_2": 1}}
    with pytest.raises(ConversionError, match="not an array of 2"):
        found.given({"x": ["a", 1, 2]})


def test_a_record_is_of_the_second_version_only_if_it_must_be():
    texts = [record_text(taking(one).record) for one in (str | list[str], Decimal, tuple[str, int])]
    assert [json.loads(text)["mcp_version"][-2:] for text in texts] == ["v1", "v2", "v2"]
    with pytest.raises(RecordError, match="not its indices in order"):
        parse_record(texts[2].replace('"wire_name": "0"', '"wire_name": "2"'), "record")


def test_what_an_earlier_version_left_out_is_not_taken_for_the_authors_edit(http_server, tmp_path):
    def listed(kind):
        takes = object_of({"to": STRING | {"description": "Who."}}, {"tip": {"type": kind}})
        return [tool("pay", takes, object_of({"paid": {"type": kind}}))]

    # The files of a version that had no type for a number or a text.
    http_server.configure(tools=listed("null"))
    touba(tmp_path, "import", "mcp", "bank", "--url", http_server.server.url)
    path, source = tmp_path / "handlers/bank.mcp.json", tmp_path / "src/bank.tb"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"listed": listed(["number", "string"])}))
    replace_in(source, "    gives Text\n", "    gives Text\n    human.approve\n")

    http_server.configure(tools=listed(["number", "string"]))
    touba(tmp_path, "import", "mcp", "bank")
    lines = {line.strip() for line in source.read_text().splitlines()}
    assert {"takes tip as Optional of Text", "gives PayResult", "paid is Text", "human.approve"} <= lines
    assert "McpToolOutdated" not in touba(tmp_path, "check").output
