"""What a long-lived front end keeps between run commands. It is light enough for the server's start-up."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from touba_core.project.snapshot import Snapshot
from touba_core.runner.hosting.listing import Listing, OpenRun
from touba_core.syntax.source_file import SourceFile

if TYPE_CHECKING:
    from touba_core.runner.programs import CompiledProgram
    from touba_core.runtime.options import Options

T = TypeVar("T")
# A project's root and a run's id.
RunKey = tuple[Path, str]
# Files as they were at some moment.
FileVersions = Mapping[Path, SourceFile]

_MAX_RECENT_RUNS = 8


def file_versions(snapshot: Snapshot, paths: Iterable[Path]) -> FileVersions:
    """Returns those of the files that can be read."""
    files = {path: snapshot.files.source(path) for path in paths}
    return {path: file for path, file in files.items() if isinstance(file, SourceFile)}


def are_current(snapshot: Snapshot, versions: FileVersions) -> bool:
    now = file_versions(snapshot, versions)
    return all(
        path in now and (now[path] is file or now[path].text == file.text) for path, file in versions.items()
    )


class HostSettings(Protocol):
    """The user's defaults for what a command does not name."""

    is_trusted: bool
    shows_tracebacks: bool

    @property
    def approval_host(self) -> str | None: ...

    def deciders(self) -> dict[str, str]:
        """Returns a `provider`, a `model` or neither."""


class RecentStart(NamedTuple):
    """How a run began. A run that leaves no journal can be saved as a scenario only from this."""

    source: Path
    air: CompiledProgram
    entry: str
    # The inputs, or the event.
    given: object
    options: Options
    failure: str | None
    started_at: str


class RunHost:
    """The caches, the listings of runs and the background thread that all of a front end's runs share."""

    def __init__(self, settings: HostSettings) -> None:
        self.settings = settings
        self.is_leaving = False
        # The AIR and the sources of each run that began here and can still go on.
        self.open_programs: dict[RunKey, tuple[CompiledProgram, FileVersions]] = {}
        # A run that leaves no journal has its AIR nowhere else.
        self.recent_airs: dict[RunKey, CompiledProgram] = {}
        # Only for runs whose inputs hold no secret's value.
        self.recent_starts: dict[RunKey, RecentStart] = {}
        # The inputs of the last check for missing secrets, and its messages.
        self.secrets_check: tuple[object, asyncio.Task[list[str]]] | None = None
        self._listings: dict[Path, Listing] = {}
        self._thread = ThreadPoolExecutor(1)

    async def in_thread(self, work: Callable[[], T]) -> T:
        """Does slow work, such as compiling or importing. It must touch nothing that a request changes."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def remember_air(self, run: RunKey, air: CompiledProgram) -> None:
        self.recent_airs = dict([*self.recent_airs.items(), (run, air)][-_MAX_RECENT_RUNS:])

    def remember_start(self, run: RunKey, start: RecentStart) -> None:
        self.recent_starts = dict([*self.recent_starts.items(), (run, start)][-_MAX_RECENT_RUNS:])

    def listing(self, root: Path) -> Listing:
        """Returns a project's listing of runs, which is polled from the first call on."""
        if root not in self._listings:
            self._listings[root] = Listing(root, lambda runs: self.runs_changed(root, runs))
        return self._listings[root]

    def runs_changed(self, root: Path, open_runs: list[OpenRun]) -> None:
        """A hook that is called when any process has changed a project's open runs."""
