"""Completes values, `match` cases and operators. Items of the expected type come first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import Member
from touba_core.ide import hover
from touba_core.ide.completion import in_scope
from touba_core.ide.completion.cursor import Cursor, ProbeResult, probe
from touba_core.ide.completion.in_scope import TypedItem, written_type
from touba_core.ide.completion.items import Completion
from touba_core.ide.signature_help import target_around
from touba_core.ide.surroundings import Words
from touba_core.semantics.facts import Term
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import BOOLEAN, DATE, FLOAT, INT, TEXT, UNKNOWN, Type
from touba_core.semantics.vocabulary import DISTINCT_FROM
from touba_core.syntax import tree

_FORMS = {
    "text": "text($1)",
    "date": 'date("${1:YYYY-MM-DD}")',
    "some": "some($1)",
    "none": "none($1)",
    "sum": "sum($1)",
    "sort": "sort($1)",
    "concat": "concat($1, $2)",
    "join": 'join($1, "${2:, }")',
    "record": "record ",
    "copy": "copy $1 { $2 }",
    "not": "not ",
}
_OPERANDS = {
    **dict.fromkeys(("+", "-", "*", "/"), FLOAT),
    **dict.fromkeys(("//", "%"), INT),
    **dict.fromkeys(("and", "or"), BOOLEAN),
    "++": TEXT,
}

_LOGIC = ["and", "or"]
# They read as names, but a value or a bracket must follow them.
_OPEN_ENDED = ("none", "some", "text", "date", "sum", "sort", "concat", "join", "not", "as", *_LOGIC)


class _Expectation(NamedTuple):
    suits: Callable[[Type], object]
    # Set if the place asks for one type, rather than for any list, say.
    type: Type | None = None


def in_value(cursor: Cursor) -> list[Completion]:
    if cursor.words[-1] == "record":
        records = in_scope.declarations(cursor, ["type"], lambda found: not found.is_enum)
        return [in_scope.name_item(cursor, record, in_scope.required_fields(record)) for record in records]
    probed = probe(cursor)
    match probed and probed.path:
        case [*_, tree.Name()] if probed:
            return _ranked(cursor, probed, _operands(cursor, probed))
        case [*_, tree.FieldAccess() as access] if probed and access.name.start == probed.offset:
            return _after_dot(cursor, probed, access.base)
        case [*_, tree.Record() | tree.Copy() as form, tree.Setting() as setting] if probed:
            return _settings(cursor, probed, form) if setting.start == probed.offset else []
    return after_operand(cursor)


def _expected(cursor: Cursor, probed: ProbeResult) -> _Expectation:
    *_, parent, node = (node for node in probed.path if not isinstance(node, tree.Group))
    of_type = probed.expected
    match parent:
        case tree.Match():
            return _Expectation(lambda found: enum_of(cursor, found))
        case tree.Arm() if cursor.words[cursor.words.index("if") + 1 :][:1] == ["present"]:
            return _Expectation(lambda found: found.wrappers[:1] == ("Optional",))
        case tree.For() | tree.Each() | tree.Comprehension() if parent.collection is node:
            return _Expectation(lambda found: found.wrappers[:1] == ("List",))
        case tree.Copy() | tree.FieldAccess():
            return _Expectation(lambda found: next(in_scope.fields_of(cursor, found), None))
        case tree.Hole():
            of_type = TEXT
        case tree.Not():
            of_type = BOOLEAN
        case tree.Binary():
            other = parent.left if parent.right.start <= node.start else parent.right
            of_type = _OPERANDS.get(parent.operator.text) or probed.type_of(other)
    if of_type is None or of_type is UNKNOWN:
        return _Expectation(lambda _: False)
    return _Expectation(lambda found: found.fits(of_type), of_type)


def _operands(cursor: Cursor, probed: ProbeResult) -> Iterator[TypedItem]:
    expected = _expected(cursor, probed)

    def suits(ref: Ref) -> object:
        symbol = cursor.environment.symbol(ref)
        return symbol and symbol.type and expected.suits(symbol.type)

    # A field is offered before its dot is typed only where it is just what the place asks for.
    locals_and_fields = in_scope.locals_and_fields(cursor, probed.visible)
    yield from (
        found for found in locals_and_fields if found.item.kind == "local" or expected.suits(found.type)
    )
    if expected.type:
        yield from (TypedItem(expected.type, item) for item in _constructors(cursor, expected.type))
    for constant in in_scope.declarations(cursor, ["constant"], first=suits):
        yield TypedItem(constant.type or UNKNOWN, in_scope.name_item(cursor, constant))
    if cursor.words[-1] == "if" and "[" not in cursor.words:
        yield TypedItem(UNKNOWN, cursor.keyword("present", " $1 as ${2:value}"))
    enums = in_scope.declarations(cursor, ["type"], lambda symbol: symbol.is_enum)
    others = [in_scope.name_item(cursor, enum) for enum in enums]
    others += booleans(cursor) if expected.type != BOOLEAN else []
    forms = (word for word in _FORMS if (word, expected.type) != ("date", DATE))
    others += (builtin_form(cursor, word, _FORMS[word]) for word in forms)
    yield from (TypedItem(UNKNOWN, item) for item in others)


def _constructors(cursor: Cursor, of_type: Type) -> Iterator[Completion]:
    """The members, literals and `record` form that make a value of the type."""
    yield from members(cursor, of_type)
    yield from literals(cursor, of_type)
    record = cursor.environment.symbol(of_type.declaration) if of_type.declaration else None
    if record and not record.is_enum and in_scope.can_name(cursor, record.ref):
        label = f"record {record.ref.name}"
        additions = in_scope.import_of(cursor, record.ref)
        text = label + in_scope.required_fields(record)
        yield cursor.suggest(label, "snippet", text=text, about=record.ref, additions=additions)


def _ranked(cursor: Cursor, probed: ProbeResult, candidates: Iterator[TypedItem]) -> list[Completion]:
    expected, parent = _expected(cursor, probed), probed.path[-2]
    name = parent.name.text if isinstance(parent, tree.With | tree.Setting) else None

    def rank(found: TypedItem) -> tuple[bool, bool, bool]:
        suits = found.type is not UNKNOWN and bool(expected.suits(found.type))
        has_same_name = found.item.label.rpartition(".")[2] == name
        return not suits, not (suits and has_same_name), bool(found.item.additions) and not suits

    def written(found: TypedItem) -> Completion:
        enum = enum_of(cursor, found.type) if isinstance(parent, tree.Match) else None
        return with_all_cases(cursor, found.item, enum) if enum else found.item

    return [written(found) for found in sorted(candidates, key=rank)]


def _after_dot(cursor: Cursor, probed: ProbeResult, base: tree.Expression) -> list[Completion]:
    if isinstance(base, tree.Name) and base.token.kind == "upper":
        name = base.token.text
        if symbol := cursor.named(name):
            return in_scope.members_of(cursor, symbol)
        elsewhere = in_scope.importable(cursor, ["type"]).items()
        enums = (
            in_scope.symbol_to_import(cursor, outline, ref) for ref, outline in elsewhere if ref.name == name
        )
        return [item for enum in enums if enum for item in in_scope.members_of(cursor, enum)]
    return _ranked(cursor, probed, in_scope.fields_of(cursor, probed.type_of(base)))


def _settings(cursor: Cursor, probed: ProbeResult, form: tree.Record | tree.Copy) -> list[Completion]:
    """The fields that are not given yet."""
    # The parser gives up at a name with no value, so the fields after it are read from the text.
    later = cursor.after.replace(",", " , ").split()
    given = {name for name, word in pairwise(later) if word == "as"}
    given |= {setting.name.text for setting in form.settings if setting.start != probed.offset}
    rest = "" if later[:1] == ["as"] else " as "
    found = (field.item for field in in_scope.fields_of(cursor, probed.type_of(form)))
    return [item._replace(text=item.text + rest) for item in found if item.label not in given]


def builtin_form(cursor: Cursor, keyword: str, text: str, label: str | None = None) -> Completion:
    """An item for a built-in form. If its brackets are already there, it inserts only the keyword."""
    written = keyword if cursor.after[:1] == "(" else text
    return cursor.suggest(label or keyword, "keyword", text=written, about=hover.keyword_card(keyword))


def booleans(cursor: Cursor) -> list[Completion]:
    return [cursor.suggest(word, "value") for word in ("true", "false")]


def members(cursor: Cursor, of_type: Type) -> list[Completion]:
    enum = enum_of(cursor, of_type)
    return in_scope.members_of(cursor, enum, f"{enum.ref.name}.") if enum else []


def literals(cursor: Cursor, of_type: Type) -> Iterator[Completion]:
    """The literals of a type that a field's default may be."""
    if of_type == BOOLEAN:
        yield from booleans(cursor)
    elif of_type == DATE:
        yield builtin_form(cursor, "date", 'date("${1:YYYY-MM-DD}")')
    elif of_type.wrappers[:1] == ("List",):
        yield cursor.suggest("[]", "value")
    elif of_type.wrappers and (inner := of_type.unwrapped("Optional")):
        absent = builtin_form(cursor, "none", f"none({inner})", f"none({inner})")
        if inner.innermost is None:
            yield absent
        elif in_scope.can_name(cursor, inner.innermost):
            yield absent._replace(additions=in_scope.import_of(cursor, inner.innermost))


