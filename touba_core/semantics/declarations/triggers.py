"""Checks a trigger's event, target, limits and arguments."""

from __future__ import annotations

import re
from collections.abc import Iterable

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import Rewrite, listing, respelt
from touba_core.base.spans import Site, Span
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics import literals
from touba_core.semantics.body import calls
from touba_core.semantics.body.expressions import check_scalar
from touba_core.semantics.body.local_scope import ANYTHING, Expected, report_mismatch
from touba_core.semantics.context import Context, report_repeats
from touba_core.semantics.facts import Term
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.semantics.vocabulary import EVENT_KINDS, HTTP_METHODS, TRIGGER_LIMITS
from touba_core.syntax import tree
from touba_core.syntax.lexer import has_whitespace, trimmed
from touba_core.syntax.tokens import Token

_SCHEDULE = re.compile(r"every ([1-9][0-9]{0,9})([smhd])")
_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_MAX_INTERVAL_MS = 2**31 - 1
_PARTS = (
    (tree.Event, "on", Error.MissingTriggerEvent, '`on schedule "every 1h"` or `on request POST "/path"`'),
    (tree.Runs, "runs", Error.MissingTriggerTarget, "`runs strategy Name`"),
    (tree.Limits, "limits", Error.MissingTriggerLimits, f"`limits`, with {listing(TRIGGER_LIMITS)} under it"),
)


def check_trigger(c: Context, trigger: tree.Trigger) -> None:
    singles = (clause.keyword for clause in trigger.parsed_clauses if not isinstance(clause, tree.With))
    report_repeats(c, singles, Error.DuplicateDeclarationClause, "A trigger has one `{}` clause.")
    for clause_type, word, code, example in _PARTS:
        if not trigger.first(clause_type) and not c.is_unsure_of(word):
            c.report(
                code, trigger.name, f"The trigger `{trigger.name.text}` has no `{word}`.", f"Add {example}."
            )
    events = trigger.every(tree.Event)
    for event in events:
        _check_event(c, event)
    targets = [_check_target(c, runs) for runs in trigger.every(tree.Runs)]
    blocks = trigger.every(tree.Limits)
    for limits in blocks:
        _check_limits(c, limits, must_be_complete=len(blocks) == 1 and not c.is_unsure_of("limits"))
    has_payload = not events or any(event.kind.text != "schedule" for event in events)
    _check_arguments(c, trigger, targets[0] if len(targets) == 1 else None, has_payload=has_payload)


def _check_event(c: Context, event: tree.Event) -> None:
    kind, method, text = event.kind, event.method, event.text
    code = Error.InvalidTriggerEventValue
    if kind.text not in EVENT_KINDS:
        message = f"A trigger starts on a `schedule` or a `request`, not on `{kind.text}`."
        meant = nearest(kind.text, EVENT_KINDS)
        c.report(Error.UnsupportedTriggerEventKind, kind, message, did_you_mean(meant), remedy=respelt(meant))
        return
    c.means(kind, Term("event", kind.text))
    value = trimmed(text.value) if isinstance(text, tree.Scalar) else None
    if kind.text == "request":
        if method is None or method.text.upper() not in HTTP_METHODS:
            message = f"A request needs one of the methods {listing(HTTP_METHODS, 'or')}."
            remedy = respelt(nearest(method.text, HTTP_METHODS)) if method else None
            c.report(code, method or kind, message, remedy=remedy)
        if value is not None and (not value.startswith("/") or has_whitespace(value)):
            slash = Rewrite("Start the path with `/`", '"/', Span(text.start, text.start + 1), is_guess=True)
            c.report(code, text, "A path starts with `/` and holds no blank.", remedy=slash)
    elif method:
        c.report(code, method, 'A schedule is all in quotes, as in `on schedule "every 1h"`.')
    elif value == "":
        c.report(code, text, "This schedule is blank.")
    elif value and not _is_readable_schedule(value):
        message = (
            "Touba's scheduler cannot read this, so the trigger starts only on events sent from outside."
        )
        help = (
            "Write `every`, then a whole number and `s`, `m`, `h` or `d`, as in `every 15m`; 24 days at most."
        )
        c.report(Warn.UnreadableSchedule, text, message, help)


def _is_readable_schedule(text: str) -> bool:
    found = _SCHEDULE.fullmatch(text)
    return found is not None and int(found[1]) * _UNIT_MS[found[2]] <= _MAX_INTERVAL_MS


