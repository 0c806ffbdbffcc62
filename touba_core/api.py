"""The public Python API: compile a Touba program, run it, and answer what it waits for.

Nothing here prints, exits or installs a signal handler. Many runs may go on at once, in threads or on
one event loop. A run that fails or is refused is returned as a `Run`. Exceptions are for a program that does
not compile, and for arguments that are mistakes in the calling code.
"""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent import futures
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from touba_core.manifest.base_models import RunLimits
from touba_core.project.disk import real_path
from touba_core.project.host_files import host_root
from touba_core.project.layout import LookupOptions as LookupOptions
from touba_core.project.layout import Package
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.project.workspace import Workspace
from touba_core.runner import history, run_lookup
from touba_core.runner import runs as runner
from touba_core.runner.errors import InputError
from touba_core.runner.history import Store
from touba_core.runner.programs import (
    CompiledProgram,
    CompileError,
    Diagnostic,
    compile_file,
    diagnostics_of,
    is_source,
    readable_program,
    warnings_of,
)
from touba_core.runner.runs import Controls, ExpectedRun, Options, WriteOutcome, refused
from touba_core.runner.settings import read_settings_file
from touba_core.runner.setup import state_root
from touba_core.runner.types import (
    Admission,
    AdmissionError,
    Cancellation,
    Failure,
    Object,
    Outcome,
    Traceback,
    Value,
    Wait,
    Write,
)
from touba_core.runtime.functions import ToolContext, ToolError, release_writes_of_closed_loops

__all__ = [
    "Cancellation",
    "CompileError",
    "Diagnostic",
    "Failure",
    "Program",
    "Run",
    "RunSummary",
    "Settings",
    "ToolContext",
    "ToolError",
    "Traceback",
    "Wait",
    "Write",
    "WriteOutcome",
    "aresume",
    "aretry",
    "arun",
    "cancel",
    "check",
    "compile",
    "resume",
    "retry",
    "run",
    "runs",
]

StrPath = str | os.PathLike[str]
# A project's folder. The command line passes a store that it has already found.
Project = StrPath | Store | None

_T = TypeVar("_T")
_FILE_SETTINGS = ("manifest", "secrets", "resource_bindings", "approval_host")
# The runtime records these itself, and refuses a resume that contradicts them.
_RECORDED_OPTIONS = {"function_tools", "function_provider", "model_server", "agent_model_servers"}

# The stores in which this process has started runs, by folder, so that it can find those runs from anywhere.
_used_stores: dict[Path, Store] = {}


@dataclass(frozen=True)
class Program:
    """A compiled program. It never changes, so any number of runs and threads may share it."""

    # The source or AIR file.
    path: Path
    # The folder that has its host files, and the one whose `.touba` gets its journals. They rarely differ.
    root: Path
    state_root: Path
    compiled: CompiledProgram = field(repr=False)

    @property
    def air(self) -> str:
        return self.compiled.text


class Settings(TypedDict, total=False):
    """The keyword arguments that `run`, `resume` and `retry` share. None is the same as leaving one out."""

    # The journal keeps these, so a resume or a retry names only those that it changes.
    manifest: StrPath | None
    secrets: StrPath | None
    resource_bindings: StrPath | None
    approval_host: StrPath | None
    limits: Mapping[str, int] | None
    # Any other option of a run, such as `max_agent_steps`.
    options: Mapping[str, Any] | None
    # A model's name or the path of a provider module, which are kept, or a function, which is not.
    provider: str | os.PathLike[str] | Callable[..., Any] | None
    # These hold for one call.
    tools: Mapping[str, Callable[..., Any]] | None
    on_event: Callable[[Object], None] | None
    on_message: Callable[[str], None] | None
    on_traceback: Callable[[Traceback], None] | None
    show_tracebacks: bool | None
    cancellation: Cancellation | None
    # For front ends: the runtime's other hooks, such as one that answers waits as they come.
    controls: Controls | None


@dataclass(frozen=True)
class Run:
    """Where a run stands after one call of `run`, `resume`, `retry` or `cancel`."""

    id: str
    # These five are as in `touba-run-result-v1`.
    status: str
    reason: str
    result: Value = field(repr=False)
    messages: list[Object] = field(repr=False)
    trace: Object = field(repr=False)
    waits: list[Wait] = field(repr=False)
    failure: Failure | None
    # The external writes of the whole run, each of which was applied or has an unknown outcome.
    writes: list[Write] = field(repr=False)
    can_retry: bool
    # For front ends: all that the runtime returned.
    outcome: Outcome = field(repr=False)


