"""Writes the Touba source of an imported module, already formatted.

A server's text reaches the source in only two ways, `_string` and `_comment`, and neither lets it out again.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, assert_never

from touba_core.manifest.mcp.record import Field, ImportedTool, ImportRecord, NamedType, Shape
from touba_core.semantics.literals import SAFE_MAXIMUM

# Starts each comment that an import writes. It tells them from the author's, and the bar keeps a server's
# text from being read as a comment that accepts a finding.
GENERATED_COMMENT = "#|"

_INDENT = "    "
_COMMENT_WIDTH = 100
_MAX_COMMENT = 4000
# A model is shown no more than this of a whole description.
_MAX_NOTE = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")
_HEADER = "Written by `touba import mcp`. The next import rewrites the comments that start like this one."


class ToolClauses(NamedTuple):
    """What a tool's declaration has that does not come from the server."""

    requires: Sequence[str] = ()
    secrets: Sequence[str] = ()
    # The author's lines with their indentation, such as `human.approve` and its block.
    own_lines: Sequence[str] = ()


def module_text(record: ImportRecord, clauses: Mapping[str, ToolClauses]) -> str:
    """The module of a record that `translate` has just made. `clauses` is by the wire's name of each tool."""
    parts = [
        f"{GENERATED_COMMENT} {_HEADER}\nmodule {record.module}\n",
        *(type_text(name, named) for name, named in record.types.items()),
        *(tool_text(record, tool, clauses.get(tool.wire_name, ToolClauses())) for tool in record.tools),
    ]
    return "\n".join(parts)


def tool_text(record: ImportRecord, tool: ImportedTool, clauses: ToolClauses) -> str:
    return listed_tool_text(record.listing(tool.wire_name) or {}, tool, clauses)


def listed_tool_text(listed: Mapping[str, Any], tool: ImportedTool, clauses: ToolClauses) -> str:
    *earlier, last = _description(listed, tool), *_parameter_notes(tool)
    # A model gets this on one line, so only a full stop keeps the parts apart.
    description = " ".join([*(one if one.endswith((".", "!", "?")) else f"{one}." for one in earlier), last])
    lines = [f"description {_string(description)}"]
    for parameter in tool.parameters:
        lines += _field_comment(parameter, _bounds_in_words(parameter.shape))
        lines.append(f"takes {parameter.name} as {_type(parameter.shape)}")
    lines.append(f"gives {_type(tool.result) if tool.result else 'Text'}")
    if clauses.requires:
        lines.append(f"requires {', '.join(clauses.requires)}")
    if clauses.secrets:
        lines.append(f"secrets {', '.join(clauses.secrets)}")
    return _text([f"tool {tool.name}", *(_INDENT + line for line in lines), *clauses.own_lines])


def type_text(name: str, named: NamedType) -> str:
    lines = list(named.members)
    for field in named.fields:
        lines += _field_lines(field)
    head = f"{'enum' if named.members else 'type'} {name}"
    return _text([*_comment(named.description), head, *(_INDENT + line for line in lines)])


def _text(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _description(listed: Mapping[str, Any], tool: ImportedTool) -> str:
    """A text that is never blank, since an agent can use only a tool that has a description."""
    for text in (listed.get("description"), listed.get("title")):
        if isinstance(text, str) and re.search(r"[^\s\ufeff]", text):
            return text.strip()
    return f"Calls the tool {tool.wire_name} of an MCP server."


def _parameter_notes(tool: ImportedTool) -> list[str]:
    """What the server says of each parameter. An agent's model sees no comment, only the description."""
    notes = []
    for parameter in tool.parameters:
        formats = [f"({one})" for one in parameter.remarks if one.startswith(("format ", "pattern "))]
        if words := [*parameter.description[:_MAX_NOTE].split(), *formats, *parameter.notes]:
            notes.append(f"`{parameter.name}`: {' '.join(words)}")
    return notes


def _field_lines(field: Field) -> list[str]:
    shape = field.shape
    words = [field.name, "is", _type(shape)]
    # The bounds that no constraint can state: negative ones, and those within a list or an optional.
    low, high = shape.low, shape.high
    if shape.kind in ("Int", "Float"):
        for word, bound in (("min", low), ("max", high)):
            words += [word, _number(bound)] if bound is not None and bound >= 0 else []
        low, high = (bound if bound is not None and bound < 0 else None for bound in (low, high))
        unstated = Shape(shape.kind, low=low, high=high)
    else:
        words += ['format "digits"'] if shape.is_digits else []
        if low is not None or high is not None:
            words += [
                "length",
                str(low) if low == high else f"{low or 0}..{SAFE_MAXIMUM if high is None else high}",
            ]
        unstated = Shape(shape.kind, shape.item)
    if field.may_be_left_out:
        words.append(f"default none({_type(shape.inner)})")
    return [*_field_comment(field, _bounds_in_words(unstated)), " ".join(words)]


def _type(shape: Shape) -> str:
    match shape.kind:
        case "list" | "map":
            return f"List of {_type(shape.inner)}"
        case "optional":
            return f"Optional of {_type(shape.inner)}"
        case "named":
            return shape.name or ""
        case "Text" | "Int" | "Float" | "Boolean" | "Date":
            return shape.kind
        case _:
            assert_never(shape.kind)


def _number(value: float) -> str:
    """A number without an exponent, which Touba's literals lack."""
    return str(int(value)) if value == int(value) else format(Decimal(repr(value)), "f")


def _bounds_in_words(shape: Shape, subject: str = "") -> list[str]:
    measure = subject if shape.kind in ("Int", "Float") else f"{subject}length "
    bounds = (("at least", shape.low), ("at most", shape.high))
    found = [f"{measure}{words} {_number(bound)}" for words, bound in bounds if bound is not None]
    found += [f"{subject}all digits"] if shape.is_digits else []
    if shape.item:
        found += _bounds_in_words(shape.item, subject if shape.kind == "optional" else f"{subject}each item ")
    return found


def _field_comment(field: Field, bounds: Sequence[str]) -> list[str]:
    facts = ", ".join((*bounds, *field.remarks))
    texts = (field.description, *field.notes, f"({facts})" if facts else "")
    return [line for text in texts for line in _comment(text)]


def _comment(text: str) -> list[str]:
    lines = []
    for line in (text if len(text) <= _MAX_COMMENT else f"{text[:_MAX_COMMENT]}…").splitlines():
        shown = "".join(map(_shown, " ".join(line.split())))
        lines += textwrap.wrap(shown, _COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"{GENERATED_COMMENT} {line}" for line in lines]


def _shown(character: str) -> str:
    """A character, or its code if a reviewer could not see it. Tag characters can hide a whole sentence."""
    return character if character.isprintable() else f"<U+{ord(character):04X}>"


def _string(text: str) -> str:
    """A string literal. Touba's are JSON's, but cannot hold half of a surrogate pair."""
    literal = json.dumps(_SURROGATE.sub("\ufffd", text), ensure_ascii=False)
    return "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in literal)
