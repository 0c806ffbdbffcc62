"""The flags of `run`, `resume` and `retry`: their table, their checks, and the options that they become."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import click

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.base.diagnostic import listing, shortened
from touba_core.manifest.base_models import RunLimits
from touba_core.project.layout import HOST_PREFIX, ConfigError, package_host
from touba_core.runner.errors import InputError
from touba_core.runner.files import parsed, read_json
from touba_core.runner.history import Store
from touba_core.runner.run_lookup import run_named, store_holding, stores_in_reach
from touba_core.runner.runs import MAX_COMMENT, Controls
from touba_core.runner.types import COMMAND_LINE, KILL_SWITCH, Admission, AdmissionError, Cancellation

# The flags that were given, by their names on the command line.
Flags = Mapping[str, Any]

OUTPUT_MODES = ("show", "result", "trace", "json", "all", "run-summary")
MODES_NOT_OFFERED = ("json-reference",)


class _BoundedInt(click.types.IntParamType):
    def __init__(self, minimum: int, maximum: int = SAFE_MAXIMUM) -> None:
        self._range = range(minimum, maximum + 1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (number := super().convert(value, param, ctx)) not in self._range:
            self.fail(f"it must be from {self._range[0]} to {self._range[-1]}.", param, ctx)
        return int(number)


class _NonEmptyPath(click.Path):
    """A path that may not be empty, which would give the working directory to a script's unset variable."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("it is empty.", param, ctx)
        return super().convert(value, param, ctx)


class Flag(NamedTuple):
    name: str
    # A word of `_TYPES`, or choices joined by `|`. A switch has none.
    value: str | None
    help: str
    # The commands that take it, if not all do.
    only_in: str | None = None
    is_repeatable: bool = False


_PATH = _NonEmptyPath(path_type=Path, readable=False)
_TYPES = {
    "FILE": _PATH,
    "DIR": _PATH,
    "MODULE": _PATH,
    "N": _BoundedInt(1),
    "MS": _BoundedInt(1),
    "COUNT": _BoundedInt(0),
}
_PROVIDER = "--agent-decision-provider"

