"""`touba completion`, which prints a shell's completion script, and the completion of run ids."""

from __future__ import annotations

import click
from click.shell_completion import CompletionItem, get_completion_class

from touba_core.base.run_ids import is_run_id
from touba_core.cli.console import write_output
from touba_core.cli.main import COMPLETION_VARIABLE


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    In ~/.bashrc:                 eval "$(touba completion bash)"
    In ~/.zshrc, after compinit:  eval "$(touba completion zsh)"
    For fish, once:               touba completion fish > ~/.config/fish/completions/touba.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    write_output(completer(context.find_root().command, {}, "touba", COMPLETION_VARIABLE).source())


def run_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Completes the id of a run in the nearest project that has runs. No journal is opened."""
    from touba_core.runner.run_lookup import nearest_stores

    given = context.params
    stores = nearest_stores(
        given.get("project"), given.get("store_file") or given.get("human_checkpoint_store")
    )
    found = sorted({run_id for store in stores for run_id in store.ids()})
    return [CompletionItem(run_id) for run_id in found if run_id.startswith(typed) and is_run_id(run_id)]


def run_ids_or_files(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Completes a run's id, or else a path. The scripts cannot offer both at once."""
    return run_ids(context, parameter, typed) or [CompletionItem(typed, type="file")]
