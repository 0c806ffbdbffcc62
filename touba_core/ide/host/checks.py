"""Checks the host's JSON files against the program, and finds the entries that implement a declaration."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path

from touba_core.base.codes import HostError, HostWarn
from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.host.context import HostContext
from touba_core.ide.host.handler_checks import handler_problems
from touba_core.ide.host.json_files import host_file, host_files, own_files
from touba_core.ide.host.rules import rule_diagnostics
from touba_core.ide.host.settings import settings_problems
from touba_core.ide.names import declaring_item, name_at
from touba_core.manifest import json_values
from touba_core.manifest.consistency import (
    dangling_refs,
    handler_file,
    missing_handlers,
    obsolete_entries,
    unmet_needs,
    unresolved_handles,
    unused_permissions,
)
from touba_core.manifest.file_kinds import CHECKED, MANIFEST_FILE, JsonKind
from touba_core.manifest.json_values import Problem
from touba_core.project.discovery import project_using
from touba_core.project.program import Related, Report, locate_in
from touba_core.project.snapshot import Snapshot
from touba_core.runner.imported_tools import bridge_binding
from touba_core.runner.json_files import file_report

_SECTIONS = ("bindings", "agent_secret_scopes", "triggers", "resources")


def host_diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    file = host_file(snapshot, path)
    if file is None:
        return []
    if file.kind not in CHECKED:
        return [file_report(file, problem) for problem in _repeated_keys(file.text)]
    context = HostContext(snapshot, file)
    return [
        *(report_of(context, problem) for problem in problems(context)),
        *rule_diagnostics(snapshot, file),
    ]


@lru_cache(maxsize=4)
def _repeated_keys(text: str) -> list[Problem]:
    """The repeated keys of a file, which are all that we check in AIR, traces and package files."""
    try:
        json_values.parse(text)
    except json_values.AmbiguousJsonError as error:
        return error.problems(HostError.JsonKeyRepeated)
    except json_values.NotJsonError:
        pass
    return []


def preparations(snapshot: Snapshot, path: Path) -> Iterator[Callable[[], object]]:
    """The programs that a file's check still needs, each as a step short enough not to delay typing."""
    file = host_file(snapshot, path)
    if file and file.kind in CHECKED - {"secrets", "settings"}:
        context = HostContext(snapshot, file)
        yield from (partial(context.program, entry) for entry in context.unchecked_entries)


def problems(context: HostContext) -> Iterator[Problem]:
    file = context.file
    value, load_errors = read(file.kind, file.text)
    yield from load_errors
    # A malformed ref also names nothing, but it is one mistake and gets one diagnostic.
    faulty = {(error.path, error.is_on_key) for error in load_errors}
    if isinstance(value, dict) and not any(
        f.code is HostError.BindingFragmentNotAssembled for f in load_errors
    ):
        yield from (
            found for found in _mismatches(context, value) if (found.path, found.is_on_key) not in faulty
        )


