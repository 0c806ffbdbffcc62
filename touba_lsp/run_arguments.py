"""Checks the object that each run command takes. The debug adapter's `launch` has the same keys."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from touba_core.base.printable import is_plain
from touba_core.base.run_ids import MAX_LENGTH, REHEARSAL_PREFIX, as_rehearsal, is_run_id, without_prefix
from touba_core.runner.errors import CannotRunError
from touba_core.runner.hosting.plans import RunRequest


def _is_run_id(value: object) -> bool:
    # The id must still be valid with a rehearsal's prefix, and without it.
    return isinstance(value, str) and is_run_id(as_rehearsal(value)) and is_run_id(without_prefix(value))


def _is_text(value: object) -> bool:
    return isinstance(value, str) and is_plain(value) and bool(value.strip())


def _are_outcomes(value: object) -> bool:
    return isinstance(value, dict) and all(
        isinstance(one, dict) and isinstance(one.get("applied"), bool) and one.keys() <= {"applied", "value"}
        for one in value.values()
    )


def _are_events(value: object) -> bool:
    return isinstance(value, list) and all(
        isinstance(one, dict) and isinstance(one.get("kind"), str) for one in value
    )


def _is_position(value: object) -> bool:
    parts = [value.get(key) if isinstance(value, dict) else None for key in ("line", "character")]
    return all(type(part) is int and 0 <= part < 2**31 for part in parts)


_Rule = tuple[Callable[[Any], object], str]


def _up_to(most: int) -> _Rule:
    return lambda value: type(value) is int and 1 <= value <= most, f"a whole number from 1 to {most}"


_FLAG: _Rule = (lambda value: isinstance(value, bool), "true or false")
_OBJECT: _Rule = (lambda value: isinstance(value, dict), "an object")
_TEXTS: _Rule = (
    lambda value: isinstance(value, list) and all(isinstance(one, str) for one in value),
    "a list of texts",
)
_FILE: _Rule = (lambda value: value is False or _is_text(value), "a path, or false for none")
_RULES: dict[str, _Rule] = {
    "uri": (lambda value: isinstance(value, str), "a URI"),
    "runId": (
        _is_run_id,
        f"up to {MAX_LENGTH - len(REHEARSAL_PREFIX)} letters, digits, `.`, `_` and `-`",
    ),
    "entry": (_is_text, "a ref or a name"),
    "model": (_is_text, "`provider:name`"),
    **dict.fromkeys(("provider", "approvalHost", "path"), (_is_text, "a path")),
    **dict.fromkeys(("manifest", "secrets"), _FILE),
    **dict.fromkeys(("inputs", "event", "answers", "schema"), _OBJECT),
    **dict.fromkeys(
        ("setupId", "airDigest", "moduleRef", "text", "attemptId"),
        (lambda value: isinstance(value, str), "a text"),
    ),
    **dict.fromkeys(("ids", "uris", "unsaved"), _TEXTS),
    "events": (_are_events, "a list of trace events, each with a `kind`"),
    "generation": (lambda value: type(value) is int, "a whole number"),
    "limit": (lambda value: type(value) is int and value > 0, "a whole number of at least 1"),
    "repeat": _up_to(1000),
    "jobs": _up_to(64),
    "timeout": _up_to(86_400),
    "minPassRate": (lambda value: type(value) in (int, float) and 0 <= value <= 1, "a number from 0 to 1"),
    "position": (_is_position, "a position"),
    **dict.fromkeys(
        ("rehearse", "interactive", "coverage", "confirmed", "failed", "live", "allAgents"), _FLAG
    ),
    "outcomes": (_are_outcomes, "an object that has `{applied, value?}` for each effect id"),
}


@dataclass(frozen=True)
class RunArguments(RunRequest):
    """The keys of all the run commands. Each command reads only its own."""

    uri: str = ""
    run_id: str | None = None
    answers: dict[str, Any] = field(default_factory=dict)
    position: dict[str, int] | None = None
    text: str = ""
    schema: dict[str, Any] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)
    events: list[dict[str, Any]] = field(default_factory=list)
    air_digest: str | None = None
    module_ref: str | None = None
    uris: list[str] | None = None
    path: str | None = None
    coverage: bool = False
    live: bool = False
    all_agents: bool = False
    repeat: int | None = None
    jobs: int | None = None
    timeout: int | None = None
    min_pass_rate: float | None = None
    attempt_id: str = ""
    confirmed: bool = False
    failed: bool = False
    generation: int | None = None
    limit: int = 100
    unsaved: list[str] = field(default_factory=list)
    outcomes: dict[str, Any] = field(default_factory=dict)


def parse_arguments(command: str, arguments: tuple[object, ...], *required: str) -> RunArguments:
    """Checks and converts a command's arguments. A null is the same as an absent key."""
    required = ("uri", *required)
    if len(arguments) != 1 or not isinstance(arguments[0], dict):
        raise CannotRunError(f"{command} takes one object, with {' and '.join(required)}.")
    given = {key: value for key, value in arguments[0].items() if value is not None}
    for key, (holds, what) in _RULES.items():
        # Lua has one kind of empty table, and encodes it as a list.
        if given.get(key) == [] and what.startswith(_OBJECT[1]):
            given[key] = {}
        if not holds(given[key]) if key in given else key in required:
            raise CannotRunError(f"The `{key}` of {command} must be {what}.")
    for one, other in (("model", "provider"), ("inputs", "event")):
        if given.get(one) and given.get(other):
            raise CannotRunError(f"{command} takes `{one}` or `{other}`, not both.")
    _refuse_misspelt_keys(command, given)
    return RunArguments(
        **{re.sub("(?=[A-Z])", "_", key).lower(): given[key] for key in _RULES if key in given}
    )


def _refuse_misspelt_keys(command: str, given: dict[str, Any]) -> None:
    """Refuses a key such as `rehearsal`. Ignoring it, like other unknown keys, would make the run real."""
    for key in given.keys() - _RULES.keys():
        if key.lower().startswith(("rehears", "dryrun", "dry_run")):
            raise CannotRunError(f"{command} does not know that key. For a rehearsal, pass `rehearse`.")
