"""How a run ended, on standard error."""

from __future__ import annotations

import sys

from touba_core.base.diagnostic import shortened
from touba_core.cli.json_text import one_line
from touba_core.cli.messages import command_line, is_terminal, note, say
from touba_core.cli.run.attendant import lacks_approval_host
from touba_core.cli.run.output import was_refused
from touba_core.cli.run.places import Sources
from touba_core.cli.run.progress import step
from touba_core.cli.run.stores import flags_to_find
from touba_core.cli.run.waits import show_wait
from touba_core.runtime.advice import explain
from touba_core.runtime.errors import Authority
from touba_core.runtime.options import Options
from touba_core.runtime.outcome import Outcome, is_rehearsal
from touba_core.runtime.retry import needs_outcome
from touba_core.runtime.state.store import Store
from touba_core.runtime.values import Object

_MOST_CALLS_SHOWN = 12
_MOST_WRITES_SHOWN = 10
_ENDINGS = {
    "explicit_stop": "Stopped: the program reached `stop`.",
    "human_approval_rejected": "Stopped: an approval was rejected.",
    "human_approval_expired": "Stopped: an approval expired.",
    "human_approval_cancelled": "Stopped: an approval was cancelled.",
    "cancelled": "Cancelled. What was already done is not undone.",
    "timeout": "Cancelled: the run's timeout passed. What was already done is not undone.",
    "kill_switch": "Cancelled: the kill switch is on.",
}


def show_headline(code: str, message: str) -> None:
    """Scripts match on this line."""
    kind = "budget" if code.endswith("BudgetExceeded") else "trigger" if "Trigger" in code else "runtime"
    say((f"{kind} error [{code}]", "bad"), (f": {message}", "strong"))


def show_failure(outcome: Outcome, sources: Sources, *, with_remedy: bool) -> None:
    assert outcome.failure is not None
    show_headline(outcome.failure.code, outcome.failure.message)
    sources.show_statement(outcome.failure.air_ref)
    if explanation := explain(outcome.result):
        if chain := explanation.chain:
            half = _MOST_CALLS_SHOWN // 2
            if len(chain) > _MOST_CALLS_SHOWN:
                chain = [*chain[:half], f"({len(chain) - 2 * half} more)", *chain[-half:]]
            note("calls", " -> ".join(chain))
        if with_remedy:
            note("help", explanation.remedy)


def show_ending(outcome: Outcome, mode: str) -> None:
    if words := _ENDINGS.get(outcome.reason):
        say((words, "warning"))
    elif outcome.status == "success" and is_terminal(sys.stderr):
        value = outcome.result["result"]
        is_unseen = mode == "show" and value is not None
        say(*step("Completed", f"with {shortened(one_line(value), 400)}" if is_unseen else ""))


def resume_command(store: Store, run_id: str, *flags: str) -> str:
    return command_line("resume", run_id, *flags_to_find(store), *flags)


def show_pause(outcome: Outcome, store: Store, options: Options, sources: Sources, seen: set[str]) -> None:
    for wait in outcome.waits:
        if wait.id not in seen:
            show_wait(wait, sources, is_rehearsal=options.rehearse)
    host = []
    if any(lacks_approval_host(wait, options) for wait in outcome.waits):
        host = ["--human-approval-host", "MODULE"]
        note("note", "An approval host must attest this decision. Name its module in place of MODULE.")
    what = "The rehearsal" if options.rehearse else "The run"
    if not outcome.waits:
        say((f"{what} is as it was. To try again:", "strong"))
        say(f"  {resume_command(store, outcome.run_id)}")
        return
    say((f"{what} is {'still ' * bool(outcome.failure)}paused.", "warning"), " To be asked in a terminal:")
    say(f"  {resume_command(store, outcome.run_id, *host)}")
    say("Or give the answers, in place of these samples:")
    samples = one_line({wait.id: wait.sample for wait in outcome.waits})
    say(f"  {resume_command(store, outcome.run_id, *host, '--answers-json', samples)}")


def retry_command(store: Store, run_id: str, *flags: str) -> str:
    return command_line("retry", run_id, *flags_to_find(store), *flags)


def show_retry(store: Store, outcome: Outcome) -> None:
    """Names the command that goes on, with the flags that it needs for the writes that it cannot resend."""
    run_id, open_writes = outcome.run_id, outcome.open_writes
    is_blocked = outcome.reason in (Authority.EffectRequestConflict, Authority.ToolApprovalRequired)
    unsettled = [write for write in open_writes if is_blocked or needs_outcome(write)]
    say(("To go on from where it ended, with no finished call repeated:", "strong"))
    say(f"  {retry_command(store, run_id)}")
    if len(unsettled) < len(open_writes):
        say("A write with an idempotency key is sent again under the same key.")
    for write in unsettled:
        named = f"{write['effect_id']}="
        where = " A terminal asks for it." if needs_outcome(write) else ""
        say(f"It needs to know what became of the write of `{write['tool_ref']}`.{where} As flags:")
        say(f"  --write-outcome {named}applied --value-json {named}RESULT")
        if write["state"] != "applied":
            say(f"  or: --write-outcome {named}not_applied")


def show_write(write: Object) -> None:
    tool = write["tool_ref"]
    if write["state"] == "applied":
        say((f"`{tool}` made its write.", "strong"))
    else:
        say(("warning", "warning"), (f": It is not known whether `{tool}` made its write.", "strong"))
    note("effect", write["effect_id"])
    if write["arguments"]:
        note("arguments", shortened(one_line(write["arguments"]), 400))


def show_writes(writes: list[Object]) -> None:
    """Lists the external writes that were made or may have been, since a new run would make them again."""
    applied = [write for write in writes if write["state"] == "applied"]
    unknown = [write for write in writes if write["state"] != "applied"]
    if len(applied) > _MOST_WRITES_SHOWN:
        earlier, applied = applied[:-_MOST_WRITES_SHOWN], applied[-_MOST_WRITES_SHOWN:]
        say((f"{len(earlier)} earlier writes were made. `{command_line('runs')}` lists them.", "strong"))
    for write in (*applied, *unknown):
        show_write(write)
    if unknown:
        note("help", "Check in the other system before you start a new run, which would write again.")


def show_warning(message: str) -> None:
    say(("warning", "warning"), f": {message}")


def mark_rehearsal(outcome: Outcome) -> None:
    if is_rehearsal(outcome.run_id) and not was_refused(outcome) and not outcome.waits:
        say(("This was a rehearsal: no handler or model was started, and nothing was written.", "warning"))
