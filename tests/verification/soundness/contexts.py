"""What a signer sees in an approval's context, judged from its JSON alone.

JSON does not say where a template's holes were, so there is a strict reading and a generous one.
"""

import json


def parts_of(value):
    """The value, and each field and item in it."""
    yield value
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key != "present"]
    for inner in value if isinstance(value, list) else ():
        yield from parts_of(inner)


def _scalars(value):
    return [one for one in parts_of(value) if not isinstance(one, dict | list)]


def _as_text(scalar):
    return scalar if isinstance(scalar, str) else json.dumps(scalar)


def surely_shows(context, value):
    return any(one == value and isinstance(one, bool) == isinstance(value, bool) for one in parts_of(context))


def may_show(context, value):
    texts = [one for one in _scalars(context) if isinstance(one, str)]
    if isinstance(value, dict | list):
        return surely_shows(context, value)
    return surely_shows(context, value) or any(_as_text(value) in text for text in texts)


def may_show_as_much(new, old):
    """A text may be a template, whose own words are no values. Generated programs write those in capitals."""
    seen = set("".join(map(_as_text, _scalars(new))))
    return all(
        {char for char in one if not char.isupper()} <= seen if isinstance(one, str) else may_show(new, one)
        for one in _scalars(old)
    )


def most_items(context):
    """How many items a context may list. A generated `join` has a `J` or an `S` for each."""
    return sum(
        len(one) if isinstance(one, list) else one.count("J") + one.count("S") if isinstance(one, str) else 0
        for one in parts_of(context)
    )
