"""Checks what a run of a project will need, with the code that prepares a real run. No handler is started.

A run stops at the first thing that it lacks. Here each part is tried by itself, so that one pass finds all.
"""

from __future__ import annotations

import asyncio
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.base.codes import HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.processes.command_lookup import find_command
from touba_core.base.processes.programs import program_at
from touba_core.base.refs import Ref, name_of, ref_kind
from touba_core.base.terminal import shell_command
from touba_core.manifest.consistency import handler_file, unmet_needs
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.json_values import members_at, string_at
from touba_core.manifest.model import Binding
from touba_core.manifest.requirements import Needs, needs_of
from touba_core.project.discovery import SETTINGS_FILE
from touba_core.project.host_files import DEFAULT_PROFILE, display_path, path_from
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError
from touba_core.runner.files import read_json
from touba_core.runner.handler_code import bound_scripts, outdated_files, typed_script
from touba_core.runner.imported_tools import BridgeBinding, bridge_binding
from touba_core.runner.local_secrets import is_handle
from touba_core.runner.plans import entries_under_profile
from touba_core.runner.programs import CompiledProgram, CompileError, compile_file
from touba_core.runner.project_runs import NoSourcesError, SeveralEntriesError, project_entry
from touba_core.runner.project_tools import ProjectTools
from touba_core.runner.settings import read_settings
from touba_core.runner.setup import find_setup, state_root
from touba_core.runtime import admission
from touba_core.runtime.advice import REMEDIES
from touba_core.runtime.errors import AdmissionError, Handler
from touba_core.runtime.options import Options
from touba_core.runtime.run import Host
from touba_core.runtime.secrets import REFUSALS, Secrets
from touba_core.runtime.state.store import Store

Status = Literal["ok", "warning", "failed", "skipped"]

_SEE_CHECK = "`touba check` shows each error in its place."
# The argument of `serve` in a generated stub. A comment that mentions it has no bracket after it.
_STUB_FLAG = re.compile(r"\bstub(=True|: true)(?=[\s,]*[)}])")
# What `touba bind` can supply. The other problems of a manifest take an edit.
_UNBOUND = (
    HostWarn.ManifestBindingMissing,
    HostWarn.ManifestGrantMissing,
    HostWarn.ManifestSecretMissing,
    HostWarn.MemoryNotGrantedToBinding,
    HostWarn.SecretNotGrantedToAgent,
)


class Check(NamedTuple):
    """The result for one thing that a run needs."""

    name: str
    status: Status
    message: str
    remedy: str | None = None


def diagnose(snapshot: Snapshot, root: Path, profile: str, entry: str | None) -> list[Check]:
    """Checks a run of the project's entry, or of `entry`. The secrets' values are redacted from the texts."""
    doctor = _Doctor(snapshot, root, profile)
    checks = list(doctor.checks(entry))
    redacted = doctor.host.secrets.redacted
    return [
        one._replace(message=redacted(one.message), remedy=one.remedy and redacted(one.remedy))
        for one in checks
    ]


