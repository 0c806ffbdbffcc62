"""Works out the files that import an MCP server's tools, for the first time or again. It writes nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from touba_core.base.diagnostic import listing as listed_names
from touba_core.base.diagnostic import shortened
from touba_core.base.refs import Ref, name_of
from touba_core.base.spelling import closest
from touba_core.manifest.json_values import value_at
from touba_core.manifest.mcp.binding import BridgeCall, Server, is_loopback
from touba_core.manifest.mcp.record import ImportedTool, ImportRecord, record_path, record_text
from touba_core.runner.binding.gaps import Gaps, ProjectBindings
from touba_core.runner.binding.plans import (
    CONTRACTS,
    Answers,
    Effect,
    PlannedFile,
    manifest_or_empty,
    plan_bindings,
    planned_file,
)
from touba_core.runner.errors import InputError
from touba_core.runner.handler_code import launcher_for
from touba_core.runner.mcp_import.bindings import ManifestUpdate, Wanted
from touba_core.runner.mcp_import.dangling import newly_broken
from touba_core.runner.mcp_import.earlier import Earlier, described, earlier_import
from touba_core.runner.mcp_import.listing import ListedTool, Listing, by_name, changes, tool_differences
from touba_core.runner.mcp_import.merging import merged
from touba_core.runner.mcp_import.module_text import ToolClauses, module_text
from touba_core.runner.mcp_import.translation import Omission, translate, with_descriptions

_MAX_SHOWN = 200


class EditConflictError(InputError):
    """The author and the server have changed the same line of the module."""


class ChosenToolsGoneError(InputError):
    """The server still has tools, but none of those that were imported."""


@dataclass(frozen=True)
class Consent:
    """What the author has agreed to. Each field holds Touba's or the server's names of imported tools."""

    # These get the permissions and secrets that they require.
    granted: Collection[str] = ()
    read_only: Collection[str] = ()
    # These were confirmed as read-only, and now are writes again.
    writes: Collection[str] = ()


class PlannedTool(NamedTuple):
    """An imported tool, as the plan leaves it."""

    ref: str
    name: str
    wire_name: str
    # This import declares it.
    is_new: bool
    is_read_only: bool
    suggests_read_only: bool
    lacks: Gaps


@dataclass(frozen=True)
class ImportPlan:
    source: Path
    # Only those that change. The manifest is last, so that no binding exists before its record.
    files: list[PlannedFile]
    tools: list[PlannedTool]
    # The server's name of each tool that Touba cannot type, with the reason.
    skipped: list[tuple[str, str]]
    # The server's names of the tools that could be imported, and were not chosen.
    unchosen: list[str]
    # What the server has changed since the last import.
    changes: list[str]
    # What the imported tools lack of their schemas.
    omissions: list[str]
    warnings: list[str]


def changes_since_import(project: ProjectBindings, listing: Listing) -> list[str]:
    record = last_record(project, listing.request.module)
    return list(map(str, changes(record.listed, listing.tools)))


def last_record(project: ProjectBindings, module: str) -> ImportRecord:
    if record := earlier_import(project, module).record:
        return record
    raise InputError(
        f"There is nothing to compare with: `{record_path(module)}` does not exist. Import `{module}` first."
    )


def plan_import(project: ProjectBindings, listing: Listing, consent: Consent | None = None) -> ImportPlan:
    """Plans the files. It raises `InputError` if a name is unknown, or an edit would be lost."""
    request, consent = listing.request, consent or Consent()
    earlier = earlier_import(project, request.module)
    old, listed = earlier.record, _in_stable_order(listing.tools, earlier.record)
    whole = translate(request.module, {}, listed, old, earlier.own_names)
    skipped = [(one.tool, _reason(one)) for one in whole.omissions if one.is_skipped]
    has_all = request.wants_all or earlier.has_all or not (request.tools or earlier.server)
    chosen = {*earlier.tools, *(_named(whole.record.tools, skipped, one).wire_name for one in request.tools)}
    translation = translate(
        request.module,
        described(listing.server, has_all=has_all),
        [one for one in listed if has_all or one.get("name") in chosen],
        old,
        earlier.own_names,
    )
    record = replace(translation.record, listed=listed)
    if not whole.record.tools:
        raise InputError(_nothing_to_import(skipped))
    if not record.tools:
        raise ChosenToolsGoneError("The server has none of the tools that were imported. Choose others.")

    source, warnings = _source_text(earlier, record, listing)
    refs = {tool.wire_name: _ref(record, tool) for tool in record.tools}
    gone = [_ref(old, tool) for tool in old.tools if _ref(old, tool) not in refs.values()] if old else []
    if gone:
        names = listed_names(map(name_of, gone), max_shown=len(gone))
        warnings.insert(0, f"No longer imported, so removed from the module and the manifest: {names}.")

    def refs_of(names: Iterable[str]) -> list[str]:
        return [refs[_named(record.tools, skipped, name, "import").wire_name] for name in names]

    update = _manifest_update(project, earlier, record, listing)
    update.unbind(gone)
    reading, writing = refs_of(consent.read_only), refs_of(consent.writes)
    if both := [name_of(ref) for ref in reading if ref in writing]:
        raise InputError(f"`{both[0]}` cannot both write and be read-only.")
    update.confirm_read_only(reading)
    update.confirm_writes(writing)
    if request.timeout_ms:
        update.set_timeout(refs_of(request.tools) or refs.values(), request.timeout_ms)
    texts = {
        earlier.source: (source, "the module"),
        earlier.record_file: (_record_text(project, earlier, record), "the import record"),
        project.manifest: (update.text, "the manifest"),
    }
    after = _with_grants(project, texts, list(refs.values()), refs_of(consent.granted))
    tools = [
        PlannedTool(
            ref,
            name_of(ref),
            wire_name,
            wire_name not in earlier.tools,
            value_at(after.bindings, ref, "effect_contract") == CONTRACTS["read-only"],
            _says_read_only(record.listing(wire_name)),
            after.gaps[ref],
        )
        for wire_name, ref in refs.items()
    ]
    warnings += (
        f"The server does not say that `{tool.name}` only reads. If it writes, a crash can repeat the write."
        for tool in tools
        if tool.ref in reading and not tool.suggests_read_only
    )
    files = [planned_file(project, path, *texts[path]) for path in sorted(texts, key=project.manifest.__eq__)]
    return ImportPlan(
        earlier.source,
        [file for file in files if file.new != file.old],
        tools,
        skipped,
        [tool.wire_name for tool in whole.record.tools if tool.wire_name not in refs],
        list(map(str, changes(old.listed, listed))) if old else [],
        [one.message for one in translation.omissions if not one.is_skipped],
        [*warnings, *update.warnings, *newly_broken(project, after, earlier.source, [*refs.values(), *gone])],
    )


def _in_stable_order(tools: Sequence[ListedTool], record: ImportRecord | None) -> tuple[ListedTool, ...]:
    """Sorts the tools, and keeps the record's order of keys, since a server may shuffle both."""
    were = by_name(record.listed if record else ())
    ordered = sorted(tools, key=lambda tool: str(tool.get("name")))
    pairs = ((were.get(str(tool.get("name"))), tool) for tool in ordered)
    return tuple(old if old and not tool_differences(old, tool) else tool for old, tool in pairs)


