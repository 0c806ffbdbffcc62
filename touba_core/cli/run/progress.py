"""One line in the terminal for each thing of note that a run does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from touba_core.cli.messages import Part, Tone, say
from touba_core.manifest.requirements import name_of
from touba_core.runtime.values import Object


def step(verb: str, text: str, tone: Tone = "good") -> list[Part]:
    return [(f"{verb:>11} ", tone), text]


class Progress:
    def __init__(self, *, is_rehearsal: bool, is_resumed: bool) -> None:
        self._is_rehearsal = is_rehearsal
        self._is_resumed = is_resumed
        self._held: list[list[Part]] | None = None

    def on_event(self, event: Object) -> None:
        if line := self._line(event):
            self._say(line)
        self.on_notice(event)

    def on_notice(self, event: Object) -> None:
        """Shows only why a run waits for a model, and warnings about it. A log needs these too."""
        if notice := event["payload"].get("notice"):
            self._say(step("Waiting" if event["payload"].get("delay_ms") else "Warning", notice, "warning"))

    def on_message(self, text: str) -> None:
        for number, line in enumerate(text.split("\n")):
            self._say(step("" if number else "Showing", line, "strong"))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Other branches must not write into a prompt."""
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

    def _line(self, event: Object) -> list[Part] | None:
        facts = event["payload"]
        match event["kind"], facts:
            case "run_started", {"entry_ref": entry}:
                verb = "Resuming" if self._is_resumed else "Rehearsing" if self._is_rehearsal else "Running"
                return [*step(verb, name_of(entry)), (f" ({event['run_id']})", "faint")]
            case "trigger_execution_started", {"target_ref": target}:
                return step("Starting", name_of(target))
            case "tool_execution_status", {"status": "started", "tool_ref": tool}:
                return step("Playing" if self._is_rehearsal else "Calling", name_of(tool))
            case "tool_execution_status", {"status": "refused", "tool_ref": tool, "runtime_error_code": code}:
                return step(
                    "Refused" if facts["phase"] == "admission" else "Failed",
                    f"{name_of(tool)}: {code}",
                    "bad",
                )
            case "agent_invocation_authorized", {"agent_ref": agent}:
                return step("Entering", name_of(agent))
            case "agent_decision_provider_call_attempted", {"agent_ref": agent} if not self._is_rehearsal:
                return step("Retrying" if facts["provider_attempt"] else "Deciding", name_of(agent))
            case "agent_capability_selected", {"agent_ref": agent, "selected_ref": chosen}:
                return step("Chosen", f"{name_of(chosen)}, by {name_of(agent)}")
            case "agent_direct_answer_returned", {"agent_ref": agent}:
                return step("Answered", f"by {name_of(agent)}")
            case "human_approval_decided", {"decision": decision}:
                return step("Approval", decision, "good" if decision == "approved" else "warning")
            case "fallback_selected", _:
                return step("Recovering", "with the fallback", "warning")
            case "parallel_group_admitted", {"count": count, "max_concurrency": most}:
                return step("Parallel", f"{count} in all, up to {most} at a time")
            case "parallel_join_completed", {"count": count}:
                return step("Joined", f"{count} in all")
        return None