def in_constant(cursor: Cursor) -> list[Completion]:
    of_type = written_type(cursor, cursor.words[3:])
    match cursor.words:
        case [*_, "="] if not of_type.wrappers:
            return [*members(cursor, of_type), *literals(cursor, of_type)]
        case [*_, "=", name, "."] if enum := cursor.named(name):
            return in_scope.members_of(cursor, enum)
    return []


def in_default(cursor: Cursor) -> list[Completion]:
    is_at_start = cursor.words[-1] == "default"
    return list(literals(cursor, written_type(cursor, cursor.words[2:]))) if is_at_start else []


def in_trigger_argument(cursor: Cursor) -> list[Completion]:
    if cursor.words[2:] != ["as"]:
        return []
    target = target_around(cursor.environment, cursor.around)
    expected = dict(target.parameters if target else ()).get(cursor.words[1], UNKNOWN)
    constants = in_scope.declarations(
        cursor, ["constant"], lambda found: found.type and found.type.fits(expected)
    )
    items = [in_scope.name_item(cursor, constant) for constant in constants]
    if not cursor.around.has_line("on", "schedule"):
        about = Term("payload", "payload")
        items.insert(0, cursor.suggest("payload", "local", f".${{1:{cursor.words[1]}}}", about=about))
    return [*items, *(booleans(cursor) if expected == BOOLEAN else [])]