SECTIONS = {
    "What to run": [
        Flag(
            "--entry",
            "REF",
            "The ref or name to start. By default, the project's entry, or a file's first strategy.",
            "run",
        ),
        Flag("--inputs-json", "JSON", "The entry's inputs, by name.", "run"),
        Flag("--run-plan", "FILE", "Take the AIR, the entry and the host's files from a plan.", "run"),
        Flag("--project", "DIR", "Run this project: its prepared run plan, or else its source.", "run"),
        Flag("--project", "DIR", "The project that holds the run.", "resume retry"),
        Flag("--profile", "NAME", "The project's profile. With --project, dev by default.", "run"),
        Flag("--rehearse", None, "Start no handler or model, and answer for them yourself.", "run"),
        Flag("--run-id", "ID", "Name the run.", "run"),
    ],
    "Writes of unknown outcome": [
        Flag(
            "--write-outcome",
            "[EFFECT_ID=]OUTCOME",
            "What became of the write: applied, or not_applied, which sends it again.",
            "retry",
            is_repeatable=True,
        ),
        Flag(
            "--value-json", "[EFFECT_ID=]JSON", "The result of an applied write.", "retry", is_repeatable=True
        ),
    ],
    "Triggers": [
        Flag("--trigger-event", "FILE", "Run one event.", "run"),
        Flag("--trigger-event-json", "JSON", "The same, inline.", "run"),
        Flag("--trigger-dry-run", None, "Only check the event.", "run"),
        Flag("--trigger", "REF", "Run this trigger on its schedule.", "run"),
        Flag("--max-runs", "N", "How many times --trigger runs.", "run"),
        Flag("--state", "FILE", "Where accepted events are counted.", "run"),
    ],
    "Authority": [
        Flag("--manifest", "FILE", "Binds tools to handlers, and grants their rights."),
        Flag("--secrets", "FILE", "The secrets profile."),
        Flag("--resource-bindings", "FILE", "The resource bindings."),
        Flag("--require-resource-bindings", None, "Refuse a program with a memory that has none."),
        Flag("--effect-journal", "FILE", "Also record each external write here."),
    ],
    "Approvals": [
        Flag(name, value, help, "run resume", is_repeatable=True)
        for name, value, help in (
            ("--approve", "N", "Approve the request that a pause printed with this number."),
            ("--reject", "N", "Reject it."),
            ("--comment", "[N=]TEXT", "A comment on each of those decisions, or on one."),
            ("--evidence", "[N=]REF", "What shows the approval host who decides."),
        )
    ],
    "Answers": [
        Flag("--answers", "FILE", "Answers of any kind, by the id or ref of a wait."),
        Flag("--answers-json", "JSON", "The same, inline."),
        Flag("--user-inputs", "FILE", "Answers to `ask`, by ref."),
        Flag("--user-inputs-json", "JSON", "The same, inline."),
        Flag("--interactive-user-inputs", None, "Read answers to `ask` from any standard input."),
        Flag("--human-decisions", "FILE", "Decisions on approvals, by ref."),
        Flag("--human-decisions-json", "JSON", "The same, inline."),
        Flag("--human-approval-host", "MODULE", "Attests who signed a decision."),
        Flag("--human-approval-authority-timeout-ms", "MS", "Its timeout, at most 60000."),
        Flag("--no-prompt", None, "Pause instead of asking, even in a terminal."),
    ],
    "Agents": [
        Flag(
            "--model",
            "PROVIDER:NAME",
            "A model that decides for every agent, in place of the settings or $TOUBA_MODEL.",
        ),
        Flag("--agent-decisions", "FILE", "A fixed decision for each agent, by ref."),
        Flag("--agent-decisions-json", "JSON", "The same, inline."),
        Flag(_PROVIDER, "MODULE", "A .py or .mjs module that decides for agents."),
        Flag(f"{_PROVIDER}-timeout-ms", "MS", "For each attempt. By default, 120000."),
        Flag(f"{_PROVIDER}-max-retries", "COUNT", "For each request. By default, 4 for a model, else 0."),
        Flag(f"{_PROVIDER}-initial-mode", "summary|capabilities", "What the first request holds."),
        Flag(f"{_PROVIDER}-content-mode", "inline|opaque_refs", "Whether requests hold values."),
        Flag(f"{_PROVIDER}-metadata-json", "JSON", "What the trace says of the provider."),
        Flag("--max-agent-steps", "N", "Decisions in one call of an agent. By default, 8."),
    ],
    "Limits": [
        Flag("--max-run-ms", "MS", "Fail after this much active time."),
        Flag("--max-steps", "N", "Fail after this many steps."),
        Flag("--max-tool-calls", "COUNT", "Fail after this many calls of tools."),
        Flag("--max-agent-invocations", "COUNT", "Fail after this many calls of agents."),
        Flag("--max-provider-calls", "COUNT", "Fail after this many requests to a provider, retries too."),
        Flag("--run-limits-json", "JSON", "The five limits above, as max_run_ms and so on."),
        Flag("--max-loop-iterations", "N", "Iterations of one loop. By default, 100.", "run retry"),
        Flag("--parallel-limits-json", "JSON", "maxBranches, maxConcurrency, maxItems, maxExternalCalls."),
    ],
    "Cancelling": [
        Flag("--cancel", None, "End the run instead of continuing it.", "resume retry"),
        Flag("--run-timeout-ms", "MS", "Cancel after this long."),
        Flag("--cancel-before-dispatch", None, "Cancel before anything is called."),
        Flag("--cancel-on-pause", None, "Cancel instead of waiting for an answer."),
        Flag("--kill-switch-enabled", None, "Cancel at once, as the kill switch."),
    ],
    "Checkpoints": [
        Flag("--human-checkpoint-out", "FILE", "If the run pauses, write a checkpoint file."),
        Flag("--human-resume-checkpoint", "FILE", "Resume the pause of this checkpoint file.", "run"),
        Flag("--parallel-checkpoint-out", "FILE", "The same as --human-checkpoint-out."),
        Flag("--parallel-resume-checkpoint", "FILE", "The same as --human-resume-checkpoint.", "run"),
        Flag("--human-checkpoint-store", "FILE", "Keep journals in FILE.runs, not in the project."),
    ],
    "Output": [
        Flag("--output", "MODE", "show (the default), result, trace, json, all or run-summary."),
        Flag("--trace-out", "FILE", "Write the trace."),
        Flag("--trace-store", "FILE", "Add the trace to this SQLite database."),
        Flag("--trace-pure-functions", "full|calls", "How much of functions is traced."),
        Flag("--show-tracebacks", None, "Show whole tracebacks even of code that may know a secret."),
    ],
}

