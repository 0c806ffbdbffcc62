"""Turns the tools that an MCP server lists into an import record, and says what had to be left out."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.base.printable import visible
from touba_core.manifest.json_values import value_at
from touba_core.manifest.mcp.record import Field, ImportedTool, ImportRecord, NamedType, Shape
from touba_core.runner.mcp_import.module_text import ToolClauses, listed_tool_text, type_text
from touba_core.runner.mcp_import.names import BUILT_IN_NAMES, assign_names, upper_name
from touba_core.runner.mcp_import.schemas import MAX_STEPS, TooLargeError, UntypableError, escaped
from touba_core.runner.mcp_import.shapes import Place, Side, Typer, TypeTable
from touba_core.syntax.limits import MAX_CHARACTERS, MAX_LINES, MAX_NODES

_TOO_LARGE = f"it has more than {MAX_STEPS:,} parts once its references are followed"
# The rest of each limit on a file is left for the clauses that the caller and the author add.
_SHARE_OF_LIMITS = 0.8
_COMMENT_OR_STRING = re.compile(r'#.*|"(?:[^"\\]|\\.)*+"')
_MAX_SHOWN = 200


@dataclass(frozen=True)
class Omission:
    """A tool that is skipped, or a part of one that its declaration lacks."""

    # The wire's name of the tool.
    tool: str
    # A path in the tool's listing, such as `inputSchema/properties/filter`. Empty for the tool as a whole.
    place: str
    # A clause about that place.
    reason: str
    # What becomes of a tool that is kept, such as "leaves out `filter`".
    effect: str | None = None

    @property
    def is_skipped(self) -> bool:
        return self.effect is None

    @property
    def message(self) -> str:
        """One sentence on one line, which is safe to print."""
        tool, place, reason, effect = (
            shortened(text, _MAX_SHOWN)
            for text in (self.tool, self.place, self.reason, self.effect or "is skipped")
        )
        return visible(f"`{tool}` {effect}: {f'at `{place}`, ' if place else ''}{reason}.")


class Translation(NamedTuple):
    record: ImportRecord
    omissions: tuple[Omission, ...]


class _SkippedError(Exception):
    def __init__(self, reason: str, place: str = "") -> None:
        super().__init__(reason)
        self.place = place


def translate(
    module: str,
    server: Mapping[str, Any],
    listed: Sequence[Mapping[str, Any]],
    earlier: ImportRecord | None = None,
    reserved: Collection[str] = (),
) -> Translation:
    """Types each listed tool. Names are kept from `earlier`, and avoid the `reserved` ones of the author."""
    by_name: dict[str, list[Mapping[str, Any]]] = {}
    for one in listed:
        by_name.setdefault(name if isinstance(name := one.get("name"), str) else "", []).append(one)
    earlier_names = {tool.wire_name: tool.name for tool in earlier.tools} if earlier else {}
    earlier_types = earlier.types if earlier else {}
    taken = {*BUILT_IN_NAMES, *reserved}
    names = assign_names(
        by_name, lambda name: upper_name(name, "Tool"), earlier_names, {*taken, *earlier_types}
    )
    table = TypeTable(earlier_types, {*taken, *names.values(), *earlier_names.values()})
    size = _ModuleSize(table)
    tools: list[ImportedTool] = []
    omissions: list[Omission] = []
    # Tools that were imported before go first, so that a new one takes neither their room nor their types.
    for wire_name in sorted(by_name, key=lambda name: (name not in earlier_names, names[name])):
        try:
            listing = _callable_listing(wire_name, by_name[wire_name])
            before = earlier.tool(wire_name) if earlier else None
            tool, left_out = _typed_tool(listing, names[wire_name], before, table)
            size.add(listing, tool)
        except _SkippedError as error:
            omissions.append(Omission(wire_name, error.place, str(error)))
        else:
            tools.append(tool)
            omissions += left_out
    tools.sort(key=lambda tool: tool.name)
    used = table.used_by([shape for tool in tools for shape in _shapes(tool)])
    types = {name: table.types[name] for name in sorted(used)}
    in_order = tuple(one for name in sorted(by_name) for one in by_name[name])
    record = ImportRecord(module, server, in_order, tuple(tools), types)
    return Translation(record, tuple(sorted(dict.fromkeys(omissions), key=lambda omission: omission.tool)))


def with_descriptions(record: ImportRecord) -> ImportRecord:
    """A record as it was before it was saved without its descriptions.

    Only the words come from translating its listing again. An earlier version of Touba may have typed less
    of that listing, and the difference must not pass for the author's edit.
    """
    imported = [one for one in record.listed if record.tool(str(one.get("name")))]
    again = translate(record.module, record.server, imported, record).record

    def described(fields: Sequence[Field], models: Sequence[Field]) -> tuple[Field, ...]:
        by_key = {model.wire_name: model for model in models}
        return tuple(
            replace(field, description=model.description, remarks=model.remarks, notes=model.notes)
            for field in fields
            for model in [by_key.get(field.wire_name, field)]
        )

    tools = tuple(
        replace(tool, parameters=described(tool.parameters, (again.tool(tool.wire_name) or tool).parameters))
        for tool in record.tools
    )
    types: dict[str, NamedType] = {}
    for name, named in record.types.items():
        model = again.types.get(name, named)
        types[name] = replace(
            named, fields=described(named.fields, model.fields), description=model.description
        )
    return replace(record, tools=tools, types=types)


def _callable_listing(wire_name: str, listings: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
    if not wire_name:
        raise _SkippedError("it has no name")
    if "\0" in wire_name or re.search("[\ud800-\udfff]", wire_name):
        raise _SkippedError("its name has a character that cannot be passed to a handler")
    if any(other != listings[0] for other in listings[1:]):
        raise _SkippedError("the server lists different tools of this name")
    if value_at(listings[0], "execution", "taskSupport") == "required":
        raise _SkippedError("it can be called only as an MCP task")
    return listings[0]


def _typed_tool(
    listing: Mapping[str, Any], name: str, earlier: ImportedTool | None, table: TypeTable
) -> tuple[ImportedTool, list[Omission]]:
    wire_name = listing["name"]
    schema = listing.get("inputSchema")
    typer = Typer({} if schema is None else schema, "inputSchema", table)
    try:
        place = Place(f"{escaped(wire_name)}/arguments", name)
        parameters = typer.parameters(place, earlier.parameters if earlier else ())
    except UntypableError as error:
        raise _SkippedError(error.reason, _place("inputSchema", error)) from None
    except TooLargeError:
        raise _SkippedError(_TOO_LARGE, "inputSchema") from None
    result, of_result = _typed_result(listing, name, table)
    omissions = [*_omissions(wire_name, typer, "inputSchema"), *of_result]
    return ImportedTool(name, wire_name, parameters, result), omissions


def _typed_result(
    listing: Mapping[str, Any], name: str, table: TypeTable
) -> tuple[Shape | None, list[Omission]]:
    """The result's type. Without one the tool is still of use: its content has the same data."""
    wire_name, schema = listing["name"], listing.get("outputSchema")
    if schema is None:
        return None, []
    typer = Typer(schema, "outputSchema", table)
    try:
        shape = typer.result(Place(f"{escaped(wire_name)}/result", f"{name}Result"))
    except UntypableError as error:
        return None, [Omission(wire_name, _place("outputSchema", error), error.reason, "gives `Text`")]
    except TooLargeError:
        return None, [Omission(wire_name, "outputSchema", _TOO_LARGE, "gives `Text`")]
    return shape, _omissions(wire_name, typer, "outputSchema")


