"""Finds the file that a binding's command runs. Nothing is started."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from touba_core.base.codes import HostWarn
from touba_core.base.printable import is_plain
from touba_core.manifest.plain import members_at, string_at, strings_at
from touba_core.manifest.problems import JsonPath, Problem

SCRIPT = re.compile(r"(?!-).*\.(py|[cm]?[jt]s|sh|rb|pl|php|lua)")
_INTERPRETER = re.compile(r"(python[\d.]*|py|uv|node|deno|bun|tsx|sh|bash|ruby|perl|php|lua)(\.exe)?")
# After one of these, the code is not in a file, and the remaining arguments are its own.
_NO_SCRIPT = ("-m", "-c", "-e", "--eval")
# With one of these, the command changes its folder before it looks for the script.
_MOVES = ("--directory", "--cwd")


class HandlerFile(NamedTuple):
    written_at: JsonPath
    # Where it may be, the likeliest place first.
    places: list[Path]
    # Another command, such as `docker`, may look for the file somewhere else.
    is_certain: bool


def handler_file(manifest: object, ref: str, folders: Sequence[Path]) -> HandlerFile | None:
    """`folders` are the manifest's own, and then those from which a run may be started."""
    at = ("bindings", ref, "handler")
    command, cwd = string_at(manifest, *at, "command") or "", string_at(manifest, *at, "cwd")
    bases = list(folders) if cwd is None else [folders[0] / cwd]

    def found(written_at: JsonPath, name: str, is_certain: bool) -> HandlerFile | None:
        places = [Path(os.path.normpath(base / name)) for base in bases]
        return HandlerFile(written_at, places, is_certain) if is_plain(f"{cwd}{name}") else None

    # A Windows path takes both kinds of slash.
    is_interpreter = bool(_INTERPRETER.fullmatch(PureWindowsPath(command).name))
    if "/" in command and not is_interpreter and (SCRIPT.fullmatch(command) or not os.path.isabs(command)):
        return found((*at, "command"), command, is_certain=True)
    stays = True
    for path, argument in strings_at(manifest, *at, "args"):
        if argument in _NO_SCRIPT:
            break
        stays = stays and not argument.startswith(_MOVES)
        if SCRIPT.fullmatch(argument):
            return found(path, argument, is_interpreter and stays and "://" not in argument)
    return None


def missing_handlers(
    manifest: object, folders: Sequence[Path], is_file: Callable[[Path], bool]
) -> Iterator[Problem]:
    for ref in members_at(manifest, "bindings"):
        file = handler_file(manifest, ref, folders)
        if file and file.is_certain and not any(map(is_file, file.places)):
            has_cwd = string_at(manifest, "bindings", ref, "handler", "cwd") is not None
            yield Problem(
                HostWarn.HandlerStubMissing,
                file.written_at,
                "This handler file does not exist.",
                "The path counts from `cwd`, which counts from the manifest's folder."
                if has_cwd
                else "With no `cwd`, the path counts from the folder in which a run is started.",
                ref=ref,
                wanted=file.places[0],
            )
