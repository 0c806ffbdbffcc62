"""`touba run`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NoReturn

import click

from touba_core.cli.inputs import with_snapshot
from touba_core.cli.json_text import indented
from touba_core.cli.messages import note, say
from touba_core.cli.programs import air_of
from touba_core.cli.run import report
from touba_core.cli.run.checkpoints import read_checkpoint
from touba_core.cli.run.flags import Flags, checkpoint_to_resume
from touba_core.cli.run.parsing import RunCommand
from touba_core.cli.run.plans import planned
from touba_core.cli.run.refusals import bad_usage, object_from, refused_as
from touba_core.cli.run.session import Session, session_for
from touba_core.cli.run.settings import options_from
from touba_core.cli.run.stores import store_for
from touba_core.cli.run.suggestions import unnamed_files
from touba_core.ide.running.roots import root_above
from touba_core.manifest.json_values import string_at
from touba_core.project.disk import real_path
from touba_core.project.snapshot import Snapshot
from touba_core.runtime import runs
from touba_core.runtime.admission import load_program
from touba_core.runtime.advice import remedy
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.options import Options


@click.command("run", cls=RunCommand)
@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
@with_snapshot
def run(snapshot: Snapshot, flags: Flags) -> None:
    """Run a .tb or .air.json file, or a plan.

    Exits 0 on success, 1 on a failure or refusal, 2 on bad usage, 3 if the run waits for an answer, 4 if it
    was stopped, and 5 if it was cancelled.
    """
    with session_for(flags) as session:
        inputs = object_from(flags, "--inputs", Admission.InputsInvalid, "inputs")
        event = object_from(flags, "--trigger-event", Admission.TriggerEventInvalid, "trigger")
        plan = planned(flags, flags.get("--entry") or string_at(event, "trigger_ref"))
        if plan and plan.mode and "--output" not in flags:
            session.deliveries.mode = plan.mode
        file, entry = (plan.air, plan.entry) if plan else (flags.get("FILE"), flags.get("--entry"))
        if file is None:
            raise bad_usage("Name a .tb or .air.json file, or give --run-plan or --project.")
        with refused_as(Admission.AirUnreadable, "air", is_usage=True):
            air = air_of(snapshot, file)
        asked = runs.Start(air, entry if event is None else None, inputs, event, real_path(file))
        chosen = plan.options if plan else {}
        if checkpoint := checkpoint_to_resume(flags):
            pause = read_checkpoint(checkpoint, flags)
            if event not in (None, pause.header.event):
                message = "The run cannot be resumed so: it began with another event."
                raise AdmissionError(Admission.HumanApprovalCheckpointIncompatible, "checkpoint", message)
            expected = runs.Expected(pause.generation, air, asked.entry, brings_inputs=bool(inputs))
            session.resume(pause.store, pause.header.run_id, chosen, expected)
        options = Options(**_default_model(air) | chosen | options_from(flags, chosen), folder=Path.cwd())
        root = real_path(flags["--project"]) if "--project" in flags else root_above(real_path(file))
        if "--trigger-dry-run" in flags:
            _dry_run(session, flags, asked, options, root)
        session.start(store_for(root, flags), asked, options)


def _default_model(air: str) -> dict[str, str]:
    """A program with no agent must run even where the model's library or key is missing."""
    model = os.environ.get("TOUBA_MODEL", "").strip()
    return {"model": model} if model and load_program(air).document.definitions.agents else {}


def _dry_run(session: Session, flags: Flags, asked: runs.Start, options: Options, root: Path) -> NoReturn:
    found = runs.dry_run(asked.air, asked.event, options)
    session.deliveries.print(indented(found))
    if code := found.get("runtime_error_code"):
        report.show_headline(code, found["checks"][-1]["message"])
        for advice in filter(None, (remedy(code, {}), unnamed_files(code, root, options))):
            note("help", advice)
    if "--trace-out" in flags:
        say("A dry run has no trace, so --trace-out was not written.")
    if options.rehearse:
        say(("These were the checks of a rehearsal.", "warning"))
    session.exit(1 if code else 0)