# The flags on which a worst case depends. `touba authority` takes them too.
LIMIT_FLAGS = [
    *SECTIONS["Limits"],
    *(flag for flag in SECTIONS["Agents"] if flag.name in ("--max-agent-steps", f"{_PROVIDER}-max-retries")),
]

NOT_OFFERED = {
    "--skill-pack": "The reference toolchain has it.",
    "--evidence-out": "The reference toolchain has it.",
    "--supply-chain-lock": "The reference toolchain checks locks.",
    "--hardened-profile": "The reference toolchain has it.",
}

_CHECKPOINTS_IN = ("--human-resume-checkpoint", "--parallel-resume-checkpoint")
_EVENTS = ("--trigger-event", "--trigger-event-json")
_NOT_WITH_EVENTS = ("--entry", "--inputs-json", "--human-checkpoint-out", "--human-resume-checkpoint")
# At most one flag of each group may be given.
_EXCLUSIVE = [
    ("FILE", "--run-plan", "--project"),
    ("--profile", "--run-plan"),
    ("--cancel", "--approve"),
    ("--cancel", "--reject"),
    ("--answers", "--answers-json"),
    ("--user-inputs", "--user-inputs-json", "--interactive-user-inputs"),
    ("--interactive-user-inputs", "--no-prompt"),
    ("--human-decisions", "--human-decisions-json"),
    ("--agent-decisions", "--agent-decisions-json"),
    (_PROVIDER, "--model"),
    (*_CHECKPOINTS_IN, "--run-id"),
    (*_CHECKPOINTS_IN, "--trigger-dry-run"),
    *((*_EVENTS, "--trigger", other) for other in _NOT_WITH_EVENTS),
    ("--trigger", "--run-id", "--parallel-resume-checkpoint"),
]
_NEEDS = {
    **dict.fromkeys(("--approve", "--reject"), ("RUN_ID", *_CHECKPOINTS_IN)),
    "--comment": ("--approve", "--reject"),
    "--evidence": ("--approve", "--reject"),
    "--trigger-dry-run": _EVENTS,
    "--state": (*_EVENTS, "--trigger"),
    "--trigger": ("--max-runs",),
    "--max-runs": ("--trigger",),
}


@cache
def option_of(flag: Flag) -> click.Option:
    """The flag as click's option, which `run`, `resume` and `retry` share."""
    if flag.value is None:
        return click.Option([flag.name], is_flag=True, help=flag.help)
    kind = click.Choice(flag.value.split("|")) if "|" in flag.value else _TYPES.get(flag.value)
    if flag.name == "--human-approval-authority-timeout-ms":
        kind = _BoundedInt(1, 60_000)
    return click.Option(
        [flag.name], type=kind, metavar=flag.value, help=flag.help, multiple=flag.is_repeatable
    )


def check_combination(flags: Flags, offered: Container[str]) -> None:
    """`offered` has the flags and arguments of this command, since only those can be asked for."""
    for group in _EXCLUSIVE:
        for one, other in combinations(filter(flags.__contains__, group), 2):
            raise click.UsageError(f"{one} and {other} cannot be given together.")
    # A script whose variable is unset must not get a default in its place.
    for name in ("--run-id", "--entry", "--model", "--trigger"):
        if name in flags and not flags[name].strip():
            raise click.UsageError(f"{name} is empty.")
    for name, needed in _NEEDS.items():
        if name in flags and flags.keys().isdisjoint(needed):
            raise click.UsageError(f"{name} needs {' or '.join(one for one in needed if one in offered)}.")
    if complaint := mode_complaint(flags.get("--output", "show")):
        raise click.UsageError(f"--output: {complaint}")


