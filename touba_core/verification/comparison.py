"""Decides whether a change to an entry is harmless: whether each write that it now makes, it made before."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache

from touba_core.air.digest import compact
from touba_core.authority.analysis import Analysis
from touba_core.authority.changes import change
from touba_core.authority.findings import Finding, named, quoted
from touba_core.runtime.evaluator import fixed_value
from touba_core.verification.equivalents import Equivalents
from touba_core.verification.events import (
    EXPIRED,
    Event,
    Fault,
    Interruption,
    Loop,
    Request,
    ever,
    flattened,
    requests_in,
)
from touba_core.verification.examples import Example, Simplifier, StepKey
from touba_core.verification.execution import Execution, Sharing
from touba_core.verification.expressions import Theories
from touba_core.verification.logic import Logic, NotEncodableError
from touba_core.verification.matching import Matching, aligned, is_same_value, paired_names
from touba_core.verification.prover import (
    BOUNDS,
    NO_RUN_FOUND,
    OUT_OF_STEPS,
    Doubt,
    as_declared,
    check_consistency,
    doubt_of,
    with_circumstances,
)
from touba_core.verification.replay import Replay, replay
from touba_core.verification.results import Statement, Target, WriteChanges
from touba_core.verification.terms import Formula, Substitution, all_of, any_of, implies, negated
from touba_core.verification.values import equal, fingerprint
from touba_core.verification.widenings import Difference

_OVERFLOW_NOTE = "is harmless but for numbers so large that the old version failed with an overflow."
# Pairing takes the square of the events, so only a small encoding is tried again with the longest lists.
_MAX_SIZE_TO_GROW = 3000


class _Sides:
    """The two versions of an entry. Refs are the new version's."""

    def __init__(self, old: Target, new: Target, renamed: Mapping[str, str]) -> None:
        self.old, self.new, self.renamed = old, new, renamed
        self._was = {now: before for before, now in renamed.items()}
        self.is_write = cache(self._is_write)

    def _is_write(self, tool: str) -> bool:
        sides = (self.old.analysis, self._was.get(tool, tool)), (self.new.analysis, tool)
        return any(ref in analysis.tools and analysis.may_write(ref) for analysis, ref in sides)


