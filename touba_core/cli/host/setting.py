"""What both commands start from: the program, and where and in which language its handlers are."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

from touba_core.air import model as air
from touba_core.air.loader import AirError, load
from touba_core.cli.json_text import InputError, read_json
from touba_core.cli.programs import CompileError, air_of
from touba_core.cli.streams import Refusal
from touba_core.ide.running.roots import root_above
from touba_core.manifest.json_values import string_at
from touba_core.manifest.scaffolding import LANGUAGES, Language, Launcher
from touba_core.project.disk import real_path
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot

_OWN_PYTHON = ".venv/bin/python"


class Setting(NamedTuple):
    document: air.Document
    root: Path
    # Its `cwd` is the root itself.
    launcher: Launcher


def with_handler_flags(command: Callable[..., None]) -> Callable[..., None]:
    language = click.option(
        "--language",
        type=click.Choice(list(LANGUAGES)),
        help="By default, that of the project or of its handlers, or else python.",
    )
    folder = click.option(
        "--handler-root",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder of the handlers. By default, `handlers` in the project.",
    )
    return language(folder(command))


def setting_for(
    snapshot: Snapshot,
    file: Path,
    handler_root: Path | None,
    language: str | None,
    command: str | None = None,
) -> Setting:
    try:
        document, root = (
            load(air_of(snapshot, file)).document,
            root_above(real_path(file), otherwise=Path.cwd()),
        )
        folder = real_path(handler_root) if handler_root else root / "handlers"
        chosen = LANGUAGES[language] if language else _language_at(root, folder, command)
    except InputError as error:
        raise Refusal(str(error)) from error
    except AirError as error:
        raise Refusal(f"{file}: {error.in_full}") from error
    except CompileError as error:
        error.show()
        raise SystemExit(1) from error
    python = _OWN_PYTHON if os.path.exists(root / _OWN_PYTHON) else "python3"
    command = command or (python if chosen == "python" else "node")
    return Setting(document, root, Launcher(chosen, command, ".", os.path.relpath(folder, root)))


def _language_at(root: Path, folder: Path, command: str | None) -> Language:
    project = read_json(root / PROJECT_FILE) if os.path.exists(root / PROJECT_FILE) else None
    if stated := LANGUAGES.get(string_at(project, "language") or ""):
        return stated
    if command and Path(command).name.startswith(("node", "python")):
        return "python" if Path(command).name.startswith("python") else "javascript"
    return "javascript" if any(folder.rglob("*.handler.mjs")) else "python"