def in_policy(cursor: Cursor) -> list[Completion] | None:
    """Completes the value of an approval's argument. None where it may be any expression."""
    is_on_tool = cursor.owner is not None and cursor.owner.ref.kind == "tool"
    match cursor.words:
        case ["with", "distinct_from", "as"]:
            return [cursor.suggest(f'"{word}"', "value") for word in DISTINCT_FROM]
        case ["with", "context" | "timeout_ms", *_] if not is_on_tool:
            return None
    return []


def enum_of(cursor: Cursor, of_type: Type) -> Symbol | None:
    """The enum that this type is, if its members can be written here."""
    symbol = cursor.environment.symbol(ref) if (ref := of_type.declaration) else None
    return symbol if symbol and symbol.is_enum and in_scope.can_name(cursor, symbol.ref) else None


def with_all_cases(cursor: Cursor, subject: Completion, enum: Symbol, prefix: str = "") -> Completion:
    if not cursor.may_add_block:
        return subject
    return cursor.suggest(
        prefix + subject.label,
        "snippet" if prefix else subject.kind,
        "".join(f"\n    {line}" for line in _case_lines(enum, enum.members or ())),
        detail=f"{enum.ref.name}, with all its cases",
        about=subject.about,
        additions=[*subject.additions, *in_scope.import_of(cursor, enum.ref)],
    )


