"""What a run shows on standard error: its progress, its waits, how it ended, and what to do next."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, assert_never
from unicodedata import combining, east_asian_width

from touba_core.base.diagnostic import shortened
from touba_core.base.printable import visible
from touba_core.base.refs import name_of, ref_kind, value_name
from touba_core.base.run_ids import is_rehearsal
from touba_core.base.terminal import is_terminal, shell_command
from touba_core.cli.console import Part, Tone, command_line, indented, near_path, note, one_line, say
from touba_core.cli.run.remedies import with_flags
from touba_core.cli.run.tracebacks import traceback_lines
from touba_core.project.host_files import DEFAULT_PROFILE
from touba_core.project.workspace import Workspace
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.events import REHEARSAL_NOTE, ending_sentence, explain, notice_of, step_of, was_refused
from touba_core.runner.files import read_text
from touba_core.runner.forms import entry_form
from touba_core.runner.history import Store, has_exchanges
from touba_core.runner.programs import CompiledProgram, is_source
from touba_core.runner.run_lookup import store_file_of
from touba_core.runner.runs import Options
from touba_core.runner.setup import find_setup
from touba_core.runner.types import (
    Admission,
    ApprovalContext,
    Authority,
    Business,
    CallContext,
    DecisionContext,
    Handler,
    Object,
    Outcome,
    Traceback,
    Wait,
    Write,
)
from touba_core.runner.waits import has_expired, lacks_approval_host, writes_text

_MAX_LINE = 200
_MAX_INLINE_VALUE = 90
_DISTINCT = {
    "initiator": "did not start the run",
    "previous": "has approved nothing else in this run",
    "initiator_and_previous": "did not start the run, and has approved nothing else in it",
}
_MAX_CALLS_SHOWN = 12
_MAX_WRITES_SHOWN = 10
_WANT_A_MANIFEST = (
    *(Handler.ToolBindingManifestMissing, Handler.ToolBindingMissing),
    *(Business.MemoryBindingMissing, Business.TriggerDisabled),
)


class SourceFiles(NamedTuple):
    """Finds the files and lines that the `source_ref`s of a run point to."""

    # The file that was run.
    origin: Path | None = None
    # A source that was changed after this time may no longer be the one that was compiled.
    compiled_at: float = 0

    def place(self, air_ref: Object | None) -> str | None:
        if not (ref := (air_ref or {}).get("source_ref")):
            return None
        file = self._file(ref["source_id"])
        name = near_path(file) if file else ref["source_id"]
        return f"{name}:{ref['start_line'] + 1}:{ref['start_column'] + 1}"

    def show_statement(self, air_ref: Object | None) -> None:
        if not (air_ref and (place := self.place(air_ref))):
            return
        ref = air_ref["source_ref"]
        number = f"{ref['start_line'] + 1:>2}"
        gutter = " " * len(number)
        say((f"{gutter}--> ", "margin"), place)
        if code := (line := visible(self._line(ref).rstrip()[:_MAX_LINE].replace("\t", "    "))).lstrip():
            width = sum(1 + (east_asian_width(char) in "WF") for char in code if not combining(char))
            say((f"{gutter} |", "margin"))
            say((f"{number} | ", "margin"), line)
            say((f"{gutter} | ", "margin"), " " * (len(line) - len(code)), ("^" * width, "bad"))

    def has_changed(self, air_ref: Object | None) -> bool:
        """Whether a statement's file has been written or removed since it was compiled."""
        if not (self.origin and (ref := (air_ref or {}).get("source_ref"))):
            return False
        with suppress(OSError):
            if file := self._file(ref["source_id"]):
                return file.stat().st_mtime > self.compiled_at
        return is_source(self.origin)

    def _file(self, source_id: str) -> Path | None:
        # Only sources count, since AIR may name any file, such as one that holds secrets.
        places = (folder / source_id for folder in (self.origin.parents if self.origin else ()))
        return next((path for path in places if is_source(path) and os.path.isfile(path)), None)

    def _line(self, ref: Object) -> str:
        with suppress(InputError, OSError, IndexError):
            if (file := self._file(ref["source_id"])) and file.stat().st_mtime <= self.compiled_at:
                return read_text(file).split("\n")[int(ref["start_line"])]
        return ""


def source_files(origin: Path | None, started_at: float) -> SourceFiles:
    with suppress(OSError):
        if origin and not is_source(origin):
            return SourceFiles(origin, min(started_at, origin.stat().st_mtime))
    return SourceFiles(origin, started_at)


