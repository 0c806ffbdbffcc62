"""JSON documents, changed at random: mostly as values, so that they stay JSON, and at times as text."""

import copy
import json
from collections import defaultdict

from tests.air.test_bad_input import key_of, places

# No absolute path is among these, so a case cannot lead a reader out of its scratch folder.
_STRINGS = [
    *(
        "",
        " ",
        "\0",
        "\n",
        "é🦊",
        "\ud800",
        "\u202e",
        "\x1b[2J",
        "[/bold]",
        "{0}",
        "%s",
        "a" * 5000,
        ".",
        "src",
    ),
    *(
        "$",
        "$.",
        ":",
        "a:b/C",
        "tool:",
        "tool:a/",
        "__proto__",
        "[key]",
        "0",
        "-1",
        "9" * 5000,
        "\u00b2",
        "NaN",
    ),
    *(
        "value:",
        "value:nothing",
        "expr:",
        "list:",
        "optional:",
        "builtin:Text",
        "list:" * 1500 + "builtin:Int",
    ),
    *("literal:int:", "literal:int:1e999", "literal:float:inf", "literal:string:", "literal:boolean:maybe"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2030-02-30"),
]
_NUMBERS = [0, 1, -1, -0.0, 0.5, 2**31, 2**53 - 1, 2**53 + 1, 2**70, 1e308, -1e308, 5e-324]
_OTHERS = [None, True, False, [], {}, [None], [[]], [{}], [""], {"": {}}, {"present": True}, {"a": [1]}]
# What no value is written as.
_LITERALS = ["1e999", "-1e999", "9" * 5000, "1e-999", "1e99999999999999999999", "NaN", "01", "1.", "'a'"]
_DEPTHS = [70, 195, 205, 330, 490, 950, 3000]
_SLIPS = [*'{}[]",:\\\n\r\t\0\ufeff\u00a0\u201c', "//", "/*", "\\u", "\udce9", ""]
_HOLE = "a literal goes here"


def mutated_text(chance, document, donors=(), most_changes=4):
    """`donors` are other documents, whose parts may be grafted on."""
    holder = [copy.deepcopy(document)]
    donor = chance.choice(donors) if donors and chance.random() < 0.3 else document
    alike = defaultdict(list)
    for steps, value in places([donor]):
        alike[key_of(steps)].append(value)
    for _ in range(chance.choice([1, 1, 1, 2, most_changes // 2, most_changes])):
        _change(chance, holder, alike)
    text = json.dumps(holder[0] if holder else None, indent=chance.choice([None, 1]))
    text = text.replace(json.dumps(_HOLE), _literal(chance))
    if chance.random() < 0.08:
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(_SLIPS) + text[at + chance.choice([0, 1, 5, len(text)]) :]
    return text


def _change(chance, holder, alike):
    # By its key first, or the many nodes and events would crowd out what occurs once.
    by_key = defaultdict(list)
    for steps, _ in places(holder):
        by_key[key_of(steps)].append(steps)
    if not by_key:
        return
    *way, step = steps = chance.choice(chance.choice(list(by_key.values())))
    parent = holder
    for inner in way:
        parent = parent[inner]
    related = alike.get(key_of(steps)) or [parent[step]]
    unrelated = chance.choice(list(alike.values()))
    match chance.choice(["alike"] * 4 + ["same type"] * 4 + ["drop"] * 2 + ["add"] * 2 + ["odd", "key"]):
        case "alike":
            parent[step] = copy.deepcopy(chance.choice(related))
        case "same type":
            parent[step] = _of_its_type(chance, parent[step], alike)
        case "drop":
            del parent[step]
        case "add" if isinstance(parent, list):
            parent.insert(step, copy.deepcopy(chance.choice(related)))
        case "add":
            # A member that an object in a like place has.
            sibling = chance.choice(alike.get(key_of(way)) or unrelated)
            if isinstance(sibling, dict) and sibling:
                key = chance.choice(list(sibling))
                parent[key] = copy.deepcopy(sibling[key])
        case "key" if isinstance(parent, dict):
            parent[_of_its_type(chance, step, alike)] = parent.pop(step)
        case _:
            odd = chance.choice([_STRINGS, _NUMBERS, _OTHERS, _OTHERS, [_HOLE], unrelated])
            parent[step] = copy.deepcopy(chance.choice(odd))


def _of_its_type(chance, old, alike):
    if isinstance(old, bool):
        return not old
    if isinstance(old, int | float):
        return chance.choice([*_NUMBERS, _HOLE])
    if isinstance(old, list):
        return copy.deepcopy(chance.choice([[], old[::-1], old[:1], old + old]))
    if not isinstance(old, str):
        return chance.choice([{}, _HOLE])
    # A ref or a handle keeps its kind, or its name, and gets the rest from elsewhere.
    others = [value for values in alike.values() for value in values if isinstance(value, str)]
    other, odd = (
        chance.choice([other for other in others if (":" in other) == (":" in old)] or [old]),
        chance.choice(_STRINGS),
    )
    head, colon, tail = old.rpartition(":")
    return chance.choice(
        [other, other, other, odd, odd, old + odd, head + colon + odd, other.partition(":")[0] + colon + tail]
    )


def _literal(chance):
    depth = chance.choice(_DEPTHS)
    nested = ["[" * depth + "]" * depth, '{"a":' * depth + "1" + "}" * depth]
    return chance.choice(chance.choice([_LITERALS, nested]))
