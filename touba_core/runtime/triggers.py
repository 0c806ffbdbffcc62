"""Decides whether an event may start its trigger's strategy, and with which arguments."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from touba_core.air import model as air
from touba_core.manifest.model import Activation, Manifest
from touba_core.runtime.errors import Authority, Business, FailureCode, RunError
from touba_core.runtime.evaluator import fixed_value
from touba_core.runtime.program import LoadedProgram, inputs_of
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.state.journal import Header
from touba_core.runtime.state.ledgers import EventClaim, accept_event
from touba_core.runtime.values import Object, Value, compact, without_none


def _refused(code: FailureCode, reason: str, message: str, **details: object) -> RunError:
    return RunError(code, message, reason=reason, **details)


def _bad_payload(message: str, **details: object) -> RunError:
    return _refused(Business.TriggerPayloadInvalid, "payload_invalid", message, **details)


class EventAdmission:
    """The checks of one event, and the target, limits and arguments that they find."""

    def __init__(
        self,
        program: LoadedProgram,
        event: Object,
        manifest: Manifest | None,
        secrets: Secrets,
        *,
        is_rehearsal: bool,
    ) -> None:
        self._program = program
        # Only a request has a body.
        is_scheduled = event.get("source_kind") == "schedule"
        self._event = {key: value for key, value in event.items() if key != "payload" or not is_scheduled}
        self._manifest = manifest
        self._secrets = secrets
        # With no manifest, a rehearsal takes the trigger as enabled.
        self._needs_activation = manifest is not None or not is_rehearsal
        named = {key: event.get(key) for key in ("trigger_ref", "event_id", "source_kind")}
        self.facts = {
            key: secrets.redacted(value)
            for key, value in named.items()
            if isinstance(value, str) and value.strip()
        }
        self.target_ref = ""
        self.limits: dict[str, int] = {}
        self.arguments: Object = {}

    @property
    def brings_arguments(self) -> bool:
        return not self._event.keys().isdisjoint({"arguments", "payload"})

    def checks(self) -> Iterator[str]:
        """Makes the checks that need no stored state, and yields the name of each before making it."""
        yield "payload"
        if len(self.facts) < 3 or self.facts["source_kind"] not in ("schedule", "request"):
            reason = "invalid_trigger_event" if "event_id" in self.facts else "missing_event_id"
            message = "An event needs `trigger_ref`, `event_id` and `source_kind` (`schedule` or `request`)."
            raise _refused(Business.TriggerPayloadInvalid, reason, message)
        yield "air_trigger"
        if (trigger := self._program.triggers.get(self.facts["trigger_ref"])) is None:
            raise _refused(Business.TriggerUnknown, "trigger_unknown", "The program has no such trigger.")
        yield "target_kind"
        kind, facts = self._program.kind_of(trigger.target_ref), {"target_ref": trigger.target_ref}
        if trigger.target_kind != "strategy" or kind not in ("strategy", ""):
            message = f"`{trigger.name}` does not run a strategy."
            raise _refused(Business.TriggerTargetKindUnsupported, "target_kind_unsupported", message, **facts)
        yield "target_ref"
        if not kind:
            message = f"The AIR lacks the strategy that `{trigger.name}` runs."
            raise _refused(Business.TriggerTargetMissing, "target_missing", message, **facts)
        self.target_ref = trigger.target_ref
        activation = self._manifest.triggers.get(trigger.id) if self._manifest else None
        yield from self._activation_checks(trigger, activation)
        yield "limits"
        self.limits = _limits(trigger, activation)
        yield "target_arguments"
        self.arguments = self._arguments(trigger, activation)

    def _activation_checks(self, trigger: air.Trigger, activation: Activation | None) -> Iterator[str]:
        for check, holds, reason, problem in (
            ("manifest", self._manifest, "manifest_missing", "the run has no manifest"),
            ("manifest_trigger", activation, "trigger_not_enabled", "the manifest has no activation for it"),
            ("manifest_enabled", activation and activation.enabled, "trigger_disabled", "`enabled` is false"),
        ):
            yield check
            if self._needs_activation and not holds:
                raise _refused(
                    Business.TriggerDisabled, reason, f"`{trigger.name}` is not enabled: {problem}."
                )
        kind = trigger.event.kind
        for whose, stated in (
            ("event", self.facts["source_kind"]),
            ("manifest", activation.source.kind if activation else kind),
        ):
            yield f"{whose}_source"
            if stated != kind:
                message = f"`{trigger.name}` is a `{kind}` trigger, and the {whose} says `{stated}`."
                facts = {
                    "expected_source_kind": kind,
                    "manifest_source_kind": stated if whose == "manifest" else None,
                }
                raise _refused(Business.TriggerSourceMismatch, f"{whose}_source_mismatch", message, **facts)

    def _arguments(self, trigger: air.Trigger, activation: Activation | None) -> Object:
        given = _mapped(self._event["payload"], trigger, activation) if "payload" in self._event else {}
        if not isinstance(stated := self._event.get("arguments", {}), dict):
            raise _bad_payload("The event's `arguments` must be an object.")
        fixed = {
            argument.input: fixed_value(self._program, argument.value_ref) for argument in trigger.arguments
        }
        arguments: Object = fixed | given | stated
        if self._secrets.found_in(arguments):
            raise _refused(
                Authority.SecretValueInTriggerArgument, "payload_invalid", "A secret's value is in the event."
            )
        inputs = inputs_of(self._program.callables[trigger.target_ref])
        if wrong := self._program.types.arguments_mismatch(arguments, inputs, "arguments"):
            unknown = sorted(arguments.keys() - {parameter.name for parameter in inputs}) or None
            subject = f"The event does not fit what `{trigger.name}` runs"
            facts = {
                "reason": "payload_invalid",
                "unknown_fields": unknown,
                "value_kind": wrong.details.get("actual_type"),
            }
            raise wrong.error(Business.TriggerPayloadInvalid, subject, **facts)
        return {parameter.name: arguments[parameter.name] for parameter in inputs}

    def accept(self, state: Callable[[], Path], run: Header, journal: Callable[[], None]) -> None:
        """Counts the event, which no other run can then accept. `journal` stores this run just before."""
        limit = self.limits["max_runs_per_day"]
        claim = EventClaim(self.facts["trigger_ref"], self.facts["event_id"], run.run_id, run.seed)
        try:
            is_replay, owner, earlier = accept_event(state(), claim, limit, journal)
        except (sqlite3.Error, OSError) as error:
            message = f"The triggers' state cannot be used: {getattr(error, 'strerror', None) or error}."
            raise _refused(Business.TriggerStateUnavailable, "state_unavailable", message) from error
        if is_replay:
            by_whom = f", by the run `{owner}`" if owner else ""
            message = f"An event with this id was already accepted{by_whom}."
            raise _refused(Business.TriggerReplayRejected, "event_replay", message)
        if earlier >= limit:
            facts = {"limit_ref": "max_runs_per_day", "limit_value": limit, "observed_count": earlier}
            message = f"The trigger has reached its `max_runs_per_day` of {limit}."
            raise _refused(Business.TriggerRateLimited, "max_runs_per_day_reached", message, **facts)

    def dry_run(self) -> Object:
        checks: list[Object] = []
        report = {
            "mode": "trigger_dry_run",
            **dict.fromkeys(("trigger_ref", "event_id", "source_kind")),
            **self.facts,
        }
        try:
            for name in self.checks():
                checks.append({"check": name, "status": "ok"})
        except RunError as error:
            refusal = {
                "status": "refused",
                "runtime_error_code": error.code,
                "reason": error.details.get("reason"),
            }
            checks[-1] |= refusal | {"message": error.message}
            return report | {"checks": checks} | refusal
        return report | {
            "checks": checks,
            "status": "accepted",
            "target_ref": self.target_ref,
            "limits": self.limits,
        }


def _limits(trigger: air.Trigger, activation: Activation | None) -> dict[str, int]:
    own = {"max_runs_per_day": trigger.limits.max_runs_per_day, "timeout_ms": trigger.limits.timeout_ms}
    stated = without_none(**dict(activation.limits or ())) if activation else {}
    for name, value in own.items():
        facts = {"limit_ref": name, "limits": {"air": own, "manifest": stated}}
        if value < 1:
            raise _refused(
                Authority.TriggerLimitExceeded, "air_limits_invalid", f"`{name}` must be positive.", **facts
            )
        if stated.get(name, value) > value:
            message = f"The manifest raises the `{name}` of `{trigger.name}` above {value}."
            raise _refused(Authority.TriggerLimitExceeded, "manifest_limit_exceeds_air", message, **facts)
    return own | stated


def _mapped(body: Value, trigger: air.Trigger, activation: Activation | None) -> Object:
    """Picks the strategy's arguments out of a request's body, by the payload's `map`."""
    rules = [rule for rule in (trigger.payload, activation and activation.payload) if rule]
    if rules and len(compact(body).encode()) > (limit := min(rule.max_bytes for rule in rules)):
        raise _bad_payload(f"The payload is larger than {limit} bytes.")
    arguments = {}
    for name, path in (rules[-1].map if rules else {}).items():
        value = body
        for step in path.split(".")[1:]:
            if not isinstance(value, dict) or step not in value:
                raise _bad_payload(f"The payload has nothing at `{path}`, for `{name}`.", field=name)
            value = value[step]
        arguments[name] = value
    return arguments
