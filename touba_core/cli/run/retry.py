"""`touba retry`, and how it learns what became of a write: from its flags, or by asking in a terminal."""

from __future__ import annotations

import asyncio
from pathlib import Path

import click

from touba_core.base.diagnostic import listing
from touba_core.cli.json_text import InputError, parsed, read_json
from touba_core.cli.messages import command_line, say
from touba_core.cli.run import report
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.keyboard import Keyboard, is_attended
from touba_core.cli.run.parsing import RunCommand
from touba_core.cli.run.refusals import bad_usage, refused_as
from touba_core.cli.run.session import session_for
from touba_core.cli.run.stores import found_store
from touba_core.cli.run.waits import show_value
from touba_core.manifest.samples import sample_value
from touba_core.runtime import runs
from touba_core.runtime.errors import Admission
from touba_core.runtime.program import Program, output_of
from touba_core.runtime.retry import WriteOutcome, needs_outcome
from touba_core.runtime.state.store import Listed
from touba_core.runtime.values import Object, Value, taken_in

_IS_APPLIED = {"applied": True, "not_applied": False}


@click.command("retry", cls=RunCommand)
@click.argument("run_id", required=False)
def retry(flags: Flags) -> None:
    """Continue a failed run from the call that failed.

    No finished call is repeated. A write of unknown outcome is sent again under its own key if its binding's
    retry_mode was idempotency_key. Otherwise say what became of it. The exit codes are those of `run`.
    """
    with session_for(flags) as session:
        if (run_id := flags.get("RUN_ID")) is None:
            raise bad_usage(f"Name the run to retry. `{command_line('runs')}` lists them.")
        store = found_store(run_id, flags)
        session.run_id = run_id
        run, program = runs.retryable(
            store, run_id, only_records=flags.keys() >= {"--cancel", "--write-outcome"}
        )
        outcomes = _from_flags(flags, run)
        unsettled = [
            one for one in run.open_writes if needs_outcome(one) and one["effect_id"] not in outcomes
        ]
        if unsettled and is_attended() and flags.keys().isdisjoint({"--no-prompt", "--cancel"}):
            with session.interruptible():
                outcomes |= asyncio.run(_from_terminal(program, unsettled))
        session.retry(store, run, outcomes)


def _from_flags(flags: Flags, run: Listed) -> dict[str, WriteOutcome]:
    is_applied: dict[str, bool] = {}
    given = [_split(text) for text in flags.get("--write-outcome", ())]
    for effect_id, word in given:
        if word not in _IS_APPLIED:
            raise bad_usage("--write-outcome is `applied` or `not_applied`, perhaps after `EFFECT_ID=`.")
        effect_id = effect_id or _only([write["effect_id"] for write in run.open_writes], "--write-outcome")
        if is_applied.setdefault(effect_id, _IS_APPLIED[word]) != _IS_APPLIED[word]:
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
    """`EFFECT_ID=REST`, or the rest alone. No JSON text starts as an effect id does."""
    effect_id, equals, rest = text.partition("=")
    return (effect_id, rest) if equals and text.startswith("effect:") else (None, text)


def _only(effect_ids: list[str], flag: str) -> str:
    if not effect_ids:
        raise bad_usage(f"The run has no write of unknown outcome, so it takes no {flag}.")
    if len(effect_ids) > 1:
        raise bad_usage(f"Start each {flag} with `EFFECT_ID=`, for one of {listing(effect_ids, 'or')}.")
    return effect_ids[0]


async def _from_terminal(program: Program, writes: list[Object]) -> dict[str, WriteOutcome]:
    """Ctrl-D gives no outcome at all, and so leaves the run as it is."""
    keyboard, outcomes = Keyboard(), {}
    try:
        for write in writes:
            keyboard.forget_typing()
            report.show_write(write)
            is_applied = write["state"] == "applied" or await _was_applied(keyboard)
            output = output_of(program.callables[write["tool_ref"]])
            value = await _result(keyboard, program, output) if is_applied and output else None
            outcomes[write["effect_id"]] = WriteOutcome(is_applied, value)
    except EOFError:
        return {}
    return outcomes


async def _was_applied(keyboard: Keyboard) -> bool:
    say(
        ("  Look it up in the other system. If it was not applied, it is sent again. Ctrl-D leaves.", "faint")
    )
    while True:
        word = (await keyboard.line("applied or not_applied")).strip().lower().replace(" ", "_")
        if word in _IS_APPLIED:
            return _IS_APPLIED[word]


async def _result(keyboard: Keyboard, program: Program, type_ref: str) -> Value:
    say(("  Type the result that the program goes on with, as JSON or @FILE.", "faint"))
    show_value("sample", sample_value(type_ref, program.types))
    while True:
        line = (await keyboard.line("result")).strip()
        try:
            value = taken_in(
                read_json(Path(line[1:])) if line.startswith("@") else parsed(line, "The result")
            )
        except (InputError, ValueError) as error:
            say((f"  {error}", "bad"))
            continue
        if (wrong := program.types.mismatch(value, type_ref, "result")) is None:
            return value
        say((f"  {wrong.sentence}", "bad"))
