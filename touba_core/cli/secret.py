"""`touba secret`, which keeps the values of a project's secrets in its local store and never prints one."""

from __future__ import annotations

import getpass
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from touba_core.base.diagnostic import listing
from touba_core.base.terminal import is_terminal
from touba_core.cli.console import near_path, say
from touba_core.cli.workflow import (
    WorkflowCommand,
    WorkflowError,
    absolute,
    chosen_root,
    json_option,
    print_json,
    print_lines,
    root_option,
)
from touba_core.runner.errors import InputError
from touba_core.runner.local_secrets import LocalStore, check_handle

# Linux starts no process with a longer variable in its environment.
_MAX_VALUE_BYTES = 128 * 1024


class _SecretCommand(WorkflowCommand):
    """Refuses a surplus argument without quoting it, as click would: it is most likely the value."""

    allow_extra_args = True
    # A value may start with a dash, as a private key does.
    ignore_unknown_options = True

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.args:
            raise WorkflowError(
                "There are too many arguments, or an unknown option. A value goes after --value, or on "
                "standard input with --value-stdin.",
                f"See `{ctx.command_path} --help`.",
            )
        return super().invoke(ctx)


class _SecretGroup(click.Group):
    """Refuses an unknown subcommand or option without quoting it, since it may be a misplaced value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption:
            raise self._refusal(ctx) from None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.UsageError:
            raise self._refusal(ctx) from None

    def _refusal(self, ctx: click.Context) -> WorkflowError:
        return WorkflowError(
            f"The word after `secret` must be {listing(list(self.commands), 'or')}.",
            f"See `{ctx.command_path} --help`.",
        )


@click.group(cls=_SecretGroup)
def secret() -> None:
    """Set, list, check and remove the values of secrets."""


def _subcommand(name: str) -> Callable[[Callable[..., None]], click.Command]:
    store_option = click.option(
        "--store",
        "store_path",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Another store than the project's .touba/state/secrets.local.json.",
    )
    return lambda run: secret.command(name, cls=_SecretCommand)(root_option(store_option(json_option(run))))


def _store(root: Path | None, path: Path | None) -> LocalStore:
    return LocalStore(chosen_root(root), path and absolute((root or Path()) / path))


def _print_json(command: str, store: LocalStore, **facts: object) -> None:
    print_json(f"secret {command}", store.root, {"store_path": str(store.path), **facts})


@_subcommand("set")
@click.argument("handle")
@click.option("--value", help="The value. Other users can see it in the process list, and shells record it.")
@click.option("--value-stdin", is_flag=True, help="Read the value from standard input.")
def set_secret(
    handle: str,
    value: str | None,
    value_stdin: bool,
    root: Path | None,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Store the value of HANDLE. In a terminal it is asked for, and not shown."""
    check_handle(handle)
    store, is_typed = _store(root, store_path), is_terminal(sys.stdin)
    is_missing = value is None and not value_stdin and not is_typed
    if is_missing or (value is not None and value_stdin):
        raise InputError("Give exactly one of --value and --value-stdin.")
    if value is None:
        value = _typed_value(handle) if is_typed else _piped_value()
    was_set = store.set(handle, value)
    if as_json:
        _print_json("set", store, handle=handle)
    else:
        print_lines(f"{'Replaced' if was_set else 'Set'} `{handle}` in {near_path(store.path)}.")
    if advice := store.what_a_run_lacks(handle):
        say(advice)


def _typed_value(handle: str) -> str:
    try:
        return getpass.getpass(f"Value of {handle} (not shown): ")
    except EOFError:
        raise InputError("No value was given.") from None
    except UnicodeError:
        raise InputError("The value is not text in the terminal's encoding.") from None


def _piped_value() -> str:
    if sys.stdin is None:
        raise InputError("Standard input is closed.")
    content = sys.stdin.buffer.read(_MAX_VALUE_BYTES + 1)
    if len(content) > _MAX_VALUE_BYTES:
        raise InputError("The value is over 128 KiB, which a handler's environment cannot hold.")
    text = content.decode("utf-8-sig", errors="surrogateescape")
    return text[:-2] if text.endswith("\r\n") else text.removesuffix("\n")


@_subcommand("list")
def list_secrets(root: Path | None, store_path: Path | None, as_json: bool) -> None:
    """Print the handles that have a value."""
    store = _store(root, store_path)
    handles = store.handles()
    if as_json:
        _print_json("list", store, handles=handles)
    elif handles:
        print_lines(*handles)
    else:
        say(f"There are no secrets in {near_path(store.path)}.")


@_subcommand("check")
@click.argument("handle")
def check_secret(handle: str, root: Path | None, store_path: Path | None, as_json: bool) -> None:
    """Exit with 0 if the store has HANDLE, and with 1 if not."""
    store = _store(root, store_path)
    if not (is_present := handle in store.handles()):
        check_handle(handle)
    if as_json:
        _print_json("check", store, handle=handle, present=is_present)
    else:
        print_lines(f"`{handle}` is {'' if is_present else 'not '}set in {near_path(store.path)}.")
    sys.exit(0 if is_present else 1)


@_subcommand("remove")
@click.argument("handle")
def remove_secret(handle: str, root: Path | None, store_path: Path | None, as_json: bool) -> None:
    """Remove HANDLE, if the store has it."""
    store = _store(root, store_path)
    if not (is_removed := store.remove(handle)):
        check_handle(handle)
    if as_json:
        _print_json("remove", store, handle=handle, removed=is_removed)
    elif is_removed:
        print_lines(f"Removed `{handle}` from {near_path(store.path)}.")
    else:
        print_lines(f"`{handle}` was not set in {near_path(store.path)}.")
