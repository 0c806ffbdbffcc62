"""Reads a project as it was at a git ref, without changing the work tree or the repository."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from touba_core.base import processes
from touba_core.base.diagnostic import shortened
from touba_core.project.disk import Disk, DiskEntry, Unreadable, _Stamp, is_searched, real_path

_TIMEOUT_SECONDS = 60
_SUFFIXES = (".tb", ".json")
# A hook sets these for its own repository, and they would win over the folder that is asked about.
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# Besides the loose refs. `config` names the branch that `@{upstream}` stands for.
_WATCHED_FILES = (
    "HEAD", "FETCH_HEAD", "ORIG_HEAD", "MERGE_HEAD", "packed-refs", "reftable/tables.list",
    "config", "info/exclude",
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
    """The commit that a ref names now."""

    def __init__(self, repository: Repository, ref: str) -> None:
        self.ref, self.root = ref, repository.root
        unknown = f"`{shortened(ref, 100)}` names no commit of the repository at {self.root}."
        if ref.startswith(("-", "^")) or not ref.isprintable() or not ref.strip():
            raise GitError(unknown)
        # In two steps, since a suffix would become part of the pattern in `:/text`.
        named = _output(self.root, unknown, "rev-parse", "--verify", "--quiet", ref).decode().strip()
        found = _output(self.root, unknown, "rev-parse", "--verify", "--quiet", f"{named}^{{commit}}")
        self.commit = found.decode().strip()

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
        under = (path for path in self.blobs if path.suffix == ".tb" and path.is_relative_to(place))
        return [path for path in under if all(map(is_searched, path.relative_to(place).parts))]

    def follows(self, path: Path) -> bool:
        """Whether git would track a file: it is not ignored, outside the repository or in a submodule."""
        if path in self.blobs:
            return True
        if not path.is_relative_to(self.root):
            return False
        status, _, _ = _git(self.root, "check-ignore", "--quiet", "--", str(path))
        return status == 1

    def text(self, path: Path) -> str | Unreadable:
        if path not in self.blobs:
            return Unreadable(path, "no such file or directory")
        try:
            return self._content(path).decode("utf-8-sig")
        except UnicodeDecodeError:
            return Unreadable(path, "it is not UTF-8 text")

    def disk(self) -> Disk:
        return _CommittedDisk(self)

    @cached_property
    def _targets(self) -> dict[Path, Path]:
        """Where each source, JSON file and link led at the commit."""
        then = {path: path for path in self.blobs if path.suffix in _SUFFIXES}
        for link, blob in self._of_mode("120").items():
            then[link] = real_path(link.parent / os.fsdecode(self._read("cat-file", "blob", blob)))
        return then

    @cached_property
    def _listing(self) -> list[str]:
        return os.fsdecode(self._read("ls-tree", "-r", "-z", "--full-tree", self.commit)).split("\0")

    def _of_mode(self, mode: str) -> dict[Path, str]:
        rows = (row.partition("\t") for row in self._listing if row.startswith(mode))
        return {self.root / name: facts.split()[2] for facts, _, name in rows}

    def _content(self, path: Path) -> bytes:
        blob = self.blobs[path]
        # Most files have not changed, and a digest costs far less than a process.
        with suppress(OSError):
            data = path.read_bytes() if path.is_file() else b""
            digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(data) + data)
            if digest.hexdigest() == blob:
                return data
        return self._read("cat-file", "blob", blob)

    def _read(self, *arguments: str) -> bytes:
        return _output(self.root, f"`{shortened(self.ref, 100)}` cannot be read.", *arguments)


class _CommittedEntry(DiskEntry):
    def __init__(self, path: Path, revision: Revision) -> None:
        self.path, self._revision = path, revision
        self.stamp = _Stamp(0o100644, 0, 0, 0, 0) if self.real in revision.blobs else None

    @cached_property
    def text(self) -> str | Unreadable:
        return self._revision.text(self.real)


class _CommittedDisk(Disk):
    """The files at a commit. Those that git would not track, such as installed packages, come from disk."""

    def __init__(self, revision: Revision) -> None:
        super().__init__()
        self._revision = revision

    def __getitem__(self, path: Path) -> DiskEntry:
        if path not in self._entries and path.suffix in _SUFFIXES:
            real = real_path(path)
            if not os.path.exists(real) or self._revision.follows(real):
                self._entries[path] = _CommittedEntry(path, self._revision)
        return super().__getitem__(path)
