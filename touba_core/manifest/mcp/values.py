"""Converts a tool's arguments to an MCP server's JSON, and the server's result to a Touba value.

No message here quotes a value or a key that came with one, since either may be confidential.
"""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, assert_never

from touba_core.base import strict_json
from touba_core.manifest.mcp.record import Field, ImportedTool, ImportRecord, NamedType, Shape

Types = Mapping[str, NamedType]

_IMPORT_AGAIN = "Run `touba import mcp` again."


class ConversionError(Exception):
    """A value has no form on the other side. The message is a whole sentence."""


def wire_arguments(record: ImportRecord, tool: ImportedTool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The `arguments` of a `tools/call` request.

    It also checks the bounds that Touba cannot declare, such as a parameter's. A call that is refused here
    was never sent, whereas the server's refusal would leave a write unknown.
    """
    return _wire_object(tool.parameters, arguments, record.types, "")


def touba_result(
    record: ImportRecord,
    tool: ImportedTool,
    result: Mapping[str, Any],
    narrowed: Callable[[Any], Any] | None = None,
) -> Any:
    """The value that a tool gives, from a successful result of `tools/call` in the wire's spelling.

    A part of the wrong type or a missing field is passed on, for the runtime's check of the result to refuse.
    `narrowed` drops the fields that the author has deleted, so that a fault in one of those fails nothing.
    """
    blocks, structured = result.get("content") or [], result.get("structuredContent")
    if tool.result is None:
        return content_text(blocks) if blocks or structured is None else _json_text(structured)
    if structured is None:
        try:
            structured = strict_json.loads(content_text(blocks))
        except (ValueError, RecursionError):
            raise ConversionError(
                "The server's result has no `structuredContent`, though the tool had an output schema when "
                f"it was imported. {_IMPORT_AGAIN}"
            ) from None
    failed: list[ConversionError] = []
    value = _touba_value(tool.result, structured, record.types, "result", failed)
    value = narrowed(value) if narrowed else value
    if failed and (error := next(_errors_in(value), None)):
        raise error
    return value


def _errors_in(value: Any) -> Iterator[ConversionError]:
    if isinstance(value, ConversionError):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _errors_in(part)


def content_text(blocks: Sequence[Mapping[str, Any]]) -> str:
    """All blocks of a result's content, each starting on a new line. Binary data becomes a `data:` URL."""
    return "\n".join(map(_block_text, blocks))


def is_same_scalar(one: object, other: object) -> bool:
    """Equality as in JSON, where 1 is 1.0 but is not `true`."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _block_text(block: Mapping[str, Any]) -> str:
    match block:
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            return text
        case {"type": "resource_link", "uri": str(uri)}:
            return uri
        case {"type": "image" | "audio", "data": str(data)}:
            media_type = block.get("mimeType")
        case {"type": "resource", "resource": {"blob": str(data)}}:
            media_type = block["resource"].get("mimeType")
        case _:
            return _json_text(block)
    return f"data:{media_type or 'application/octet-stream'};base64,{data}"


def _json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _not_as_imported(place: str) -> ConversionError:
    what = f"The argument `{place}` does not have the type" if place else "The arguments are not those"
    return ConversionError(f"{what} that the tool was imported with. {_IMPORT_AGAIN}")


def _wire_object(fields: Sequence[Field], value: Any, types: Types, place: str) -> dict[str, Any]:
    # An author may delete an optional parameter from the module. One that was added has no name on the wire.
    if not isinstance(value, Mapping) or not value.keys() <= {field.name for field in fields}:
        raise _not_as_imported(place)
    converted = {}
    for field in fields:
        below = f"{place}.{field.name}" if place else field.name
        shape, member = field.shape, value.get(field.name)
        if field.may_be_left_out:
            if member is None or not _is_present(member, below):
                continue
            shape, member = shape.inner, member["value"]
        converted[field.wire_name] = _wire_value(shape, member, types, below)
    return converted


def _in_form(named: NamedType, members: dict[str, Any], place: str) -> Any:
    match named.form:
        case None:
            return members
        case "tuple":
            return list(members.values())
        case "choice":
            if len(members) != 1:
                message = f"The argument `{place}` must have exactly one field set, and has {len(members)}."
                raise ConversionError(message)
            return next(iter(members.values()))
        case _:
            assert_never(named.form)


def _is_present(value: Any, place: str) -> bool:
    match value:
        case {"present": True, "value": _}:
            return True
        case {"present": False}:
            return False
    raise _not_as_imported(place)


def _wire_value(shape: Shape, value: Any, types: Types, place: str) -> Any:
    match shape.kind:
        case "optional":
            return (
                _wire_value(shape.inner, value["value"], types, place) if _is_present(value, place) else None
            )
        case "named":
            named = types[shape.name or ""]
            if not named.members:
                return _in_form(named, _wire_object(named.fields, value, types, place), place)
            if not isinstance(value, str) or value not in named.members:
                raise _not_as_imported(place)
            return named.members[value]
        case "list" | "map":
            _require(value, (list,), place)
            _check_bounds(shape, len(value), "have a length of", place)
            items = [_wire_value(shape.inner, one, types, f"{place}[{at}]") for at, one in enumerate(value)]
            if shape.kind == "list":
                return items
            entries = {entry["key"]: entry["value"] for entry in items}
            if len(entries) < len(items):
                raise ConversionError(f"The argument `{place}` has the same key twice.")
            return entries
        case "Text" | "Date":
            _require(value, (str,), place)
            _check_bounds(shape, len(value), "have a length of", place)
            if shape.is_digits and not (value.isascii() and value.isdigit()):
                raise ConversionError(f"The server requires the argument `{place}` to be all digits.")
        case "Int" | "Float":
            _require(value, (int, float), place)
            _check_bounds(shape, value, "be", place)
        case "Boolean":
            _require(value, (bool,), place)
        case _:
            assert_never(shape.kind)
    return value


def _require(value: object, classes: tuple[type, ...], place: str) -> None:
    if type(value) not in classes:
        raise _not_as_imported(place)


def _check_bounds(shape: Shape, measured: float, verb: str, place: str) -> None:
    if shape.low is not None and measured < shape.low:
        raise ConversionError(f"The server requires the argument `{place}` to {verb} at least {shape.low}.")
    if shape.high is not None and measured > shape.high:
        raise ConversionError(f"The server requires the argument `{place}` to {verb} at most {shape.high}.")


def _touba_value(shape: Shape, value: Any, types: Types, place: str, failed: list[ConversionError]) -> Any:
    match shape.kind:
        case "optional":
            if value is None:
                return {"present": False}
            return {"present": True, "value": _touba_value(shape.inner, value, types, place, failed)}
        case "named":
            named = types[shape.name or ""]
            if named.members:
                return _member_name(named, value, shape, place)
            if named.form == "tuple":
                if not isinstance(value, list) or len(value) != len(named.fields):
                    raise ConversionError(
                        f"The server's `{place}` is not an array of {len(named.fields)}, as its schema said."
                    )
                value = {str(index): item for index, item in enumerate(value)}
            return (
                _touba_record(named.fields, value, types, place, failed) if isinstance(value, dict) else value
            )
        case "list" | "map":
            if shape.kind == "map":
                if not isinstance(value, dict):
                    raise ConversionError(f"The server's `{place}` is not an object, as its schema said.")
                value = [{"key": key, "value": member} for key, member in value.items()]
            if not isinstance(value, list):
                return value
            return [
                _touba_value(shape.inner, one, types, f"{place}[{at}]", failed)
                for at, one in enumerate(value)
            ]
        case "Int":
            return int(value) if isinstance(value, float) and value.is_integer() else value
        case "Text":
            return _digits(value, place) if shape.may_be_number and type(value) in (int, float) else value
        case "Date" | "Float" | "Boolean":
            return value
        case _:
            assert_never(shape.kind)


def _digits(number: float, place: str) -> str:
    """A number as text. The client has read a fraction as a double, which is sure of only 15 digits."""
    if isinstance(number, int):
        return str(number)
    sure = sys.float_info.dig
    if not math.isfinite(number) or abs(number) >= 10**sure or float(f"{number:.{sure}g}") != number:
        raise ConversionError(
            f"The server's `{place}` is a number of more than {sure} digits, so it may have been rounded. "
            "Have the server give it as a text, or delete the field from its type."
        )
    return format(Decimal(f"{number:.{sure}g}"), "f")


def _touba_record(
    fields: Sequence[Field], value: Mapping[str, Any], types: Types, place: str, failed: list[ConversionError]
) -> Any:
    """A field that cannot be converted gets its error as its value, and that is added to `failed`."""
    converted: dict[str, Any] = {}
    for field in fields:
        if field.wire_name in value or field.shape.kind == "optional":
            member = value.get(field.wire_name)
            try:
                converted[field.name] = _touba_value(
                    field.shape, member, types, f"{place}.{field.name}", failed
                )
            except ConversionError as error:
                converted[field.name] = error
                failed.append(error)
    return converted


def _member_name(enum: NamedType, value: Any, shape: Shape, place: str) -> str:
    for name, wire_value in enum.members.items():
        if is_same_scalar(value, wire_value):
            return name
    # It cannot be passed on, since it might be spelled like Touba's name for another member.
    raise ConversionError(
        f"The server's `{place}` is not a member of the enum `{shape.name}`. "
        "If the server has added one, run `touba import mcp` again."
    )
