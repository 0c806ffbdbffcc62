"""Checks before a real run: what it lacks, and which edited files it would read without their edits.

A run takes the sources and the manifest from the editor's buffers. Handlers, providers, approval hosts and
secret values are read from the disk by other processes, which cannot see a buffer.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.printable import is_plain
from touba_core.base.refs import module_of, name_of
from touba_core.manifest.consistency import handler_file
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.manifest.json_values import members_at, string_at
from touba_core.project.disk import real_path
from touba_core.runner.hosting.child import Child, WorkerError
from touba_core.runner.hosting.host import RunHost
from touba_core.runner.hosting.listing import stamp_of
from touba_core.runner.hosting.plans import Plan
from touba_core.runner.imported_tools import BridgeBinding, bridge_binding
from touba_core.runner.settings import FAILS_THERE, undecided_warning
from touba_core.runtime.errors import AdmissionError

if TYPE_CHECKING:
    from touba_core.runtime.options import Options

# A secret may expire while no file changes.
_SECONDS_TO_REMEMBER = 60


class SetupWarning(NamedTuple):
    """Something that a real run lacks, and what will come of that."""

    text: str
    # The editor's setting that supplies it.
    setting: str | None = None


async def setup_warnings(host: RunHost, plan: Plan) -> list[SetupWarning]:
    if plan.options.rehearse:
        return []
    options, texts = plan.options.model_copy(update={"secrets": None}), plan.texts
    try:
        found = await host.in_thread(lambda: _lacks(plan, options, texts))
    except AdmissionError as error:
        return [SetupWarning(f"The run will be refused. {error.message}")]
    if plan.options.secrets and plan.secrets_needed:
        missing = await _missing_secrets(host, plan, plan.options.secrets)
        found = [one for one in found if one[0] != "secret"] + [("secret", text) for text in missing]
    failing = [text for kind, text in found if kind != "approval_host"]
    failing += _imported_faults(plan)
    warnings = [SetupWarning(" ".join([*failing, FAILS_THERE]))] if failing else []
    if plan.is_trigger and not plan.options.manifest:
        text = "The project has no manifest to enable the trigger, so its event will be refused."
        warnings = [SetupWarning(text)]
    pausing = (
        f"{text} It will pause there until one is set." for kind, text in found if kind == "approval_host"
    )
    return [*warnings, *(SetupWarning(text, "approvalHost") for text in pausing), *model_warnings(plan)]


def _bridge_bindings(plan: Plan) -> Iterator[BridgeBinding]:
    if path := plan.options.manifest:
        yield from filter(
            None, (bridge_binding(plan.manifest, tool, path.parent, plan.root) for tool in plan.tools)
        )


def _imported_faults(plan: Plan) -> list[str]:
    """Says why calls of MCP servers' tools would fail. Tools that fail for one reason share a sentence."""
    names: dict[str, list[str]] = {}
    outlines = (plan.snapshot.outline(path) for path in plan.sources or ())
    sources = {outline.module: outline.path for outline in outlines if outline}
    for binding in _bridge_bindings(plan):
        if fault := binding.fault(plan.snapshot, plan.root, sources.get(module_of(binding.ref))):
            names.setdefault(fault.message, []).append(name_of(binding.ref))
        elif lack := binding.lack():
            names.setdefault(f"A call {lack[0]}. {lack[1]}", []).append(name_of(binding.ref))
    return [f"{listing(tools)} cannot be called. {reason}" for reason, tools in names.items()]


def model_warnings(plan: Plan) -> Iterator[SetupWarning]:
    """Says what each reachable agent will do, if the run has neither a model nor a provider."""
    if text := undecided_warning(plan.air, plan.agents, plan.options):
        yield SetupWarning(text, "model")


def _lacks(plan: Plan, options: Options, texts: Mapping[Path, str]) -> list[tuple[str, str]]:
    # Imported here, in the background thread, because it loads the whole runtime.
    from touba_core.runtime import runs

    return [(one.kind, one.message) for one in runs.lacks(plan.air.text, plan.entry, options, texts)]