def _check_target(c: Context, runs: tree.Runs) -> Symbol | None:
    if runs.kind.text != "strategy":
        c.find(runs.target)
        message = f"A trigger runs a `strategy`, not `{runs.kind.text}`."
        meant = nearest(runs.kind.text, ["strategy"])
        help = did_you_mean(meant) or "Run a strategy that calls it."
        c.report(Error.UnsupportedTriggerTargetKind, runs.kind, message, help, remedy=respelt(meant))
        return None
    ref = c.find_kind(runs.target, ("strategy",), "a strategy", Error.UnknownTriggerTarget)
    if ref:
        c.refers(Site("call", ref), runs.target)
    return c.symbol(ref)


def _check_limits(c: Context, limits: tree.Limits, *, must_be_complete: bool) -> None:
    names = [setting.name for setting in limits.settings]
    report_repeats(c, names, Error.DuplicateTriggerLimit, "`{}` is set twice.")
    given: set[str | None] = {name.text for name in names}
    for setting in limits.settings:
        name, value = setting.name, setting.value
        if name.text not in TRIGGER_LIMITS:
            meant = nearest(name.text, TRIGGER_LIMITS)
            given.add(meant)
            help = did_you_mean(meant) or f"Its limits are {listing(TRIGGER_LIMITS)}."
            message = f"A trigger has no limit `{name.text}`."
            c.report(Error.InvalidTriggerLimit, name, message, help, remedy=respelt(meant))
            continue
        c.means(name, Term("trigger limit", name.text))
        if isinstance(value, tree.Scalar) and value.kind == "int" and value.value != "0":
            check_scalar(c, value)
        elif not isinstance(value, tree.ErrorNode):
            c.report(
                Error.InvalidTriggerLimit, value, f"`{name.text}` must be an integer literal above zero."
            )
    missing = [name for name in TRIGGER_LIMITS if name not in given]
    if missing and must_be_complete:
        c.report(Error.MissingTriggerLimit, limits.keyword, f"These limits lack {listing(missing)}.")


def _check_arguments(c: Context, trigger: tree.Trigger, target: Symbol | None, *, has_payload: bool) -> None:
    lines = trigger.every(tree.With)
    report_repeats(c, (line.name for line in lines), Error.DuplicateTriggerArgument, "`{}` is given twice.")
    values = [(line, ANYTHING) for line in lines]
    if target:
        values, missing = calls.match_parameters(c, lines, target, Error.UnknownTriggerArgument)
        if not c.is_unsure_of("with"):
            calls.report_missing(c, Error.MissingTriggerArgument, trigger.name, target, missing)
    for line, expected in values:
        _check_argument(c, line.value, expected, has_payload=has_payload)


def _check_argument(c: Context, value: tree.Expression, expected: Expected, *, has_payload: bool) -> None:
    code = Error.InvalidTriggerArgument
    found: Type = UNKNOWN
    if path := payload_path(value):
        for step in path:
            c.means(step, Term("payload", step.text))
        if not has_payload:
            c.report(code, value, "A schedule has no payload; only a request has.")
        elif len(path) == 1:
            c.report(code, value, "Name a field of the payload, as in `payload.order_id`.")
    elif isinstance(value, tree.Scalar):
        found = check_scalar(c, value)
    elif isinstance(value, tree.Name) and value.token.kind == "upper":
        if constant := c.symbol(c.find_kind(value.token, ("constant",), "a constant", code)):
            c.refers(Site("value", constant.ref), value)
            found = constant.type or UNKNOWN
    elif not isinstance(value, tree.ErrorNode):
        message = "A trigger passes only a literal, a constant or a field of `payload`."
        is_definable = literals.literal(value) or isinstance(value, tree.FieldAccess)
        help = "Put a date or a member of an enum in a `define`, and pass that." if is_definable else None
        c.report(code, value, message, help)
    if not found.fits(expected.type):
        report_mismatch(c, value, found, expected)


def payload_map(lines: Iterable[tree.With]) -> dict[str, str]:
    """Maps each parameter that comes from the request to its path there, as in `$.a.b`."""
    paths = {line.name.text: path for line in lines if (path := payload_path(line.value))}
    return {name: ".".join(["$", *(step.text for step in paths[name][1:])]) for name in sorted(paths)}


def payload_path(value: tree.Expression) -> list[Token] | None:
    """The tokens of a path such as `payload.a.b`, or None for any other expression."""
    steps = []
    value = tree.without_parentheses(value)
    while isinstance(value, tree.FieldAccess):
        steps.append(value.name)
        value = tree.without_parentheses(value.base)
    if isinstance(value, tree.Name) and value.token.text == "payload":
        return [value.token, *reversed(steps)]
    return None
