"""Whatever it is given, the loader answers with a document or an `AirError`."""

import copy
import json
from collections import defaultdict
from functools import cache

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.air.documents import REMOVED, loaded, put, valid
from touba_core.air.digest import digest
from touba_core.air.loader import AirError, load, parsing

ODD_VALUES = [
    REMOVED,
    None,
    True,
    -1,
    0,
    1.5,
    2**70,
    "",
    " ",
    "value:",
    "list:",
    [],
    [None],
    [[]],
    {},
    {"": {}},
]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param("", "JSON", id="empty"),
        pytest.param("module app", "JSON", id="source text"),
        pytest.param("{} {}", "JSON", id="two values"),
        pytest.param('{"a": NaN}', "JSON", id="NaN"),
        pytest.param('{"a": "\\ud800"}', "JSON", id="escaped surrogate"),
        pytest.param("[" * 100_000 + "]" * 100_000, "JSON", id="deep nesting"),
        pytest.param("9" * 10_000, "JSON", id="long number"),
        pytest.param(b'{"a": "\xff"}', "UTF-8", id="Latin-1"),
        pytest.param("{}".encode("utf-16"), "UTF-8", id="UTF-16"),
        pytest.param('{"a": "\ud800"}', "UTF-8", id="raw surrogate"),
    ],
)
def test_what_is_not_json_has_no_contract_code(data, cause):
    with pytest.raises(AirError, match=cause) as caught:
        load(data)
    assert (caught.value.code, caught.value.path) == (None, "$")


@pytest.mark.parametrize("number", ["1e999", "9" * 400], ids=["float", "integer"])
def test_a_number_beyond_a_double_is_refused(number):
    with pytest.raises(AirError, match="beyond the range"):
        load(json.dumps(valid()).replace('"max": 30.0', f'"max": {number}'))


@pytest.mark.parametrize("data", ["[]", "null", '"air"'])
def test_the_root_is_an_object(data):
    with pytest.raises(AirError, match="The document must be an object") as caught:
        load(data)
    assert (caught.value.code, caught.value.path) == ("MachineTypeMismatch", "$")


def test_size_is_limited(monkeypatch):
    monkeypatch.setattr(parsing, "MAX_BYTES", 2**20)
    with pytest.raises(AirError, match="limit of 1 MiB"):
        load(json.dumps(valid()) + " " * 2**20)


def places(value, steps=()):
    """Every value with the steps to it, but for the insides of locations, which would outnumber the rest."""
    if isinstance(value, dict | list) and steps[-1:] != ("source_ref",):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*steps, step), inner
            yield from places(inner, (*steps, step))


def key_of(steps):
    return tuple(step if isinstance(step, str) else 0 for step in steps[-2:])


@cache
def survey():
    values_by_key = defaultdict(list)
    for steps, value in places(valid()):
        values_by_key[key_of(steps)].append(value)
    return [steps for steps, _ in places(valid())], values_by_key


@st.composite
def mutations(draw):
    every_place, values_by_key = survey()
    steps = draw(st.sampled_from(every_place))
    # A value from a like place passes the checks of shape, and so reaches the later stages.
    return steps, draw(st.sampled_from(values_by_key[key_of(steps)]) | st.sampled_from(ODD_VALUES))


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(st.lists(mutations(), min_size=1, max_size=3, unique_by=lambda mutation: mutation[0]))
def test_random_damage_raises_nothing_but_an_air_error(changes):
    document = valid()
    # Going backwards, no change moves the place of one that is still to come.
    for steps, value in sorted(changes, key=lambda change: change[0], reverse=True):
        put(document, steps, value if value is REMOVED else copy.deepcopy(value))
    try:
        is_sound = loaded(document).digest == digest(document)
    except AirError as error:
        is_sound = error.path.startswith("$") and error.message.endswith(".")
    assert is_sound
