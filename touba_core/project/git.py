"""Reads a project as it was at a git ref, without changing the work tree or the repository."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from touba_core.base import processes
from touba_core.base.diagnostic import shortened
from touba_core.project.disk import (
    VENV_MARKER,
    Disk,
    DiskEntry,
    Files,
    Unreadable,
    _Stamp,
    file_of,
    is_searched,
    real_path,
)
from touba_core.syntax.source_file import SourceFile

_TIMEOUT_SECONDS = 60
_SUFFIXES = (".tb", ".json")
# A hook sets these for its own repository, and they would win over the folder that is asked about.
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# Besides the loose refs. `config` names the branch that `@{upstream}` stands for.
_WATCHED_FILES = (
    "HEAD", "FETCH_HEAD", "ORIG_HEAD", "MERGE_HEAD", "packed-refs", "reftable/tables.list",
    "config", "info/exclude", "shallow",
)  # fmt: skip


class GitError(Exception):
    """A failure to read from git. The message says what could not be read, and why."""


def _git(folder: Path, *arguments: str) -> tuple[int, bytes, bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    try:
        return processes.run(
            ["git", "-C", str(folder), "-c", "core.fsmonitor=false", *arguments],
            inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"},
            _TIMEOUT_SECONDS,
        )
    except TimeoutError:
        raise GitError(f"git did not answer within {_TIMEOUT_SECONDS} seconds.") from None
    except OSError as error:
        raise GitError(f"git cannot be started: {error.strerror}.") from error


def _output(folder: Path, message: str, *arguments: str) -> bytes:
    status, output, errors = _git(folder, *arguments)
    if status:
        detail = errors.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise GitError(f"{message} git says: {detail}" if detail else message)
    return output


def _bytes_of(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else None
    return None


def possible_repositories(file: Path) -> list[Path]:
    """Each place where `git init` would put a repository that holds this file."""
    return [folder / ".git" for folder in file.parents if file.is_absolute()]


class Repository:
    """The git repository that contains a file or a folder."""

    def __init__(self, place: Path) -> None:
        self._folder = next(folder for folder in (place, *place.parents) if os.path.isdir(folder))
        self._error_message = f"{place} is in no git repository that can be read."
        self.root = self._path("--show-toplevel")

    def watched_files(self) -> list[Path]:
        """The files and folders of which one changes whenever any ref moves, or a file becomes ignored."""
        files: list[Path] = []
        # A linked work tree has its own HEAD, and shares the other refs.
        for store in dict.fromkeys([self._path("--absolute-git-dir"), self._path("--git-common-dir")]):
            files += (store / name for name in _WATCHED_FILES)
            # git writes a loose ref by renaming a file into its folder, which changes that folder.
            files += sorted(Path(folder) for folder, _, _ in os.walk(store / "refs"))
        inside = [one for one in (self._folder, *self._folder.parents) if one.is_relative_to(self.root)]
        files += (folder / ".gitignore" for folder in inside)
        return files + [folder / ".git" for folder in inside if folder != self.root]

    def _path(self, option: str) -> Path:
        found = _output(self._folder, self._error_message, "rev-parse", option)
        return real_path(self._folder / os.fsdecode(found).removesuffix("\n"))


class Revision:
    """The commit with which the work tree is compared: the merge base of a ref and `HEAD`.

    What the ref has gained since then is not this branch's doing, and merging will not undo it.
    """

    def __init__(self, repository: Repository, ref: str) -> None:
        self.ref, self.root = ref, repository.root
        unknown = f"`{shortened(ref, 100)}` names no commit of the repository at {self.root}."
        if ref.startswith(("-", "^")) or not ref.isprintable() or not ref.strip():
            raise GitError(unknown)
        # In two steps, since a suffix would become part of the pattern in `:/text`.
        named = _output(self.root, unknown, "rev-parse", "--verify", "--quiet", ref).decode().strip()
        found = _output(self.root, unknown, "rev-parse", "--verify", "--quiet", f"{named}^{{commit}}")
        # The commit that the ref itself names.
        self.tip = found.decode().strip()
        base = self.tip if ref == "HEAD" else self._merge_base()
        self.has_merge_base = bool(base)
        self.commit = base or self.tip
        self._followed: dict[Path, bool] = {}

    def _merge_base(self) -> str:
        # During a merge, the work tree already has the other side's changes.
        is_merging = _git(self.root, "rev-parse", "--verify", "--quiet", "MERGE_HEAD")[0] == 0
        heads = ["HEAD", "MERGE_HEAD"] if is_merging else ["HEAD"]
        return _git(self.root, "merge-base", self.tip, *heads)[1].decode().strip()

    @property
    def is_shallow(self) -> bool:
        return self._read("rev-parse", "--is-shallow-repository").strip() == b"true"

    def files_now(self, folders: Iterable[Path]) -> set[Path]:
        """The files in these folders of the work tree that git tracks or does not ignore."""
        within = (self.root if self.root.is_relative_to(folder) else folder for folder in folders)
        inside = [f":(literal){folder.as_posix()}" for folder in within if folder.is_relative_to(self.root)]
        if not inside:
            return set()
        listed = self._read("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *inside)
        found = {self.root / name for name in os.fsdecode(listed).split("\0") if name}
        self._followed |= dict.fromkeys(found, True)
        return found

    def moved_submodules(self, folder: Path) -> list[Path]:
        """The submodules in a folder that are checked out at another commit than they had."""
        return [
            path
            for path, commit in self._of_mode("160").items()
            if path.is_relative_to(folder)
            and os.path.lexists(path / ".git")
            and _git(path, "rev-parse", "HEAD")[1].decode().strip() != commit
        ]

    @cached_property
    def blobs(self) -> dict[Path, str]:
        return self._of_mode("100")

    def redirected_under(self, folder: Path) -> dict[Path, Path]:
        """Maps each path in or above a folder that a link has redirected since the commit to its target."""
        then = {
            path: target
            for path, target in self._targets.items()
            if path.is_relative_to(folder) or folder.is_relative_to(path)
        }
        now = {path: real_path(path) for path in then if os.path.exists(path)}
        return {path: target for path, target in now.items() if target != then[path]}

    def sources_under(self, place: Path) -> list[Path]:
        if place in self.blobs:
            return [place]
        under = (path for path in self.sources if path.is_relative_to(place))
        return [path for path in under if all(map(is_searched, path.relative_to(place).parts))]

    @cached_property
    def sources(self) -> list[Path]:
        return [path for path in self.blobs if path.suffix == ".tb"]

    def follows(self, path: Path) -> bool:
        """Whether git would track a file: it is not ignored, outside the repository or in a submodule."""
        if path in self.blobs or path in self.links:
            return True
        if path not in self._followed:
            self._followed[path] = (
                path.is_relative_to(self.root)
                and _git(self.root, "check-ignore", "--quiet", "--", str(path))[0] == 1
            )
        return self._followed[path]

    def real(self, path: Path) -> Path:
        """Resolves a path as it was at the commit. A link that has been added since leads nowhere."""
        found = Path(path.anchor)
        for part in path.parts[bool(path.anchor) :]:
            found = found.parent if part == ".." else found / part
            if found in self.links:
                found = self.links[found]
            elif os.path.islink(found) and not self.follows(found):
                found = real_path(found)
        return found

    @cached_property
    def links(self) -> dict[Path, Path]:
        """Where each symbolic link led at the commit."""
        return {
            link: real_path(link.parent / os.fsdecode(self._read("cat-file", "blob", blob)))
            for link, blob in self._of_mode("120").items()
        }

    @cached_property
    def folders(self) -> dict[Path, set[str]]:
        """The names in each folder at the commit."""
        found: dict[Path, set[str]] = {}
        for path in (*self.blobs, *self.links):
            while path != self.root and path.name not in found.setdefault(path.parent, set()):
                found[path.parent].add(path.name)
                path = path.parent
        return found

    def text(self, path: Path) -> str | Unreadable:
        if path not in self.blobs:
            return Unreadable(path, "no such file or directory")
        try:
            return self._content(path).decode("utf-8-sig")
        except UnicodeDecodeError:
            return Unreadable(path, "it is not UTF-8 text")

    def disk(self, like: Files) -> Disk:
        """The files at the commit. Those whose text is the same in `like` are not parsed again."""
        return _CommittedDisk(self, like)

    @cached_property
    def _targets(self) -> dict[Path, Path]:
        """Where each source, JSON file and link led at the commit."""
        return {path: path for path in self.blobs if path.suffix in _SUFFIXES} | self.links

    @cached_property
    def _listing(self) -> list[str]:
        return os.fsdecode(self._read("ls-tree", "-r", "-z", "--full-tree", self.commit)).split("\0")

    def _of_mode(self, mode: str) -> dict[Path, str]:
        rows = (row.partition("\t") for row in self._listing if row.startswith(mode))
        return {self.root / name: facts.split()[2] for facts, _, name in rows}

    def _content(self, path: Path) -> bytes:
        # Most files have not changed, and a digest costs far less than a process.
        data = _bytes_of(path) or b""
        blob = self._as_committed(path, data)
        return self._read("cat-file", "blob", self.blobs[path]) if blob is None else blob

    def _as_committed(self, path: Path, data: bytes) -> bytes | None:
        """The blob, if that is what `data` is. With `core.autocrlf`, git checks it out with CRLF."""
        forms = (data, data.replace(b"\r\n", b"\n"))
        return next((form for form in forms if self._is_blob(path, form)), None)

    def _is_blob(self, path: Path, data: bytes) -> bool:
        blob = self.blobs[path]
        digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(data) + data)
        return digest.hexdigest() == blob

    def differs(self, path: Path) -> bool:
        """Whether a file on disk is new, gone or edited. git may have given it other line endings."""
        data = _bytes_of(path)
        if data is None or path not in self.blobs:
            return data is not None or path in self.blobs
        return self._as_committed(path, data) is None

    def _read(self, *arguments: str) -> bytes:
        return _output(self.root, f"`{shortened(self.ref, 100)}` cannot be read.", *arguments)


class _CommittedEntry(DiskEntry):
    """A file at a commit, or a path at which it had none."""

    def __init__(self, path: Path, real: Path, revision: Revision, like: Files) -> None:
        self.path, self.real, self._revision, self._like = path, real, revision, like
        self.stamp = _Stamp(0o100644, 0, 0, 0, 0) if real in revision.blobs else None
        self._is_on_disk = os.path.lexists(path)

    def has_changed(self) -> bool:
        # What has appeared here may be ignored by git, and then counts as having been here all along.
        return self.stamp is None and os.path.lexists(self.path) != self._is_on_disk

    @cached_property
    def text(self) -> str | Unreadable:
        return self._revision.text(self.real)

    @cached_property
    def source(self) -> SourceFile | Unreadable:
        if not isinstance(self.text, str):
            return self.text
        is_same = self._like.text(self.real) == self.text
        shared = self._like.source(self.real) if is_same else None
        # A buffer may begin with a byte order mark, which would shift every place.
        return (
            shared
            if isinstance(shared, SourceFile) and shared.text == self.text
            else file_of(self.path, self.text)
        )


class _CommittedFolder(DiskEntry):
    """A folder with the names that it had at a commit as well as those that it has now."""

    def __init__(self, path: Path, committed: Iterable[str]) -> None:
        super().__init__(path)
        self._committed = committed

    @cached_property
    def names(self) -> list[str]:
        return sorted({*DiskEntry(self.path).names, *self._committed})


class _CommittedDisk(Disk):
    """The files at a commit. Those that git would not track, such as installed packages, come from disk."""

    def __init__(self, revision: Revision, like: Files) -> None:
        super().__init__()
        self._revision, self._like = revision, like

    def __getitem__(self, path: Path) -> DiskEntry:
        revision = self._revision
        if path not in self._entries:
            real = revision.real(path)
            if real in revision.folders:
                self._entries[path] = _CommittedFolder(path, revision.folders[real])
            elif not os.path.isdir(real) and (not os.path.exists(real) or revision.follows(real)):
                self._entries[path] = _CommittedEntry(path, real, revision, self._like)
        return super().__getitem__(path)

    def sources_in(self, folder: Path) -> set[Path]:
        return {path for path in super().sources_in(folder) if self[path].is_file}

    def _search(self, root: Path, suffix: str, found: list[Path]) -> str | None:
        on_disk: list[Path] = []
        excess = super()._search(root, suffix, on_disk)
        folders = [root]
        for folder in folders:
            names = self._revision.folders.get(folder, set())
            for path in (
                folder / name for name in sorted(names) if is_searched(name) and VENV_MARKER not in names
            ):
                if path in self._revision.folders:
                    folders.append(path)
                elif path.name.endswith(suffix):
                    on_disk.append(self[path].real)
        found += (path for path in dict.fromkeys(on_disk) if self[path].is_file)
        return excess
