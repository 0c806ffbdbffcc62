"""`touba run`, `touba resume` and `touba retry`."""

from __future__ import annotations

import asyncio
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import click

from touba_core import api
from touba_core.base.diagnostic import listing
from touba_core.base.printable import visible
from touba_core.base.refs import ref_kind
from touba_core.base.run_ids import is_rehearsal
from touba_core.cli.completion import run_ids
from touba_core.cli.console import command_line, indented, is_interactive, note, say
from touba_core.cli.inputs import with_lookup
from touba_core.cli.out_files import is_same_file
from touba_core.cli.reference import hidden_reference, refuse_command
from touba_core.cli.run import report
from touba_core.cli.run.flags import (
    NOT_OFFERED,
    SECTIONS,
    Flags,
    bad_usage,
    check_combination,
    checkpoint_to_resume,
    object_from,
    option_of,
    package_hosts,
    refused_as,
    store_named_by,
    stores_named_by,
)
from touba_core.cli.run.input_prompts import ask_for_inputs
from touba_core.cli.run.prompts import IS_APPLIED, ask_about_writes
from touba_core.cli.run.report import command_for, unnamed_files
from touba_core.cli.run.session import CommandSession, session_for
from touba_core.cli.run.target import find_target, options_of, planned_for_resume, prepared_plan
from touba_core.manifest.json_values import string_at
from touba_core.project.layout import LookupOptions as LookupOptions
from touba_core.runner.checkpoints import read_checkpoint
from touba_core.runner.events import remedy
from touba_core.runner.files import parsed
from touba_core.runner.forms import missing_inputs
from touba_core.runner.history import JournalSummary, Store
from touba_core.runner.run_lookup import store_at
from touba_core.runner.runs import ExpectedRun, Options, WriteOutcome, dry_run, retryable, unsettled_writes
from touba_core.runner.types import Admission, AdmissionError, Object, Value

_LISTING_FLAGS = ("--project", "--human-checkpoint-store", "--output")
_OUTPUT_FLAGS = ("--output", "--trace-out")