@dataclass(frozen=True)
class RunSummary:
    """A stored run, as its journal describes it."""

    id: str
    entry: str
    # `waiting`, `running`, `interrupted`, or the status with which it ended.
    status: str
    reason: str | None
    started_at: str
    inputs: Value = field(repr=False)
    waits: list[Wait] = field(repr=False)
    writes: list[Write] = field(repr=False)
    can_retry: bool
    # It can be passed as `project`.
    store: Store = field(repr=False)


def compile(
    path: StrPath,
    *,
    source_roots: Iterable[StrPath] = (),
    module_sources: Iterable[StrPath] = (),
    packages: Iterable[Package] = (),
) -> Program:
    """Compiles a `.tb` file with all that it imports, or reads an AIR file. Raises `CompileError`."""
    snapshot, file = _snapshot(source_roots, module_sources, packages), real_path(Path(path))
    try:
        compiled = compile_file(snapshot, Path(path))
    except InputError as error:
        raise CompileError(str(error), [Diagnostic.unreadable(file, str(error))]) from error
    is_air = not is_source(file)
    roots = host_root(snapshot, file, is_air=is_air), state_root(snapshot, file, is_air=is_air)
    return Program(file, *roots, compiled)


def check(
    path: StrPath,
    *,
    source_roots: Iterable[StrPath] = (),
    module_sources: Iterable[StrPath] = (),
    packages: Iterable[Package] = (),
) -> list[Diagnostic]:
    """Lists the errors and warnings of a `.tb` file's program."""
    snapshot, file = _snapshot(source_roots, module_sources, packages), real_path(Path(path))
    try:
        program = readable_program(snapshot, file)
    except UnreadableError as error:
        return [Diagnostic.unreadable(file, str(error))]
    return diagnostics_of(snapshot, [*program.errors, *warnings_of(snapshot, program)])


async def arun(
    program: Program,
    *,
    entry: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    event: Mapping[str, Any] | None = None,
    rehearse: bool = False,
    run_id: str | None = None,
    project: Project = None,
    settings_file: StrPath | None = None,
    **settings: Unpack[Settings],
) -> Run:
    """Starts a run, and returns when it has ended or waits for an answer.

    `settings_file` is a `touba.settings.json`, from which it takes what the other arguments do not give.
    """
    if not isinstance(program, Program):
        raise TypeError("`program` must be what `api.compile` returns.")
    if event is not None and (entry is not None or inputs is not None):
        raise TypeError(
            "An `event` names its trigger and holds its values, so it takes no `entry` or `inputs`."
        )
    if run_id == "":
        raise ValueError("`run_id` is empty. Leave it out to get a new id.")
    if not isinstance(project, Store | None) and not os.path.isdir(project):
        raise NotADirectoryError(f"The project {os.fspath(project)} is not a folder.")
    store = project if isinstance(project, Store) else Store(real_path(Path(project or program.state_root)))
    options = Options(**{"folder": Path.cwd(), "rehearse": rehearse} | _options(settings))
    if settings_file is not None:
        options = _over_settings_file(options, Path(settings_file), program, settings.get("provider"))
    _used_stores[store.folder] = store
    asked = runner.Start(program.air, entry, _plain(inputs), _plain(event), program.path, run_id)
    return _run_of(await runner.start(store, asked, options, _controls(settings)))


async def aresume(
    run_id: str,
    answers: Mapping[str, Any] | None = None,
    *,
    project: Project = None,
    expected: ExpectedRun | None = None,
    **settings: Unpack[Settings],
) -> Run:
    """Continues a paused or interrupted run. `answers` are keyed by the id, or else the ref, of each wait."""
    changes, controls = Options(**_options(settings)), _controls(settings)
    if answers is not None:
        controls.answers = _plain(answers)
    try:
        store = _store_of(run_id, project)
        return _continued(store, await runner.resume(store, run_id, controls, changes, expected))
    except AdmissionError as error:
        return _run_of(refused(error, run_id))


