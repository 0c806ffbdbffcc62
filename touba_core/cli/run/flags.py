"""The flags of `run`, `resume` and `retry`."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import click

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.base.diagnostic import listing

# Those that were given, by their names on the command line.
Flags = Mapping[str, Any]

OUTPUT_MODES = ("show", "result", "trace", "json", "all")
MODES_NOT_OFFERED = ("run-summary", "json-reference")


class _Whole(click.types.IntParamType):
    def __init__(self, least: int, most: int = SAFE_MAXIMUM) -> None:
        self._range = range(least, most + 1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (number := super().convert(value, param, ctx)) not in self._range:
            self.fail(f"it must be from {self._range[0]} to {self._range[-1]}.", param, ctx)
        return int(number)


class _Named(click.Path):
    """An empty path would mean the working directory, to a script whose variable is unset."""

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


_PATH = _Named(path_type=Path, readable=False)
_TYPES = {"FILE": _PATH, "DIR": _PATH, "MODULE": _PATH, "N": _Whole(1), "MS": _Whole(1), "COUNT": _Whole(0)}
_PROVIDER = "--agent-decision-provider"

SECTIONS = {
    "What to run": [
        Flag("--entry", "REF", "The ref or name to start. By default, the first strategy.", "run"),
        Flag("--inputs-json", "JSON", "The entry's inputs, by name.", "run"),
        Flag("--run-plan", "FILE", "Take the AIR, the entry and the host's files from a plan.", "run"),
        Flag("--project", "DIR", "Run the plan that is written in this project.", "run"),
        Flag("--project", "DIR", "The project that holds the run.", "resume retry"),
        Flag("--profile", "NAME", "The profile of --project. By default, dev.", "run"),
        Flag("--rehearse", None, "Start no handler or model: you play them.", "run"),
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
        Flag("--state", "FILE", "Where accepted events are counted.", "run"),
    ],
    "Authority": [
        Flag("--manifest", "FILE", "Binds tools to handlers, and grants their rights."),
        Flag("--secrets", "FILE", "The secrets profile."),
        Flag("--resource-bindings", "FILE", "The resource bindings."),
        Flag("--require-resource-bindings", None, "Refuse a program with a memory that has none."),
        Flag("--effect-journal", "FILE", "Also record each external write here."),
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
        Flag("--human-approval-authority-timeout-ms", "MS", "How long it may take: at most 60000."),
        Flag("--no-prompt", None, "Pause instead of asking, even in a terminal."),
    ],
    "Agents": [
        Flag("--model", "PROVIDER:NAME", "A model that decides for agents. By default, $TOUBA_MODEL."),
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
        Flag("--run-limits-json", "JSON", "Those five, as max_run_ms and so on."),
        Flag("--max-loop-iterations", "N", "Passes of one loop. By default, 100.", "run retry"),
        Flag("--parallel-limits-json", "JSON", "maxBranches, maxConcurrency, maxItems, maxExternalCalls."),
    ],
    "Cancelling": [
        Flag("--cancel", None, "End the run without going on.", "resume retry"),
        Flag("--run-timeout-ms", "MS", "Cancel after this long."),
        Flag("--cancel-before-dispatch", None, "Cancel before anything is called."),
        Flag("--cancel-on-pause", None, "Cancel instead of waiting for an answer."),
        Flag("--kill-switch-enabled", None, "Cancel at once, as the kill switch."),
    ],
    "Checkpoints": [
        Flag("--human-checkpoint-out", "FILE", "If the run pauses, write a handle to it."),
        Flag("--human-resume-checkpoint", "FILE", "Resume the pause of this handle.", "run"),
        Flag("--parallel-checkpoint-out", "FILE", "The same as --human-checkpoint-out."),
        Flag("--parallel-resume-checkpoint", "FILE", "The same as --human-resume-checkpoint.", "run"),
        Flag("--human-checkpoint-store", "FILE", "Keep journals in FILE.runs, not in the project."),
    ],
    "Output": [
        Flag("--output", "MODE", "show (the default), result, trace, json or all."),
        Flag("--trace-out", "FILE", "Write the trace."),
        Flag("--trace-pure-functions", "full|calls", "How much of functions is traced."),
    ],
}

# Those on which a worst case depends, which `touba authority` takes too.
LIMIT_FLAGS = [
    *SECTIONS["Limits"],
    *(flag for flag in SECTIONS["Agents"] if flag.name in ("--max-agent-steps", f"{_PROVIDER}-max-retries")),
]

NOT_OFFERED = {
    "--trace-store": "Write each trace to a file with --trace-out.",
    "--supply-chain-lock": "The reference toolchain checks locks.",
    "--hardened-profile": "The reference toolchain has it.",
}

_CHECKPOINTS_IN = ("--human-resume-checkpoint", "--parallel-resume-checkpoint")
_EVENTS = ("--trigger-event", "--trigger-event-json")
_NOT_WITH_EVENTS = ("--entry", "--inputs-json", "--human-checkpoint-out", "--human-resume-checkpoint")
# Of each group, one may be given.
_RIVALS = [
    ("FILE", "--run-plan", "--project"),
    ("--answers", "--answers-json"),
    ("--user-inputs", "--user-inputs-json", "--interactive-user-inputs"),
    ("--interactive-user-inputs", "--no-prompt"),
    ("--human-decisions", "--human-decisions-json"),
    ("--agent-decisions", "--agent-decisions-json"),
    (_PROVIDER, "--model"),
    (*_CHECKPOINTS_IN, "--run-id"),
    (*_CHECKPOINTS_IN, "--trigger-dry-run"),
    *((*_EVENTS, other) for other in _NOT_WITH_EVENTS),
]
_NEEDS = {"--profile": ("--project",), "--trigger-dry-run": _EVENTS, "--state": _EVENTS}


def option_of(flag: Flag) -> click.Option:
    if flag.value is None:
        return click.Option([flag.name], is_flag=True, help=flag.help)
    kind = click.Choice(flag.value.split("|")) if "|" in flag.value else _TYPES.get(flag.value)
    if flag.name == "--human-approval-authority-timeout-ms":
        kind = _Whole(1, 60_000)
    return click.Option(
        [flag.name], type=kind, metavar=flag.value, help=flag.help, multiple=flag.is_repeatable
    )


def check_combination(flags: Flags) -> None:
    for group in _RIVALS:
        for one, other in combinations(filter(flags.__contains__, group), 2):
            raise click.UsageError(f"{one} and {other} cannot be given together.")
    # A script whose variable is unset must not get a default in its place.
    for name in ("--run-id", "--entry", "--model"):
        if name in flags and not flags[name].strip():
            raise click.UsageError(f"{name} is empty.")
    for name, needed in _NEEDS.items():
        if name in flags and flags.keys().isdisjoint(needed):
            raise click.UsageError(f"{name} needs {' or '.join(needed)}.")
    if complaint := mode_complaint(flags.get("--output", "show")):
        raise click.UsageError(f"--output: {complaint}")


def mode_complaint(mode: str) -> str | None:
    if mode in OUTPUT_MODES:
        return None
    what = (
        "touba-lsp does not offer the output mode" if mode in MODES_NOT_OFFERED else "There is no output mode"
    )
    return f"{what} `{mode}`. Use {listing(OUTPUT_MODES, 'or')}."


def checkpoint_to_resume(flags: Flags) -> Path | None:
    return next((flags[name] for name in _CHECKPOINTS_IN if name in flags), None)
