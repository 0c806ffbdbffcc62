"""The report on one stored run: what it was given, what it did, who decided what, and why it ended.

It only reads the journal, so it suits a run in any state, also one that another process is running.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, assert_never

from touba_core.base.refs import name_of, ref_kind
from touba_core.base.run_ids import is_rehearsal
from touba_core.runner.call_sites import CallSite, Replay, ReplayedEnding, branches_of
from touba_core.runner.history import JournalSummary, Store, opened, status_of
from touba_core.runtime.advice import Explanation, explain, remedy
from touba_core.runtime.agents.decisions import SELECT, Decision
from touba_core.runtime.errors import Authority
from touba_core.runtime.outcome import RunEnding
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.state.journal import Journal, Place, read_exchanges, trace_events
from touba_core.runtime.state.store import described
from touba_core.runtime.values import Object, without_none

VERSION = "touba-run-report-v1"

StepKind = Literal["call", "approval", "question", "decision"]

# The facts of a step that hold the run's values, in the order in which they are shown.
VALUE_KEYS = ("arguments", "context", "prompt", "result", "answer", "reason", "comment")
WRITE_OUTCOMES = {"applied": "applied", "not_applied": "not applied", "unknown": "outcome unknown"}

_CHOSEN_BY = {
    "program": "its only capability",
    "host": "fixed by the host",
    "provider": "decided by the provider",
    "model": "decided by the model",
    "you": "played in the rehearsal",
}
# What has become of a step that has no result, by the run's status.
_STILL_OPEN = {"running": "is under way", "waiting": "waits", "interrupted": "was interrupted"}


class Step(NamedTuple):
    """One thing that a run asked of the world outside it, and what came back."""

    kind: StepKind
    # `done`, `failed`, or `open` if it has no result.
    state: str
    # The tool, the agent, or the declaration that asked. None if the run cannot be replayed that far.
    ref: str | None
    # The number, from 1, of its branch in each `parallel` around it.
    branch: tuple[int, ...]
    air_ref: Object | None
    # The keys of its kind, `error` if it failed, and `replaced_at` if a retry replaced it.
    facts: Object
    place: Place

    def title(self, run_status: str) -> str:
        """Says what happened in one line. Of the run's values it has only a signer's name."""
        said = self._happening(run_status)
        return f"Before a retry: {said}" if "replaced_at" in self.facts else said

    def _happening(self, run_status: str) -> str:
        name, facts = name_of(self.ref) if self.ref else None, self.facts
        subject = {
            "call": name or "A tool",
            "approval": f"Approval {facts.get('number', '')}".strip() + (f" of {name}" if name else ""),
            "question": f"A question of {name}" if name else "A question",
            "decision": name or "An agent",
        }[self.kind]
        if self.state == "failed":
            return f"{subject} failed with {facts['error']['code']}"
        if self.state == "open":
            return f"{subject} {_STILL_OPEN.get(run_status, 'was left unfinished')}"
        match self.kind:
            case "call":
                is_stated = facts.get("write", {}).get("is_stated")
                return f"{subject} {'was settled by a person' if is_stated else 'returned'}"
            case "approval":
                return f"{subject} {_decided(facts)}"
            case "question":
                return f"{subject} was answered"
            case "decision":
                return f"{subject} {_chosen(facts)} ({_CHOSEN_BY[facts['decided_by']]})"
        assert_never(self.kind)

    def to_json(self, run_status: str) -> Object:
        source = (self.air_ref or {}).get("source_ref")
        known = {"kind": self.kind, "title": self.title(run_status), "state": self.state, "ref": self.ref}
        return known | {"branch": list(self.branch), "source_ref": source, **self.facts}


def _decided(facts: Object) -> str:
    if facts["decision"] == "expired":
        return "expired"
    roles = f" as {', '.join(facts['roles'])}" if facts["roles"] else ""
    if signer := facts["signer"]:
        return f"was {facts['decision']} by {signer}{roles}"
    return f"was {facts['decision']}, and no approval host named the signer"


def _chosen(facts: Object) -> str:
    if facts["action"] == SELECT:
        is_ref = ref_kind(facts["target"] or "") in ("tool", "skill", "agent", "strategy", "function")
        return f"chose {name_of(facts['target']) if is_ref else 'something that the program does not have'}"
    return {
        "answer_directly": "answered",
        "request_capabilities": "asked for its capabilities",
        "request_human_review": "asked for a review",
    }.get(facts["action"], "gave up")


class RunReport(NamedTuple):
    run: JournalSummary
    # As `touba runs` gives it.
    status: str
    # Some process is running it, or is asking a person for an answer.
    is_held: bool
    steps: list[Step]
    exchanges: list[Exchange]
    # The endings from which a retry went on.
    retried: list[RunEnding]
    explanation: Explanation | None
    # What the journal does not keep: a large result, or how a run of its version 1 ended.
    replayed_ending: ReplayedEnding | None

    @property
    def writes(self) -> list[Object]:
        """Every external write that was dispatched, also one that was not applied."""
        return [
            {"step": number, "tool_ref": step.ref, "arguments": step.facts["arguments"], **write}
            for number, step in enumerate(self.steps, 1)
            if (write := step.facts.get("write"))
        ]

    def exchanges_with_steps(self) -> list[tuple[Exchange, int | None]]:
        """Each exchange, with the number of the decision that it was for. None if no step is that one."""
        decisions: dict[Place, list[tuple[int, str | None]]] = {}
        for number, step in enumerate(self.steps, 1):
            if step.kind == "decision":
                decisions.setdefault(step.place, []).append((number, step.facts.get("replaced_at")))

        def step_of(one: Exchange) -> int | None:
            in_turn = decisions.get((one.branch, one.tick), ())
            return next((number for number, until in in_turn if not until or one.started_at < until), None)

        return [(one, step_of(one)) for one in self.exchanges]

    def to_json(self) -> Object:
        run, found = self.run, self.explanation
        return {
            "report_version": VERSION,
            "run_id": run.run_id,
            "entry": run.entry_ref,
            "rehearsal": is_rehearsal(run.run_id),
            "status": self.status,
            "reason": run.reason,
            "started_at": run.started_at,
            "ended_at": run.ended_at
            and run.ended_at.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "program": run.origin and str(run.origin),
            "options": run.options_json,
            "inputs": run.inputs,
            "steps": [step.to_json(self.status) for step in self.steps],
            "writes": self.writes,
            "exchanges": [one.to_json() | {"for_step": step} for one, step in self.exchanges_with_steps()],
            "messages": run.messages,
            "waits": [wait._asdict() for wait in run.waits],
            "result": run.result[0] if run.result else None,
            "failure": found
            and {"code": found.code, "cause": found.cause, "calls": found.chain, "remedy": found.remedy},
            "retried": [
                {"at": one.at, "reason": one.reason, "cause": one.failure and one.failure.message}
                for one in self.retried
            ],
            "replayed_ending": self.replayed_ending and self.replayed_ending._asdict(),
            "can_retry": run.can_retry,
        }


async def inspect_run(store: Store, run_id: str, *, with_prompts: bool = True) -> RunReport:
    """Reads a stored run. Raises `CannotRunError` if its journal cannot be read."""
    # This comes first, or a run that ends meanwhile would look interrupted.
    is_held = not ((listed := store.find(run_id)) and listed.is_finished) and store.is_held(run_id)
    with opened(store, run_id) as journal:
        run = described(journal)
        exchanges = read_exchanges(journal.path, with_prompts=with_prompts)
        explanation = _explained(journal, run)
        await (replay := Replay(journal)).run(store)
        steps = list(_Steps(journal, replay).of_branch("", ()))
    ending = replay.ending
    if run.status == "success" and run.result is None and ending and ending.status == "success":
        run = run._replace(result=(ending.result,))
    status = run.status if is_held else status_of(store, run)
    unrecorded = ending if status == "finished" else None
    return RunReport(
        run, status, is_held, steps, exchanges, journal.progress.retried, explanation, unrecorded
    )


def _explained(journal: Journal, run: JournalSummary) -> Explanation | None:
    if (failure := run.failure) is None:
        return None
    found = explain({"events": trace_events(journal.path)})
    if found and found.code == failure.code:
        return found._replace(cause=failure.message)
    facts = journal.records.get(("", journal.frontier.get("", 0)), {}).get("ending", {}).get("details", {})
    return Explanation(
        failure.code, failure.message, facts.get("call_chain", []), remedy(failure.code, facts)
    )


class _Steps:
    """Turns a journal's records into steps, in the order of the program. Branches go by their index."""

    def __init__(self, journal: Journal, replay: Replay) -> None:
        self._journal, self._replay = journal, replay
        self._is_played = is_rehearsal(journal.header.run_id)
        self._places: dict[str, list[Place]] = {}
        for place in sorted(journal.records):
            self._places.setdefault(place[0], []).append(place)
        self._replaced: dict[Place, list[Object]] = {}
        for one in journal.progress.replaced:
            self._replaced.setdefault((one["branch"], one["before"]), []).append(one)

    def of_branch(self, name: str, numbers: tuple[int, ...]) -> Iterator[Step]:
        groups = 0
        for place in self._places.get(name, ()):
            record, site = self._journal.records[place], self._replay.site_of(place)
            yield from self._replaced_at(place, site, numbers)
            if record["what"] == "group":
                groups += 1
                for index, inner in branches_of(self._journal, name, groups).items():
                    yield from self.of_branch(inner, (*numbers, index + 1))
            elif step := self._step(record, site, numbers, place):
                yield step

    def _replaced_at(self, place: Place, site: CallSite | None, numbers: tuple[int, ...]) -> Iterator[Step]:
        """The steps that a retry took again from this place."""
        called = site
        for one in self._replaced.get(place, ()):
            is_decision = one["record"]["what"] in ("agent", "decision")
            at = site if is_decision else called
            if step := self._step(one["record"], at, numbers, (one["branch"], one["tick"])):
                yield step._replace(facts=step.facts | {"replaced_at": one["replaced_at"]})
                # The replay follows the new decision, so only the old one tells which call came of it.
                if is_decision and site:
                    arguments = step.facts.get("arguments", site.values)
                    called = CallSite(step.facts["target"], site.ref, site.air_ref, arguments)

    def _step(
        self, record: Object, site: CallSite | None, numbers: tuple[int, ...], place: Place
    ) -> Step | None:
        if (found := self._facts(record, site)) is None:
            return None
        kind, facts = found
        if error := record.get("ending"):
            facts["error"] = {"code": error["code"], "message": error["message"]}
        state = "failed" if error else "done" if "value" in record else "open"
        written = ((record.get("begun") or {}).get("effect") or {}).get("tool_ref")
        ref, air_ref = (site.ref, site.air_ref) if site else (written, None)
        return Step(kind, state, ref, numbers, air_ref, facts, place)

    def _facts(self, record: Object, site: CallSite | None) -> tuple[StepKind, Object] | None:
        """None for a record that only the runtime cares about."""
        what, begun, given = record["what"], record.get("begun") or {}, site.values if site else None
        if _may_hold_secret(record):
            given = None
        if what == "tool" or (what == "admission" and "ending" in record):
            call = {"caller": site and site.caller_ref, "arguments": begun.get("arguments", given)}
            result = {"result": record["value"]} if "value" in record else {}
            return "call", call | result | without_none(
                write=_write(begun.get("effect"), self._journal.progress.stated_outcomes)
            )
        if what == "approval":
            asked = without_none(number=begun.get("number"), requested_at=begun.get("created_at"))
            # A context with no name is shown as itself.
            context = given["context"] if given and given.keys() == {"context"} else given
            return "approval", asked | {"context": context} | _approval(record.get("value"))
        if what == "question":
            return "question", {"prompt": given and given.get("prompt"), "answer": record.get("value")}
        if what == "decision":
            return "decision", self._decision(record, record.get("value"))
        if what == "agent" and (fixed := record.get("value", {}).get("decision")):
            return "decision", self._decision(record, fixed)
        return None

    def _decision(self, record: Object, stored: list[object] | None) -> Object:
        if stored is None:
            return {}
        decision = Decision._make(stored)
        if record["what"] == "decision":
            by = "you" if self._is_played else "model" if "model" in record["begun"] else "provider"
        else:
            by = "program" if decision.source == "uses_single_capability" else "host"
        said = without_none(arguments=decision.arguments, answer=decision.content, reason=decision.reason)
        return {"action": decision.action, "target": decision.target_ref, "decided_by": by, **said}


def _may_hold_secret(record: Object) -> bool:
    """Whether a step's values, which the replay has worked out again, did not pass the scan for secrets."""
    if record["what"] == "approval":
        return not record.get("begun")
    ending = record.get("ending", {})
    is_refused = ending.get("code") == Authority.SecretValueInToolArguments
    return is_refused or "arguments_hold_secret" in ending.get("details", {})


def _write(entry: Object | None, stated: list[Object]) -> Object | None:
    return entry and {
        "effect_id": entry["effect_id"],
        "outcome": entry["state"] if entry["state"] in WRITE_OUTCOMES else "unknown",
        "is_stated": entry.get("is_stated", False),
        "attempts": entry["attempt_count"],
        "statements": [
            {"outcome": "applied" if one["is_applied"] else "not_applied", "at": one["at"]}
            for one in stated
            if one["effect_id"] == entry["effect_id"]
        ],
    }


def _approval(decided: Object | None) -> Object:
    if decided is None:
        return {}
    return {
        "decision": decided["decision"],
        "decided_at": decided["accepted_at"],
        "signer": decided["subject_ref"].get("value"),
        "roles": decided["attested_roles"],
        "comment": decided["comment"].get("value"),
    }
