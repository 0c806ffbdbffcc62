"""`touba init` and `touba new module`, which start a project and its sources."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import click

from touba_core.base.terminal import shell_command
from touba_core.cli.console import command_line, near_path
from touba_core.cli.workflow import (
    WorkflowCommand,
    absolute,
    chosen_root,
    json_option,
    print_json,
    print_lines,
    root_option,
)
from touba_core.manifest.scaffolding import SDKS
from touba_core.project.discovery import walk_once
from touba_core.project.layout import PROJECT_FILE
from touba_core.runner.new_project import Initialized, init_project, module_path, write_module


@click.command(cls=WorkflowCommand)
@click.option(
    "--root",
    type=click.Path(path_type=Path),
    default=".",
    metavar="DIR",
    help="The project's folder, which is made if absent. By default, the working directory.",
)
@click.option(
    "--language", metavar="python|javascript", help="The handlers' language. By default, javascript."
)
@click.option("--sample", is_flag=True, help="Also write a sample agent, which moves only pretend money.")
@json_option
def init(root: Path, language: str | None, sample: bool, as_json: bool) -> None:
    """Create a project, and keep whatever exists."""
    root = absolute(root)
    done = init_project(root, language, with_sample=sample)
    if as_json:
        facts = {
            "project_config_path": str(root / PROJECT_FILE),
            "language": done.language,
            "sdk": SDKS[done.language],
            "created": done.created,
            "updated": done.updated,
            "preserved": done.preserved,
            "notes": done.notes,
        }
        print_json("init", root, facts)
    else:
        print_lines(*_summary(root, done), "", "Next:", *_next_steps(root, is_sample=sample))


def _summary(root: Path, done: Initialized) -> Iterator[str]:
    if PROJECT_FILE in done.created:
        yield f"Created a project in {root}, with handlers in {done.language}."
    else:
        change = "" if done.created or done.updated else " Nothing was changed."
        yield f"{root} is already a project, with handlers in {done.language}.{change}"
    yield from (f"  created {name}" for name in sorted(done.created))
    yield from (f"  updated {name}" for name in done.updated)
    yield from done.notes


def _next_steps(root: Path, *, is_sample: bool) -> Iterator[str]:
    if is_sample:
        steps = [
            ("test", "play its scenarios"),
            ("verify", "prove its rules"),
            ("explain tour", "learn the language"),
            ("run", "run it, with the order 1001 and any complaint"),
        ]
    else:
        has_source = any(path.suffix == ".tb" for path in walk_once(root / "src"))
        steps = [
            ("explain tour", "learn the language"),
            ("check", "check the project") if has_source else ("new module app.main", "start a source"),
            ("bind", "give its tools their rights and handlers"),
            ("run", "run it"),
        ]
    if not os.path.samefile(root, os.curdir):
        yield f"  cd {shell_command([near_path(root)])}"
    commands = {command_line(*words.split()): purpose for words, purpose in steps}
    width = max(map(len, commands))
    yield from (f"  {command:{width}}  # {purpose}" for command, purpose in commands.items())


@click.group()
def new() -> None:
    """Add a file to a project."""


@new.command(cls=WorkflowCommand)
@click.argument("name")
@root_option
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@json_option
def module(name: str, root: Path | None, force: bool, as_json: bool) -> None:
    """Write an empty module. The NAME `shop.orders` gives src/shop/orders.tb."""
    root = chosen_root(root)
    path, is_new = module_path(root, name), write_module(root, name, force=force)
    if as_json:
        print_json("new module", root, {"module_name": name, "source_path": str(path), "created": is_new})
    else:
        print_lines(f"{'Created' if is_new else 'Replaced'} {near_path(path)}.")
