"""Shows a person what a run waits for. Nothing is cut short, since they may approve what they see."""

from __future__ import annotations

from touba_core.cli.json_text import indented, one_line
from touba_core.cli.messages import say
from touba_core.cli.run.places import Sources
from touba_core.manifest.requirements import name_of
from touba_core.runtime.outcome import Wait
from touba_core.runtime.values import Object

_WIDEST_VALUE = 90
_DISTINCT = {
    "initiator": "did not start the run",
    "previous": "has approved nothing else in this run",
    "initiator_and_previous": "did not start the run, and has approved nothing else in it",
}


def show_wait(wait: Wait, sources: Sources, *, is_rehearsal: bool) -> None:
    first, *others = wait.prompt.split("\n")
    say((f"{wait.kind}{' (rehearsal)' * is_rehearsal}: ", "warning"), (first, "strong"))
    for line in others:
        say("  | ", (line, "strong"))
    if place := sources.place(wait.air_ref):
        say(("  --> ", "margin"), place)
    if wait.kind == "approval":
        _show_approval(wait.context)
    elif wait.kind == "tool":
        _show_call(wait.context)
    elif wait.kind == "decision":
        _show_agent(wait.context)


def show_value(label: str, value: object) -> None:
    text = one_line(value)
    first, *others = [text] if len(text) <= _WIDEST_VALUE else indented(value).splitlines()
    say((f"  {label}: ", "faint"), first)
    for line in others:
        say(f"  {line}")


def _show_approval(context: Object) -> None:
    for handle, value in context.get("values", {}).items():
        show_value(handle.removeprefix("value:") if handle.startswith("value:") else "context", value)
    # A tool's arguments are among the values already.
    for key, label in (("tool_ref", "tool"), ("caller_ref", "called by")):
        if ref := context.get("operation", {}).get(key):
            say((f"  {label}: ", "faint"), ref)
    for key in ("prompt", "reason"):
        if context.get(key) is not None:
            show_value(key, context[key])
    for demand in dict.fromkeys([*_demands(context["policy"]), *_demands(context.get("later_policy", {}))]):
        if demand:
            say(("  policy: ", "faint"), f"the signer {demand}")
    if context["deadline_at"]:
        say(("  expires: ", "faint"), context["deadline_at"])


def _demands(policy: Object) -> list[str | None]:
    return [
        policy.get("role") and f"holds the role `{policy['role']}`",
        _DISTINCT.get(policy.get("distinct_from", "")),
        policy.get("exclude_signers") and f"is not excluded by the rule `{policy['exclude_signers']}`",
    ]


def _show_call(context: Object) -> None:
    for name, value in context["arguments"].items():
        show_value(name, value)
    if context["is_external_write"]:
        say(("  In a real run, this is an external write.", "faint"))


def _show_agent(context: Object) -> None:
    show_value("responsibility", context["responsibility"])
    for name, value in context["inputs"].items():
        show_value(name, value)
    for seen in context["observations"]:
        show_value(f"{name_of(seen.get('target_ref', 'the review'))} gave", seen.get("value"))
