"""The open documents, their URIs and positions as the client writes them, and changes on disk."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from lsprotocol import types
from pygls.uris import to_fs_path

from touba_core.base.cooperative import checkpoint
from touba_core.base.paths import MAY_IGNORE_CASE, differ_only_in_case
from touba_core.base.polling import PollingPace
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.project.disk import file_of, is_json, real_path
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.project.workspace import Workspace
from touba_core.syntax.source_file import SourceFile
from touba_lsp.columns import Columns
from touba_lsp.long_requests import between_messages


@lru_cache(maxsize=256)
def path_of(uri: str) -> Path:
    """Normalises a URI to a path. A URI that is not a file gets a relative path, which is never read."""
    try:
        path = to_fs_path(uri.replace("file://localhost/", "file:///", 1))
    except ValueError:
        path = None
    return Path(path) if path and "\0" not in path else Path(quote(uri, safe=":", errors="surrogatepass"))


def _real(path: Path) -> Path:
    return real_path(path) if path.is_absolute() else path


@dataclass(eq=False)
class Document:
    # The URI as the client spelt it.
    uri: str
    path: Path
    version: int
    file: SourceFile
    # The offsets that the last edit wrote or touched. A request for completion there clears them.
    just_typed: range = range(0)


@dataclass(frozen=True)
class View:
    """A document in one snapshot, which is what a request works on."""

    uri: str
    path: Path
    snapshot: Snapshot
    documents: Documents

    def at(self, position: types.Position) -> FileOffset:
        return FileOffset(self.path, self.documents.columns.offset(self.snapshot.source(self.path), position))

    def span(self, at: types.Range) -> FileSpan:
        start, end = sorted([self.at(at.start).offset, self.at(at.end).offset])
        return FileSpan(self.path, start, end)

    def range(self, span: FileSpan) -> types.Range:
        checkpoint()
        return self.documents.columns.range(self.snapshot.source(span.path), span.start, span.end)

    def location(self, span: FileSpan) -> types.Location:
        return types.Location(self.uri_of(span.path), self.range(span))

    def uri_of(self, path: Path) -> str:
        checkpoint()
        return self.uri if path == self.path else self.documents.uri_of(path)


class Documents:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # By text, since on Windows two `Path`s that differ in case are equal, and a client may open both.
        self._open: dict[str, Document] = {}
        self._folders: list[tuple[Path, Path]] = []
        # A program is immutable, so its AIR can be compiled later, when a request needs it.
        self._last_good: dict[Path, Program] = {}
        self.columns = Columns()

    def __iter__(self) -> Iterator[Document]:
        return iter(self._open.values())

    @property
    def snapshot(self) -> Snapshot:
        return self._workspace.snapshot

    @property
    def folders(self) -> list[Path]:
        """The real paths of the workspace's folders."""
        return [real for real, _ in self._folders]

    def find(self, uri: str) -> Document | None:
        return self._open.get(str(path_of(uri)))

    def set_folders(self, uris: Sequence[str]) -> None:
        folders = [path for path in map(path_of, uris) if path.is_absolute()]
        self._folders = [(real_path(folder), folder) for folder in folders]
        scratch = self._folders[0][0] if folders else None
        self._workspace.set_scratch_folder(
            scratch / "src" if scratch and (scratch / "src").is_dir() else scratch
        )

    def open(self, item: types.TextDocumentItem) -> Document:
        key = path_of(item.uri)
        path = _real(key)
        # The core recognises JSON by its suffix, which an untitled buffer may lack.
        if item.language_id in ("json", "jsonc") and not is_json(path):
            path = Path(f"{path}.json")
        document = self._open[str(key)] = Document(item.uri, path, item.version, file_of(path, item.text))
        self._workspace.set_buffer(document.path, document.file)
        return document

    def change(self, document: Document, params: types.DidChangeTextDocumentParams) -> None:
        file = document.file
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = (self.columns.offset(file, at) for at in (change.range.start, change.range.end))
                file = file.edited(min(start, end), max(start, end), change.text)
            else:
                start = end = 0
                file = file_of(document.path, change.text, file)
            document.just_typed = range(min(start, end), min(start, end) + len(change.text) + 1)
        document.file, document.version = file, params.text_document.version
        self._workspace.set_buffer(document.path, file)

    def close(self, document: Document) -> None:
        del self._open[str(path_of(document.uri))]
        self._last_good.pop(document.path, None)
        twin = next((other for other in self if other.path == document.path), None)
        if twin:
            self._workspace.set_buffer(twin.path, twin.file)
        else:
            self._workspace.close_buffer(document.path)

    def follow_changes_of_case(self) -> None:
        """Moves each buffer whose file has been renamed to another case. A client keeps the old URI."""
        for document in self if MAY_IGNORE_CASE else ():
            if differ_only_in_case(document.path, path := _real(document.path)):
                self._last_good.pop(document.path, None)
                self._workspace.close_buffer(document.path)
                document.path = path
                self._workspace.set_buffer(path, document.file)

    def view(self, uri: str) -> View | None:
        """Returns a view of a URI, or None if it is neither open nor a file."""
        workspace, document = self._workspace, self.find(uri)
        if document is None:
            path = path_of(uri)
            return View(uri, real_path(path), workspace.snapshot, self) if path.is_absolute() else None
        snapshot = workspace.snapshot
        # Through a symlink, one file can be open twice. Importers see the last edit; each sees its own text.
        if (edited_last := snapshot.files.buffers[document.path]) is not document.file:
            workspace.set_buffer(document.path, document.file)
            snapshot = workspace.snapshot
            workspace.set_buffer(document.path, edited_last)
        return View(document.uri, document.path, snapshot, self)

    def remember_if_valid(self, view: View) -> None:
        program = view.snapshot.program(view.path)
        if not program.errors:
            self._last_good[view.path] = program

    def last_good(self, view: View) -> Program | None:
        """Returns the current program if it has no errors, else the last one that had none."""
        self.remember_if_valid(view)
        return self._last_good.get(view.path)

    def view_of(self, path: Path) -> View:
        return View(self.uri_of(path), path, self.snapshot, self)

    def uri_of(self, path: Path) -> str:
        """Spells a path as the client does, so that it does not open a second copy through a symlink."""
        for document in self:
            if document.path == path:
                return document.uri
        return self.uri_in_folder(path)

    def uri_in_folder(self, path: Path) -> str:
        """Spells a path as the client spells the workspace folder that holds it."""
        for real, as_opened in self._folders:
            if path.is_relative_to(real):
                return (as_opened / path.relative_to(real)).as_uri()
        return path.as_uri()


