"""What hover says of the language's own words."""

from __future__ import annotations

from touba_core.ide.card import Card
from touba_core.semantics import vocabulary
from touba_core.semantics.facts import Term
from touba_core.semantics.literals import SAFE_MAXIMUM
from touba_core.semantics.types import APPROVAL, APPROVAL_FIELDS, Type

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
    "subject_ref": "Who decided, if the approval host says.",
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
    "Waits for a person. Only an approval goes on past it; `on rejected` and `on expired` take the rest."
)
_KEYWORDS = {
    "List": ("List of T", "Any number of values of one type, in order."),
    "Optional": ("Optional of T", "`some(value)` or `none(T)`. `if present` opens it."),
    "text": ("text(value)", "The `Text` of a number, a boolean, a date or a member of an enum."),
    "date": ('date("YYYY-MM-DD")', "The `Date` that a text stands for."),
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
    "memory": ("memory", "A store that tools touch. Whoever calls such a tool needs a scope for it."),
    "function": ("function", "Computes a value. It calls only functions, and involves no person."),
    "tool": ("tool", "An operation that the host's handler carries out, under the rights that it lists."),
    "skill": ("skill", "A fixed procedure. It may call tools, skills and strategies, but no agent."),
    "strategy": ("strategy", "A fixed procedure that a host or a trigger can start. It may call agents."),
    "agent": ("agent", "A model chooses its steps, but only from what its `uses` lines list."),
    "trigger": ("trigger", "Starts a strategy on a schedule or on an HTTP request."),
    "import": ("import kind Name from module", "Brings a name into this module. It grants no right."),
    "uses": ("uses", "Lists what this declaration may call, or a memory that a tool touches."),
    "callable_by": ("callable_by kind Name", "Allows one strategy or agent to call this agent."),
    "requires": ("requires", "The capabilities that the host's manifest must grant to this tool."),
    "responsibility": ("responsibility", "The task that the agent's model is given."),
    "parallel": (
        "parallel Target",
        "Calls the target for each item, and gives all results in order, or fails.",
    ),
    "max_concurrency": ("max_concurrency", "The most calls that run at one time."),
    "max_items": ("max_items", "The longest list that is accepted. A longer one fails before any call."),
    "show": ("show", "Shows its `message` to the user."),
    "ask": ("ask", "Puts its `prompt` to the user, and waits for a `Text`."),
    "human": ("human.approve", _APPROVE),
    "approve": ("human.approve", _APPROVE),
    "review": ("human.review", f"{_APPROVE} It is recorded as a review of an agent's work."),
    "give": ("give", "Ends this call with a result, even from inside a loop."),
    "stop": ("stop", "Ends the whole run, with no result."),
    "failure": ("on failure family", "Handles a failure of that family in the first call of the body alone."),
    "fallback": (
        "fallback Target",
        "Calls this instead. Its arguments are the locals named like its parameters.",
    ),
}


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
