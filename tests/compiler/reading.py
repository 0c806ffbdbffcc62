"""AIR made short enough to compare by eye."""

import json
import re
from textwrap import dedent, indent

from tests.support import compiled
from touba_core.air.loader import load


def loadable(fixture):
    document = compiled(fixture)
    load(json.dumps(document))
    return document


def skill_with(statements, *, takes="", declarations="", clauses=""):
    """A module whose skill `S` has these statements."""
    head = f"    takes {takes}\n" if takes else ""
    block = indent(dedent(statements).strip("\n"), " " * 8)
    rest = indent(dedent(clauses).strip("\n"), " " * 4)
    return f"module app\nskill S\n{head}    gives Int\n{rest}\n    do\n{block}\n{dedent(declarations)}"


def body_of(statements, **others):
    """The document of `skill_with` these."""
    return loadable(skill_with(statements, **others))


def short(value):
    """Without the graph's id in every id, and without the `literal:` and `builtin:` prefixes."""
    text = re.sub(r"expr:expression:graph:skill:app/S:", "e", str(value))
    return re.sub(r"\w+:graph:skill:app/S:|literal:|builtin:|app/", "", text)


def edges(document):
    return [
        f"{short(edge['from_node_id'])}>{short(edge['to_node_id'])} {edge['role']}"
        for edge in document["execution_graphs"][0]["edges"]
    ]


def _row(part, left_out):
    shown = {key: value for key, value in part.items() if key not in ("id", "source_ref", *left_out)}
    if "record_fields" in shown:
        shown["record_fields"] = [f"{field['name']}={field['value_ref']}" for field in shown["record_fields"]]
    return short(" ".join(f"[{', '.join(v)}]" if isinstance(v, list) else str(v) for v in shown.values()))


def nodes(document):
    return [_row(node, ["trace_point_refs"]) for node in document["execution_graphs"][0]["nodes"]]


def expressions(document):
    return [_row(entry, []) for entry in document["execution_graphs"][0].get("expressions", [])]


def unlocated(value):
    if isinstance(value, dict):
        return {key: unlocated(part) for key, part in value.items() if key != "source_ref"}
    return [unlocated(part) for part in value] if isinstance(value, list) else value