async def aretry(
    run_id: str,
    write_outcomes: Mapping[str, WriteOutcome] | None = None,
    *,
    project: Project = None,
    generation: int | None = None,
    **settings: Unpack[Settings],
) -> Run:
    """Continues a failed run from the call that failed. `write_outcomes` are keyed by effect id."""
    changes, controls = Options(**_options(settings)), _controls(settings)
    for outcome in (write_outcomes or {}).values():
        # A truthy "not_applied" must never be taken to mean that money has moved.
        if not (isinstance(outcome, WriteOutcome) and isinstance(outcome.is_applied, bool)):
            raise TypeError(
                "Each write outcome must be `WriteOutcome(True, value)` or `WriteOutcome(False)`."
            )
    try:
        store = _store_of(run_id, project)
        retried = await runner.retry(store, run_id, controls, changes, write_outcomes, generation)
        return _continued(store, retried)
    except AdmissionError as error:
        return _run_of(refused(error, run_id))


def run(
    program: Program,
    *,
    entry: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    event: Mapping[str, Any] | None = None,
    rehearse: bool = False,
    run_id: str | None = None,
    project: Project = None,
    settings_file: StrPath | None = None,
    **settings: Unpack[Settings],
) -> Run:
    """Starts a run, and blocks until it has ended or waits for an answer."""
    asked: dict[str, Any] = {"entry": entry, "inputs": inputs, "event": event, "rehearse": rehearse}
    asked |= {"run_id": run_id, "project": project, "settings_file": settings_file}
    return _blocking(arun(program, **asked, **settings))


def resume(
    run_id: str,
    answers: Mapping[str, Any] | None = None,
    *,
    project: Project = None,
    expected: ExpectedRun | None = None,
    **settings: Unpack[Settings],
) -> Run:
    """Continues a paused or interrupted run, and blocks. See `aresume`."""
    return _blocking(aresume(run_id, answers, project=project, expected=expected, **settings))


def retry(
    run_id: str,
    write_outcomes: Mapping[str, WriteOutcome] | None = None,
    *,
    project: Project = None,
    generation: int | None = None,
    **settings: Unpack[Settings],
) -> Run:
    """Continues a failed run from the call that failed, and blocks. See `aretry`."""
    return _blocking(aretry(run_id, write_outcomes, project=project, generation=generation, **settings))


def cancel(run_id: str, *, project: Project = None) -> Run:
    """Ends a run that waits, was interrupted or could be retried. A running one needs its `cancellation`."""
    try:
        store = _store_of(run_id, project)
    except AdmissionError as error:
        return _run_of(refused(error, run_id))
    # It calls none of the application's functions, so a thread of its own lets a coroutine call it too.
    with futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: _continued(store, _blocking(runner.cancel(store, run_id)))).result()


def runs(project: Project = None) -> list[RunSummary]:
    """Lists a project's runs, finished ones too, oldest first. By default it is the nearest one with runs."""
    if project is None:
        stores = run_lookup.nearest_stores()
    elif isinstance(project, Store):
        stores = [project]
    elif os.path.isdir(project):
        stores = [Store(real_path(Path(project)))]
    else:
        raise NotADirectoryError(f"The project {os.fspath(project)} is not a folder.")
    return [
        RunSummary(
            id=listed.run_id,
            entry=listed.entry_ref,
            status=history.status_of(store, listed),
            reason=listed.reason,
            started_at=listed.started_at,
            inputs=listed.inputs,
            waits=listed.waits,
            writes=listed.writes,
            can_retry=listed.can_retry,
            store=store,
        )
        for store in stores
        for listed in store.runs()
    ]


def _snapshot(roots: Iterable[StrPath], sources: Iterable[StrPath], packages: Iterable[Package]) -> Snapshot:
    if isinstance(roots, str) or isinstance(sources, str):
        raise TypeError("`source_roots` and `module_sources` are lists of paths.")
    real_roots, real_sources = (tuple(real_path(Path(one)) for one in paths) for paths in (roots, sources))
    return Workspace(LookupOptions(real_roots, real_sources, tuple(packages))).snapshot


def _plain(given: Any) -> Any:
    """Copies a mapping to a `dict`. Anything else is left for admission to refuse."""
    return dict(given) if isinstance(given, Mapping) else given