def _omissions(wire_name: str, typer: Typer, side: Side) -> list[Omission]:
    whole = "arguments" if side == "inputSchema" else "result"
    return [
        Omission(wire_name, _place(side, cause), cause.reason, f"leaves {what} out of its {whole}")
        for what, cause in typer.left_out
    ]


def _place(side: Side, error: UntypableError) -> str:
    return side + error.pointer.removeprefix("#")


def _shapes(tool: ImportedTool) -> list[Shape]:
    return [*(parameter.shape for parameter in tool.parameters), *([tool.result] if tool.result else ())]


class _ModuleSize:
    """Keeps the module within the limits on one source file."""

    def __init__(self, table: TypeTable) -> None:
        self._table = table
        self._types: set[str] = set()
        self._used = [0, 0, 0]

    def add(self, listing: Mapping[str, Any], tool: ImportedTool) -> None:
        new = [name for name in self._table.used_by(_shapes(tool)) if name not in self._types]
        texts = [type_text(name, self._table.types[name]) for name in new]
        text = "\n".join([*texts, listed_tool_text(listing, tool, ToolClauses())])
        # No declaration has more than two nodes of the syntax tree for each of its tokens.
        nodes = 2 * len(re.findall(r"\w+|\S", _COMMENT_OR_STRING.sub("", text))) + 20
        used = [
            old + more for old, more in zip(self._used, (len(text), text.count("\n"), nodes), strict=True)
        ]
        limits = (MAX_CHARACTERS, MAX_LINES, MAX_NODES)
        if any(amount > limit * _SHARE_OF_LIMITS for amount, limit in zip(used, limits, strict=True)):
            raise _SkippedError("the module would be larger than a source file may be")
        self._used = used
        self._types.update(new)