class _Product:
    """Both versions in one encoding, on the same inputs and with their events paired."""

    def __init__(self, sides: _Sides, bound: int | None = None, *, is_thorough: bool = True) -> None:
        self.logic = logic = Logic(bound, tries_flow_first=bound is None)
        theories, renamed = Theories(logic), sides.renamed
        self._payload_maps = [_payload_map(side) for side in (sides.old, sides.new)]

        def execution(side: Target, names: Mapping[str, str]) -> Execution:
            sharing = None if is_thorough else Sharing(names, _sources(side))
            return Execution(
                theories, side.analysis, side.entry, lambda ref: sides.is_write(names.get(ref, ref)), sharing
            )

        equivalents = theories.equivalents = None if is_thorough else Equivalents(logic)
        self.new, self.old = execution(sides.new, {}).run(), execution(sides.old, renamed)
        if equivalents:
            equivalents.is_collecting = False
        # For each parameter of a trigger, whether the event's own `arguments` give it.
        self.overrides: list[Formula] = []
        self.is_admitted = self._share_inputs()
        self.old.run(self.is_admitted)
        # A witness's loops are written out, so that a request can be paired with one from any iteration.
        self.written_out: dict[StepKey, Request] = {}
        self.old_events, self.new_events = (
            side.events if bound is None else list(self._write_out(side.events, []))
            for side in (self.old, self.new)
        )
        self.matching = Matching(logic, renamed, sides.is_write, is_thorough=is_thorough)
        self.matching.match(self.old_events, self.new_events)

    def _write_out(self, events: list[Event], pairs: Substitution) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Loop):
                for case in self.logic.cases([event.index]):
                    yield from self._write_out(event.body, [*pairs, *case])
            elif isinstance(event, Request):
                positions = tuple(position for _, position in pairs)
                request = self.written_out[event, positions] = event.at(pairs)
                request.own_approval = event.own_approval and self.written_out[event.own_approval, positions]
                yield request

    def _share_inputs(self) -> Formula:
        """Gives the old version the new one's inputs. The result says whether it accepts them."""
        logic, old, new = self.logic, self.old, self.new
        names = {
            was: name for name, was in paired_names(list(old.inputs.fields), list(new.inputs.fields)).items()
        }
        old_paths, new_paths = self._payload_maps
        is_overridden = {
            name: True if new.trigger is None else logic.unknown("overridden", "bool")
            for name in new.inputs.fields
        }
        self.overrides = list(is_overridden.values())
        for side, overridden in (
            (new, is_overridden),
            (old, {was: is_overridden[name] for was, name in names.items()}),
        ):
            for name, is_declared in as_declared(side).items():
                if name not in (new_paths if side is new else old_paths):
                    logic.assume(any_of(overridden.get(name, False), is_declared), is_flow=True)
        accepted = []
        for was, value in old.inputs.fields.items():
            is_given = is_overridden[names[was]] if was in names else False
            sources = [(is_given, names[was])] if was in names else []
            same_path = (
                name
                for name, path in new_paths.items()
                if path == old_paths.get(was) and name in is_overridden
            )
            if source := next(same_path, None):
                sources.append((all_of(negated(is_given), negated(is_overridden[source])), source))
            for when, name in sources:
                if (pair := aligned(logic, new.inputs.fields[name], value, is_whole=False)) is None:
                    raise NotEncodableError(f"the input {quoted(name)} has another type")
                is_equal = equal(logic, *pair)
                # Inputs have the same unknowns only if they have the same constraints.
                is_same = fingerprint(logic, new.inputs.fields[name]) == fingerprint(logic, value)
                is_valid = is_same or old.unknowns.is_valid(pair[0])
                logic.assume(implies(all_of(when, is_valid), is_equal), is_flow=True)
                accepted.append(implies(when, is_valid))
            if not sources and old.unknowns.is_constrained(value.type):
                raise NotEncodableError(f"the input {quoted(was)} is gone, and with it its constraints")
        return all_of(*accepted)

    def new_writes(self) -> Iterator[tuple[Request, Formula]]:
        """Each write of the new version, with when it is the first that has no partner."""
        earlier: list[Formula] = []
        for write in self.matching.writes_in(self.new_events):
            is_new = all_of(write.happens, negated(self.matching.has_partner(write)))
            yield write, all_of(is_new, *earlier)
            if self.logic.bound is not None:
                earlier.append(negated(is_new))

    @property
    def has_no_overflow(self) -> Formula:
        """Whether the old version gets by without overflowing a number that no constraint bounds."""
        faults = (
            one for one in flattened(self.old.events) if isinstance(one, Fault) and one.is_routine_overflow
        )
        return all_of(*(negated(ever(self.logic, fault, fault.happens)) for fault in faults))


def _payload_map(target: Target) -> dict[str, str]:
    """Where in a request a trigger finds each parameter. The manifest's map replaces the program's."""
    trigger, manifest = target.analysis.calls.program.triggers.get(target.entry), target.analysis.manifest
    activation = manifest.triggers.get(target.entry) if manifest else None
    payload = (activation and activation.payload) or (trigger and trigger.payload)
    return dict(payload.map) if payload else {}


def _sources(target: Target) -> dict[str, str]:
    """Where a trigger gets each parameter: a path in the request, or else a value as JSON."""
    program = target.analysis.calls.program
    trigger = program.triggers.get(target.entry)
    fixed = (
        {one.input: compact(fixed_value(program, one.value_ref)) for one in trigger.arguments}
        if trigger
        else {}
    )
    return fixed | _payload_map(target)