def package_hosts(flags: Flags) -> dict[str, Path]:
    """Finds the modules that flags name as `pkg:<package>/<id>`, in the project of what is run."""
    named = flags.get("FILE") or flags.get("--run-plan")
    folder = flags.get("--project") or (named.parent if named else Path())
    found = {}
    for name in (_PROVIDER, "--human-approval-host"):
        if (reference := str(flags.get(name, ""))).startswith(HOST_PREFIX):
            try:
                found[name] = package_host(reference, folder)
            except ConfigError as error:
                raise click.UsageError(f"{name} {reference}: {error}.") from error
    return found


def mode_complaint(mode: str) -> str | None:
    if mode in OUTPUT_MODES:
        return None
    what = (
        "touba-lsp does not offer the output mode" if mode in MODES_NOT_OFFERED else "There is no output mode"
    )
    return f"{what} `{mode}`. Use {listing(OUTPUT_MODES, 'or')}."


def checkpoint_to_resume(flags: Flags) -> Path | None:
    return next((flags[name] for name in _CHECKPOINTS_IN if name in flags), None)


class UsageRefusal(AdmissionError):
    """A refusal of the command line itself. It exits 2, where other refusals exit 1."""


def bad_usage(message: str) -> UsageRefusal:
    return UsageRefusal(Admission.ArgumentsInvalid, "arguments", message)


@contextmanager
def refused_as(code: Admission, stage: str, *, is_usage: bool = False) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise (UsageRefusal if is_usage else AdmissionError)(code, stage, str(error)) from error


def object_from(
    flags: Flags, name: str, code: Admission = Admission.ArgumentsInvalid, stage: str = "arguments"
) -> dict[str, object] | None:
    """Reads the JSON object in the file of the flag `name`, or inline after `name-json`."""
    is_inline = (inline := f"{name}-json") in flags
    if not is_inline and name not in flags:
        return None
    with refused_as(code, stage, is_usage=is_inline):
        value = parsed(flags[inline], inline) if is_inline else read_json(flags[name])
        if not isinstance(value, dict):
            raise InputError(f"{inline if is_inline else flags[name]} must be a JSON object.")
    return value


_OPTIONS = {
    "--rehearse": "rehearse",
    "--manifest": "manifest",
    "--secrets": "secrets",
    "--resource-bindings": "resource_bindings",
    "--require-resource-bindings": "require_resource_bindings",
    "--effect-journal": "effect_journal",
    "--state": "trigger_state",
    "--model": "model",
    "--agent-decision-provider": "provider",
    "--agent-decision-provider-timeout-ms": "provider_timeout_ms",
    "--agent-decision-provider-max-retries": "provider_retries",
    "--agent-decision-provider-initial-mode": "provider_initial_mode",
    "--agent-decision-provider-content-mode": "provider_content_mode",
    "--max-agent-steps": "max_agent_steps",
    "--human-approval-host": "approval_host",
    "--human-approval-authority-timeout-ms": "approval_timeout_ms",
    "--max-loop-iterations": "max_loop_iterations",
    "--run-timeout-ms": "run_timeout_ms",
    "--trace-pure-functions": "pure_function_detail",
}
_PARALLEL_LIMITS = {
    "maxBranches": "max_branches",
    "maxConcurrency": "max_concurrency",
    "maxItems": "max_items",
    "maxExternalCalls": "max_external_calls",
}
_MAY_BE_ZERO = ("max_tool_calls", "max_agent_invocations", "max_provider_calls")