def _reason(omission: Omission) -> str:
    place, reason = (shortened(text, _MAX_SHOWN) for text in (omission.place, omission.reason))
    return f"at `{place}`, {reason}" if place else reason


def _named(
    tools: Sequence[ImportedTool], skipped: list[tuple[str, str]], written: str, holder: str = "server"
) -> ImportedTool:
    names = {tool.name: tool for tool in tools} | {tool.wire_name: tool for tool in tools}
    if written in names:
        return names[written]
    if reason := dict(skipped).get(written):
        raise InputError(f"Touba cannot type the tool `{written}`: {reason}.")
    if near := list(dict.fromkeys(names[one].wire_name for one in closest(written, names))):
        help = f"Did you mean {listed_names(near, 'or')}?"
    else:
        help = f"It has {listed_names((tool.wire_name for tool in tools), max_shown=50) or 'none'}."
    raise InputError(f"The {holder} has no tool `{shortened(written)}`. {help}")


def _nothing_to_import(skipped: list[tuple[str, str]]) -> str:
    if not skipped:
        return "The server lists no tools, so nothing was written."
    reasons = " ".join(f"`{name}`: {reason}." for name, reason in skipped)
    return f"Touba can type none of the server's tools, so nothing was written. {reasons}"


def _ref(record: ImportRecord, tool: ImportedTool) -> str:
    return str(Ref("tool", record.module, tool.name))