def compare(old: Target, new: Target, renamed: Mapping[str, str]) -> WriteChanges:
    """`renamed` has the new ref of each tool, agent and entry whose ref has changed."""
    sides = _Sides(old, new, renamed)
    # The cheap pairing proves most harmless changes, and the smallest witness shows most widenings.
    result = _proof(sides, is_thorough=False, is_quick=True)
    for bound in BOUNDS[:-1]:
        if isinstance(result, WriteChanges):
            return result
        try:
            product = _Product(sides, bound)
            if gains := _widenings(sides, product):
                return WriteChanges("widened", gains, [])
            is_exhausted = product.logic.is_exhausted or (
                bound > 2 and product.logic.size > _MAX_SIZE_TO_GROW
            )
        except (NotEncodableError, RecursionError):
            is_exhausted = True
        if bound == BOUNDS[0] and result.reason == OUT_OF_STEPS:
            result = _proof(sides, is_thorough=False)
        if bound == BOUNDS[0] and isinstance(result, Doubt):
            result = _proof(sides, is_thorough=True)
        if is_exhausted:
            break
    if isinstance(result, WriteChanges):
        return result
    text = f"has a change that may affect a write, and that could not be shown harmless: {result.reason}"
    return WriteChanges("unknown", [_change(True, new.entry, text, result.statement)], [])


def _change(is_gain: bool, subject: str, text: str, statement: Statement | None = None) -> Finding:
    owner, source_ref = statement or (None, None)
    return change(is_gain, "write", subject, text)._replace(source_ref=source_ref, owner=owner)


def _proof(sides: _Sides, *, is_thorough: bool, is_quick: bool = False) -> WriteChanges | Doubt:
    try:
        product = _Product(sides, is_thorough=is_thorough)
        logic, notes = product.logic, []
        check_consistency(logic)
        suspects: list[tuple[Event, Formula]] = [*product.new_writes(), *product.matching.overruns]
        if logic.is_any_possible([formula for _, formula in suspects], is_quick=True):
            has_no_overflow = product.has_no_overflow
            for event, formula in suspects:
                if not logic.is_impossible(has_no_overflow, formula, is_quick=is_quick):
                    return Doubt(OUT_OF_STEPS if logic.has_run_out else NO_RUN_FOUND, event.statement)
            if has_no_overflow is not True and any(
                not logic.is_impossible(formula) for _, formula in suspects
            ):
                notes.append(f"The change to {named(sides.new.entry)} {_OVERFLOW_NOTE}")
        return WriteChanges("harmless", list(_losses(product)), [*notes, *_reworded(product)])
    except (NotEncodableError, RecursionError) as error:
        doubt = doubt_of(error)
        is_new = doubt.statement and doubt.statement.owner in sides.new.analysis.calls.kinds
        return Doubt(doubt.reason, Statement(doubt.statement.owner) if is_new and doubt.statement else None)


def _goes_badly(matching: Matching, event: Event) -> Formula:
    """Whether an event of the new version ends the run in a way that says nothing about the change."""
    if isinstance(event, Request):
        is_undecided = event.kind == "approval" and event.outcome >= EXPIRED
        return any_of(is_undecided, all_of(negated(matching.has_partner(event)), event.outcome != 0))
    if isinstance(event, Interruption):
        return event.strikes
    return isinstance(event, Fault) and event.is_routine_overflow


def _losses(product: _Product) -> Iterator[Finding]:
    """The writes that the new version drops, and the approvals that it adds."""
    logic, matching = product.logic, product.matching
    new_requests = list(requests_in(product.new_events))
    # A write is not dropped just because something new may fail, expire or be rejected before it.
    goes_well = all_of(
        *(
            negated(ever(logic, one, all_of(one.happens, _goes_badly(matching, one))))
            for one in flattened(product.new_events)
        )
    )
    dropped: dict[str, list[Formula]] = {}
    for write in matching.writes_in(product.old_events, is_old=True):
        dropped.setdefault(matching.new_ref(write), []).append(
            all_of(write.happens, negated(matching.has_partner(write)))
        )
    for tool, formulas in dropped.items():
        if logic.is_likely(goes_well, any_of(*formulas)):
            is_left = any(one.kind == "tool" and one.ref == tool for one in new_requests)
            yield _change(False, tool, "is now called in fewer cases" if is_left else "is no longer called")
    added: dict[Statement, list[Formula]] = {}
    for approval in (one for one in new_requests if one.kind == "approval"):
        added.setdefault(approval.statement, []).append(
            all_of(approval.happens, negated(matching.has_partner(approval)))
        )
    for statement, formulas in added.items():
        if logic.is_likely(any_of(*formulas)):
            loss = _change(False, statement.owner, "now asks for an approval where it did not", statement)
            yield loss._replace(kind="approval")