WATCHER_REGISTRATION = types.Registration(
    "touba-files",
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
    types.DidChangeWatchedFilesRegistrationOptions(
        [types.FileSystemWatcher(f"**/{name}") for name in ("*.tb", "touba.*.json", "*.scenario.json")]
    ),
)

# Up to this many paths are checked before every reply, so that no reply is stale.
_FEW_PATHS = 200


class DiskWatch:
    """Notices changes on disk, whether or not the client reports them.

    It polls even if the client watches: clients miss renamed folders and files outside the window.
    """

    def __init__(self, workspace: Workspace, documents: Documents) -> None:
        self._workspace, self._documents = workspace, documents
        self.on_change: Callable[[], None] = lambda: None
        self._pace = PollingPace()
        self._poll: asyncio.Task[None] | None = None

    def refresh(self, reported_uris: Iterable[str] = ()) -> None:
        reported = [real_path(path) for path in map(path_of, reported_uris) if path.is_absolute()]
        if self._workspace.refresh(reported):
            self._documents.follow_changes_of_case()
            self.on_change()

    def refresh_if_cheap(self) -> None:
        if len(self._workspace.snapshot.files.disk) <= _FEW_PATHS:
            self.refresh()

    async def refresh_between_messages(self) -> None:
        disk = self._workspace.snapshot.files.disk
        if len(disk) <= _FEW_PATHS or await between_messages(lambda: bool(disk.changed_paths())):
            self.refresh()

    def poll(self) -> None:
        self._poll = asyncio.create_task(self._poll_once())

    async def _poll_once(self) -> None:
        started = time.monotonic()
        try:
            await self.refresh_between_messages()
        finally:
            pause = self._pace.pause_after(time.monotonic() - started)
            asyncio.get_running_loop().call_later(pause, self.poll)
