"""`touba runs`, which lists a project's runs, and `touba runs prune`, which removes old journals."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from touba_core import api
from touba_core.base.printable import visible
from touba_core.cli.console import Refusal, indented, near_path, say, write_output
from touba_core.cli.run.report import answering_commands, command_for, show_warning, status_text, wait_name
from touba_core.runner.history import Store
from touba_core.runner.run_lookup import nearest_stores, unreadable_journals
from touba_core.runner.types import AdmissionError
from touba_core.runner.waits import has_expired, question_of, quoted

_MAX_DAYS = 36_500
_MAX_INPUTS = 100


def _store_options(command: Callable[..., None]) -> Callable[..., None]:
    path = click.Path(path_type=Path, readable=False)
    project = click.option("--project", type=path, metavar="DIR", help="By default, the nearest with runs.")
    named = click.option("--human-checkpoint-store", type=path, metavar="FILE", help="Use FILE.runs instead.")
    return project(named(command))


@click.group("runs", invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
@_store_options
@click.pass_context
def runs(context: click.Context, /, as_json: bool, **where: Path | None) -> None:
    """List the project's runs, finished ones too. The oldest comes first.

    `inspect RUN_ID` shows all that one of them did.
    """
    if context.invoked_subcommand:
        return
    with _refusing():
        stores = _nearest_stores(where)
        found = [run for store in stores for run in api.runs(store)]
        if as_json:
            write_output(indented(list(map(_as_json, found))))
        elif found:
            write_output("\n".join(map(_as_text, found)))
        else:
            say("There are no runs.")
        for path, why in (pair for store in stores for pair in unreadable_journals(store).items()):
            show_warning(f"{near_path(path)} is left out, because it cannot be read: {why}.")


@runs.command("prune")
@click.option(
    "--older-than", "days", type=float, required=True, metavar="DAYS", help="Counted from the run's end."
)
@_store_options
@click.pass_context
def prune(context: click.Context, /, days: float, **where: Path | None) -> None:
    """Remove the journals of finished runs.

    A journal may be the only record of an approval and a write, and a failed run cannot be retried without
    it. One with a write of unknown outcome stays. The id of a run that wrote stays taken.
    """
    if not 0 <= days <= _MAX_DAYS:
        raise Refusal(f"--older-than must be from 0 to {_MAX_DAYS} days.")
    before_the_command = context.parent.params if context.parent else {}
    with _refusing():
        stores = _nearest_stores({name: path or before_the_command[name] for name, path in where.items()})
        if len(stores) > 1:
            roots = ", ".join(visible(near_path(store.project_root)) for store in stores)
            raise Refusal(f"Several projects have runs here: {roots}. Choose one with --project.")
        if not stores:
            say("There are no runs.")
            return
        removed, kept = stores[0].prune(datetime.now(UTC) - timedelta(days=days))
    count = "1 journal" if len(removed) == 1 else f"{len(removed)} journals"
    say(f"Removed {count} from {near_path(stores[0].folder)}.")
    for run in kept:
        say(("Kept ", "warning"), f"{run.run_id}: it has a write of unknown outcome.")


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except AdmissionError as error:
        raise Refusal(error.message) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"{error.filename or 'The folder of the runs'}: {error.strerror}.") from error


def _nearest_stores(where: dict[str, Path | None]) -> list[Store]:
    return nearest_stores(where["project"], where["human_checkpoint_store"])


def _as_json(run: api.RunSummary) -> object:
    return {
        "run_id": run.id,
        "entry": run.entry,
        "status": run.status,
        "reason": run.reason,
        "started_at": run.started_at,
        "waits": [wait._asdict() for wait in run.waits],
        "writes": [
            {key: write.json[key] for key in ("tool_ref", "effect_id", "state")} for write in run.writes
        ],
        "can_retry": run.can_retry,
        "store": str(run.store.folder),
    }


def _as_text(run: api.RunSummary) -> str:
    store, status = run.store, run.status
    details = [f"{run.entry}, started {run.started_at}"]
    details += [f"inputs: {quoted(run.inputs, _MAX_INPUTS)}"] if run.inputs else []
    for wait in run.waits:
        name = wait_name(wait) + (", which has expired" if has_expired(wait) else "")
        details.append(f"waits for {name}: {question_of(wait) if wait.number else wait.prompt}")
    for write in run.writes:
        state = "wrote" if write.is_applied else "unknown outcome"
        details.append(f"{state}: {write.tool_ref}, {write.effect_id}")
    if run.can_retry:
        details.append(command_for("retry", store, run.id))
    elif status in ("waiting", "interrupted"):
        approvals = [wait for wait in run.waits if wait.number]
        listed = store.find(run.id) if approvals else None
        has_host = bool(listed and listed.options_json.get("approval_host"))
        details += (command for _, command in answering_commands(store, run.id, approvals, has_host=has_host))
    title = f"{run.id}: {status_text(status, run.reason)}"
    return "".join(f"{visible(line)}\n" for line in [title, *(f"  {line}" for line in details)])
