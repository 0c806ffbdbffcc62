"""The import record: what an MCP server listed, and how Touba's names and types map to the wire's.

`touba import mcp` writes it beside the handlers. A call reads it to convert its arguments and its result, and
the next import reads it to keep each name and to tell what the server has changed.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Any, Literal, TypeVar, get_args

from touba_core.base import strict_json
from touba_core.base.diagnostic import listing

# The second adds `form` and `may_be_number`. A reader of the first would ignore them and send wrong values,
# so a record that has either is of the second. Any other stays readable for both.
VERSIONS = ("touba-mcp-v1", "touba-mcp-v2")
SUFFIX = ".mcp.json"

# An `optional` is `null` on the wire when it is absent. A `map` is an object on the wire, and in Touba a list
# of records with the fields `key` and `value`.
Kind = Literal["Text", "Int", "Float", "Boolean", "Date", "list", "optional", "map", "named"]
# How a record looks on the wire, if not as an object. A `choice` is the value of the one field that is set.
# A `tuple` is an array, and its fields' names on the wire are their indices.
Form = Literal["choice", "tuple"]
Scalar = str | int | float | bool


class RecordError(Exception):
    """An import record cannot be read. The message is a whole sentence, with what to do."""


@dataclass(frozen=True)
class Shape:
    """A Touba type, with the inclusive bounds that the server sets on its values."""

    kind: Kind
    # What a `list` or an `optional` holds. For a `map`, the record of one entry.
    item: Shape | None = None
    # For `named`, a key of `ImportRecord.types`.
    name: str | None = None
    # Bounds on a number, or on the length of a text, list or map.
    low: int | float | None = None
    high: int | float | None = None
    is_digits: bool = False
    # For `Text`: the wire may have a number in its place.
    may_be_number: bool = False

    @property
    def inner(self) -> Shape:
        assert self.item is not None
        return self.item


@dataclass(frozen=True)
class Field:
    """A parameter of a tool, or a field of a record."""

    name: str
    wire_name: str
    shape: Shape
    # If so, `shape` is an `optional`, and its absence leaves the key out instead of sending `null`.
    may_be_left_out: bool = False
    # The server's description, what its schema says that the shape does not, and our sentences on how the
    # shape differs from the schema. Only the module shows them.
    description: str = field(default="", compare=False)
    remarks: tuple[str, ...] = field(default=(), compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class NamedType:
    """A record, which has fields, or an enum, which has members."""

    fields: tuple[Field, ...] = ()
    # The wire's value of each member, by Touba's name.
    members: Mapping[str, Scalar] = field(default_factory=dict)
    description: str = ""
    # Where the server's schemas have this type. The next import finds its name by them.
    places: tuple[str, ...] = ()
    form: Form | None = None


@dataclass(frozen=True)
class ImportedTool:
    """A tool of the server that the module declares."""

    name: str
    wire_name: str
    parameters: tuple[Field, ...] = ()
    # The type of `structuredContent`. Without one, the tool gives its content as `Text`.
    result: Shape | None = None


@dataclass(frozen=True)
class ImportRecord:
    """One import of one server into one module."""

    module: str
    # The server's description as JSON. It names secret handles, and never holds their values.
    server: Mapping[str, Any]
    # Each tool as the server listed it, in the wire's spelling (`inputSchema`). Skipped tools are here too.
    listed: tuple[Mapping[str, Any], ...]
    tools: tuple[ImportedTool, ...]
    types: Mapping[str, NamedType]

    def tool(self, wire_name: str) -> ImportedTool | None:
        return next((tool for tool in self.tools if tool.wire_name == wire_name), None)

    def listing(self, wire_name: str) -> Mapping[str, Any] | None:
        return next((tool for tool in self.listed if tool.get("name") == wire_name), None)


_Part = TypeVar("_Part", Shape, Field, NamedType, ImportedTool)


def record_path(module: str) -> PurePosixPath:
    """Where a module's record is, from the project's root."""
    return PurePosixPath("handlers", module.replace(".", "/") + SUFFIX)


def record_text(record: ImportRecord) -> str:
    """The record's file. It is ASCII, so that no text of the server can hide or reorder a line in a diff."""

    def without_defaults(members: list[tuple[str, Any]]) -> dict[str, Any]:
        is_for_comments = ("description", "remarks", "notes")
        kept = {
            key: value
            for key, value in members
            if key not in is_for_comments
            and value is not None
            and value is not False
            and value not in ((), {})
        }
        keys.update(kept)
        return kept

    keys: set[str] = set()
    tools = [asdict(tool, dict_factory=without_defaults) for tool in record.tools]
    types = {name: asdict(one, dict_factory=without_defaults) for name, one in record.types.items()}
    document = {
        "mcp_version": VERSIONS[1 if keys & {"form", "may_be_number"} else 0],
        "module": record.module,
        "server": record.server,
        "tools": tools,
        "types": types,
        "listed": record.listed,
    }
    return json.dumps(document, indent=2) + "\n"


