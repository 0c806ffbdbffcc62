"""Turns the paths and the module lookup flags of a command line into source files and a snapshot."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click

from touba_core.cli.console import Refusal
from touba_core.project.disk import MAX_SOURCES, VENV_MARKER, is_searched, real_path
from touba_core.project.layout import ConfigError, LookupOptions, read_package_interfaces
from touba_core.project.workspace import Workspace
from touba_core.runner.programs import CompileError


def with_lookup(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags that control where modules are looked for, and passes them as `lookup`."""

    @click.option(
        "--source-root",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Also look for modules under this folder. May be repeated.",
    )
    @click.option(
        "--module-source",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Load this file even if nothing imports it. May be repeated.",
    )
    @click.option(
        "--package-interfaces",
        type=click.Path(dir_okay=False, path_type=Path),
        help="A JSON array that gives each package's name, source_root and exports.",
    )
    @functools.wraps(command)
    def wrapper(
        source_root: tuple[Path, ...],
        module_source: tuple[Path, ...],
        package_interfaces: Path | None,
        **others: Any,
    ) -> None:
        try:
            packages = read_package_interfaces(real_path(package_interfaces)) if package_interfaces else ()
        except ConfigError as error:
            raise Refusal(str(error)) from error
        options = LookupOptions(
            tuple(map(real_path, source_root)), tuple(map(real_path, module_source)), packages
        )
        command(lookup=options, **others)

    return wrapper


def with_snapshot(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags of `with_lookup`, and passes the `snapshot` that they lead to."""

    @functools.wraps(command)
    def wrapper(lookup: LookupOptions, **others: Any) -> None:
        command(snapshot=Workspace(lookup).snapshot, **others)

    return with_lookup(wrapper)


def entries_in(paths: Iterable[Path]) -> list[Path]:
    """Lists the named files, and the sources under the named folders."""
    found: list[Path] = []
    for path in paths:
        if not (sources := sources_at(path)):
            raise Refusal(f"{path}: this folder holds no `.tb` file")
        found += sources
    return list(dict.fromkeys(found))


def sources_at(path: Path) -> list[Path]:
    """Lists the sources under a folder, which may have none, or else the named file."""
    if not os.path.isdir(path):
        return [_real_source(path)]
    sources = sorted(islice(_sources_under(path), MAX_SOURCES + 1))
    if len(sources) > MAX_SOURCES:
        raise Refusal(f"{path}: this folder holds over {MAX_SOURCES:,} sources. Name smaller folders.")
    # Resolving a path looks at each folder in it, so that is done once for all the files of a folder.
    real_folder = functools.cache(real_path)
    return [
        _real_source(source) if os.path.islink(source) else real_folder(source.parent) / source.name
        for source in sources
    ]


def _real_source(source: Path) -> Path:
    # A link that leads nowhere is reported under its own name.
    return real_path(source) if os.path.exists(source) else source.absolute()


def _sources_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise Refusal(f"{error.filename}: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=refuse):
        if VENV_MARKER in files:
            folders.clear()
            continue
        folders[:] = [name for name in folders if is_searched(name)]
        yield from (Path(parent, name) for name in files if name.endswith(".tb") and is_searched(name))


def show_compile_error(error: CompileError) -> None:
    # Imported here because a program that compiles should not pay for loading rich.
    from touba_core.cli import diagnostics

    if error.source:
        diagnostics.show(*error.source)
