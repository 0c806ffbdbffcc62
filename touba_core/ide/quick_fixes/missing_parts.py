"""Fixes that add what is missing: arguments, fields, clauses, `match` cases and the ends of blocks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count, islice
from typing import NamedTuple

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.diagnostic import MissingPart, Remedy, listing, shortened
from touba_core.base.spans import Span
from touba_core.ide.edits import Edit, add_clause
from touba_core.ide.quick_fixes.site import (
    TO_DO,
    Confidence,
    EditSite,
    Fix,
    SourceProblem,
    block_of,
    fresh_name,
    holds,
    locals_after,
    visible_locals,
)
from touba_core.ide.quick_fixes.trial import Importer, Trial, if_it_fixes
from touba_core.semantics import literals
from touba_core.semantics.fix_hints import MissingArguments, MissingCases, MissingFields
from touba_core.semantics.literals import Constraints
from touba_core.semantics.symbols import Parameter, prose
from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, FLOAT, INT, TEXT, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.grammar.clauses import FAILURE_FAMILIES

_ARGUMENT_FOR: dict[Code, str] = {
    Error.MissingUserInteractionMessageArgument: "message",
    Error.MissingUserInteractionPromptArgument: "prompt",
    Error.MissingHumanApprovalContextArgument: "context",
}
_RESULT_FOR: dict[Code, str] = {
    Error.MissingUserInteractionResultBinding: "answer",
    Error.MissingHumanApprovalDecisionBinding: "approval",
}
_UNKNOWN_ARGUMENT = (Error.UnknownCallArgument, Error.UnknownTriggerArgument)
_MISSING_ARGUMENT = (Error.MissingExplicitCallArgument, Error.MissingTriggerArgument)
_MAX_NAMES = 4

RESPONSIBILITY_TO_WRITE = '"TODO: say what this agent is responsible for."'

_LACKS_GIVES = (Error.MissingSignatureOutput, Error.MissingAgentInterfaceOutput, Warn.ResultWithoutGives)
# These are deliberately low: the author soon notices a limit that is too low, but not one that is too high.
_TRIGGER_LIMITS = {"max_runs_per_day": 1, "timeout_ms": 60_000}

_RUNS_OFF_THE_END = (Error.MissingFunctionReturn, Warn.MayEndWithoutResult)
_OUTCOME_MUST_END = (Error.HumanApprovalExpirationMustTerminate, Error.HumanApprovalRejectionMustTerminate)
_MAX_LOCALS = 3

# These bound a placeholder: records may nest without end, and a constraint may ask for any length.
_MAX_FIELDS = 60
_MAX_TEXT_LENGTH = 200
_NO_CONSTRAINTS = Constraints()


def add_arguments(p: SourceProblem) -> Iterator[Fix]:
    owner = p.innermost(tree.WithClauses, p.at)
    if isinstance(p.report.remedy, MissingArguments):
        parameters = dict(p.report.remedy.parameters)
    elif name := _ARGUMENT_FOR.get(p.report.code):
        parameters = {name: TEXT}
    else:
        return
    if owner is None:
        return
    importer = Importer(p)
    values = _all_or_none(_arguments(importer, owner, parameters, visible_locals(p, p.at)))
    if values:
        lines = [f"with {name} as {text}{TO_DO if guess else ''}" for name, (text, guess) in values.items()]
        title, confidence = _title_for("argument", values)
        # Beside `with amount as fee`, the local `cents` is not what the author meant to pass.
        if any(holds(owner, at) for at, _ in _reported(p, _UNKNOWN_ARGUMENT)):
            confidence = Confidence.POSSIBLE
        yield from if_it_fixes(p, title, [add_with_lines(p, owner, lines)], confidence, importer)


def rename_argument(p: SourceProblem) -> Iterator[Fix]:
    """Renames an unknown argument to one that is missing, since it may be that one under another name."""
    owner = p.innermost(tree.WithClauses, p.at) if p.report.code in _UNKNOWN_ARGUMENT else None
    # A near spelling has its own fix.
    if owner is None or p.report.remedy is not None:
        return
    missing = {
        parameter.name: None
        for at, remedy in _reported(p, _MISSING_ARGUMENT)
        if holds(owner, at) and isinstance(remedy, MissingArguments)
        for parameter in remedy.parameters
    }
    for name in islice(missing, _MAX_NAMES):
        yield from if_it_fixes(p, f"Change to `{name}`", [p.replace(p.at, name)])


def _reported(site: EditSite, codes: Collection[Code]) -> Iterator[tuple[Span, Remedy | None]]:
    for found in site.item.facts.diagnostics if site.item.facts else ():
        if found.code in codes and isinstance(found.place, Span):
            yield found.place, found.remedy


def _arguments(
    importer: Importer, owner: tree.WithClauses, parameters: Mapping[str, Type], visible: Mapping[str, Type]
) -> Iterator[tuple[str, SuggestedValue | None]]:
    items = [each.item.text for each in owner.every(tree.Each)] if not owner.first(tree.With) else []
    items = [item for item in items if item in visible and item not in parameters]
    for name, wanted in parameters.items():
        if isinstance(owner, tree.Trigger):
            yield name, _trigger_argument(importer.site, owner, Parameter(name, wanted))
        elif items and name not in visible and visible[items[0]].fits(wanted):
            yield name, SuggestedValue(items.pop(0), is_guess=True)
        else:
            yield name, value_for(importer, name, wanted, visible)


def _trigger_argument(site: EditSite, trigger: tree.Trigger, parameter: Parameter) -> SuggestedValue | None:
    event = trigger.first(tree.Event)
    if event and event.kind.text == "request":
        return SuggestedValue(f"payload.{parameter.name}", is_guess=True)
    text = None if parameter.type == DATE else scalar(parameter.type)
    # A trigger can pass a date or a member of an enum only as a constant.
    names = (
        name for name, (ref, _) in site.program.entry.scope.names.items() if ref and ref.kind == "constant"
    )
    constants = (name for name in names if (found := site.named(name)) and found.type == parameter.type)
    text = text or next(constants, None)
    return None if text is None else SuggestedValue(text, is_guess=True)


def add_with_lines(site: EditSite, owner: tree.WithClauses, lines: Iterable[str]) -> Edit:
    earlier = [line for line in owner.clauses if isinstance(line, tree.With | tree.Each | tree.Runs)]
    return site.add_under(owner, earlier[-1].end if earlier else owner.start, lines)


def add_into(site: EditSite, statement: tree.Invocation, name: str) -> Edit:
    earlier = [line for line in statement.clauses if not isinstance(line, tree.Outcome)]
    return site.add_under(statement, earlier[-1].end if earlier else statement.start, [f"into {name}"])


def name_result(p: SourceProblem) -> Iterator[Fix]:
    stem = _RESULT_FOR.get(p.report.code)
    if stem and (statement := p.innermost(tree.Invocation, p.at)):
        name = fresh_name(p, stem)
        yield from if_it_fixes(p, f"Add `into {name}`", [add_into(p, statement, name)], Confidence.PREFERRED)


def complete_parallel(p: SourceProblem) -> Iterator[Fix]:
    statement = (
        p.innermost(tree.Parallel, p.at) if p.report.remedy == MissingPart("parallel clauses") else None
    )
    if statement is None:
        return
    bounds = {b.keyword.text: literals.safe_integer(b.value) for b in statement.every(tree.ParallelBound)}
    lines = []
    if "max_concurrency" not in bounds:
        lines.append(f"max_concurrency 1{TO_DO}")
    if "max_items" not in bounds:
        lines.append(f"max_items {max(100, bounds.get('max_concurrency') or 0)}{TO_DO}")
    into = statement.first(tree.Into)
    above = [line.end for line in statement.clauses if into is None or line.end < into.start]
    edits = [p.add_under(statement, max(above, default=statement.start), lines)] if lines else []
    if into is None:
        edits.append(add_into(p, statement, fresh_name(p, "results")))
    # Nothing says what a missing `each` would go through, but the other lines can still be written.
    if not statement.first(tree.Each):
        lists = [name for name, found in visible_locals(p, p.at).items() if found.unwrapped("List")]
        if len(lists) != 1:
            return
        each = f"each {_unknown_local(p, statement) or fresh_name(p, 'item')} in {lists[0]}{TO_DO}"
        edits.insert(0, p.add_under(statement, statement.start, [each]))
    yield from if_it_fixes(p, "Add the missing lines of `parallel`", edits)


def _unknown_local(site: EditSite, statement: tree.Parallel) -> str | None:
    known = site.item.facts.meanings if site.item.facts else {}
    names = (node.token for node in tree.descendants(statement) if isinstance(node, tree.Name))
    return next((name.text for name in names if name.kind == "lower" and name not in known), None)


def add_fields(p: SourceProblem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if not isinstance(remedy, MissingFields):
        return
    form, symbol = p.innermost(tree.Record, p.at), p.environment.symbol(remedy.record)
    if form is None or symbol is None:
        return
    importer, visible = Importer(p), visible_locals(p, p.at)
    values = _all_or_none(
        (name, value_for(importer, name, symbol.fields[name].type, visible, symbol.fields[name].constraints))
        for name in remedy.names
    )
    if values:
        settings = [f"{name} as {value.text}" for name, value in values.items()]
        if form.settings:
            edit = p.insert(form.settings[-1].end, "".join(f", {setting}" for setting in settings))
        else:
            edit = p.replace(Span(form.name.end, form.end), f" {braced(settings)}")
        title, confidence = _title_for("field", values)
        yield from if_it_fixes(p, title, [edit], confidence, importer)


def _all_or_none(values: Iterable[tuple[str, SuggestedValue | None]]) -> dict[str, SuggestedValue] | None:
    given = dict(values)
    return {name: value for name, value in given.items() if value} if all(given.values()) else None


def _title_for(noun: str, values: Mapping[str, SuggestedValue]) -> tuple[str, Confidence]:
    plural = "s" if len(values) > 1 else ""
    title = f"Add the {noun}{plural} {listing(values, 'and', 4)}"
    if any(value.is_guess for value in values.values()):
        return f"{title}, with {'placeholders' if plural else 'a placeholder'}", Confidence.POSSIBLE
    return title, Confidence.PREFERRED


def add_responsibility(p: SourceProblem) -> Iterator[Fix]:
    agent = p.item.node
    if p.report.remedy != MissingPart("responsibility") or not isinstance(agent, tree.Callable):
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
    yield from if_it_fixes(p, title, [edit], Confidence.PREFERRED)


def add_body(p: SourceProblem) -> Iterator[Fix]:
    if p.report.remedy == MissingPart("do"):
        edit = add_clause(p.snapshot, p.item, f"do\n{p.step}stop{TO_DO}")
        yield from if_it_fixes(p, "Add a `do` block", [edit], Confidence.PREFERRED)


def add_family(p: SourceProblem) -> Iterator[Fix]:
    if p.report.remedy == MissingPart("family"):
        for family in FAILURE_FAMILIES:
            yield Fix(f"Handle `{family}` failures", [p.insert(p.at.end, f" {family}")])


def add_gives(p: SourceProblem) -> Iterator[Fix]:
    if p.report.code not in _LACKS_GIVES:
        return
    values = (node.value for node in tree.descendants(p.item.node) if isinstance(node, tree.Give))
    given = dict.fromkeys(p.type_of(value) for value in values if value and p.type_of(value) is not UNKNOWN)
    for result in list(given)[:2] or [TEXT]:
        importer = Importer(p)
        if written := importer.type(result):
            edit = add_clause(p.snapshot, p.item, f"gives {written}{'' if given else TO_DO}")
            confidence = Confidence.PREFERRED if given else Confidence.POSSIBLE
            yield from if_it_fixes(p, f"Add `gives {written}`", [edit], confidence, importer)


def add_type(p: SourceProblem) -> Iterator[Fix]:
    if p.report.remedy != MissingPart("type"):
        return
    importer = Importer(p)
    if written := importer.type(_type_of_value(p)):
        space = "" if p.item.chunk.text[p.at.start - 1] in " \t" else " "
        edit = p.insert(p.at.start, f"{space}as {written} ")
        yield from if_it_fixes(p, f"Add `as {written}`", [edit], Confidence.PREFERRED, importer)


def _type_of_value(p: SourceProblem) -> Type:
    """The type of an untyped `bind` or `define`, by reparsing: the parser stopped before its value."""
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


def add_trigger_limits(p: SourceProblem) -> Iterator[Fix]:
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
    yield from if_it_fixes(p, "Add the missing limits", [p.add_under(parent, parent.end, lines)])


def add_cases(p: SourceProblem) -> Iterator[Fix]:
    match = p.innermost(tree.Match, p.at)
    if match is None or not (cases := _missing_cases(p, match)):
        return
    importer = Importer(p)
    if importer.type(p.type_of(match.subject)) is None:
        return
    title = f"Add the case{'s' if cases[1:] else ''} {listing(cases, 'and', 3)}"

    def with_body(statement: str, title: str, confidence: Confidence) -> Iterator[Fix]:
        lines = [line for case in cases for line in (f"case {case}", f"{p.step}{statement}{TO_DO}")]
        return if_it_fixes(p, title, [p.add_under(match, match.end, lines)], confidence, importer)

    # A case that the author leaves unedited should end the run. But if every case then ends, what follows the
    # `match` could never run, which is an error. There is no `pass`, so a `bind` stands for one.
    # That fix is not preferred, since the other cases may be all that guards the later code.
    yield from list(with_body("stop", title, Confidence.PREFERRED)) or with_body(
        "bind _unhandled as Boolean = true",
        f"{title}, continuing with the code after the `match`",
        Confidence.POSSIBLE,
    )


def _missing_cases(p: SourceProblem, match: tree.Match) -> tuple[str, ...]:
    if isinstance(p.report.remedy, MissingCases):
        return p.report.remedy.cases
    # With no block at all, the error is the parser's.
    ref = (
        p.type_of(match.subject).declaration if p.report.code is Error.AstError and not match.cases else None
    )
    enum = ref and p.environment.symbol(ref)
    return tuple(f"{enum.ref.name}.{member}" for member in enum.members or ()) if enum else ()


def end_block(p: SourceProblem) -> Iterator[Fix]:
    code = p.report.code
    if code not in (*_RUNS_OFF_THE_END, *_OUTCOME_MUST_END):
        return
    clause = p.innermost(tree.Clause, p.at)
    if clause is None or not (body := block_of(clause)):
        return
    if code in _RUNS_OFF_THE_END:
        for value, importer, comment in _results(p, locals_after(p, body)):
            edit = p.add_under(clause, clause.end, [f"give {value}{comment}"])
            yield from if_it_fixes(p, f"End with `give {shortened(value)}`", [edit], importer=importer)
    confidence = Confidence.PREFERRED if code in _OUTCOME_MUST_END else Confidence.POSSIBLE
    yield from if_it_fixes(p, "End with `stop`", [p.add_under(clause, clause.end, ["stop"])], confidence)


def give_value(p: SourceProblem) -> Iterator[Fix]:
    if p.report.code is Error.MissingGiveValue:
        for value, importer, _ in _results(p, visible_locals(p, p.at)):
            edit = p.insert(p.at.end, f" {value}")
            yield from if_it_fixes(p, f"Give `{shortened(value)}`", [edit], importer=importer)


def _results(site: EditSite, visible: dict[str, Type]) -> Iterator[tuple[str, Importer, str]]:
    """The values that the declaration could give, each with its imports and the comment that it needs."""
    wanted = site.item.symbol.type if site.item.symbol else None
    if wanted is None:
        return
    fitting = [name for name, found in reversed(visible.items()) if found.fits(wanted)]
    yield from ((name, Importer(site), "") for name in fitting[:_MAX_LOCALS])
    importer = Importer(site)
    if value := placeholder(importer, wanted):
        yield value, importer, TO_DO


class SuggestedValue(NamedTuple):
    text: str
    # Only the local of the same name is no guess.
    is_guess: bool


def value_for(
    importer: Importer,
    name: str,
    wanted: Type,
    visible: Mapping[str, Type],
    constraints: Constraints = _NO_CONSTRAINTS,
) -> SuggestedValue | None:
    """The value for a missing argument or field: a suitable local, or else a placeholder."""
    if name in visible and visible[name].fits(wanted):
        return SuggestedValue(name, is_guess=False)
    # Any text or number would fit, and say nothing. The only `Order` in sight is likely the one.
    alike = [other for other, found in visible.items() if found == wanted]
    if (len(alike) == 1 and wanted.module) or (alike and wanted == APPROVAL):
        return SuggestedValue(alike[-1], is_guess=True)
    text = placeholder(importer, wanted, constraints)
    return None if text is None else SuggestedValue(text, is_guess=True)


def placeholder(importer: Importer, wanted: Type, constraints: Constraints = _NO_CONSTRAINTS) -> str | None:
    """A stand-in value of the type, as source text. None if no such value can be written here."""
    return _placeholder(importer, wanted, constraints, count())


def _placeholder(importer: Importer, wanted: Type, bounds: Constraints, fields: Iterator[int]) -> str | None:
    if wanted.wrappers and (inner := wanted.unwrapped("Optional")):
        name = importer.type(inner)
        return name and f"none({name})"
    if wanted.wrappers or not wanted.module:
        return "[]" if wanted.wrappers else scalar(wanted, bounds)
    symbol = wanted.declaration and importer.site.environment.symbol(wanted.declaration)
    if not (symbol and importer.make_visible(symbol.ref)):
        return None
    if symbol.members is not None:
        return f"{wanted.name}.{symbol.members[0]}" if symbol.members else None
    settings = []
    for name, field in symbol.fields.items():
        if not field.has_default:
            value = next(fields) < _MAX_FIELDS and _placeholder(
                importer, field.type, field.constraints, fields
            )
            if not value:
                return None
            settings.append(f"{name} as {value}")
    return f"record {wanted.name} {braced(settings)}"


def braced(settings: list[str]) -> str:
    return f"{{ {', '.join(settings)} }}" if settings else "{}"


def scalar(wanted: Type, constraints: Constraints = _NO_CONSTRAINTS) -> str | None:
    if wanted == TEXT:
        length = max(constraints.length[0] if constraints.length else 0, constraints.digits_only)
        filler = "0" if constraints.digits_only else "?"
        return f'"{filler * length}"' if length <= _MAX_TEXT_LENGTH else None
    lowest = constraints.minimum or 0.0
    if wanted == INT:
        return str(int(lowest))
    if wanted == FLOAT:
        # Touba has no exponents.
        return f"{lowest:.{1 if lowest >= 1 else 330}f}" if "e" in repr(lowest) else repr(lowest)
    return {BOOLEAN: "false", DATE: 'date("1970-01-01")'}.get(wanted)
