"""Finds the import records of a project's MCP tools, and says why a call of such a tool would fail.

It starts no server, so the editor, `touba check` and `touba doctor` can share it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from os import environ
from os.path import isfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from touba_core.base.codes import HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.installation import extra_command
from touba_core.base.printable import is_plain
from touba_core.base.processes.command_lookup import find_on, server_search_path
from touba_core.base.refs import Ref
from touba_core.manifest.json_values import JsonPath, string_at, strings_at
from touba_core.manifest.mcp.record import (
    Field,
    ImportedTool,
    ImportRecord,
    RecordError,
    Shape,
    parse_record,
    record_path,
)
from touba_core.project.disk import Unreadable
from touba_core.project.host_files import display_path, host_root, path_from
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.scope import Environment
from touba_core.semantics.types import UNKNOWN, Type

if TYPE_CHECKING:
    from touba_core.manifest.mcp.binding import BridgeCall

# Among a bridge's arguments, the record comes after `-P -m MODULE`, and then the tool's name.
_RECORD_INDEX = 3
# Pairs of a value's type and another type that may take it. On the wire a date is a text.
_CONVERSIONS = {("Int", "Float"), ("Date", "Text"), ("Text", "Date")}


def record_file(snapshot: Snapshot, source: Path, module: str | None) -> Path | None:
    """The import record of the module in a source, or None if that module was not imported."""
    if not (module and source.is_absolute()):
        return None
    return snapshot.files.find(host_root(snapshot, source) / record_path(module))


def record_at(snapshot: Snapshot, path: Path, root: Path) -> ImportRecord | str:
    """An import record, or the reason why it cannot be used."""
    shown, found = display_path(path, root), snapshot.files.find(path)
    if found is None:
        return f"The import record `{shown}` does not exist. Restore it, or run `touba import mcp` again."
    if isinstance(text := snapshot.files.text(found), Unreadable):
        return f"The import record `{shown}` cannot be read: {text.reason}."
    return _parsed(text, shown)


@lru_cache(maxsize=16)
def _parsed(text: str, shown: str) -> ImportRecord | str:
    try:
        return parse_record(text, shown)
    except RecordError as error:
        return str(error)


def is_imported(snapshot: Snapshot, source: Path, ref: Ref) -> bool:
    """Whether an import wrote a declaration. Any tool or type may be, while its record cannot be read."""
    if ref.kind not in ("tool", "type") or (path := record_file(snapshot, source, ref.module)) is None:
        return False
    if isinstance(record := record_at(snapshot, path, path.parent), str):
        return True
    return ref.name in record.types if ref.kind == "type" else any(ref.name == t.name for t in record.tools)


class Fault(NamedTuple):
    code: HostWarn
    # Its place in the manifest.
    written_at: JsonPath
    message: str
    help: str | None = None


class BridgeBinding(NamedTuple):
    """A binding whose handler is the bridge."""

    ref: str
    # What it asks of the bridge, or why its arguments say nothing.
    call: BridgeCall | str
    # Where the bridge and its server start.
    folder: Path

    @property
    def record(self) -> Path | None:
        if isinstance(self.call, str) or not is_plain(f"{self.folder}{self.call.record}"):
            return None
        return path_from(self.folder, self.call.record)

    @property
    def description(self) -> str:
        """A phrase that follows the tool's name. It is only for a binding that has no fault."""
        assert not isinstance(self.call, str)
        server = self.call.server
        where = f"at `{urlsplit(server.url).netloc}`" if server.url else f"that `{server.command[0]}` starts"
        return f"calls `{self.call.tool}` of the MCP server {where}"

    def fault(self, snapshot: Snapshot, root: Path, source: Path | None) -> Fault | None:
        """Why every call would fail on any machine. `source` declares the tool."""
        at: JsonPath = ("bindings", self.ref, "handler", "args")
        call, path, ref = self.call, self.record, Ref.parse(self.ref)
        if isinstance(call, str) or path is None:
            reason = call if isinstance(call, str) else "The import record's path has a control character."
            return Fault(HostWarn.McpBindingInvalid, at, f"The bridge would refuse these arguments. {reason}")
        if isinstance(record := record_at(snapshot, path, root), str):
            return Fault(HostWarn.McpRecordInvalid, (*at, _RECORD_INDEX), record)
        again = f"run `touba import mcp {record.module}`."
        if (tool := record.tool(call.tool)) is None:
            message = "The import record has no tool of this name."
            return Fault(
                HostWarn.McpToolOutdated, (*at, _RECORD_INDEX + 1), message, f"Correct it, or {again}"
            )
        if not (ref and source):
            return None
        if misfit := next(_Comparison(snapshot.environment(source), record).of_tool(ref, tool), None):
            message = f"`{ref.name}` no longer fits its import record: {misfit}."
            help = f"Restore the declaration. If the server has changed, {again}"
            return Fault(HostWarn.McpToolOutdated, (*at, _RECORD_INDEX + 1), message, help)
        return None

    def lack(self) -> tuple[str, str] | None:
        """What this machine lacks for a call, as a phrase that follows the tool's name, and the remedy."""
        if find_spec("mcp") is None:
            return "needs the extra `mcp`, which is not installed", f"Run `{extra_command('mcp')}`."
        if isinstance(self.call, str) or not (server := self.call.server).command:
            return None
        own = dict(server.env).get("PATH", environ.get("PATH", ""))
        name = server.command[0]
        found = is_plain(name) and find_on(
            name, server_search_path(self.folder, server.path, own), self.folder
        )
        if found and isfile(found):
            return None
        remedy = "Install it, or run `touba import mcp` again with the right command."
        return f"needs the MCP server's command `{name}`, which was not found", remedy