def _says_read_only(tool: ListedTool | None) -> bool:
    return value_at(tool, "annotations", "readOnlyHint") is True


def _generated(record: ImportRecord, server: Server) -> str:
    way = "process" if server.url is None else "network_local" if is_loopback(server.url) else "network"
    clauses = ToolClauses((way, "secret_read") if server.handles else (way,), tuple(server.handles))
    return module_text(record, {tool.wire_name: clauses for tool in record.tools})


def _source_text(earlier: Earlier, record: ImportRecord, listing: Listing) -> tuple[str, list[str]]:
    """The module with the author's edits in it, and a warning for each edit that has become a comment."""
    new, base = _generated(record, listing.server), ""
    if earlier.text is None:
        return new, []
    if earlier.record and earlier.server:
        base = _generated(with_descriptions(earlier.record), earlier.server)
    text, conflicts, retired = merged(base, earlier.text, new)
    if conflicts and not listing.request.is_forced:
        raise EditConflictError(
            f"Both you and the server have changed {', '.join(conflicts)}, so nothing was written."
        )
    return text, [
        *(f"The server's {label} replaces yours, which is now a comment." for label in conflicts),
        *(f"You had edited {label}, which is gone. Your text is now a comment." for label in retired),
    ]


def _record_text(project: ProjectBindings, earlier: Earlier, record: ImportRecord) -> str:
    """The record's text, which stays as it is if only an editor or Git has changed its layout."""
    text, old = record_text(record), project.text_of(earlier.record_file)
    return old if old and earlier.record and record_text(earlier.record) == text else text


def _manifest_update(
    project: ProjectBindings, earlier: Earlier, record: ImportRecord, listing: Listing
) -> ManifestUpdate:
    cwd = launcher_for(project.snapshot, project.root, project.manifest, "python").cwd
    update = ManifestUpdate(
        manifest_or_empty(project), project.root, cwd, earlier.server, listing.request.keeps_grants
    )
    were = by_name(earlier.record.listed if earlier.record else ())
    wanted = (
        Wanted(
            _ref(record, tool),
            BridgeCall(str(record_path(record.module)), tool.wire_name, listing.server),
            _says_read_only(were.get(tool.wire_name)) and not _says_read_only(record.listing(tool.wire_name)),
        )
        for tool in record.tools
    )
    update.bind(wanted, is_server_named=listing.request.server is not None)
    return update


def _with_grants(
    project: ProjectBindings, texts: dict[Path, tuple[str, str]], refs: list[str], granted: list[str]
) -> ProjectBindings:
    """Adds to `texts` what `touba bind` would write, and returns the project as it then is.

    The profile lists the handles of tools that are granted nothing too, since that gives no tool a right.
    """

    def changed() -> ProjectBindings:
        snapshot = project.snapshot.with_texts({path: text for path, (text, _) in texts.items()})
        return ProjectBindings(snapshot, project.root, project.manifest)

    for path, (text, role) in texts.items():
        planned_file(project, path, text, role)
    between = changed()
    if hidden := [ref for ref in refs if ref not in between.gaps]:
        raise InputError(
            f"A search of {project.root} would not find `{hidden[0]}`. Choose another module name."
        )
    gaps = [
        gap if gap.ref in granted else replace(gap, grants=(), secrets=(), memories=(), scopes=())
        for gap in (replace(between.gaps[ref], missing_handler=None) for ref in refs)
    ]
    drafts: dict[str, Effect] = {gap.ref: "writes" for gap in gaps if gap.is_unbound}
    plan = plan_bindings(between, Answers(gaps, drafts))
    texts |= {file.path: (file.new, file.role) for file in plan.files}
    return changed()
