"""Expressions in a body. What has the type that the place asks for comes first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from touba_core.base.places import Ref
from touba_core.ide.completion import cases, connectives, declared, fields, literals
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.fields import Typed
from touba_core.ide.completion.item import Completion
from touba_core.ide.completion.probe import Probed, probe
from touba_core.semantics.types import BOOLEAN, DATE, FLOAT, INT, TEXT, UNKNOWN, Type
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


class _Wanted(NamedTuple):
    suits: Callable[[Type], object]
    # Set if the place asks for one type, rather than for any list, say.
    type: Type | None = None


def in_value(cursor: Cursor) -> list[Completion]:
    if cursor.words[-1] == "record":
        records = declared.declarations(cursor, ["type"], lambda found: not found.is_enum)
        return [declared.name_item(cursor, record, fields.required_fields(record)) for record in records]
    probed = probe(cursor)
    match probed and probed.path:
        case [*_, tree.Name()] if probed:
            return _ranked(cursor, probed, _operands(cursor, probed))
        case [*_, tree.FieldAccess() as access] if probed and access.name.start == probed.offset:
            return _after_dot(cursor, probed, access.base)
        case [*_, tree.Record() | tree.Copy() as form, tree.Setting() as setting] if probed:
            return _settings(cursor, probed, form) if setting.start == probed.offset else []
    return connectives.after_operand(cursor)


def _wanted(cursor: Cursor, probed: Probed) -> _Wanted:
    *_, parent, node = (node for node in probed.path if not isinstance(node, tree.Group))
    of_type = probed.expected
    match parent:
        case tree.Match():
            return _Wanted(lambda found: cases.enum_of(cursor, found))
        case tree.Arm() if cursor.words[cursor.words.index("if") + 1 :][:1] == ["present"]:
            return _Wanted(lambda found: found.wrappers[:1] == ("Optional",))
        case tree.For() | tree.Each() | tree.Comprehension() if parent.collection is node:
            return _Wanted(lambda found: found.wrappers[:1] == ("List",))
        case tree.Copy() | tree.FieldAccess():
            return _Wanted(lambda found: next(fields.fields_of(cursor, found), None))
        case tree.Hole():
            of_type = TEXT
        case tree.Not():
            of_type = BOOLEAN
        case tree.Binary():
            other = parent.left if parent.right.start <= node.start else parent.right
            of_type = _OPERANDS.get(parent.operator.text) or probed.type_of(other)
    if of_type is None or of_type is UNKNOWN:
        return _Wanted(lambda _: False)
    return _Wanted(lambda found: found.fits(of_type), of_type)


def _operands(cursor: Cursor, probed: Probed) -> Iterator[Typed]:
    wanted = _wanted(cursor, probed)

    def suits(ref: Ref) -> object:
        symbol = cursor.environment.symbol(ref)
        return symbol and symbol.type and wanted.suits(symbol.type)

    # A field is offered before its dot is typed only where it is just what the place asks for.
    at_hand = fields.at_hand(cursor, probed.visible)
    yield from (found for found in at_hand if found.item.kind == "local" or wanted.suits(found.type))
    if wanted.type:
        yield from (Typed(wanted.type, item) for item in _built(cursor, wanted.type))
    for constant in declared.declarations(cursor, ["constant"], first=suits):
        yield Typed(constant.type or UNKNOWN, declared.name_item(cursor, constant))
    if cursor.words[-1] == "if" and "[" not in cursor.words:
        yield Typed(UNKNOWN, cursor.keyword("present", " $1 as ${2:value}"))
    others = [
        *(
            declared.name_item(cursor, enum)
            for enum in declared.declarations(cursor, ["type"], lambda s: s.is_enum)
        ),
        *(literals.booleans(cursor) if wanted.type != BOOLEAN else []),
        *(
            literals.form(cursor, word, text)
            for word, text in _FORMS.items()
            if (word, wanted.type) != ("date", DATE)
        ),
    ]
    yield from (Typed(UNKNOWN, item) for item in others)


def _built(cursor: Cursor, of_type: Type) -> Iterator[Completion]:
    """Ways to make a value of the type."""
    yield from literals.members(cursor, of_type)
    yield from literals.plain(cursor, of_type)
    record = cursor.environment.symbol(of_type.declaration) if of_type.declaration else None
    if record and not record.is_enum and declared.can_name(cursor, record.ref):
        label = f"record {record.ref.name}"
        additions = declared.import_of(cursor, record.ref)
        text = label + fields.required_fields(record)
        yield cursor.offer(label, "snippet", text=text, about=record.ref, additions=additions)


def _ranked(cursor: Cursor, probed: Probed, candidates: Iterator[Typed]) -> list[Completion]:
    wanted, parent = _wanted(cursor, probed), probed.path[-2]
    name = parent.name.text if isinstance(parent, tree.With | tree.Setting) else None

    def rank(found: Typed) -> tuple[bool, bool, bool]:
        suits = found.type is not UNKNOWN and bool(wanted.suits(found.type))
        is_namesake = found.item.label.rpartition(".")[2] == name
        return not suits, not (suits and is_namesake), bool(found.item.additions) and not suits

    def written(found: Typed) -> Completion:
        enum = cases.enum_of(cursor, found.type) if isinstance(parent, tree.Match) else None
        return cases.with_all_cases(cursor, found.item, enum) if enum else found.item

    return [written(found) for found in sorted(candidates, key=rank)]


def _after_dot(cursor: Cursor, probed: Probed, base: tree.Expression) -> list[Completion]:
    if isinstance(base, tree.Name) and base.token.kind == "upper":
        name = base.token.text
        if symbol := cursor.named(name):
            return fields.members_of(cursor, symbol)
        elsewhere = declared.importable(cursor, ["type"]).items()
        enums = (
            declared.symbol_to_import(cursor, outline, ref) for ref, outline in elsewhere if ref.name == name
        )
        return [item for enum in enums if enum for item in fields.members_of(cursor, enum)]
    return _ranked(cursor, probed, fields.fields_of(cursor, probed.type_of(base)))


def _settings(cursor: Cursor, probed: Probed, form: tree.Record | tree.Copy) -> list[Completion]:
    """The fields that are not given yet."""
    # The parser gives up at a name with no value, so the fields after it are read from the text.
    later = cursor.after.replace(",", " , ").split()
    given = {name for name, word in pairwise(later) if word == "as"}
    given |= {setting.name.text for setting in form.settings if setting.start != probed.offset}
    rest = "" if later[:1] == ["as"] else " as "
    found = (field.item for field in fields.fields_of(cursor, probed.type_of(form)))
    return [item._replace(text=item.text + rest) for item in found if item.label not in given]