def step(verb: str, text: str, tone: Tone = "good") -> list[Part]:
    return [(f"{verb:>11} ", tone), text]


class ProgressLines:
    """Prints one line for each notable thing that a run does."""

    def __init__(self, *, is_rehearsal: bool, is_resumed: bool) -> None:
        self._is_rehearsal = is_rehearsal
        self._is_resumed = is_resumed
        self._held: list[list[Part]] | None = None

    def on_event(self, event: Object) -> None:
        if event["kind"] == "run_started" and (entry := event["payload"].get("entry_ref")):
            verb = "Resuming" if self._is_resumed else "Rehearsing" if self._is_rehearsal else "Running"
            self._say([*step(verb, name_of(entry)), (f" ({event['run_id']})", "faint")])
        if found := step_of(event):
            self._say(step(*found))
        self.on_notice(event)

    def on_notice(self, event: Object) -> None:
        if found := notice_of(event):
            self._say(step(*found))

    def on_message(self, text: str) -> None:
        for number, line in enumerate(text.split("\n")):
            self._say(step("" if number else "Showing", line, "strong"))

    def on_traceback(self, traceback: Traceback) -> None:
        for line in traceback_lines(traceback):
            self._say(line)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Holds lines back while a prompt is open, so that other branches do not write into it."""
        held: list[list[Part]] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            for line in held:
                say(*line)

    def _say(self, line: list[Part]) -> None:
        if self._held is None:
            say(*line)
        else:
            self._held.append(line)


def status_text(status: str, reason: str | None) -> str:
    """A stored run's status, with its reason if that says more."""
    is_telling = reason not in (None, status) and status not in ("success", "waiting")
    return f"{status} ({reason})" if is_telling else status


def wait_name(wait: Wait) -> str:
    return wait.kind if wait.number is None else f"{wait.kind} {wait.number}"


def show_wait(wait: Wait, sources: SourceFiles, *, is_rehearsal: bool) -> None:
    """Shows what a run waits for. Nothing is cut short, since a person may approve what they see."""
    first, *others = wait.prompt.split("\n")
    say((f"{wait_name(wait)}{' (rehearsal)' if is_rehearsal else ''}: ", "warning"), (first, "strong"))
    for line in others:
        say("  | ", (line, "strong"))
    if place := sources.place(wait.air_ref):
        say(("  --> ", "margin"), place)
    match wait.kind:
        case "approval":
            _show_approval(wait.context)
        case "tool":
            _show_call(wait.context)
        case "decision":
            _show_agent(wait.context)
        case "question":
            pass
        case _:
            assert_never(wait.kind)


def show_value(label: str, value: object) -> None:
    text = one_line(value)
    first, *others = [text] if len(text) <= _MAX_INLINE_VALUE else indented(value).splitlines()
    say((f"  {label}: ", "faint"), first)
    for line in others:
        say(f"  {line}")


def _show_approval(context: ApprovalContext) -> None:
    for handle, value in context.get("values", {}).items():
        show_value(value_name(handle) if ref_kind(handle) == "value" else "context", value)
    # A tool's arguments are among the values already.
    for key, label in (("tool_ref", "tool"), ("caller_ref", "called by")):
        if ref := context.get("operation", {}).get(key):
            say((f"  {label}: ", "faint"), ref)
    for key in ("prompt", "reason"):
        if (text := context.get(key)) is not None:
            show_value(key, text)
    for rule in dict.fromkeys(
        [*_signer_rules(context["policy"]), *_signer_rules(context.get("later_policy", {}))]
    ):
        if rule:
            say(("  policy: ", "faint"), f"the signer {rule}")
    if context["deadline_at"]:
        say(("  expires: ", "faint"), context["deadline_at"])


def _signer_rules(policy: Object) -> list[str | None]:
    return [
        policy.get("role") and f"holds the role `{policy['role']}`",
        _DISTINCT.get(policy.get("distinct_from", "")),
        policy.get("exclude_signers") and f"is not excluded by the rule `{policy['exclude_signers']}`",
    ]


def _show_call(context: CallContext) -> None:
    for name, value in context["arguments"].items():
        show_value(name, value)
    if context["is_external_write"]:
        say(("  In a real run, this is an external write.", "faint"))


def _show_agent(context: DecisionContext) -> None:
    show_value("responsibility", context["responsibility"])
    for name, value in context["inputs"].items():
        show_value(name, value)
    for seen in context["observations"]:
        show_value(f"{name_of(seen.get('target_ref', 'the review'))} gave", seen.get("value"))


