"""An agent's responsibility, its callers and its catalogue."""

from __future__ import annotations

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import with_article
from touba_core.base.places import Ref, Site
from touba_core.base.remedies import Lacks, respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics import authority
from touba_core.semantics.context import Context, note
from touba_core.semantics.declarations import rights
from touba_core.semantics.remedies import UnknownName
from touba_core.semantics.repeats import report_repeats
from touba_core.semantics.signatures import caller_ref, prose
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.vocabulary import CALLER_KINDS
from touba_core.syntax import tree


def check_agent(c: Context, agent: tree.Callable, symbol: Symbol) -> None:
    _check_responsibility(c, agent)
    _check_callers(c, agent)
    rights.check_memory_lines(c, agent, Error.DuplicateMemoryScope)
    listed = rights.check_uses(c, agent)
    c.has_unknown_targets = bool(listed.meant or c.damage.lines)
    # The model may pick any entry, so each is checked as if it were called.
    for ref, line in listed.lines.items():
        target = c.symbol(ref)
        if target is None:
            continue
        if ref.kind == "agent":
            authority.check_caller(c, symbol.ref, target, line.name)
        elif ref.kind == "tool":
            authority.check_scopes(c, symbol, target, line.name)
        is_offered = ref.kind in ("tool", "skill", "function", "agent")
        if is_offered and not target.is_described and not target.doubts:
            c.report(
                Warn.AgentCapabilityDescriptionRequired,
                line.name,
                f"`{ref.name}` has no description, so the model must guess when to use it.",
                notes=note(ref, 'Add `description "…"` here.'),
            )


def _check_responsibility(c: Context, agent: tree.Callable) -> None:
    clauses = agent.every(tree.Responsibility)
    if not clauses and not c.is_unsure_of("responsibility"):
        message = f"The agent `{agent.name.text}` has no `responsibility`."
        help = 'Tell the model its task: `responsibility "…"`.'
        c.report(Error.AstError, agent.name, message, help, remedy=Lacks("responsibility"))
    report_repeats(c, (clause.keyword for clause in clauses), Error.AstError, "An agent has one `{}`.")
    for clause in clauses:
        if prose(clause.text) == "":
            c.report(
                Error.AstError,
                clause.text,
                "A responsibility cannot be blank.",
                remedy=Lacks("responsibility"),
            )


def _check_callers(c: Context, agent: tree.Callable) -> None:
    seen: dict[Ref, tree.CallableBy] = {}
    for line in agent.every(tree.CallableBy):
        kind, written = line.kind, line.caller
        is_qualified = len(written.parts) > 1
        if kind.text not in CALLER_KINDS:
            message = f"A caller is a `strategy` or an `agent`, not `{kind.text}`."
            meant = nearest(kind.text, CALLER_KINDS)
            c.report(
                Error.InvalidCallableByCallerKind, kind, message, did_you_mean(meant), remedy=respelt(meant)
            )
            if not is_qualified:
                c.find(written.parts[0])
        elif not is_qualified:
            _check_unqualified_caller(c, line)
        caller = caller_ref(line, c.resolve)
        if caller is None:
            continue
        if is_qualified:
            c.means(written, caller)
        c.refers(Site("caller", caller), written)
        first = seen.setdefault(caller, line)
        if first is not line:
            message = f"`{caller.name}` is already a caller."
            c.report(Error.DuplicateCallableByRule, line, message, notes=note(first, "It is listed here."))


def _check_unqualified_caller(c: Context, line: tree.CallableBy) -> None:
    kind, name = line.kind.text, line.caller.parts[0]
    resolution = c.resolve(name.text)
    if resolution.ref or resolution.is_doubtful:
        c.find_kind(name, (kind,), with_article(kind), Error.UnknownCallableByCaller)
        return
    meant = c.nearest_name(name.text, (kind,))
    help = (
        did_you_mean(meant) or f"A caller in another module is written in full, as `my.module.{name.text}`."
    )
    message = f"There is no {kind} `{name.text}` in this module."
    c.report(Error.UnknownCallableByCaller, name, message, help, remedy=UnknownName((kind,), meant))