class RunCommand(click.Command):
    """A command that passes the flags of the table as `flags`, and reports bad usage as a refused run."""

    def __init__(self, name: str, **keys: Any) -> None:
        super().__init__(name, **keys)
        self._sections: dict[str, list[click.Parameter]] = {}
        self._gathered: list[click.Parameter] = [
            one for one in self.params if isinstance(one, click.Argument)
        ]
        for title, flags in SECTIONS.items():
            offered = (flag for flag in flags if name in (flag.only_in or name).split())
            self._sections[title] = list(map(option_of, offered))
            self.params += self._sections[title]
            self._gathered += self._sections[title]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        others = [one for one in self.get_params(ctx) if one not in self._gathered]
        for title, options in {**self._sections, "Options": others}.items():
            if records := [record for one in options if (record := one.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, list(args))
            if not ctx.resilient_parsing:
                check_combination(flags := self._given(ctx), set(map(_name_of, self._gathered)))
                if ctx.parent and ctx.parent.command.name == "trigger":
                    for needed in ("--trigger", "--manifest"):
                        if needed not in flags:
                            raise click.UsageError(f"`trigger run` needs {needed}.")
                ctx.params["flags"] = {**flags, **package_hosts(flags)}
        except click.UsageError as error:
            with session_for(_output_flags(args)):
                raise bad_usage(self._complaint(error)) from None
        return rest

    def _given(self, ctx: click.Context) -> Flags:
        values = {_name_of(one): ctx.params.pop(one.name or "") for one in self._gathered}
        return {
            name: value for name, value in values.items() if value not in (None, ()) and value is not False
        }

    def _complaint(self, error: click.UsageError) -> str:
        name = error.option_name if isinstance(error, click.NoSuchOption) else None
        if name in NOT_OFFERED:
            return f"touba-lsp does not offer {name}. {NOT_OFFERED[name]}{hidden_reference()}"
        if any(flag.name == name for flags in SECTIONS.values() for flag in flags):
            return f"{name} is not a flag of `{self.name}`."
        return error.format_message()


def _name_of(parameter: click.Parameter) -> str:
    return parameter.opts[0] if isinstance(parameter, click.Option) else parameter.human_readable_name


def _output_flags(args: list[str]) -> Flags:
    """Finds the output flags, as far as that is possible, in a command line that does not parse."""
    pairs = [*pairwise(args), *(argument.partition("=")[::2] for argument in args)]
    found = {name: value for name, value in pairs if name in _OUTPUT_FLAGS and value and value[0] != "-"}
    # The trace of the refusal must not replace a file that another flag names.
    others = (value for name, value in pairs if value and name.startswith("-") and name != "--trace-out")
    if (path := found.get("--trace-out")) and any(is_same_file(Path(other), Path(path)) for other in others):
        del found["--trace-out"]
    return {name: Path(value) if name == "--trace-out" else value for name, value in found.items()}


@click.command("run", cls=RunCommand)
@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
@with_lookup
def run(lookup: LookupOptions, flags: Flags) -> None:
    """Run a project, a .tb or .air.json file, or a plan.

    With no FILE, runs the project around the working directory, with its manifest, its secrets profile and
    touba.settings.json. With a FILE, only the files that flags name are loaded.

    Exits 0 on success, 1 on a failure or refusal, 2 on bad usage, 3 if the run waits for an answer, 4 if it
    was stopped, and 5 if it was cancelled.
    """
    with session_for(flags) as session:
        inputs = object_from(flags, "--inputs", Admission.InputsInvalid, "inputs")
        event = object_from(flags, "--trigger-event", Admission.TriggerEventInvalid, "trigger")
        wanted = flags.get("--entry") or flags.get("--trigger") or string_at(event, "trigger_ref")
        plan = prepared_plan(flags, wanted)
        if plan and plan.output_mode and "--output" not in flags:
            session.outputs.mode = plan.output_mode
        if plan and plan.trace_out and "--trace-out" not in flags:
            session.outputs.add_trace(plan.trace_out, plan.air)
        target = find_target(flags, lookup, plan, wanted)
        program, entry = target.program, target.entry if event is None else None
        store_file = flags.get("--human-checkpoint-store")
        if checkpoint := checkpoint_to_resume(flags):
            pause = read_checkpoint(checkpoint, store_file)
            if event not in (None, pause.header.event):
                message = "The run cannot be resumed with this event, because it began with another."
                raise AdmissionError(Admission.HumanApprovalCheckpointIncompatible, "checkpoint", message)
            expected = ExpectedRun(pause.generation, program.air, entry, brings_inputs=bool(inputs))
            planned = planned_for_resume(target, pause.store.find(pause.header.run_id))
            session.resume(pause.store, pause.header.run_id, planned, expected)
        options = options_of(target, flags, lookup)
        if "--trigger-dry-run" in flags:
            _dry_run(session, flags, program, event, Options(**options))
        store = store_at((plan and target.project) or program.state_root, store_file)
        if "--trigger" in flags:
            session.follow_schedule(store, program, options)
        if event is None and is_interactive() and "--no-prompt" not in flags:
            inputs = _with_typed_inputs(session, program, entry, inputs or {})
        session.start(store, program, options, entry=entry, inputs=inputs, event=event)


def _with_typed_inputs(
    session: CommandSession, program: api.Program, entry: str | None, given: Object
) -> Object:
    form, missing = missing_inputs(program.compiled, entry, given)
    if not missing:
        return given
    try:
        with session.signals.leaving_at_once():
            return asyncio.run(ask_for_inputs(form, given, missing))
    except EOFError:
        raise bad_usage("The inputs were not all given, so no run was started.") from None


class _TriggerCommands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name == "serve":
            refuse_command("trigger serve")
        return super().get_command(ctx, cmd_name)


@click.group(cls=_TriggerCommands, commands=[run])
def trigger() -> None:
    """Run a trigger on its schedule.

    `trigger run` is `run` with --manifest, --trigger and --max-runs.
    """


def _dry_run(
    session: CommandSession, flags: Flags, program: api.Program, event: object, options: Options
) -> NoReturn:
    found = dry_run(program.air, event, options)
    session.outputs.print(indented(found))
    if code := found.get("runtime_error_code"):
        report.show_headline(code, found["checks"][-1]["message"])
        for advice in filter(None, (remedy(code, {}), unnamed_files(code, program.root, options))):
            note("help", advice)
    if "--trace-out" in flags:
        say("A dry run has no trace, so --trace-out was not written.")
    if options.rehearse:
        say(("These were the checks of a rehearsal.", "warning"))
    session.exit(1 if code else 0)


@click.command("resume", cls=RunCommand)
@click.argument("run_id", required=False, shell_complete=run_ids)
def resume(flags: Flags) -> None:
    """Continue a paused or interrupted run.

    With no RUN_ID, lists the unfinished runs. A run keeps its program and its flags, except for those that
    are given again. The exit codes are those of `run`.
    """
    with session_for(flags) as session:
        if (run_id := flags.get("RUN_ID")) is None:
            _list_unfinished(session, flags)
        else:
            session.resume(store_named_by(flags, run_id), run_id, {})


def _list_unfinished(session: CommandSession, flags: Flags) -> None:
    if extra := [name for name in flags if name not in _LISTING_FLAGS]:
        raise bad_usage(f"{extra[0]} needs a RUN_ID. `{command_line('resume')}` alone lists them.")
    if (mode := session.outputs.mode) not in ("show", "json"):
        raise bad_usage(f"The list of runs has the output modes `show` and `json`, not `{mode}`.")
    found = [
        (store, run) for stores in stores_named_by(flags) for store in stores for run in store.unfinished()
    ]
    if mode == "json":
        session.outputs.print(indented([_as_json(store, run) for store, run in found]))
    elif found:
        blocks = ("".join(f"{visible(line)}\n" for line in _as_lines(store, run)) for store, run in found)
        session.outputs.print("\n".join(blocks))
    else:
        say("There is no unfinished run.")
    session.exit(0)


def _as_json(store: Store, run: JournalSummary) -> object:
    return {
        "run_id": run.run_id,
        "rehearsal": is_rehearsal(run.run_id),
        "entry_ref": run.entry_ref,
        "started_at": run.started_at,
        "store": str(store.folder),
        "waits": [wait._asdict() for wait in run.waits],
        "unknown_writes": [write.json for write in run.unknown_writes],
    }


def _as_lines(store: Store, run: JournalSummary) -> list[str]:
    states = [f"waits for {report.wait_name(wait)}: {wait.prompt}" for wait in run.waits] or [
        "running, or interrupted"
    ]
    states += (f"unknown outcome: {one.tool_ref}, {one.effect_id}" for one in run.unknown_writes)
    details = [
        f"{run.entry_ref}, started {run.started_at}",
        *states,
        command_for("resume", store, run.run_id),
    ]
    return [
        f"{run.run_id} (rehearsal)" if is_rehearsal(run.run_id) else run.run_id,
        *(f"  {line}" for line in details),
    ]


@click.command("retry", cls=RunCommand)
@click.argument("run_id", required=False, shell_complete=run_ids)
def retry(flags: Flags) -> None:
    """Continue a failed run from the call that failed.

    No finished call is repeated. A write of unknown outcome is sent again under its own key if its binding's
    retry_mode was idempotency_key. Otherwise say what became of it. The exit codes are those of `run`.
    """
    with session_for(flags) as session:
        if (run_id := flags.get("RUN_ID")) is None:
            raise bad_usage(f"Name the run to retry. `{command_line('runs')}` lists them.")
        store = store_named_by(flags, run_id)
        session.run_id = run_id
        run, program = retryable(store, run_id, only_records=flags.keys() >= {"--cancel", "--write-outcome"})
        outcomes = _write_outcomes(flags, run)
        may_ask = is_interactive() and flags.keys().isdisjoint({"--no-prompt", "--cancel"})
        writes = unsettled_writes(run, program) if may_ask else []
        if unsettled := [one for one in writes if one.write.effect_id not in outcomes]:
            with session.signals.leaving_at_once():
                outcomes |= asyncio.run(ask_about_writes(unsettled))
        session.retry(store, run, outcomes)


def _write_outcomes(flags: Flags, run: JournalSummary) -> dict[str, WriteOutcome]:
    is_applied: dict[str, bool] = {}
    given = [_split(text) for text in flags.get("--write-outcome", ())]
    for effect_id, word in given:
        if word not in IS_APPLIED:
            raise bad_usage(
                "--write-outcome is `applied` or `not_applied`, with an optional `EFFECT_ID=` before it."
            )
        effect_id = effect_id or _only([write.effect_id for write in run.open_writes], "--write-outcome")
        if is_applied.setdefault(effect_id, IS_APPLIED[word]) != IS_APPLIED[word]:
            raise bad_usage(f"--write-outcome says both `applied` and `not_applied` of `{effect_id}`.")
    applied = [effect_id for effect_id in is_applied if is_applied[effect_id]]
    values: dict[str, Value] = {}
    for effect_id, text in map(_split, flags.get("--value-json", ())):
        if not applied or (effect_id and effect_id not in applied):
            raise bad_usage("--value-json is the result of a write that --write-outcome says was `applied`.")
        if (effect_id := effect_id or _only(applied, "--value-json")) in values:
            raise bad_usage(f"--value-json is given twice for `{effect_id}`.")
        with refused_as(Admission.ArgumentsInvalid, "arguments", is_usage=True):
            values[effect_id] = parsed(text, "--value-json")
    outcomes = {
        effect_id: WriteOutcome(is_applied[effect_id], values.get(effect_id)) for effect_id in is_applied
    }
    # The same command, sent twice, must not settle a later write that nobody has looked into.
    for effect_id, outcome in outcomes.items():
        if outcome in run.stated_outcomes and effect_id not in dict(given):
            raise bad_usage(
                f"This run was given the same outcome before, and `{effect_id}` has been sent since. "
                f"Check what became of it, and name it: --write-outcome {effect_id}={given[0][1]}"
            )
    return outcomes


def _split(text: str) -> tuple[str | None, str]:
    """Splits an optional `EFFECT_ID=` off a flag's value. No JSON text starts as an effect id does."""
    effect_id, equals, rest = text.partition("=")
    return (effect_id, rest) if equals and ref_kind(text) == "effect" else (None, text)


def _only(effect_ids: list[str], flag: str) -> str:
    if not effect_ids:
        raise bad_usage(f"The run has no write of unknown outcome, so it takes no {flag}.")
    if len(effect_ids) > 1:
        raise bad_usage(f"Start each {flag} with `EFFECT_ID=`, for one of {listing(effect_ids, 'or')}.")
    return effect_ids[0]