def _options(settings: Settings) -> dict[str, Any]:
    """Validates the settings that a journal keeps, and returns those that were given, by key of `Options`."""
    if unknown := settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"There is no keyword argument `{min(unknown)}`.")
    named: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    if not all(isinstance(named.get(key, {}), Mapping) for key in ("limits", "options")):
        raise TypeError("`limits` and `options` must be mappings.")
    if recorded := _RECORDED_OPTIONS.intersection(named.get("options", ())):
        raise ValueError(f"There is no option `{min(recorded)}`.")
    given = {**named.get("options", {}), **{key: named[key] for key in _FILE_SETTINGS if key in named}}
    if "limits" in named:
        if unknown := named["limits"].keys() - RunLimits.model_fields.keys():
            raise ValueError(f"There is no limit `{min(unknown)}`.")
        given["limits"] = dict(named["limits"])
    provider = named.get("provider")
    if isinstance(provider, os.PathLike):
        given |= {"provider": provider, "model": None}
    elif isinstance(provider, str) and provider.strip():
        given |= {"provider": None, "model": provider}
    elif provider is not None and not callable(provider):
        raise TypeError("`provider` must be a function, a model's name, or the `Path` of a provider module.")
    checked = Options(**given)
    values = {key: getattr(checked, key) for key in given}
    return {key: value.absolute() if isinstance(value, Path) else value for key, value in values.items()}


def _over_settings_file(given: Options, path: Path, program: Program, provider: object) -> Options:
    """Takes from a settings file what the caller has not given. Raises `ValueError` if it cannot be used."""
    agents, file = program.compiled.agents, real_path(path.parent) / path.name
    try:
        settings = read_settings_file(_snapshot((), (), ()), file, agents)
    except InputError as error:
        raise ValueError(str(error)) from None
    has_decider = provider or given.provider or given.model
    defaults = settings.options({}, [] if has_decider else agents, is_rehearsal=given.rehearse)
    return Options(**defaults).updated(given)


def _controls(settings: Settings) -> Controls:
    provider, tools = settings.get("provider"), settings.get("tools")
    if tools is not None and not (isinstance(tools, Mapping) and all(map(callable, tools.values()))):
        raise TypeError("`tools` must map the name or ref of each tool to a function.")
    if not isinstance(settings.get("cancellation"), Cancellation | None):
        raise TypeError("`cancellation` must be an `api.Cancellation`.")
    for callback in (settings.get("on_event"), settings.get("on_message"), settings.get("on_traceback")):
        if callback is not None and (not callable(callback) or inspect.iscoroutinefunction(callback)):
            raise TypeError(
                "`on_event`, `on_message` and `on_traceback` must be plain functions, not coroutines."
            )
    # A truthy "false" from the environment must not put a secret's traceback in a log.
    if not isinstance(settings.get("show_tracebacks"), bool | None):
        raise TypeError("`show_tracebacks` must be `True` or `False`.")
    given: dict[str, Any] = {
        "tool_functions": _plain(tools),
        "provider_function": provider if callable(provider) else None,
        **{
            key: settings.get(key)
            for key in ("on_event", "on_message", "on_traceback", "show_tracebacks", "cancellation")
        },
    }
    changes = {key: value for key, value in given.items() if value is not None}
    return replace(settings.get("controls") or Controls(), **changes)


def _store_of(run_id: str, project: Project) -> Store:
    if isinstance(project, Store):
        return project
    if project is not None:
        return run_lookup.store_holding(run_id, run_lookup.stores_in_reach(Path(project)))
    return run_lookup.store_holding(run_id, run_lookup.stores_in_reach(), [*_used_stores.values()])


def _continued(store: Store, outcome: Outcome) -> Run:
    """Builds the result of a resume, a retry or a cancellation."""
    # A busy run has its writes so far, since an empty list would say that no money has moved.
    if outcome.reason == Admission.HumanApprovalCheckpointBusy and (listed := store.find(outcome.run_id)):
        return replace(_run_of(outcome), writes=listed.writes)
    return _run_of(outcome)


def _run_of(outcome: Outcome) -> Run:
    return Run(
        id=outcome.run_id,
        status=outcome.status,
        reason=outcome.reason,
        result=outcome.result["result"],
        messages=outcome.result["messages"],
        trace=outcome.result["trace"],
        waits=outcome.waits,
        failure=outcome.failure,
        writes=outcome.writes,
        can_retry=outcome.can_retry,
        outcome=outcome,
    )


def _blocking(work: Coroutine[Any, Any, _T]) -> _T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        work.close()
        raise RuntimeError(
            "This call would block the event loop. Await `arun`, `aresume` or `aretry` instead."
        )
    # `asyncio.run` and `Runner.run` would install a SIGINT handler, and the first sets the thread's loop too.
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.get_loop().run_until_complete(work)
    finally:
        release_writes_of_closed_loops()
