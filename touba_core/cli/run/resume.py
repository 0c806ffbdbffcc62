"""`touba resume`."""

from __future__ import annotations

import click

from touba_core.base.printable import visible
from touba_core.cli.json_text import indented
from touba_core.cli.messages import command_line, say
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.parsing import RunCommand
from touba_core.cli.run.refusals import bad_usage
from touba_core.cli.run.report import resume_command
from touba_core.cli.run.session import Session, session_for
from touba_core.cli.run.stores import found_store, stores_in_reach
from touba_core.runtime.outcome import is_rehearsal
from touba_core.runtime.state.store import Listed, Store

_LISTING_FLAGS = ("--project", "--human-checkpoint-store", "--output")


@click.command("resume", cls=RunCommand)
@click.argument("run_id", required=False)
def resume(flags: Flags) -> None:
    """Continue a paused or interrupted run.

    With no RUN_ID, lists the unfinished runs. A run keeps its program and its flags, except for those that
    are given again. The exit codes are those of `run`.
    """
    with session_for(flags) as session:
        if (run_id := flags.get("RUN_ID")) is None:
            _list(session, flags)
        else:
            session.resume(found_store(run_id, flags), run_id, {})


def _list(session: Session, flags: Flags) -> None:
    if extra := [name for name in flags if name not in _LISTING_FLAGS]:
        raise bad_usage(f"{extra[0]} needs a RUN_ID. `{command_line('resume')}` alone lists them.")
    if (mode := session.deliveries.mode) not in ("show", "json"):
        raise bad_usage(f"The list of runs has the output modes `show` and `json`, not `{mode}`.")
    found = [
        (store, run) for stores in stores_in_reach(flags) for store in stores for run in store.unfinished()
    ]
    if mode == "json":
        session.deliveries.print(indented([_as_json(store, run) for store, run in found]))
    elif found:
        blocks = ("".join(f"{visible(line)}\n" for line in _as_lines(store, run)) for store, run in found)
        session.deliveries.print("\n".join(blocks))
    else:
        say("There is no unfinished run.")
    session.exit(0)


def _as_json(store: Store, run: Listed) -> object:
    return {
        "run_id": run.run_id,
        "rehearsal": is_rehearsal(run.run_id),
        "entry_ref": run.entry_ref,
        "started_at": run.started_at,
        "store": str(store.folder),
        "waits": [wait._asdict() for wait in run.waits],
        "unknown_writes": run.unknown_writes,
    }


def _as_lines(store: Store, run: Listed) -> list[str]:
    states = [f"waits for {wait.kind}: {wait.prompt}" for wait in run.waits] or ["running, or interrupted"]
    states += (f"unknown outcome: {one['tool_ref']}, {one['effect_id']}" for one in run.unknown_writes)
    details = [f"{run.entry_ref}, started {run.started_at}", *states, resume_command(store, run.run_id)]
    return [run.run_id + " (rehearsal)" * is_rehearsal(run.run_id), *(f"  {line}" for line in details)]