@lru_cache(maxsize=16)
def read(kind: JsonKind, text: str) -> tuple[object, list[Problem]]:
    """The file's value, which is None if it is not JSON, and the reasons why a host would not load it."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.manifest.validation import GENERAL_CODES, MODELS, validated

    try:
        value = json_values.parse(text)
    except json_values.NotJsonError as error:
        return None, error.problems(GENERAL_CODES[MODELS[kind]])
    loaded = validated(MODELS[kind], value)
    return value, loaded if isinstance(loaded, list) else []


def _mismatches(context: HostContext, value: object) -> Iterator[Problem]:
    kind = context.file.kind
    yield from dangling_refs(kind, value, context.may_exist)
    if kind == "settings":
        yield from settings_problems(context.snapshot, context.file, value)
    if kind in ("manifest", "fragment"):
        yield from obsolete_entries(value, context.needs, context.may_exist)
    if kind == "manifest":
        yield from unmet_needs(value, context.needs)
        yield from unused_permissions(value, context.certain_needs)
        yield from _keyless_retries(value)
        if context.file.path.is_absolute():
            yield from missing_handlers(value, context.handler_folders, context.snapshot.files.exists)
            yield from handler_problems(context, value)
            yield from _imported_tools(context, value)
            yield from _secrets(context, value)
    if (
        kind == "project"
        and context.needs.tools
        and not own_files(context.snapshot, context.file.path, "manifest")
    ):
        message = f"This project has tools and no `{MANIFEST_FILE}`, so none of them can be called."
        help = "`touba bind` writes one."
        yield Problem(HostWarn.ManifestMissing, ("project_version",), message, help, is_on_key=True)


def _imported_tools(context: HostContext, manifest: object) -> Iterator[Problem]:
    # A record that cannot be read is one mistake, however many bindings name it.
    unreadable: set[Path | None] = set()
    for written in context.needs.tools:
        if binding := bridge_binding(manifest, written, context.file.path.parent, context.root):
            home = (ref := Ref.parse(written)) and context.sources.declaring(ref)
            fault = binding.fault(context.snapshot, context.root, home.path if home else None)
            if fault and binding.record not in unreadable:
                yield Problem(*fault, ref=written)
                if fault.code is HostWarn.McpRecordInvalid:
                    unreadable.add(binding.record)


def _keyless_retries(manifest: object) -> Iterator[Problem]:
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.manifest.mcp.binding import names_bridge

    for ref in json_values.members_at(manifest, "bindings"):
        mode = ("bindings", ref, "effect_contract", "retry_mode")
        arguments = (text for _, text in json_values.strings_at(manifest, "bindings", ref, "handler", "args"))
        if json_values.string_at(manifest, *mode) == "idempotency_key" and names_bridge(arguments):
            message = (
                "MCP has no place for an idempotency key, so the server could not recognise a repeated "
                "write. A write of unknown outcome is therefore not sent again, as under `none`."
            )
            help = "Change it to `none` or `reconcile`."
            yield Problem(HostWarn.McpRetryModeUnsupported, mode, message, help, ref=ref, wanted="none")


def _secrets(context: HostContext, manifest: object) -> Iterator[Problem]:
    for path in context.profiles:
        profile = None
        if context.snapshot.files.exists(path):
            file = host_file(context.snapshot, path)
            profile = read("secrets", file.text)[0] if file and file.kind == "secrets" else None
            # A profile that is not JSON has its own diagnostic.
            if not isinstance(profile, dict):
                continue
        yield from unresolved_handles(manifest, context.needs, profile, path, datetime.now(UTC))


def report_of(context: HostContext, problem: Problem) -> Report:
    ref = Ref.parse(problem.ref or "")
    item = ref and context.declaration(ref)
    declared = ref and item and locate_in(item, ref)
    related = (Related(declared, f"`{ref.name}` is declared here."),) if ref and declared else ()
    return file_report(context.file, problem, related)


def implementations(snapshot: Snapshot, at: FileOffset) -> Iterator[FileSpan | Path]:
    """A declaration's entries in the host's files, and then the paths of a tool's handlers or records."""
    name = name_at(snapshot, at)
    if name is None or not isinstance(ref := name.meaning, Ref):
        return
    declared = declaring_item(snapshot, name, ref)
    handlers: dict[Path, None] = {}
    for file in host_files(snapshot, project_using(snapshot, at.path) or at.path):
        if file.kind not in ("manifest", "fragment", "resources") or str(ref) not in file.text:
            continue
        context = HostContext(snapshot, file)
        # Two programs in one folder may use the same module name.
        meant = context.sources.declaring(ref)
        if declared and meant and meant.path != declared.path:
            continue
        entries = (file.root and file.root.get(section, str(ref)) for section in _SECTIONS)
        yield from (
            FileSpan(file.path, key.start, key.end) for entry in entries if entry and (key := entry.key)
        )
        value = read(file.kind, file.text)[0]
        if imported := bridge_binding(value, str(ref), file.path.parent, context.root):
            if record := imported.record and snapshot.files.find(imported.record):
                handlers[record] = None
        elif handler := handler_file(value, str(ref), context.handler_folders):
            handlers |= dict.fromkeys(list(filter(None, map(snapshot.files.find, handler.places)))[:1])
    yield from handlers
