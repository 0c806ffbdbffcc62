"""A valid document that uses most of AIR, and a way to damage it."""

import json
import re
from functools import cache

import pytest

from tests.support import compiled
from touba_core.air.loader import AirError, load

REMOVED = object()

_SOURCE = """
    limits run
        max_steps as 500
        max_tool_calls as 0

    define Patience as Int = 60000
    define Opening as Date = date("2030-01-31")
    define Usual as Size = Size.small

    memory Ledger

    enum Size
        small
        large

    type Parcel
        code is Text format "digits" length 2..8 default "00"
        weight is Int min 1 max 30 default 1
        note is Optional of Text default none(Text)
        tags are List of Text default []
        sent is Date default date("2030-02-01")

    function Heavier
        takes parcel as Parcel
        gives Parcel
        do
            give copy parcel { code as "11", weight as parcel.weight + 1 }

    function Label
        takes parcel as Parcel, size as Size, weights as List of Int
        gives Text
        do
            bind total as Int = sum(sort(concat(weights, [1])))
            bind words as List of Text = [text(weight) for weight in weights if not (weight > total)]
            bind spare as Optional of Parcel = some(record Parcel { weight as 2 })
            if present parcel.note as note
                give note
            if size == Size.large
                give join(words, ", ")
            give "plain"

    tool Ship
        takes parcel as Parcel
        gives Text
        human.approve
            with role as "clerk"

    tool Hold
        takes parcel as Parcel
        gives Text

    skill Send
        takes parcel as Parcel
        gives Text
        uses Ship
        uses Hold
        do
            Heavier
                with parcel as parcel
                into packed
            Ship
                with parcel as packed
                into receipt
            give receipt
        on failure handler
            fallback Hold

    agent Clerk
        responsibility "Answers questions on parcels."
        takes question as Text
        gives Text
        callable_by strategy Dispatch

    strategy Dispatch
        takes parcels as List of Parcel
        gives Text
        uses Send
        uses Clerk
        do
            human.approve
                with context as parcels
                with timeout_ms as Patience
                into approval
                on expired
                    stop
                on rejected
                    show
                        with message as approval.decision
                    give "refused"
            parallel Send
                each parcel in parcels
                with parcel as parcel
                max_concurrency 2
                max_items 10
                into receipts
            for receipt in receipts
                Clerk
                    with question as receipt
                    into answer
            give "sent"

    strategy Nightly
        uses Dispatch
        do
            Dispatch
                with parcels as []
                into outcome

    trigger Night
        on schedule "every 1d"
        runs strategy Nightly
        limits
            max_runs_per_day as 1
            timeout_ms as 1000
"""

HEAVIER, LABEL, SEND, DISPATCH, NIGHTLY = (f"$.execution_graphs[{index}]" for index in range(5))


@cache
def _text():
    return json.dumps(compiled(_SOURCE))


def valid():
    return json.loads(_text())


def steps_of(path):
    return [key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path)]


def value_at(document, steps):
    for step in steps:
        document = document[step]
    return document


def put(document, steps, value):
    holder = value_at(document, steps[:-1])
    if value is REMOVED:
        del holder[steps[-1]]
    else:
        holder[steps[-1]] = value


def changed(changes):
    """The valid document with a new value at each path."""
    document = valid()
    for path, value in changes.items():
        put(document, steps_of(path), value)
    return document


def loaded(document):
    return load(json.dumps(document))


def refusal(document):
    with pytest.raises(AirError) as caught:
        loaded(document)
    return caught.value