def show_headline(code: str, message: str) -> None:
    """Prints the first line of a failure. Scripts match on it, so its form must not change."""
    kind = "budget" if code.endswith("BudgetExceeded") else "trigger" if "Trigger" in code else "runtime"
    say((f"{kind} error [{code}]", "bad"), (f": {message}", "strong"))


def show_failure(outcome: Outcome, sources: SourceFiles, *, with_remedy: bool) -> None:
    assert outcome.failure is not None
    show_headline(outcome.failure.code, outcome.failure.message)
    sources.show_statement(outcome.failure.air_ref)
    if explanation := explain(outcome.result):
        if chain := explanation.chain:
            half = _MAX_CALLS_SHOWN // 2
            if len(chain) > _MAX_CALLS_SHOWN:
                chain = [*chain[:half], f"({len(chain) - 2 * half} more)", *chain[-half:]]
            note("calls", " -> ".join(chain))
        if with_remedy:
            note("help", with_flags(explanation.code, explanation.remedy))
            if explanation.code != Admission.ArgumentsInvalid:
                note("more", f"run `{command_line('explain', explanation.code)}`")


def point_to_exchanges(store: Store, outcome: Outcome) -> None:
    """After an agent's failure, says where the prompt and the reply are, since no message may quote them."""
    if outcome.reason.startswith("Agent") and has_exchanges(store, outcome.run_id):
        note("note", f"To see the model's prompt and reply: {command_for('inspect', store, outcome.run_id)}")


def show_ending(outcome: Outcome, store: Store, options: Options, mode: str) -> None:
    """Says how a run ended. A script that names a file, or asks for an output, hears nothing of a success."""
    is_project_run = options.project is not None and mode == "show"
    if words := ending_sentence(outcome.reason):
        say((words, "warning"))
    elif outcome.status == "success" and (is_project_run or is_terminal(sys.stderr)):
        value = outcome.result["result"]
        is_unseen = mode == "show" and value is not None
        say(*step("Completed", f"with {shortened(one_line(value), 400)}" if is_unseen else ""))
        if mode == "show" and outcome.writes:
            say(*step("", writes_text(outcome.writes)))
        if mode == "show" and store.is_taken(outcome.run_id):
            say(*step("", "To see what it did: "), (command_for("inspect", store, outcome.run_id), "faint"))


def command_for(verb: Literal["resume", "retry", "inspect"], store: Store, run_id: str, *flags: str) -> str:
    """A command on a stored run, with the flags that find its store from the working directory."""
    if file := store_file_of(store):
        where = ["--human-checkpoint-store", str(file)]
    else:
        where = [] if Path.cwd() == store.project_root else ["--project", near_path(store.project_root)]
    return command_line(verb, run_id, *where, *flags)


def show_pause(
    outcome: Outcome, store: Store, options: Options, sources: SourceFiles, seen: set[str]
) -> None:
    for wait in outcome.waits:
        if wait.id not in seen:
            show_wait(wait, sources, is_rehearsal=options.rehearse)
    has_host = bool(options.approval_host)
    if any(lacks_approval_host(wait, has_host=has_host) for wait in outcome.waits):
        note("note", "An approval host must attest this decision. Name its module in place of MODULE.")
    what = "The rehearsal" if options.rehearse else "The run"
    if not outcome.waits:
        say((f"{what} has not changed. To try again:", "strong"))
        say(f"  {command_for('resume', store, outcome.run_id)}")
        return
    headline = f"{what} is {'still ' if outcome.failure else ''}paused. "
    for purpose, command in answering_commands(store, outcome.run_id, outcome.waits, has_host=has_host):
        say((headline, "warning"), f"{purpose}:")
        say(f"  {command}")
        headline = ""