def _reworded(product: _Product) -> Iterator[str]:
    """Notes the approvals whose context has changed. Each still shows the values that it did."""
    logic, changed = product.logic, dict[str, list[Formula]]()
    for new, old, is_pair in product.matching.pairs:
        if new.kind == "approval":
            differs = negated(is_same_value(logic, new.arguments, old.arguments))
            changed.setdefault(new.ref, []).append(all_of(is_pair, differs))
    for ref, formulas in changed.items():
        if logic.is_any_possible(formulas, is_quick=True):
            yield f"An approval of {named(ref)} has another context, which still shows the same values."


def _widenings(sides: _Sides, product: _Product) -> list[Finding]:
    """The new writes that a witness shows, one for each statement."""
    logic, found = product.logic, dict[Statement, Finding]()
    keys = {request: key for key, request in product.written_out.items()}
    has_no_overflow = product.has_no_overflow
    for write, is_first in list(product.new_writes()):
        if write.statement in found or logic.is_too_hard:
            continue
        with logic.supposing(has_no_overflow, is_first):
            wishes = [*map(negated, product.overrides), product.is_admitted]
            example = Simplifier([product.new, product.old]).example(wishes)
        if example is None:
            continue
        played, refusal = _played(sides.new, product.new, example, keys[write])
        if played is None:
            continue
        step = next((one for one in played.confirmed_steps if one.key == keys[write]), None)
        if step and _old_run_agrees(sides, product, example, played):
            difference = Difference(product.matching, product.written_out, example, product.old, played, step)
            text = difference.text(is_admitted=example.holds(product.is_admitted))
            text = with_circumstances(text, example, step, without=difference.named_path)
            if refusal:
                text += f" (the manifest as it is stops that run with `{refusal}`)"
            gain = _change(True, write.ref, text, write.statement)
            found[write.statement] = gain._replace(
                kind=difference.kind, witness=played.witness(f"{gain.message}.")
            )
    return list(found.values())


def _played(
    side: Target, execution: Execution, example: Example, goal: StepKey | None = None
) -> tuple[Replay | None, str | None]:
    """Plays one version, as far as `goal` or else to its end.

    What a program now does is a widening even while a missing grant or binding stands in its way. So if only
    the manifest stops the run, this plays it without one, and also gives the code of the refusal.
    """
    played, analysis = replay(side, execution, example), side.analysis
    if played is None or analysis.manifest is None or played.refusal is None:
        return played, None
    if any(step.key == goal for step in played.confirmed_steps):
        return played, None
    bare = side._replace(analysis=Analysis(analysis.document, None, analysis.options), manifest=None)
    again = replay(bare, execution, example)
    gets_further = again is not None and len(again.confirmed_steps) > len(played.confirmed_steps)
    return (again, played.refusal) if gets_further else (played, None)


def _old_run_agrees(sides: _Sides, product: _Product, example: Example, new: Replay) -> bool:
    """Whether the old version really runs as the example says, and so does not make the new one's writes."""
    if not example.holds(product.is_admitted):
        return True
    old, _ = _played(sides.old, product.old, example)
    if old is None or not old.is_whole:
        return False

    def writes(played: Replay, renamed: Mapping[str, str]) -> Iterator[tuple[str, object]]:
        for step in played.confirmed_steps:
            call = step.event
            tool = (
                renamed.get(call.ref, call.ref) if isinstance(call, Request) and call.kind == "tool" else None
            )
            if tool and sides.is_write(tool):
                yield tool, played.arguments_of(step)

    old_writes = writes(old, sides.renamed)
    return not all(write in old_writes for write in writes(new, {}))