def read_record(path: Path) -> ImportRecord:
    try:
        text = path.read_text(encoding="utf-8")
    except FileNotFoundError:
        raise RecordError(
            f"The import record `{path}` does not exist. Restore it, or run `touba import mcp` again."
        ) from None
    except OSError as error:
        raise RecordError(f"The import record `{path}` cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RecordError(f"The import record `{path}` is not UTF-8. Save it as UTF-8.") from None
    return parse_record(text, str(path))


def parse_record(text: str, shown_path: str) -> ImportRecord:
    """Reads a record's file, without the descriptions, remarks and notes, which only the module keeps."""
    try:
        document = _typed(strict_json.loads(text.removeprefix("\ufeff")), dict, "the document")
        if _member(document, "mcp_version", str) not in VERSIONS:
            raise RecordError(
                f"The import record `{shown_path}` is not of version {listing(VERSIONS, 'or')}. "
                "Upgrade Touba to read it."
            )
        types = _member(document, "types", dict)
        return ImportRecord(
            _member(document, "module", str),
            _member(document, "server", dict),
            tuple(_objects(document, "listed")),
            tuple(_tool(tool, types) for tool in _objects(document, "tools")),
            {name: _named_type(_typed(one, dict, "each type"), types) for name, one in types.items()},
        )
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno} is not JSON"
    except RecursionError:
        cause = "it nests too deeply"
    except ValueError as error:
        cause = str(error)
    raise RecordError(
        f"The import record `{shown_path}` is damaged: {cause}. "
        "Restore it, or delete it and run `touba import mcp` again."
    )


def _typed(value: Any, wanted: Any, what: str) -> Any:
    if not isinstance(value, wanted):
        raise ValueError(f"{what} is missing or has the wrong type")
    return value


def _member(holder: Mapping[str, Any], key: str, wanted: Any, default: object = None) -> Any:
    return _typed(holder.get(key, default), wanted, f"`{key}`")


def _objects(holder: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    return [_typed(one, dict, f"an element of `{key}`") for one in _member(holder, key, list, [])]


def _closed(written: Mapping[str, Any], read: _Part) -> _Part:
    """Refuses a key that was not read. A misspelt `may_be_left_out` would change what a call sends."""
    if not written.keys() <= {one.name for one in fields(read)}:
        raise ValueError("a key under `tools` or `types` is unknown")
    return read


def _tool(tool: Mapping[str, Any], types: Mapping[str, Any]) -> ImportedTool:
    read = ImportedTool(
        _member(tool, "name", str),
        _member(tool, "wire_name", str),
        tuple(_field(one, types) for one in _objects(tool, "parameters")),
        _shape(_member(tool, "result", dict), types) if "result" in tool else None,
    )
    return _closed(tool, read)


def _named_type(named: Mapping[str, Any], types: Mapping[str, Any]) -> NamedType:
    members = _member(named, "members", dict, {})
    read = NamedType(
        tuple(_field(one, types) for one in _objects(named, "fields")),
        {name: _typed(value, Scalar, "a member's value") for name, value in members.items()},
        places=tuple(_typed(place, str, "a place") for place in _member(named, "places", list, [])),
        form=named.get("form"),
    )
    if read.form not in (None, *get_args(Form)):
        raise ValueError("a `form` is unknown")
    if read.form == "choice" and not all(one.may_be_left_out for one in read.fields):
        raise ValueError("a field of a choice cannot be left out")
    if read.form == "tuple" and any(one.wire_name != str(at) for at, one in enumerate(read.fields)):
        raise ValueError("the fields of a tuple are not its indices in order")
    return _closed(named, read)


def _field(written: Mapping[str, Any], types: Mapping[str, Any]) -> Field:
    shape = _shape(_member(written, "shape", dict), types)
    may_be_left_out = _member(written, "may_be_left_out", bool, False)
    if may_be_left_out and shape.kind != "optional":
        raise ValueError("a field that may be left out is not optional")
    name, wire_name = (_member(written, key, str) for key in ("name", "wire_name"))
    return _closed(written, Field(name, wire_name, shape, may_be_left_out))


def _shape(shape: Mapping[str, Any], types: Mapping[str, Any]) -> Shape:
    kind = _member(shape, "kind", str)
    if kind not in get_args(Kind):
        raise ValueError("a `kind` is unknown")
    name = _member(shape, "name", str) if kind == "named" else None
    if name is not None and name not in types:
        raise ValueError("a shape names a type that `types` lacks")
    item = _shape(_member(shape, "item", dict), types) if kind in ("list", "optional", "map") else None
    if kind == "map" and item is not None:
        entry = _typed(types.get(item.name or ""), dict, "the entry of a map")
        if [one.get("name") for one in _objects(entry, "fields")] != ["key", "value"]:
            raise ValueError("the entry of a map does not have the fields `key` and `value`")
    low, high = (_member(shape, key, int | float | None) for key in ("low", "high"))
    is_digits, may_be_number = (_member(shape, key, bool, False) for key in ("is_digits", "may_be_number"))
    return _closed(shape, Shape(kind, item, name, low, high, is_digits, may_be_number))