def answering_commands(
    store: Store, run_id: str, waits: list[Wait], *, has_host: bool
) -> Iterator[tuple[str, str]]:
    """Yields the commands that answer a paused run, each after what it is for."""
    lacks_host = any(lacks_approval_host(wait, has_host=has_host) for wait in waits)
    host = ["--human-approval-host", "MODULE"] if lacks_host else []
    if any(map(has_expired, waits)):
        yield "An approval has expired. To record that", command_for("resume", store, run_id, *host)
        return
    yield "To be asked in a terminal", command_for("resume", store, run_id, *host)
    if samples := {wait.id: wait.sample for wait in waits if wait.number is None}:
        command = command_for("resume", store, run_id, *host, "--answers-json", one_line(samples))
        yield "Or give the answers, in place of these samples", command
    approvals = [wait for wait in waits if wait.kind == "approval" and wait.number is not None]
    attested = [wait.number for wait in approvals if wait.context["needs_evidence"]]
    # Each signer has evidence of their own, so a command that needs it decides one approval.
    numbers = attested[:1] or [wait.number for wait in approvals]
    which = "it" if len(approvals) == 1 else "them all, or those that you name"
    if attested:
        which = "it" if len(approvals) == 1 else f"number {attested[0]}"
        which += ", with your evidence for the approval host in place of REF"
    for verb in ("reject", "approve") if numbers else ():
        flags = [word for number in numbers for word in (f"--{verb}", str(number))]
        flags += ["--evidence", "REF"] if attested else []
        yield f"To {verb} {which}", command_for("resume", store, run_id, *host, *flags)


def show_retry(store: Store, outcome: Outcome) -> None:
    """Shows the retry command, with the flags that it needs for the writes that it cannot send again."""
    run_id, open_writes = outcome.run_id, outcome.open_writes
    is_blocked = outcome.reason in (Authority.EffectRequestConflict, Authority.ToolApprovalRequired)
    unsettled = [write for write in open_writes if is_blocked or write.needs_outcome]
    say(("To continue from where it ended, without repeating a finished call:", "strong"))
    say(f"  {command_for('retry', store, run_id)}")
    if len(unsettled) < len(open_writes):
        say("A write with an idempotency key is sent again under the same key.")
    for write in unsettled:
        named = f"{write.effect_id}="
        where = " A terminal asks for it." if write.needs_outcome else ""
        say(f"It needs to know what became of the write of `{write.tool_ref}`.{where} As flags:")
        say(f"  --write-outcome {named}applied --value-json {named}RESULT")
        if not write.is_applied:
            say(f"  or: --write-outcome {named}not_applied")
    if not all(write.is_applied for write in unsettled):
        say("`not_applied` sends it again, so make sure that the other system is no longer at work on it.")


def show_write(write: Write) -> None:
    tool = write.tool_ref
    if write.is_applied:
        say((f"`{tool}` made its write.", "strong"))
    else:
        say(("warning", "warning"), (f": It is not known whether `{tool}` made its write.", "strong"))
    note("effect", write.effect_id)
    if write.arguments:
        note("arguments", shortened(one_line(write.arguments), 400))


def show_writes(writes: list[Write]) -> None:
    """Lists the external writes that were made or may have been, since a new run would make them again."""
    applied = [write for write in writes if write.is_applied]
    unknown = [write for write in writes if not write.is_applied]
    if len(applied) > _MAX_WRITES_SHOWN:
        earlier, applied = applied[:-_MAX_WRITES_SHOWN], applied[-_MAX_WRITES_SHOWN:]
        say((f"{len(earlier)} earlier writes were made. `{command_line('runs')}` lists them.", "strong"))
    for write in (*applied, *unknown):
        show_write(write)
    if unknown:
        note("help", "Check in the other system before you start a new run, which would write again.")


def show_warning(message: str) -> None:
    say(("warning", "warning"), f": {message}")


def mark_rehearsal(outcome: Outcome) -> None:
    if is_rehearsal(outcome.run_id) and not was_refused(outcome) and not outcome.waits:
        say((REHEARSAL_NOTE, "warning"))


def host_file_flags(root: Path, profile: str = DEFAULT_PROFILE) -> dict[str, str]:
    """The flags that name a project's host files. They are only suggested: a run loads what it is given."""
    try:
        setup = find_setup(Workspace().snapshot, root.absolute(), profile=profile)
    except CannotRunError:
        return {}
    found = {"--manifest": setup.manifest, "--secrets": setup.secrets}
    return {flag: near_path(path) for flag, path in found.items() if path}


def unnamed_files(code: str, root: Path, options: Options) -> str | None:
    lacks_manifest = code in _WANT_A_MANIFEST and not options.manifest
    if not (lacks_manifest or code == Authority.SecretNotResolved):
        return None
    named = {"--manifest": options.manifest, "--secrets": options.secrets}
    words = [word for pair in host_file_flags(root).items() if not named[pair[0]] for word in pair]
    return (
        f"A run loads only the files that it is given. Try adding {shell_command(words)}" if words else None
    )


def sample_inputs(program: CompiledProgram, entry: str) -> str:
    sample = one_line(entry_form(program, entry).sample)
    return f"Inputs of the right shape: --inputs-json {shell_command([sample])}"
