"""Adds the parts that a declaration or a line must have."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.codes import Error, Warn
from touba_core.base.places import Span
from touba_core.base.remedies import Lacks
from touba_core.ide.fixes.fix import TO_DO, Fix, Problem, Trust
from touba_core.ide.fixes.naming import Naming
from touba_core.ide.fixes.trial import Trial, if_it_mends
from touba_core.ide.insertions import add_clause
from touba_core.semantics import literals
from touba_core.semantics.signatures import prose
from touba_core.semantics.types import TEXT, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.grammar.clauses import FAILURE_FAMILIES

RESPONSIBILITY_TO_WRITE = '"TODO: say what this agent is responsible for."'

_LACKS_GIVES = (Error.MissingSignatureOutput, Error.MissingAgentInterfaceOutput, Warn.ResultWithoutGives)
# As low as is of any use, since a limit that is too low soon shows and one that is too high does not.
_TRIGGER_LIMITS = {"max_runs_per_day": 1, "timeout_ms": 60_000}


def add_responsibility(p: Problem) -> Iterator[Fix]:
    agent = p.item.node
    if p.report.remedy != Lacks("responsibility") or not isinstance(agent, tree.Callable):
        return
    description = agent.first(tree.Description)
    if description and prose(description.text):
        title, text = "Use the description as the `responsibility`", p.text(description.text)
    else:
        title, text = "Add a `responsibility` to fill in", RESPONSIBILITY_TO_WRITE
    if agent.first(tree.Responsibility):
        edit = p.replace(p.at, text)
    else:
        edit = add_clause(p.snapshot, p.item, f"responsibility {text}")
    yield from if_it_mends(p, title, [edit], Trust.PREFERRED)


def add_body(p: Problem) -> Iterator[Fix]:
    if p.report.remedy == Lacks("do"):
        edit = add_clause(p.snapshot, p.item, f"do\n{p.step}stop{TO_DO}")
        yield from if_it_mends(p, "Add a `do` block", [edit], Trust.PREFERRED)


def add_family(p: Problem) -> Iterator[Fix]:
    if p.report.remedy == Lacks("family"):
        for family in FAILURE_FAMILIES:
            yield Fix(f"Handle `{family}` failures", [p.insert(p.at.end, f" {family}")])


def add_gives(p: Problem) -> Iterator[Fix]:
    if p.report.code not in _LACKS_GIVES:
        return
    values = (node.value for node in tree.descendants(p.item.node) if isinstance(node, tree.Give))
    given = dict.fromkeys(p.type_of(value) for value in values if value and p.type_of(value) is not UNKNOWN)
    for result in list(given)[:2] or [TEXT]:
        naming = Naming(p)
        if written := naming.type(result):
            edit = add_clause(p.snapshot, p.item, f"gives {written}{'' if given else TO_DO}")
            trust = Trust.PREFERRED if given else Trust.OFFERED
            yield from if_it_mends(p, f"Add `gives {written}`", [edit], trust, naming)


def add_type(p: Problem) -> Iterator[Fix]:
    if p.report.remedy != Lacks("type"):
        return
    naming = Naming(p)
    if written := naming.type(_type_of_value(p)):
        space = "" if p.item.chunk.text[p.at.start - 1] in " \t" else " "
        edit = p.insert(p.at.start, f"{space}as {written} ")
        yield from if_it_mends(p, f"Add `as {written}`", [edit], Trust.PREFERRED, naming)


def _type_of_value(p: Problem) -> Type:
    """The parser stopped before the value, so the line is tried in a form that lets it read on."""
    if isinstance(p.item.node, tree.Constant):
        constant = Trial(p, [p.insert(p.at.start, " as Text ")]).chunk.item
        value = literals.literal(constant.value) if isinstance(constant, tree.Constant) else None
        return value.type if value else UNKNOWN
    binds = (node for node in tree.descendants(p.item.node) if isinstance(node, tree.Bind))
    start = max((bind.start for bind in binds if bind.start < p.at.start), default=p.at.start)
    # Nothing is expected of the subject of a `match`, so it gets its own type.
    trial = Trial(p, [p.replace(Span(start, p.at.end), "match ")])
    for node in tree.descendants(trial.chunk.item) if trial.chunk.item else ():
        if isinstance(node, tree.Match) and node.start == start and trial.facts:
            return trial.facts.types.get(node.subject, UNKNOWN)
    return UNKNOWN


def add_trigger_limits(p: Problem) -> Iterator[Fix]:
    trigger = p.item.node
    is_lacking = p.report.code in (Error.MissingTriggerLimits, Error.MissingTriggerLimit)
    if not (is_lacking and isinstance(trigger, tree.Trigger)):
        return
    block = trigger.first(tree.Limits)
    given = {setting.name.text for setting in block.settings} if block else set()
    lines = [f"{name} as {value}{TO_DO}" for name, value in _TRIGGER_LIMITS.items() if name not in given]
    if block is None:
        lines = ["limits", *(p.step + line for line in lines)]
    parent = block or trigger
    yield from if_it_mends(p, "Add the missing limits", [p.add_under(parent, parent.end, lines)])