async def _missing_secrets(host: RunHost, plan: Plan, profile: Path) -> list[str]:
    """Asks a child process, since this one must never read a secret's value. The last answer is cached."""

    async def check() -> list[str]:
        child = Child("touba_core.runner.hosting.jobs:missing_secrets")
        try:
            return list(await child.run(plan.air.text, plan.entry, plan.options, plan.texts))
        except OSError as error:
            return [f"The secrets could not be checked: {error.strerror}."]
        except WorkerError as error:
            return [f"The secrets could not be checked. {error}"]

    if not host.settings.is_trusted:
        return []
    stamps = [stamp_of(path) for path in (profile, *_secret_files(plan))]
    period = time.monotonic() // _SECONDS_TO_REMEMBER
    key = profile, plan.texts.get(profile), plan.secrets_needed, stamps, period
    if host.secrets_check is None or host.secrets_check[0] != key:
        host.secrets_check = key, asyncio.create_task(check())
    return await asyncio.shield(host.secrets_check[1])


def _secret_files(plan: Plan) -> list[Path]:
    """Lists the dotenv files and stores that the secrets profile names."""
    if not plan.options.secrets:
        return []
    paths = (string_at(secret, "path") for secret in members_at(plan.secrets_profile, "secrets").values())
    return [real_path(plan.options.secrets.parent / path) for path in paths if path and is_plain(path)]


class DiskFile(NamedTuple):
    path: Path
    # What it is to the run, such as "the provider".
    role: str


class DiskReads(NamedTuple):
    """The files that a real run reads, or may read, from the disk."""

    # The files that the manifest, the secrets profile and the settings name.
    named: list[DiskFile]
    # The folders of the code that it starts, which may import or open anything beside it.
    folders: list[Path]

    def among(self, edited: Iterable[Path]) -> list[DiskFile]:
        paths = dict.fromkeys(map(real_path, edited))
        found = [file for file in self.named if file.path in paths]
        others = sorted(paths.keys() - {file.path for file in found})
        role = "which the run's code may load"
        return found + [DiskFile(path, role) for path in others if self._may_load(path)]

    def _may_load(self, path: Path) -> bool:
        is_toubas = path.match("touba.*.json") or path.name.endswith((".tb", SCENARIO_SUFFIX))
        is_editors = path.parent.name in (".vscode", ".git") or "/.touba/state/" in path.as_posix()
        if is_toubas or is_editors or path.suffix == ".md":
            return False
        return any(map(path.is_relative_to, self.folders))


def disk_reads(plan: Plan) -> DiskReads:
    options, manifest = plan.options, plan.manifest
    if options.rehearse:
        return DiskReads([], [])
    root = options.folder or Path()
    bound = [tool for tool in plan.tools if tool in members_at(manifest, "bindings")]
    handlers: dict[Path, list[str]] = {}
    for tool in bound:
        if options.manifest and (found := handler_file(manifest, tool, [options.manifest.parent, root])):
            # With no `cwd`, a handler starts in the run's own folder, which is the last of the places.
            handlers.setdefault(real_path(found.places[-1]), []).append(name_of(tool))
    code = {path: f"the handler of {listing(names)}" for path, names in handlers.items()}
    plugins = ((options.provider, "the provider"), (options.approval_host, "the approval host"))
    code |= {real_path(path): role for path, role in plugins if path}
    folders = [real_path(root), *(path.parent for path in code)] if bound or code else []
    values = dict.fromkeys(_secret_files(plan), "which holds secret values")
    values |= {real_path(one.record): "an import record" for one in _bridge_bindings(plan) if one.record}
    return DiskReads([DiskFile(*pair) for pair in (values | code).items()], folders)


def unsaved_files(plan: Plan, edited: Iterable[Path]) -> list[DiskFile]:
    """Lists the files, of `edited` and of the snapshot's buffers, that the run would read as saved."""
    reads, buffers = disk_reads(plan), plan.snapshot.files.buffers
    ours = [file.path for file in reads.among(buffers) if _differs(file.path, buffers[file.path].text)]
    theirs = [path for path in edited if path.is_absolute()]
    return [file for file in reads.among([*ours, *theirs]) if file.path not in plan.watched_paths]


def _differs(path: Path, text: str) -> bool:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines() != text.removeprefix("\ufeff").splitlines()
    except (OSError, ValueError):
        return True
