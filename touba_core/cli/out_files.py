"""Files that a flag asks for. Each is tried before the work starts, so that no result is lost."""

from __future__ import annotations

import errno
import os
import re
import tempfile
from pathlib import Path

from touba_core.cli.json_text import InputError
from touba_core.cli.programs import is_source
from touba_core.manifest.kinds import json_kind
from touba_core.project.disk import real_path
from touba_core.project.saving import replace_file

_HEAD_BYTES = 65536
# Handlers, providers and dotenv files. The last are in no repository, so nothing could bring them back.
_HOST_NAME = re.compile(r".*\.(py|[cm]?js|env)|\.env\..*", re.IGNORECASE)


def is_stream(path: Path) -> bool:
    """Such as a pipe or `/dev/stderr`, which must be written to and never replaced."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or os.path.abspath(path).startswith(("/dev/std", "/dev/fd/"))


def check_writable(path: Path, flag: str) -> None:
    try:
        if os.path.isdir(path):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if is_stream(path):
            return
        if os.path.exists(path) and _is_precious(path):
            raise InputError(f"{flag} would overwrite {path}, which is a program or one of its host's files.")
        _try_folder_of(real_path(path))
    except OSError as error:
        raise InputError(f"{flag}: {path} cannot be written: {error.strerror}.") from error


def _try_folder_of(target: Path) -> None:
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    with tempfile.TemporaryDirectory(dir=folder, prefix=".touba-") as trial:
        # The name itself may be too long for the file system.
        Path(trial, target.name).touch()


def _is_precious(path: Path) -> bool:
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES).decode(errors="replace")
    if is_source(path) or _HOST_NAME.fullmatch(real_path(path).name) or '"store_version"' in head:
        return True
    return json_kind(path.name, head) not in (None, "trace")


def write_file(path: Path, text: str) -> None:
    if is_stream(path):
        with open(path, "ab") as stream:
            stream.write(text.encode())
    else:
        replace_file(path, text.encode())


def write_private_file(path: Path, text: str) -> None:
    """Only its owner can read it, from its first byte on, whatever stood in its place."""
    if is_stream(path):
        write_file(path, text)
        return
    target = real_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".touba-") as folder:
        draft = Path(folder, "draft")
        replace_file(draft, text.encode())
        draft.chmod(0o600)
        os.replace(draft, target)