def bridge_binding(manifest: object, ref: str, manifest_folder: Path, root: Path) -> BridgeBinding | None:
    """A tool's binding in a manifest's JSON, or None if it has an ordinary handler."""
    at = ("bindings", ref, "handler")
    arguments = [text for _, text in strings_at(manifest, *at, "args")]
    if len(arguments) < _RECORD_INDEX:
        return None
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.manifest.mcp.binding import InvalidServerError, bridge_call
    from touba_core.manifest.model import Handler

    handler = Handler.model_construct(
        kind="process", command=string_at(manifest, *at, "command") or "", args=arguments
    )
    cwd = string_at(manifest, *at, "cwd")
    folder = root if cwd is None else path_from(manifest_folder, cwd)
    try:
        call = bridge_call(handler)
    except InvalidServerError as error:
        return BridgeBinding(ref, str(error), folder)
    return call and BridgeBinding(ref, call, folder)


class _Comparison:
    """Finds where a declaration has a value that the record cannot convert, or the other way round.

    An author may narrow a tool: leave out an optional parameter, a field of a result, or a member of an enum
    that is only sent. Types are compared by their parts, since their names are not on the wire.
    """

    def __init__(self, environment: Environment, record: ImportRecord) -> None:
        self._environment, self._record = environment, record
        self._seen: set[tuple[Ref, str, bool]] = set()

    def of_tool(self, ref: Ref, tool: ImportedTool) -> Iterator[str]:
        if (symbol := self._environment.symbol(ref)) is None:
            return
        if not symbol.is_unsure_of("takes"):
            yield from self._members(dict(symbol.parameters), tool.parameters, None, is_sent=True)
        if symbol.type and not symbol.is_unsure_of("gives"):
            yield from self._value(symbol.type, tool.result or Shape("Text"), "its result", is_sent=False)

    def _members(
        self, declared: Mapping[str, Type], fields: Sequence[Field], owner: str | None, *, is_sent: bool
    ) -> Iterator[str]:
        def label(name: str) -> str:
            return f"the field `{name}` of `{owner}`" if owner else f"the parameter `{name}`"

        known = {field.name: field for field in fields}
        yield from (f"the server does not have {label(name)}" for name in declared if name not in known)
        for name, field in known.items():
            if name in declared:
                yield from self._value(declared[name], field.shape, label(name), is_sent=is_sent)
            elif is_sent and not field.may_be_left_out:
                yield f"the server requires {label(name)}"

    def _value(self, declared: Type, shape: Shape, place: str, *, is_sent: bool) -> Iterator[str]:
        if declared is UNKNOWN:
            return
        wrappers: list[str] = []
        while shape.item:
            wrappers.append("Optional" if shape.kind == "optional" else "List")
            shape = shape.item
        wanted = Type(shape.name or shape.kind, None, tuple(wrappers))
        ref, named = declared.innermost, self._record.types.get(shape.name or "")
        symbol = ref and self._environment.symbol(ref)
        given, taken = (declared.name, wanted.name) if is_sent else (wanted.name, declared.name)
        if ref and named:
            fits = symbol is None or symbol.is_enum == bool(named.members)
        else:
            fits = not (ref or named) and (given == taken or (given, taken) in _CONVERSIONS)
        if not fits or declared.wrappers != wanted.wrappers:
            yield f"{place} is `{declared}`, and was imported as `{wanted}`"
        elif symbol and named and not symbol.doubts and (symbol.ref, wanted.name, is_sent) not in self._seen:
            self._seen.add((symbol.ref, wanted.name, is_sent))
            if symbol.members is None:
                types = {name: field.type for name, field in symbol.fields.items()}
                yield from self._members(types, named.fields, declared.name, is_sent=is_sent)
            elif is_sent and (extra := [one for one in symbol.members if one not in named.members]):
                yield f"the server does not know {listing(extra)} of `{declared.name}`"
            elif not is_sent and (lost := [one for one in named.members if one not in symbol.members]):
                yield f"`{declared.name}` lacks {listing(lost)}, which the server may give"
