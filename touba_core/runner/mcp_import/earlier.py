"""Finds a module's files in a project, and what its last import left in them."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.diagnostic import shortened
from touba_core.base.refs import MODULE_PATTERN, module_of
from touba_core.manifest.json_values import members_at, strings_at
from touba_core.manifest.mcp.binding import BridgeCall, InvalidServerError, Server, bridge_call
from touba_core.manifest.mcp.record import ImportRecord, RecordError, parse_record, record_path
from touba_core.manifest.model import Handler
from touba_core.project.layout import PROJECT_FILE
from touba_core.runner.binding.gaps import ProjectBindings, is_blank
from touba_core.runner.errors import InputError
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile, file_diagnostics, parse


@dataclass(frozen=True)
class Earlier:
    """What there is of a module before an import. On the first one, that is only where its files go."""

    source: Path
    record_file: Path
    # The source as the author has it.
    text: str | None
    record: ImportRecord | None
    server: Server | None
    # Whether the tools that the server adds are imported too.
    has_all: bool
    # The server's names of the tools that were imported, and that the author has not deleted since.
    tools: list[str]
    # The names that the author's own declarations and imports take.
    own_names: list[str]


def described(server: Server, *, has_all: bool) -> dict[str, object]:
    """The `server` of an import record."""
    return {"arguments": server.arguments, "imports_all_tools": has_all}


def call_in(binding: object) -> BridgeCall | None:
    """What a binding of a valid manifest asks of the bridge, or None if it has another handler."""
    with suppress(InvalidServerError):
        return bridge_call(Handler.model_validate(members_at(binding, "handler")))
    return None


def earlier_import(project: ProjectBindings, module: str) -> Earlier:
    """It raises `InputError` for a module that no import wrote, or whose files cannot be used."""
    if not re.fullmatch(MODULE_PATTERN, module, re.ASCII) or _syntax_error(parse(f"module {module}\n")):
        raise InputError(
            f"`{shortened(module)}` is not a module's name, which is lower-case words joined by dots, "
            "such as `tools.files`."
        )
    # This refuses a manifest that cannot be edited, before any server is started.
    bindings = [binding for ref, binding in project.bindings.items() if module_of(ref) == module]
    source, record_file = _source_of(project, module), project.root / record_path(module)
    text, record = project.text_of(source), _record(project, record_file, module)
    text = None if text is None or is_blank(text) else text
    names = _names_in(project, source) if text else {}
    if record:
        server = _server_in(record, project.shown(record_file))
        tools = [tool.wire_name for tool in record.tools if text is None or tool.name in names]
        has_all = record.server.get("imports_all_tools") is True and len(tools) == len(record.tools)
        generated = {*record.types, *(tool.name for tool in record.tools)}
        own = [name for name in names if name not in generated]
        return Earlier(source, record_file, text, record, server, has_all, tools, own)
    # The record may have been lost. The bindings then tell that an import wrote the module.
    if calls := list(filter(None, map(call_in, bindings))):
        own = [name for name, may_be_generated in names.items() if not may_be_generated]
        return Earlier(
            source, record_file, text, None, calls[0].server, False, [one.tool for one in calls], own
        )
    if text:
        raise InputError(
            f"`{project.shown(source)}` exists, and no import wrote it, so nothing was written. "
            "Choose another name for the module."
        )
    return Earlier(source, record_file, None, None, None, False, [], [])


def _source_of(project: ProjectBindings, module: str) -> Path:
    """Where the module is, or else where the project's imports would find it."""
    snapshot, root = project.snapshot, project.root
    is_flat = snapshot.files.sources_in(root) and not any(
        snapshot.files.exists(root / name) for name in (PROJECT_FILE, "src")
    )
    usual = (root if is_flat else root / "src") / f"{module.replace('.', '/')}.tb"
    homes = (one.modules[module].path for one in project.programs if module in one.modules)
    return usual if snapshot.files.exists(usual) else next(homes, usual)


def _record(project: ProjectBindings, path: Path, module: str) -> ImportRecord | None:
    if (text := project.text_of(path)) is None:
        return None
    try:
        record = parse_record(text, project.shown(path))
    except RecordError as error:
        raise InputError(str(error)) from None
    if record.module != module:
        raise InputError(
            f"`{project.shown(path)}` is the import record of another module, `{shortened(record.module)}`."
        )
    return record


def _server_in(record: ImportRecord, shown: str) -> Server:
    try:
        return Server.parse([word for _, word in strings_at(record.server, "arguments")])
    except InvalidServerError as error:
        raise InputError(f"The server in the import record `{shown}` is damaged. {error}") from None


def _names_in(project: ProjectBindings, source: Path) -> dict[str, bool]:
    """The names that a source declares or imports, each with whether it is a tool or a type."""
    file = project.snapshot.source(source)
    if error := _syntax_error(file):
        raise InputError(f"Fix `{project.shown(source)}` first, so that no edit of yours is lost. {error}")
    names: dict[str, bool] = {}
    for item in (chunk.item for chunk in file.items):
        if isinstance(item, tree.Import):
            names |= dict.fromkeys((name.text for name in item.names), False)
        elif isinstance(item, tree.Declaration):
            is_tool = isinstance(item, tree.Callable) and item.kind == "tool"
            names[item.name.text] = is_tool or isinstance(item, tree.RecordType | tree.Enum)
    return names


def _syntax_error(file: SourceFile) -> str | None:
    has_module_line = any(isinstance(chunk.item, tree.ModuleLine) for chunk in file.items)
    found = file_diagnostics(file, has_module_line=has_module_line)
    return next((one.message for _, one in found if isinstance(one.code, Error)), None)
