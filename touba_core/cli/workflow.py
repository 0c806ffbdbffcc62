"""What `init`, `new` and `secret` share: their flags, their JSON, and errors in the form `touba: message`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import click

from touba_core.base.printable import visible
from touba_core.cli.console import Refusal, indented, write_output
from touba_core.project.host_files import project_around
from touba_core.project.workspace import Workspace
from touba_core.runner.errors import InputError

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
root_option = click.option(
    "--root",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The project's folder. By default, the project around the working directory.",
)


class WorkflowError(Refusal):
    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"touba: {self.message}", file, err=True)


class WorkflowCommand(click.Command):
    """A command that reports each of its errors as the reference toolchain does, since scripts match that."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise WorkflowError(error.format_message(), f"See `{ctx.command_path} --help`.") from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise WorkflowError(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = error.filename2 or error.filename
            raise WorkflowError(f"{f'{place}: ' if place else ''}{error.strerror}.") from None


def absolute(path: Path) -> Path:
    try:
        return Path(os.path.abspath(path))
    except FileNotFoundError:
        raise InputError("The working directory no longer exists.") from None


def chosen_root(root: Path | None) -> Path:
    """The folder of `--root`, or else the project around the working directory, or else that directory."""
    if root is None:
        here = absolute(Path())
        around = project_around(Workspace().snapshot, here)
        # A `src` somewhere beside the working directory is too little reason to write above it.
        return around if any(around.glob("touba.*.json")) or here.is_relative_to(around / "src") else here
    if os.path.lexists(root) and not os.path.isdir(root):
        raise InputError(f"{root} is not a folder.")
    return absolute(root)


def print_json(command: str, root: Path, facts: Mapping[str, object]) -> None:
    head = {"workflow_version": "touba-project-workflow-v1", "command": command, "root": str(root)}
    write_output(indented({**head, **facts}))


def print_lines(*lines: str) -> None:
    write_output("".join(f"{visible(line)}\n" for line in lines))
