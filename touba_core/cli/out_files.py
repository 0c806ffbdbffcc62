"""Output files that a flag names. Each is checked before the work starts, so that no result is lost."""

from __future__ import annotations

import errno
import os
import re
from pathlib import Path
from typing import Literal

import click

from touba_core.manifest.file_kinds import SCRIPT, json_kind
from touba_core.project.atomic_writes import replace_file, replace_private_file
from touba_core.project.disk import real_path
from touba_core.runner.errors import InputError
from touba_core.runner.programs import is_source

# What a flag writes. It may replace an earlier file of its own kind, and none of Touba's other files.
Output = Literal["report", "air", "checkpoint", "ledger"]

_HEAD_BYTES = 65536
_SQLITE = b"SQLite format 3\0"
# Dotenv files are in no repository, so nothing could bring them back.
_DOTENV_NAME = re.compile(r".*\.env|\.env\..*", re.IGNORECASE)
# One such line is enough, since other tools' dotenv files have lines that we cannot read.
_ASSIGNMENT = re.compile(r"^[ \t]*(export[ \t]+)?[A-Za-z_]\w*[ \t]*=", re.MULTILINE)
_STORE = re.compile(r'"store_version"\s*:\s*"')
_CHECKPOINT = re.compile(r'\s*\{\s*"checkpoint_schema_version"')
# A journal or its lock, or one of the files that SQLite keeps beside a database.
_STATE_NAME = re.compile(r".*\.(sqlite(-wal|-shm|-journal)?|lock)")


def is_stream(path: Path) -> bool:
    """Whether a path is a stream, such as a pipe or `/dev/stderr`, which is written to and never replaced."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or os.path.abspath(path).startswith(("/dev/std", "/dev/fd/"))


def is_same_file(one: Path, other: Path) -> bool:
    """Whether two paths lead to one file, even through a link or where the file system ignores case."""
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return "\0" not in f"{one}{other}" and real_path(one) == real_path(other)


def check_writable(path: Path, flag: str, output: Output = "report") -> None:
    """Raises `InputError` if the file cannot be written, or if writing it would destroy something."""
    try:
        if os.path.isdir(path):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if is_stream(path):
            return
        if what := _protected_as(path, output):
            raise InputError(f"{flag} would overwrite {path}, which is {what}.")
        _try_folder_of(real_path(path))
    except OSError as error:
        raise InputError(f"{flag}: {path} cannot be written: {error.strerror}.") from error


def _try_folder_of(target: Path) -> None:
    # Imported here because a run that writes no file should not pay for loading it.
    import tempfile

    folder = next(parent for parent in target.parents if os.path.exists(parent))
    with tempfile.TemporaryDirectory(dir=folder, prefix=".touba-", ignore_cleanup_errors=True) as trial:
        # The name itself may be too long for the file system.
        Path(trial, target.name).touch()


def _protected_as(path: Path, output: Output) -> str | None:
    """Says what a file is if it must not be overwritten, going by its place and its content."""
    target = real_path(path)
    if _is_run_state(target, output):
        return "among the journals and ledgers of runs"
    context = click.get_current_context(silent=True)
    interfaces = context and context.params.get("package_interfaces")
    if interfaces and is_same_file(interfaces, target):
        return "the file of --package-interfaces"
    if not os.path.exists(target):
        return None
    with open(target, "rb") as file:
        start = file.read(_HEAD_BYTES)
    if start.startswith(_SQLITE):
        return None if output == "ledger" else "a database, such as a run's journal or a ledger"
    head, names = start.decode("utf-8-sig", errors="replace"), (path.name, target.name)
    if any(map(_DOTENV_NAME.fullmatch, names)) or _STORE.search(head) or _ASSIGNMENT.search(head):
        return "a file of secrets"
    if _CHECKPOINT.match(head):
        return None if output == "checkpoint" else "a checkpoint"
    is_script = head.startswith("#!") or any(SCRIPT.fullmatch(name.lower()) for name in names)
    kinds = {json_kind(name, head) for name in names} - {None, "trace", output}
    if is_source(path) or is_source(target) or is_script or kinds:
        return "a program or one of its host's files"
    return None


def _is_run_state(target: Path, output: Output) -> bool:
    # A file that does not exist yet counts too, since a run may be about to make it.
    folder = target.parent
    if folder.parts[-3:] == (".touba", "state", "runs"):
        return True
    is_default_ledger = folder.name == ".touba" and target.name.startswith("triggers.sqlite")
    if is_default_ledger:
        return output != "ledger" or target.suffix != ".sqlite"
    return folder.suffix == ".runs" and bool(_STATE_NAME.fullmatch(target.name))


def write_file(path: Path, text: str) -> None:
    if is_stream(path):
        with open(path, "ab") as stream:
            stream.write(text.encode())
    else:
        replace_file(path, text.encode())


def write_private_file(path: Path, text: str) -> None:
    """Writes a file that only its owner can read at any moment, whatever file it replaces."""
    if is_stream(path):
        write_file(path, text)
        return
    target = real_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    replace_private_file(target, text.encode())
