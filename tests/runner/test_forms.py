import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator, FormatChecker

from tests.support import compiled
from touba_core.runner.forms import entry_form, read_filled
from touba_core.runner.programs import CompiledProgram
from touba_core.runtime.validation import first_violation

AIR = json.dumps(
    compiled("""
    type Order
        number is Text format "digits" length 2
        cents is Int min 1
        tags is List of Text
        due is Optional of Date

    strategy Take
        takes order as Order, rate as Float
        gives Float
        do
            give rate

    trigger Ordered
        on request POST "/orders"
        runs strategy Take
        with order as payload.data.order
        with rate as payload.data.rate
        limits
            max_runs_per_day as 5
            timeout_ms as 100
    """)
)
FORM = entry_form(CompiledProgram(AIR), "strategy:app/Take")


def with_field(name, value):
    return FORM.sample | {"order": FORM.sample["order"] | {name: value}}


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ('{"rate": 1,}', ",", "JSON allows no comma after the last item."),
        ('{"rate": 1}', "{", "The file lacks `order`."),
        (with_field("cents", 0), "0", "`order.cents` must be at least 1."),
        (with_field("cents", True), "true", "`order.cents` must be a whole number."),
        (with_field("number", "é1"), '"é1"', "`order.number` must be all digits."),
        (with_field("tags", ["a", 7]), "7", "`order.tags[1]` must be a text."),
        (with_field("due", {"present": True}), "{", "`order.due` lacks `value`."),
        (
            with_field("due", {"present": True, "value": "2031-02-30"}),
            '"2031-02-30"',
            "`order.due.value` must be a day written as `YYYY-MM-DD`.",
        ),
        (FORM.sample | {"rte": 1}, "{", "The file may hold only `order` and `rate`, and has `rte`."),
    ],
)
def test_a_mistake_is_named_where_it_stands(text, marked, message):
    text = text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)
    mistake = read_filled(text, FORM.schema).mistake
    assert (text[mistake.start : mistake.end], mistake.message) == (marked, message)


_LEAVES = st.sampled_from([None, True, False, 0, 1, 1.5, "", "12", "2031-01-02"])
_KEYS = st.sampled_from(["present", "value", "other"])
_VALUES = st.recursive(
    _LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner), max_leaves=4
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(list(FORM.sample["order"])), _VALUES)
def test_the_verdict_is_that_of_a_full_validator(name, value):
    validator, inputs = (
        Draft202012Validator(FORM.schema, format_checker=FormatChecker()),
        with_field(name, value),
    )
    assert (first_violation(inputs, FORM.schema) is None) == validator.is_valid(inputs)


def test_the_last_inputs_are_kept_as_far_as_they_fit():
    assert FORM.refilled({"rate": 2.5, "order": 1, "gone": 1}) == FORM.sample | {"rate": 2.5}


def test_an_event_follows_the_payload_map_of_the_manifest_if_it_has_one():
    order = FORM.sample["order"]
    own = entry_form(CompiledProgram(AIR), "trigger:app/Ordered")
    assert own.sample == {"payload": {"data": {"order": order, "rate": 0}}}
    assert first_violation({"payload": own.sample["payload"] | {"more": 1}}, own.schema) is None
    manifest = {"triggers": {"trigger:app/Ordered": {"payload": {"map": {"order": "payload"}}}}}
    mapped = entry_form(CompiledProgram(AIR), "trigger:app/Ordered", manifest)
    assert mapped.sample == {"payload": order, "arguments": {"rate": 0}}
    assert first_violation(mapped.sample, mapped.schema) is None
