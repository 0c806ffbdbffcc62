"""`touba handler stub`."""

from __future__ import annotations

import os
import re
from pathlib import Path

import click

from touba_core.air import model as air
from touba_core.base.diagnostic import listing
from touba_core.cli.host.setting import setting_for, with_handler_flags
from touba_core.cli.inputs import with_snapshot
from touba_core.cli.messages import near_path, say
from touba_core.cli.streams import Refusal
from touba_core.manifest.json_values import string_at
from touba_core.manifest.scaffolding import draft_bindings, handler_stub
from touba_core.project.disk import replace_file
from touba_core.project.snapshot import Snapshot

# A ref becomes a path, and one from AIR that was edited could lead out of the handlers' folder.
_PLAIN_REF = re.compile(r"tool:\w+(\.\w+)*/\w+")


@click.group()
def handler() -> None:
    """Write the skeletons of handlers."""


@handler.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--tool-ref", "wanted", multiple=True, help="Only this tool, by its ref or name. May be repeated."
)
@with_handler_flags
@with_snapshot
def stub(
    snapshot: Snapshot, file: Path, wanted: tuple[str, ...], handler_root: Path | None, language: str | None
) -> None:
    """Write a handler for each tool of a .tb or .air.json file.

    Each gives a sample of its result, and needs no SDK. A file that exists is kept.
    """
    document, root, launcher = setting_for(snapshot, file, handler_root, language)
    tools, types = document.definitions.tools, {one.id: one for one in document.definitions.types}
    # The places are those of a draft manifest, which has all the tools.
    bindings = draft_bindings((tool.id for tool in tools), launcher)
    if not (chosen := _chosen(tools, wanted)):
        say("The program has no tools.")
    for tool in chosen:
        path = Path(os.path.normpath(root / (string_at(bindings, tool.id, "handler", "args", 0) or "")))
        if os.path.lexists(path):
            say(("Kept ", "strong"), f"{near_path(path)}, which exists")
            continue
        try:
            replace_file(path, handler_stub(tool, types, launcher.language).encode())
        except OSError as error:
            raise Refusal(f"{path} cannot be written: {error.strerror}.") from error
        say(("Wrote ", "good"), near_path(path))


def _chosen(tools: list[air.Tool], wanted: tuple[str, ...]) -> list[air.Tool]:
    for name in wanted:
        if not any(name in (tool.id, tool.name) for tool in tools):
            raise Refusal(
                f"The program has no tool `{name}`. It has {listing(tool.id for tool in tools) or 'none'}."
            )
    chosen = [tool for tool in tools if not wanted or tool.id in wanted or tool.name in wanted]
    for tool in chosen:
        if not _PLAIN_REF.fullmatch(tool.id):
            raise Refusal(
                f"`{tool.id}` is not of the form `tool:module/Name`, so it has no place for a handler."
            )
    return chosen