class _Doctor:
    def __init__(self, snapshot: Snapshot, root: Path, profile: str) -> None:
        self._snapshot = snapshot
        self._root = root
        self._profile = profile
        self._has_project_file = snapshot.files.exists(root / PROJECT_FILE)
        # Each step leaves what the later ones need. None means that it has failed.
        self._program: CompiledProgram | None = None
        self._entry = ""
        self._journals = root
        self.host = Host(Secrets())

    def _shown(self, path: Path) -> str:
        return f"`{display_path(path, self._root)}`"

    def checks(self, wanted: str | None) -> Iterator[Check]:
        try:
            about_program = list(self._program_checks(wanted))
        except NoSourcesError as error:
            if not self._has_project_file:
                if self._snapshot.files.sources_in(self._root):
                    yield Check(
                        "project", "failed", str(error), "Run `touba init`, and move the sources to `src`."
                    )
                else:
                    remedy = "Start one with `touba init`, or go to a project's folder."
                    yield Check("project", "skipped", str(error), remedy)
                return
            about_program = [
                Check("source", "failed", str(error), "Start one with `touba new module app.main`.")
            ]
        yield from self._project_checks()
        yield from about_program
        if self._program:
            yield from self._host_checks(self._program)
        else:
            yield Check("host", "skipped", "Handlers, secrets and models are checked once there is an entry.")
        yield self._state_check()

    def _project_checks(self) -> Iterator[Check]:
        try:
            if self._has_project_file or self._profile != DEFAULT_PROFILE:
                entries_under_profile(self._root / PROJECT_FILE, self._profile)
            yield Check("project", "ok", f"{self._root}, with the profile `{self._profile}`")
        except CannotRunError as error:
            remedy = f"Correct `{PROJECT_FILE}`, or choose another profile with --profile."
            yield Check("project", "failed", str(error), remedy)
            return
        for problem in self._snapshot.layout(self._root / PROJECT_FILE).problems:
            remedy = "Install the package again, or remove it from the project."
            yield Check("packages", "warning", f"{problem}.", remedy)

    def _program_checks(self, wanted: str | None) -> Iterator[Check]:
        try:
            self._entry, source, _ = project_entry(self._snapshot, self._root, wanted)
            yield Check("entry", "ok", self._entry)
            program = compile_file(self._snapshot, source)
            program.entry(self._entry)
        except NoSourcesError:
            raise
        except CompileError as error:
            first, more = error.diagnostics[0], len(error.diagnostics) - 1
            message = f"{display_path(first.path, self._root)}:{first.line}: {first.message}"
            yield Check("source", "failed", message + (f" (and {more} more)" if more else ""), _SEE_CHECK)
        except SeveralEntriesError as error:
            yield Check(
                "entry", "failed", str(error), f"Name one as `entry` in `{PROJECT_FILE}`, or with --entry."
            )
        except AdmissionError as error:
            remedy = f"Declare a strategy, and name it as `entry` or in `entrypoints` in `{PROJECT_FILE}`."
            yield Check("entry", "failed", error.message, remedy)
        except CannotRunError as error:
            yield Check("entry", "failed", str(error), _SEE_CHECK)
        else:
            self._program = program
            if not self._has_project_file:
                self._journals = state_root(self._snapshot, source)
            yield Check("source", "ok", f"{self._shown(source)} compiles")

    def _host_checks(self, program: CompiledProgram) -> Iterator[Check]:
        try:
            planned = find_setup(self._snapshot, self._root, profile=self._profile).checked()
        except CannotRunError as error:
            remedy = "Correct or remove the run plan, or choose another profile with --profile."
            yield Check("manifest", "failed", str(error), remedy)
            return
        agents, needs = program.reached(self._entry, "agent"), self._needs(program)
        try:
            settings = read_settings(self._snapshot, self._root, agents)
            options = Options(**settings.or_default_model().options(planned, agents, is_rehearsal=False))
            has_settings = True
            yield Check("settings", "ok", self._shown(settings.path) if settings.path else "none")
        except CannotRunError as error:
            options, has_settings = Options(**planned), False
            yield Check("settings", "failed", str(error), f"Correct the file. {_SEE_CHECK}")
        yield from self._manifest_checks(program, options, needs)
        yield from self._secret_checks(program, options, needs)
        if has_settings:
            yield from self._decider_checks(program, options, agents)
            yield from self._approval_checks(program, options)

    def _needs(self, program: CompiledProgram) -> Needs:
        """What the program needs, without the declarations that the entry cannot reach."""
        needs = needs_of(program.loaded.document)
        return Needs(
            {ref: needs.tools[ref] for ref in program.reached(self._entry, "tool")},
            {ref: needs.agents[ref] for ref in program.reached(self._entry, "agent")},
            {ref: trigger for ref, trigger in needs.triggers.items() if ref == self._entry},
            needs.run_limits,
        )

    def _manifest_checks(self, program: CompiledProgram, options: Options, needs: Needs) -> Iterator[Check]:
        path = options.manifest
        try:
            without_secrets = options.model_copy(update={"secrets": None})
            self.host = admission.load_files(program.loaded, without_secrets, {}, reads_values=False)
            written = read_json(path) if path else None
        except (AdmissionError, CannotRunError) as error:
            yield Check("manifest", "failed", str(error), f"Correct the file. {_SEE_CHECK}")
            return
        manifest, failures = self.host.manifest, []
        if manifest is None and needs.tools:
            message = (
                f"There is no `{MANIFEST_FILE}`, so a run cannot call {listing(map(name_of, needs.tools))}."
            )
            failures.append(Check("manifest", "failed", message, "Run `touba bind`."))
        for problem in unmet_needs(written, needs):
            remedy = (
                "Run `touba bind`." if problem.code in _UNBOUND else f"Correct the manifest. {_SEE_CHECK}"
            )
            failures.append(Check("manifest", "failed", problem.message, remedy))
        activation = manifest.triggers.get(self._entry) if manifest else None
        if ref_kind(self._entry) == "trigger" and not (activation and activation.enabled):
            message = f"`{name_of(self._entry)}` is not enabled."
            failures.append(Check("manifest", "failed", message, REMEDIES["TriggerDisabled"]))
        yield from failures or [Check("manifest", "ok", self._shown(path) if path else "none is needed")]
        for ref in needs.tools:
            if path and manifest and ref in manifest.bindings:
                yield self._handler_check(ref, manifest.bindings[ref], path, written)
        interface_at = cache(lambda place: place.module(self._snapshot, self._root).interface)
        for ref, _, file in bound_scripts(self._snapshot, self._root, path, written) if path else ():
            script = typed_script(self._snapshot, self._root, file) if ref in needs.tools else None
            if script and (fault := script.fault(ref, interface_at(script.place))):
                message = f"{self._shown(file)}: {fault.message}"
                yield Check("handler", "failed", message, f"Update the handler. {fault.help or ''}".strip())
            if script and (flag := _STUB_FLAG.search(script.text)):
                message = f"`{name_of(ref)}` is still a stub, which makes no external write."
                yield Check("handler", "warning", message, f"Write the handler, and remove `{flag[0]}`.")
        for file in outdated_files(self._snapshot, self._root, [path] if path else []):
            exists = os.path.exists(file)
            message = f"{self._shown(file)} is {'out of date' if exists else 'missing'}."
            yield Check(
                "generated code", "warning" if exists else "failed", message, "Run `touba check --fix`."
            )

    def _handler_check(self, ref: str, binding: Binding, manifest: Path, written: object) -> Check:
        name, command, cwd = name_of(ref), binding.handler.command, binding.handler.cwd

        def failed(problem: str, remedy: str) -> Check:
            return Check("handler", "failed", f"`{name}` {problem}.", remedy)

        if binding.sandbox and binding.sandbox.required:
            remedy = REMEDIES[Handler.HandlerSandboxUnsupportedPlatform]
            return failed("requires a sandbox, which touba-lsp does not have", remedy)
        folder = self._root if cwd is None else path_from(manifest.parent, cwd)
        if not os.path.isdir(folder):
            remedy = "Correct the binding's `cwd`, which is relative to the manifest's folder."
            return failed(f"starts in {self._shown(folder)}, which is not a folder", remedy)
        # A run talks to the server itself, so the Python that the binding names need not exist.
        if imported := bridge_binding(written, ref, manifest.parent, self._root):
            return self._imported_check(imported)
        if (found := find_command(command)) is None:
            remedy = "Install it, or give its path as the binding's `command`."
            return failed(f"needs the command `{command}`, which is not on the PATH", remedy)
        if not os.path.isfile(executable := program_at(str(folder / found))):
            is_venv = ".venv" in Path(command).parts
            python = "py" if os.name == "nt" else "python3"
            remedy = f"Create the environment with `{python} -m venv .venv`" if is_venv else "Install it"
            shown = self._shown(path_from(folder, found))
            return failed(
                f"needs {shown}, which does not exist", f"{remedy}, or correct the binding's `command`."
            )
        if not os.access(executable, os.X_OK):
            remedy = f"Run `chmod +x {shlex.quote(os.path.normpath(executable))}`."
            return failed(f"needs {self._shown(path_from(folder, found))}, which is not executable", remedy)
        script = handler_file(written, ref, [manifest.parent, self._root])
        if not (script and script.is_certain) or script.written_at[-1] == "command":
            return Check("handler", "ok", f"`{name}` starts {self._shown(path_from(folder, found))}")
        # With no `cwd`, a handler starts in the project's root, which is the last of the places.
        if not (os.path.isfile(file := script.places[-1]) and os.access(file, os.R_OK)):
            remedy = "Restore the file, write a stub with `touba bind`, or correct the binding's `args`."
            return failed(f"needs {self._shown(file)}, which is missing or cannot be read", remedy)
        return Check("handler", "ok", f"`{name}` runs {self._shown(file)} with `{found}`")

    def _imported_check(self, binding: BridgeBinding) -> Check:
        name, ref = name_of(binding.ref), Ref.parse(binding.ref)
        if fault := binding.fault(self._snapshot, self._root, ref and self._tools.source_of(ref)):
            return Check(
                "handler", "failed", f"`{name}` cannot be called. {fault.message}", fault.help or _SEE_CHECK
            )
        if lack := binding.lack():
            return Check("handler", "failed", f"`{name}` {lack[0]}.", lack[1])
        return Check("handler", "ok", f"`{name}` {binding.description}")

    @cached_property
    def _tools(self) -> ProjectTools:
        return ProjectTools(self._snapshot, self._root)

    def _secret_checks(self, program: CompiledProgram, options: Options, needs: Needs) -> Iterator[Check]:
        path = options.secrets
        try:
            secrets = admission.load_files(
                program.loaded, Options(secrets=path), {}, reads_values=True
            ).secrets
            records = members_at(read_json(path), "secrets") if path else {}
        except (AdmissionError, CannotRunError) as error:
            yield Check("secret", "failed", str(error), "Correct the file that is named.")
            return
        self.host.secrets = secrets
        for handle in dict.fromkeys(handle for tool in needs.tools.values() for handle in tool.secrets):
            if not (reason := secrets.refusal(handle)):
                yield Check("secret", "ok", f"`{handle}` has a value")
                continue
            if path is None or reason == "profile_missing":
                remedy = f"Run `touba bind`, which adds it to the profile, and `touba secret set {handle}`."
            elif command := secrets.command_to_set(handle):
                remedy = f"Run `{command}`."
            elif reason == "unresolved":
                remedy = self._how_to_set(records[handle], path)
            else:
                remedy = REMEDIES[REFUSALS[reason][0]]
            yield Check("secret", "failed", f"`{handle}` {secrets.refusal_text(handle)}.", remedy)

    def _how_to_set(self, record: object, profile: Path) -> str:
        name, source = string_at(record, "name") or "", string_at(record, "source")
        # A value that was pasted in place of the name must not be repeated.
        if not is_handle(name):
            return f"Check its `name` in {self._shown(profile)}, which is a variable or a key, not the value."
        file = path_from(profile.parent, string_at(record, "path") or "")
        if source == "env":
            return f"Export `{name}` where the run is started."
        if source == "touba_store":
            return (
                f"Run `{shell_command(['touba', 'secret', 'set', name, '--store', os.path.normpath(file)])}`."
            )
        return f"Add a line `{name}=…` to {self._shown(file)}."

    def _decider_checks(
        self, program: CompiledProgram, options: Options, agents: list[str]
    ) -> Iterator[Check]:
        if options.provider:
            remedy = f"Correct the module, or `provider` in `{SETTINGS_FILE}`."
            message = f"{self._shown(options.provider)} loads"
            yield self._start("provider", Options(provider=options.provider), message, remedy)
        for model in dict.fromkeys(filter(None, [options.model, *options.agent_models.values()])):
            remedy = f"Supply that where the run is started, or name another model in `{SETTINGS_FILE}`."
            # Only a definite no from its server refuses a run, so this does not say that it can be reached.
            yield self._start(
                "model", Options(model=model), f"`{model}` has its package and its settings", remedy
            )
        if options.provider or options.model:
            return
        remedy = (
            f'In `{SETTINGS_FILE}`, add a line such as `"model": "openai:gpt-6.1-terra"`, or a `provider`.'
        )
        for agent in program.loaded.document.definitions.agents:
            if agent.id not in agents or agent.id in options.agent_models:
                continue
            if len(agent.uses) == 1:
                message = f"`{agent.name}` has no model, so it always calls `{name_of(agent.uses[0])}`."
                yield Check("model", "warning", message, remedy)
            else:
                yield Check("model", "failed", f"Nothing can decide for `{agent.name}`.", remedy)

    def _approval_checks(self, program: CompiledProgram, options: Options) -> Iterator[Check]:
        if path := options.approval_host:
            remedy = f"Correct the module, or `approval_host` in `{SETTINGS_FILE}`."
            yield self._start(
                "approval host", Options(approval_host=path), f"{self._shown(path)} loads", remedy
            )
        for lack in admission.lacks(program.loaded, self._entry, options, self.host):
            if lack.kind == "approval_host":
                remedy = f"Name its module as `approval_host` in `{SETTINGS_FILE}`."
                yield Check("approval host", "failed", lack.message, remedy)

    def _start(self, name: str, options: Options, message: str, remedy: str) -> Check:
        """Starts and ends one module or model as a run does. Nothing is asked to decide or to approve."""

        async def start() -> None:
            async with AsyncExitStack() as stack:
                await admission.start_modules(Host(self.host.secrets), options, stack)

        try:
            asyncio.run(start())
        except AdmissionError as error:
            return Check(name, "failed", error.message, remedy)
        return Check(name, "ok", message)

    def _state_check(self) -> Check:
        folder = Store(self._journals).folder
        nearest = next(one for one in (folder, *folder.parents) if os.path.lexists(one))
        try:
            with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
                trial.write(b"\0")
        except OSError as error:
            message = f"Runs cannot be kept in {self._shown(folder)}: {error.strerror}."
            return Check("state", "failed", message, f"Make {nearest} a folder that you can write to.")
        return Check("state", "ok", f"runs can be kept in {self._shown(folder)}")