def options_from(flags: Flags, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Converts the given flags to keys of `Options`. Budgets that no flag names stay as in `earlier`."""
    given = {key: flags[name] for name, key in _OPTIONS.items() if name in flags}
    options = {key: value.absolute() if isinstance(value, Path) else value for key, value in given.items()}
    if "resource_bindings" in options:
        options["more_resource_bindings"] = ()
    if "model" in options:
        options["provider"] = None
    elif "provider" in options:
        options["model"] = None
    if (metadata := object_from(flags, "--agent-decision-provider-metadata")) is not None:
        if not all(isinstance(text, str) for text in metadata.values()):
            raise bad_usage("Each value of --agent-decision-provider-metadata-json must be a string.")
        options["provider_metadata"] = metadata
    for key, value in _limits(flags, "--parallel-limits", list(_PARALLEL_LIMITS)).items():
        options[_PARALLEL_LIMITS[key]] = value
    return options | {"limits": RunLimits(**{**earlier.get("limits", {}), **_budgets(flags)})}


def _budgets(flags: Flags) -> dict[str, int]:
    names = {f"--{key.replace('_', '-')}": key for key in RunLimits.model_fields}
    single = {key: flags[name] for name, key in names.items() if name in flags}
    return _limits(flags, "--run-limits", list(names.values())) | single


def _limits(flags: Flags, name: str, known: list[str]) -> dict[str, int]:
    limits = {}
    for key, value in (object_from(flags, name) or {}).items():
        if key not in known:
            raise bad_usage(
                f"{name}-json: touba-lsp has no limit `{shortened(key)}`. It has {listing(known)}."
            )
        minimum = 0 if key in _MAY_BE_ZERO else 1
        if type(value) is not int or value < minimum:
            raise bad_usage(f"{name}-json: `{key}` must be an integer of at least {minimum}.")
        limits[key] = value
    return limits


def controls_from(flags: Flags, cancellation: Cancellation) -> Controls:
    if "--kill-switch-enabled" in flags:
        cancellation.request(KILL_SWITCH)
    if "--cancel-before-dispatch" in flags or "--cancel" in flags:
        cancellation.request(COMMAND_LINE)

    def answers(name: str, code: Admission) -> dict[str, object]:
        return object_from(flags, f"--{name.replace('_', '-')}", code, name) or {}

    return Controls(
        human_decisions=answers("human_decisions", Admission.HumanDecisionsInvalid),
        user_inputs=answers("user_inputs", Admission.UserInputsInvalid),
        agent_decisions=answers("agent_decisions", Admission.AgentDecisionsInvalid),
        answers=object_from(flags, "--answers") or {},
        numbered_decisions=_numbered_decisions(flags),
        cancellation=cancellation,
        cancel_on_pause="--cancel-on-pause" in flags,
        show_tracebacks="--show-tracebacks" in flags,
    )


def _numbered_decisions(flags: Flags) -> dict[int, dict[str, str]]:
    """Builds the decisions of `--approve` and `--reject`, with their comments and evidence."""
    approved, rejected = flags.get("--approve", ()), flags.get("--reject", ())
    if both := set(approved).intersection(rejected):
        raise bad_usage(f"Approval {min(both)} is given to both --approve and --reject.")
    decisions = {number: {"decision": "approved"} for number in approved}
    decisions |= {number: {"decision": "rejected"} for number in rejected}
    for flag, key in (("--comment", "comment"), ("--evidence", "evidence_ref")):
        for given in flags.get(flag, ()):
            named = re.fullmatch(r"([0-9]{1,5})=(.*)", given, re.DOTALL)
            numbers, text = ([int(named[1])], named[2]) if named else (list(decisions), given)
            if numbers[0] not in decisions:
                raise bad_usage(f"{flag} is for approval {numbers[0]}, which this command does not decide.")
            if not text.strip() or (key == "comment" and len(text) > MAX_COMMENT):
                problem = f"is longer than {MAX_COMMENT} characters" if text.strip() else "is empty"
                raise bad_usage(f"{flag} {problem}.")
            for number in numbers:
                if decisions[number].setdefault(key, text) != text:
                    raise bad_usage(f"{flag} is given twice for approval {number}.")
    return decisions


def store_named_by(flags: Flags, run_id: str) -> Store:
    where = flags.get("--project"), flags.get("--human-checkpoint-store")
    last = run_named(run_id, *where, project_option="--project") if run_id == "last" else None
    if last and last[1] != run_id:
        # Repeated a moment later, the command could decide or pay for another run.
        raise bad_usage(f"A run is continued only by its id, not as `last`. The last one is `{last[1]}`.")
    return store_holding(run_id, stores_named_by(flags), project_option="--project")


def stores_named_by(flags: Flags) -> Iterator[list[Store]]:
    return stores_in_reach(flags.get("--project"), flags.get("--human-checkpoint-store"))
