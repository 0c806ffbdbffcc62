"""A skill's `on failure`. The language checks little here, so most of these are warnings."""

from __future__ import annotations

from collections.abc import Mapping

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import listing, with_article
from touba_core.base.places import Span
from touba_core.semantics.body import arguments, calls
from touba_core.semantics.body.state import Body
from touba_core.semantics.context import declared_here
from touba_core.semantics.facts import Local
from touba_core.semantics.remedies import MissingScopes
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.vocabulary import CALLABLE_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


def check_handler(b: Body, handler: tree.OnFailure) -> None:
    c = b.c
    fallbacks = [step for step in handler.steps if isinstance(step, tree.Fallback)]
    if b.locals_at_first_call is None:
        if not c.is_unsure_of("do") and b.declaration.first(tree.Do):
            message = f"`{b.owner.ref.name}` makes no call, so this handler never runs."
            c.report(Warn.FailureHandlerNeverRuns, Span(handler.start, handler.family.end), message)
        for fallback in fallbacks:
            if ref := c.find(fallback.target).ref:
                b.called.add(ref)
        return
    for fallback in fallbacks:
        name = fallback.target
        resolution = c.find(name)
        if resolution.ref is None:
            c.report_wrong_name(name, resolution, CALLABLE_KINDS, "a fallback", Error.UnknownReference)
        if target := calls.record_call(b, resolution.certain, name):
            _check_target(b, target, name, b.locals_at_first_call)
        if fallback is not handler.steps[0]:
            message = "Only the first line of a handler is followed, so this one never runs."
            c.report(Warn.FailureHandlerNeverRuns, fallback, message)


def _check_target(b: Body, target: Symbol, name: Token, visible: Mapping[str, Local]) -> None:
    c, kind = b.c, target.ref.kind
    notes = [declared_here(target.ref)]
    if kind not in CALLABLE_KINDS:
        message = f"`{name.text}` is {with_article(target.noun)}, so falling back to it fails."
        c.report(Warn.FallbackNotCallable, name, message, notes=notes)
        return
    calls.check_listed(b, target.ref, name)
    lacking = arguments.pass_by_name(b, target, name, visible)
    result = b.owner.type
    accesses = tuple(access for access in target.accesses if access not in b.owner.accesses)
    scopes = [f"memory {access}" for access in accesses]
    if kind == "agent":
        message = f"A skill may never call an agent, so the run refuses this fallback to `{name.text}`."
        c.report(Warn.FallbackToAgent, name, message, notes=notes)
    elif lacking:
        message = f"No local of the right name and type supplies {listing(lacking)} to `{name.text}`."
        help = "A fallback takes its arguments by name from what is visible at the first call."
        c.report(Warn.FallbackSignatureMismatch, name, message, help, notes)
    elif result and not (target.type and target.type.fits(result)):
        given = f"`{target.type}`" if target.type else "nothing"
        message = f"`{name.text}` gives {given}, but `{b.owner.ref.name}` must give `{result}`."
        c.report(Warn.FallbackSignatureMismatch, name, message, notes=notes)
    if kind == "tool" and scopes and not b.owner.is_unsure_of("memory"):
        message = f"`{name.text}` needs {listing(scopes)}, which `{b.owner.ref.name}` lacks."
        help = "Without it the fallback is refused, unless an agent that holds the scope runs the skill."
        c.report(Warn.FallbackScopeMissing, name, message, help, notes, MissingScopes(accesses))