def in_match(cursor: Cursor) -> list[Completion]:
    words, enum = cursor.words, _subject(cursor)
    if enum is None:
        return [] if words else cursor.keywords(["case"])
    leads = {(): f"case {enum.ref.name}.", ("case",): f"{enum.ref.name}.", ("case", enum.ref.name, "."): ""}
    prefix = leads.get(tuple(words))
    covered = {line[3] for line in cursor.around.siblings if line[0] == "case" and line[3:]}
    missing = [member for member in enum.members or () if member not in covered and prefix is not None]
    additions = in_scope.import_of(cursor, enum.ref)
    items = [
        cursor.suggest(
            f"{prefix}{member}",
            "member",
            "\n    ${1:stop}",
            about=Member(enum.ref, member),
            additions=additions,
        )
        for member in missing
    ]
    if len(missing) > 1 and not words and cursor.may_add_block:
        text = "\n".join(_case_lines(enum, missing))
        items.insert(
            0, cursor.suggest("case … (all that are missing)", "snippet", text=text, additions=additions)
        )
    return items


def _subject(cursor: Cursor) -> Symbol | None:
    """The enum that the enclosing `match` is on. The half-typed line does not change its recorded type."""
    item = cursor.around.item
    if item is None or item.facts is None:
        return None
    for node in tree.descendants(item.node):
        if isinstance(node, tree.Match) and item.offset + node.start >= cursor.around.parent_start:
            found = item.facts.types.get(node.subject)
            return found and enum_of(cursor, found)
    return None


def _case_lines(enum: Symbol, members: Iterable[str]) -> list[str]:
    """A `case` for each member. Each has `stop`, so that one left unedited cannot pass for handled."""
    return [
        line
        for stop, member in enumerate(members, 1)
        for line in (f"case {enum.ref.name}.{member}", f"    ${{{stop}:stop}}")
    ]


def after_operand(cursor: Cursor) -> list[Completion]:
    """The keywords that may follow an operand. Such a line does not parse yet, so its tokens decide."""
    words = cursor.words
    if words[-1] in _OPEN_ENDED and words[-2:-1] != ["."] and words[-2:-1] not in (["{"], [","], ["for"]):
        return []
    return cursor.keywords(_in_brackets(inner) if (inner := _innermost(words)) else _in_line(words))


def _innermost(words: Words) -> Words:
    """The words from the last open bracket on, without the contents of closed brackets."""
    groups: list[Words] = [[]]
    for word in words:
        if word in ("(", "[", "{"):
            groups.append([word])
        elif word in (")", "]", "}") and groups[1:]:
            groups.pop()
            groups[-1].append(word)
        else:
            groups[-1].append(word)
    return groups[-1] if groups[1:] else []


def _in_brackets(words: Words) -> list[str]:
    match words:
        case ["{", _] | ["{", *_, ",", _]:
            return ["as"]
        case ["[", *_, "for", _]:
            return ["in"]
        case [*_, "for" | "record"] | [*_, "record", _] | [_]:
            return []
        case ["[", *rest] if "for" in rest:
            return _LOGIC if "if" in rest else ["if"]
        case ["[", *rest] if "," not in rest:
            return ["for", *_LOGIC]
    return _LOGIC


def _in_line(words: Words) -> list[str]:
    match words:
        case [*_, "record", _]:
            return []
        case ["if", "present", _, *_] | ["else", "if", "present", _, *_]:
            return [] if "as" in words else ["as"]
        case (
            ["if" | "while" | "give", _, *_]
            | ["else", "if", _, *_]
            | ["with", _, "as", _, *_]
            | ["bind", _, "as", "Boolean", "=", _, *_]
        ):
            return _LOGIC
    return []
