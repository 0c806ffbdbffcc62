"""Finds programs, and on Windows turns a command that may have been written on Linux into one that starts."""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

SYSTEM_ROOT = os.environ.get("SYSTEMROOT", r"C:\Windows")

_BATCH = (".bat", ".cmd")
# The rest of PATHEXT, such as `.js`, names files that only a shell can open.
_STARTABLE = (".com", ".exe", *_BATCH)
_PYTHON = re.compile(r"python[\d.]*(?:\.exe)?", re.IGNORECASE)


def system_folders() -> list[str]:
    """Where a program is found with no PATH. On Windows, `os.defpath` starts with the working directory."""
    if sys.platform == "win32":
        return [os.path.join(SYSTEM_ROOT, "System32"), SYSTEM_ROOT]
    return os.defpath.split(os.pathsep)


def is_absolute(folder: str) -> bool:
    """Whether a path means the same from every working directory. On Windows, that takes a drive."""
    return os.path.isabs(folder) and (sys.platform != "win32" or bool(os.path.splitdrive(folder)[0]))


def which(name: str, folders: Sequence[str] | None = None) -> str | None:
    """The program for a bare command, in `folders` or else on the PATH."""
    if sys.platform == "win32":
        return _which_on_windows(name, os.get_exec_path() if folders is None else folders)
    # Imported here because a run that starts no process should not pay for loading it.
    import shutil

    return shutil.which(name, path=None if folders is None else os.pathsep.join(folders))


def _which_on_windows(name: str, folders: Sequence[str]) -> str | None:
    """Unlike `shutil.which`, it never looks in the working directory.

    Few installers provide `python3`, so `python` serves for it, and failing that our own interpreter. The
    Python in `WindowsApps` is passed over, since it is most often a link that only opens the Microsoft Store.
    """
    is_python = name.lower().removesuffix(".exe") in ("python", "python3")
    for folder in filter(is_absolute, (one.strip('"') for one in folders)):
        if is_python and Path(folder).name.lower() == "windowsapps":
            continue
        for candidate in (name, "python") if is_python else (name,):
            if found := _with_extension(os.path.join(folder, candidate)):
                return found
    return sys.executable if is_python else None


def _with_extension(path: str) -> str | None:
    listed = [one for one in os.environ.get("PATHEXT", "").lower().split(";") if one in _STARTABLE]
    extensions = [""] if path.lower().endswith(_STARTABLE) else listed or _STARTABLE
    return next(filter(os.path.isfile, (path + extension for extension in extensions)), None)


def program_at(path: str) -> str:
    """The file that a command with a folder stands for: on Windows, `Scripts/x.exe` may for `bin/x`."""
    if sys.platform == "win32":
        folder, name = os.path.split(path)
        places = [path]
        if os.path.basename(folder) == "bin":
            scripts = os.path.join(os.path.dirname(folder), "Scripts")
            places.append(os.path.join(scripts, "python" if _PYTHON.fullmatch(name) else name))
        return next(filter(None, map(_with_extension, places)), path)
    return path


def windows_command(command: Sequence[str | Path], cwd: str | Path | None) -> list[str]:
    """A command whose first word is a program's whole path, so that Windows does no search of its own."""
    name, *arguments = map(str, command)
    if os.path.dirname(name):
        # As elsewhere, it counts from the child's folder, and not from ours.
        program: str | None = program_at(os.path.abspath(os.path.join(cwd or "", name)))
    else:
        program = which(name)
    if program is None or not os.path.isfile(program):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    if not program.lower().endswith(_STARTABLE) and (interpreter := _interpreter_of(program)):
        return [*interpreter, program, *arguments]
    return [program, *arguments]


def _interpreter_of(script: str) -> list[str] | None:
    """The program and options of a `#!` line. Its folder is another system's, so only the name counts."""
    with open(script, "rb") as file:
        line = file.readline(256).decode(errors="replace")
    words = line[2:].split() if line.startswith("#!") else []
    if words and os.path.basename(words[0]) == "env":
        words = words[2:] if words[1:2] == ["-S"] else words[1:]
    program = which(os.path.basename(words[0])) if words else None
    return [program, *words[1:]] if program else None


def in_utf8_mode(command: list[str]) -> list[str]:
    """Has a Python use UTF-8 for its streams, as it does elsewhere, and not the ANSI code page."""
    is_python = _PYTHON.fullmatch(os.path.basename(command[0]))
    return [command[0], "-X", "utf8", *command[1:]] if is_python else command


def batch_command_line(command: Sequence[str], variables: Iterable[str]) -> str | None:
    """The command line that runs a batch file with its arguments as mere text. None for another program.

    Windows gives a batch file's line to `cmd.exe`, which would act on `&`, `|` and `%NAME%` in it.
    """
    if not command[0].lower().endswith(_BATCH):
        return None
    if any(character in word for word in command for character in "\r\n"):
        raise OSError(errno.EINVAL, "an argument of a batch file cannot hold a line break")
    # The quoting of `%` fails where a line is expanded twice, as by `call`, and a variable may be a secret.
    line = " ".join(command).upper()
    if any(f"%{name.upper()}{end}" in line for name in variables for end in "%:"):
        raise OSError(errno.EINVAL, "an argument of a batch file cannot name a variable, as in %NAME%")
    shell = os.path.join(SYSTEM_ROOT, "System32", "cmd.exe")
    return f'"{shell}" /d /e:on /v:off /s /c "{" ".join(map(_quoted_for_batch, command))}"'


def _quoted_for_batch(word: str) -> str:
    if re.fullmatch(r"[\w@+./:-]+", word, re.ASCII):
        return word
    # A doubled quote keeps `cmd.exe` inside the quotes. Backslashes are special only before a quote.
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    # There is no escape for `%`, but an empty slice of a variable after it keeps it from starting a name.
    return '"' + word.replace("%", "%%cd:~,%") + '"'
