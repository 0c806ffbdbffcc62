"""Hover cards for declarations, members, locals, keywords and the steps of a trace."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, takewhile
from textwrap import dedent
from typing import NamedTuple, assert_never

from touba_core.base.diagnostic import with_article
from touba_core.base.refs import Ref, module_ref
from touba_core.base.spans import FileOffset, FileSpan, Member, Spanned
from touba_core.ide.card import Card
from touba_core.ide.goto_definition import declared_at
from touba_core.ide.host.trace_navigation import TraceLink, step_at
from touba_core.ide.names import ResolvedName, declaring_item, name_at
from touba_core.ide.run_failures import REHEARSAL_NOTE, event_hover_at
from touba_core.project.disk import is_json
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.review.markdown import literal
from touba_core.runner.imported_tools import record_at, record_file
from touba_core.semantics import vocabulary
from touba_core.semantics.facts import Local, LocalOrigin, ModuleName, Term
from touba_core.semantics.literals import SAFE_MAXIMUM
from touba_core.semantics.permissions import caller_name_in
from touba_core.semantics.symbols import Symbol, prose
from touba_core.semantics.types import APPROVAL, APPROVAL_FIELDS, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_LOCALS: dict[LocalOrigin, str] = {
    "takes": "A parameter.",
    "bind": "A local, declared by `bind`.",
    "into": "A result, named by `into`.",
    "for": "The item of a `for` loop.",
    "each": "The item of a `parallel`.",
    "present": "The value that `if present` found.",
    "comprehension": "The item of a comprehension.",
}
_MAX_COMMENT_LINES = 20

_MAX_LISTED = 20
_MAX_TAKES_LENGTH = 72

_BUILTIN_TYPES = {
    "Text": 'Unicode text. `++` joins two, and `f"…{x}…"` is a template.',
    "Boolean": "`true` or `false`.",
    "Int": f"A whole number within ±{SAFE_MAXIMUM}. It fits where a `Float` is expected.",
    "Float": "A finite 64-bit floating-point number.",
    "Date": 'A day of the calendar, made with `date("YYYY-MM-DD")`.',
    "Approval": "The outcome of `human.approve` or `human.review`.",
}
_APPROVAL_FIELDS = {
    "decision": "`approved` after the statement; `rejected` or `expired` in the `on` branch of that name.",
    "request_id": "The id of the request that was decided.",
    "run_id": "The id of the run that asked.",
    "accepted_at": "When the decision was accepted.",
    "subject_ref": "Who decided, if the approval host reports it.",
    "comment": "What the signer wrote, if anything.",
    "attested_roles": "The roles that the approval host says the signer holds.",
}
_TERMS = {
    "capability": vocabulary.CAPABILITIES,
    "run limit": vocabulary.RUN_LIMITS,
    "trigger limit": vocabulary.TRIGGER_LIMITS,
    "approval argument": vocabulary.APPROVAL_ARGUMENTS,
    "interaction argument": vocabulary.INTERACTION_ARGUMENTS,
    "memory access": vocabulary.MEMORY_ACCESSES,
    "event": vocabulary.EVENT_KINDS,
}
_OPEN_TERMS = {
    "secret": "The handle of a secret. The host gives its value to the tool's handler, never to the program.",
    "payload": "The JSON body of the request, or a field of it. Its type is checked when the event arrives.",
}

_APPROVE = (
    "Waits for a person. The run goes on only if they approve; else `on rejected` or `on expired` runs."
)
_KEYWORDS = {
    "List": ("List of T", "Any number of values of one type, in order."),
    "Optional": ("Optional of T", "`some(value)` or `none(T)`. `if present` unwraps it."),
    "text": ("text(value)", "The `Text` of a number, a boolean, a date or a member of an enum."),
    "date": ('date("YYYY-MM-DD")', "The `Date` that the text names."),
    "some": ("some(value)", "An optional that holds the value."),
    "none": ("none(T)", "An `Optional of T` that holds nothing."),
    "sum": ("sum(list)", "The total of a list of `Int` or of `Float`."),
    "sort": ("sort(list)", "A list of `Int`, of `Float` or of `Text` in ascending order."),
    "concat": ("concat(first, second)", "One list after the other."),
    "join": ("join(texts, separator)", "The texts of a list, with the separator between them."),
    "record": ("record Type { field as value }", "Builds a record. A field with a default may be left out."),
    "copy": ("copy value { field as value }", "A record like the first, with these fields replaced."),
    "present": ("if present optional as name", "Runs the block, with the value named, if there is one."),
    "define": ("define Name as Type = value", "A constant: a literal, a date or a member of an enum."),
    "type": ("type", "A record of named fields. `import type` also brings in an enum."),
    "enum": ("enum", "A type with a fixed set of members, which `match` tells apart."),
    "memory": ("memory", "A store that tools read or write. A caller of such a tool needs a scope for it."),
    "function": ("function", "Computes a value. It calls only functions, and involves no person."),
    "tool": ("tool", "An operation that the host's handler carries out, under the rights that it lists."),
    "skill": ("skill", "A fixed procedure. It may call tools, skills and strategies, but no agent."),
    "strategy": ("strategy", "A fixed procedure that a host or a trigger can start. It may call agents."),
    "agent": ("agent", "A model chooses its steps, but only from what its `uses` lines list."),
    "trigger": ("trigger", "Starts a strategy on a schedule or on an HTTP request."),
    "import": ("import kind Name from module", "Brings a name into this module. It grants no right."),
    "uses": ("uses", "Lists what this declaration may call, or a memory that a tool accesses."),
    "callable_by": ("callable_by kind Name", "Allows one strategy or agent to call this agent."),
    "requires": ("requires", "The capabilities that the host's manifest must grant to this tool."),
    "responsibility": ("responsibility", "The task that the agent's model is given."),
    "parallel": (
        "parallel Target",
        "Calls the target for each item, and gives all results in order, or fails.",
    ),
    "max_concurrency": ("max_concurrency", "The maximum number of calls that run at one time."),
    "max_items": ("max_items", "The longest list that is accepted. A longer one fails before any call."),
    "show": ("show", "Shows its `message` to the user."),
    "ask": ("ask", "Shows its `prompt` to the user, and waits for a `Text`."),
    "human": ("human.approve", _APPROVE),
    "approve": ("human.approve", _APPROVE),
    "review": ("human.review", f"{_APPROVE} It is recorded as a review of an agent's work."),
    "give": ("give", "Ends this call with a result, even from inside a loop."),
    "stop": ("stop", "Ends the whole run, with no result."),
    "failure": ("on failure family", "Handles a failure of that family, only in the body's first call."),
    "fallback": (
        "fallback Target",
        "Calls this instead. Its arguments are the locals named like its parameters.",
    ),
}


class Hover(NamedTuple):
    span: FileSpan
    card: Card


def hover(snapshot: Snapshot, at: FileOffset) -> Hover | None:
    step = step_at(snapshot, at)
    found = _hover_on_source(snapshot, at, step)
    event = event_hover_at(snapshot, at)
    if event is None:
        return found
    # A ref inside a failure still shows its own declaration.
    if event.card and (step or not found):
        card = event.card
        if found and step and step.statement:
            card = replace(card, code=found.card.code, facts=[*card.facts, found.card.summary or ""])
        elif step and step.doubt:
            card = replace(card, facts=[*card.facts, step.doubt])
        found = Hover(found.span if found else event.span, card)
    if event.is_rehearsal:
        span, card = found or Hover(event.span, Card())
        found = Hover(span, replace(card, facts=[*card.facts, REHEARSAL_NOTE]))
    return found


def _hover_on_source(snapshot: Snapshot, at: FileOffset, step: TraceLink | None) -> Hover | None:
    if step:
        card = _step_card(snapshot, step)
        return Hover(step.origin, card) if card else None
    if name := name_at(snapshot, at):
        card = name_card(snapshot, name)
        return Hover(name.span, card) if card else None
    if is_json(at.path):
        return None
    item = snapshot.program(at.path).entry.item_at(at.offset)
    word = item and _keyword_at(item, at.offset - item.offset)
    card = keyword_card(word.text) if word else None
    return Hover(item.span(word), card) if item and word and card else None


def _step_card(snapshot: Snapshot, step: TraceLink) -> Card | None:
    if step.statement is None:
        card = name_card(snapshot, ResolvedName(step.origin, step.owner))
        return card and replace(card, summary=" ".join(filter(None, [card.summary, step.doubt])))
    path, start, end = step.statement
    file = snapshot.source(path)
    number, before = file.line_at(start)
    lines = (" " * len(before) + file.text[start:end]).rstrip().splitlines()
    place = literal(f"{path.name}:{number + 1}")
    code = dedent("\n".join(lines)).split("\n")
    return Card(
        code, summary=f"In the {step.owner.kind} {literal(step.owner.name)}, at {place}.", ref=str(step.owner)
    )


def _keyword_at(item: Item, offset: int) -> Token | None:
    # The grammar takes any word as the kind in `import tool` or `runs strategy`, so it is no keyword there.
    clauses = item.node.clauses if isinstance(item.node, tree.WithClauses) else [item.node]
    kinds = (line.kind for line in clauses if isinstance(line, tree.Import | tree.CallableBy | tree.Runs))
    keywords = (token for token in item.chunk.leaves if token.kind == "keyword")
    return next((word for word in chain(kinds, keywords) if word.start <= offset < word.end), None)


def name_card(snapshot: Snapshot, name: ResolvedName) -> Card | None:
    match meaning := name.meaning:
        case Ref():
            if item := declaring_item(snapshot, name, meaning):
                card = declaration_card(item, _comment_above(snapshot, name))
                return card and replace(card, summary=_import_note(snapshot, item) or card.summary)
            return Card(summary=f"No such {meaning.kind} was found in this project.", ref=str(meaning))
        case Member():
            item = declaring_item(snapshot, name, meaning)
            is_parameter = meaning.owner.kind != "type"
            return item and member_card(item, meaning, [] if is_parameter else _comment_above(snapshot, name))
        case Local():
            return _local_card(meaning)
        case ModuleName():
            return Card(
                [f"module {meaning.name}"], _comment_above(snapshot, name), ref=module_ref(meaning.name)
            )
        case Type():
            return type_card(meaning)
        case Term():
            return term_card(meaning)


def _import_note(snapshot: Snapshot, item: Item) -> str | None:
    ref = item.ref
    path = record_file(snapshot, item.path, ref.module) if ref and ref.kind == "tool" else None
    if not (ref and path) or isinstance(record := record_at(snapshot, path, path.parent), str):
        return None
    wire_name = next((tool.wire_name for tool in record.tools if tool.name == ref.name), None)
    return wire_name and f"Imported from an MCP server, which calls it {literal(wire_name)}."


def _local_card(local: Local) -> Card:
    name, summary = local.name.text, _LOCALS[local.origin]
    if local.type is UNKNOWN:
        return Card([name], summary=f"{summary} An error hides its type.")
    declared = local.type.innermost
    of_type = f" Its type comes from {literal(str(declared))}." if declared else ""
    return Card([f"{name} as {local.type}"], summary=summary + of_type)


def _comment_above(snapshot: Snapshot, name: ResolvedName) -> list[str]:
    """The comment above a declaration, which documents the kinds that have no `description`."""
    declared = declared_at(snapshot, name)
    if declared is None:
        return []
    file = snapshot.source(declared.path)
    number = file.line_at(declared.start)[0]
    above = (file.line(n)[1].strip() for n in reversed(range(max(number - _MAX_COMMENT_LINES, 0), number)))
    lines = [line.lstrip("#").strip() for line in takewhile(lambda line: line.startswith("#"), above)]
    comment = "\n".join(reversed(lines)).strip()
    return [comment] if comment else []


def declaration_card(item: Item, comment: list[str]) -> Card | None:
    node, symbol = item.node, item.symbol
    if symbol is None:
        return None
    ref = str(symbol.ref)
    match node:
        case tree.Callable():
            texts = [text for line in node.every(tree.Description) if (text := prose(line.text))]
            tasks = (prose(line.text) for line in node.every(tree.Responsibility))
            texts += (f"Responsibility: {task}" for task in tasks if task)
            facts = list(_authority(item, node, symbol))
            return Card(_signature(item, node), [*texts, *comment], facts=facts, ref=ref)
        case tree.RecordType():
            lines = [f"type {node.name.text}", *_indented(item, node.fields)]
        case tree.Enum():
            lines = [f"enum {node.name.text}", *_indented(item, node.members)]
        case tree.Trigger():
            clauses = (*node.every(tree.Event), *node.every(tree.Runs))
            limits = (_written(item, limit) for block in node.every(tree.Limits) for limit in block.settings)
            lines = [f"trigger {node.name.text}", *_indented(item, clauses)]
            return Card(lines, comment, facts=list(_fact("Limits", limits)), ref=ref)
        case (
            tree.Constant()
            | tree.Memory()
            | tree.ModuleLine()
            | tree.Import()
            | tree.Limits()
            | tree.ErrorNode()
        ):
            lines = [_written(item, node)]
        case _:
            assert_never(node)
    return Card(lines, comment, ref=ref)


def member_card(item: Item, member: Member, comment: list[str]) -> Card | None:
    node, owner = item.node, member.owner
    parts: Iterable[tree.Field | tree.Parameter]
    if isinstance(node, tree.Enum):
        lines, noun = [f"{owner.name}.{member.name}"], "member"
    elif isinstance(node, tree.RecordType | tree.Callable):
        parts, noun = (
            (node.fields, "field") if isinstance(node, tree.RecordType) else (node.parameters, "parameter")
        )
        lines = [_written(item, part) for part in parts if part.name.text == member.name][-1:]
    else:
        return None
    return Card(lines, comment, f"{with_article(noun).capitalize()} of {literal(str(owner))}.")


def _written(item: Item, at: Spanned) -> str:
    """The first line of a node as the author wrote it, which works even if a type in it is unknown."""
    return item.chunk.text[at.start : at.end].partition("\n")[0].rstrip()


def _indented(item: Item, parts: Iterable[Spanned]) -> list[str]:
    return [f"    {_written(item, part)}" for part in parts]


def _signature(item: Item, node: tree.Callable) -> list[str]:
    parameters = [_written(item, parameter) for parameter in node.parameters]
    if 0 < len(joined := ", ".join(parameters)) <= _MAX_TAKES_LENGTH:
        parameters = [joined]
    takes = (f"    takes {line}" for line in parameters)
    return [f"{node.kind} {node.name.text}", *takes, *_indented(item, node.every(tree.Gives))]


def _authority(item: Item, node: tree.Callable, symbol: Symbol) -> Iterator[str]:
    if node.kind == "agent":
        names = _listed(
            f"{one.kind} {caller_name_in(one, symbol.ref.module)}" for one in sorted(symbol.callers)
        )
        yield f"Callable by: {names or 'nobody, since it has no `callable_by` line'}"
    yield from _fact("Requires", (word.text for line in node.every(tree.Requires) for word in line.labels))
    yield from _fact("Secrets", (word.text for line in node.every(tree.Secrets) for word in line.handles))
    yield from _fact("Uses", (line.name.text for line in node.every(tree.Uses)))
    yield from _fact("Memory" if node.kind == "tool" else "Memory scopes", map(str, symbol.accesses))
    for clause in node.every(tree.ToolApproval):
        policy = _listed(
            _written(item, line).removeprefix("with").strip() for line in clause.approval.every(tree.With)
        )
        yield f"Approval: a person must approve each call{policy and f', with {policy}'}"


def _fact(label: str, values: Iterable[str]) -> Iterator[str]:
    if listed := _listed(values):
        yield f"{label}: {listed}"


def _listed(values: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, values)))
    more = f" and {len(distinct) - _MAX_LISTED} more" if len(distinct) > _MAX_LISTED else ""
    return ", ".join(map(literal, distinct[:_MAX_LISTED])) + more


def type_card(builtin: Type) -> Card:
    lines = [builtin.name]
    if builtin == APPROVAL:
        lines = ["type Approval", *(f"    {name} is {of_type}" for name, of_type in APPROVAL_FIELDS.items())]
    return Card(lines, summary=_BUILTIN_TYPES[builtin.name])


def term_card(term: Term) -> Card:
    if term.category == "approval field":
        return Card([f"{term.text} is {APPROVAL_FIELDS[term.text]}"], summary=_APPROVAL_FIELDS[term.text])
    return Card([term.text], summary=_OPEN_TERMS.get(term.category) or _TERMS[term.category][term.text])


def keyword_card(word: str) -> Card | None:
    if word not in _KEYWORDS:
        return None
    form, summary = _KEYWORDS[word]
    return Card([form], summary=summary)
