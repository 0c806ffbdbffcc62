"""Fields and members: `a.b`, `record` and `copy`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.diagnostic import listing, with_article
from touba_core.base.places import Member, Site
from touba_core.base.remedies import Respell, respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics import literals
from touba_core.semantics.body.expectation import ANYTHING, Expected, conversion
from touba_core.semantics.body.known_values import Known, KnownList, report_failure
from touba_core.semantics.context import Context, declared_here, note
from touba_core.semantics.facts import Term
from touba_core.semantics.remedies import MissingFields
from touba_core.semantics.repeats import report_repeats
from touba_core.semantics.symbols import Field, Symbol
from touba_core.semantics.types import APPROVAL, APPROVAL_FIELDS, BUILTINS, FLOAT, TEXT, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.messages import INSTEAD_OF_FUNCTION
from touba_core.syntax.tokens import Token

if TYPE_CHECKING:
    from touba_core.semantics.body.expressions import Typer

_APPROVAL_FIELDS = {name: Field(field_type) for name, field_type in APPROVAL_FIELDS.items()}


class _Shape:
    """A declared record, or the built-in `Approval`."""

    def __init__(self, c: Context, of_type: Type, symbol: Symbol | None) -> None:
        self._c = c
        self.type = of_type
        self.symbol = symbol
        self.fields: Mapping[str, Field] = symbol.fields if symbol else _APPROVAL_FIELDS
        self.is_complete = not (symbol and symbol.doubts)

    def member(self, name: str) -> Member | None:
        return Member(self.symbol.ref, name) if self.symbol else None

    def field(self, name: Token, code_if_unknown: Code) -> Field | None:
        found = self.fields.get(name.text)
        if found:
            self._c.means(name, self.member(name.text) or Term("approval field", name.text))
        elif self.is_complete:
            notes = [declared_here(self.symbol.ref)] if self.symbol else []
            message = f"`{self.type}` has no field `{name.text}`."
            help, remedy = _one_of(name, "field", self.fields)
            self._c.report(code_if_unknown, name, message, help, notes, remedy)
        return found


def _one_of(name: Token, noun: str, names: Collection[str]) -> tuple[str, Respell | None]:
    subject = f"Its only {noun} is" if len(names) == 1 else f"Its {noun}s are"
    meant = nearest(name.text, names)
    return did_you_mean(meant) or f"{subject} {listing(names)}.", respelt(meant)


def _shape_of(c: Context, found: Type) -> _Shape | None:
    symbol = c.symbol(found.declaration)
    is_record = found == APPROVAL or (symbol is not None and not symbol.is_enum)
    return _Shape(c, found, symbol) if is_record else None


def named_enum(c: Context, expression: tree.Expression) -> Symbol | None:
    """The enum, if `expression` is its bare name."""
    if not (isinstance(expression, tree.Name) and expression.token.kind == "upper"):
        return None
    symbol = c.symbol(c.find(expression.token).certain)
    return symbol if symbol and symbol.is_enum else None


def enum_member(c: Context, enum: Symbol, qualifier: Token | tree.Expression, member: Token) -> bool:
    c.refers(Site("value", enum.ref), qualifier)
    members = enum.members or ()
    if member.text in members:
        c.means(member, Member(enum.ref, member.text))
        return True
    if not enum.doubts:
        message = f"`{enum.ref.name}` has no member `{member.text}`."
        help, remedy = _one_of(member, "member", members)
        c.report(Error.UnknownEnumVariant, member, message, help, [declared_here(enum.ref)], remedy)
    return False


def field_access(t: Typer, access: tree.FieldAccess) -> Type:
    c = t.c
    if enum := named_enum(c, access.base):
        enum_member(c, enum, access.base, access.name)
        return Type(enum.ref.name, enum.ref.module)
    found = t.check(access.base)
    if shape := _shape_of(c, found):
        field = shape.field(access.name, Error.UnknownExpressionField)
        return field.type if field else UNKNOWN
    if found is not UNKNOWN:
        message = f"`{found}` is not a record, so it has no field `{access.name.text}`."
        help = conversion(found, found.unwrapped("Optional") or UNKNOWN)
        if found == TEXT or found.unwrapped("List"):
            help = INSTEAD_OF_FUNCTION.get(access.name.text)
        c.report(Error.InvalidExpressionOperandType, access.name, message, help)
    return UNKNOWN


def record(t: Typer, form: tree.Record) -> Type:
    c, name = t.c, form.name
    resolution = c.find(name)
    symbol = c.symbol(resolution.certain)
    if symbol is None or symbol.ref.kind != "type" or symbol.is_enum:
        if symbol:
            message = f"`{name.text}` is {with_article(symbol.noun)}, not a record type."
            c.report(Error.UnknownRecordType, name, message, notes=[declared_here(symbol.ref)])
        elif name.text in BUILTINS:
            c.report(Error.UnknownRecordType, name, f"`record` cannot build the built-in `{name.text}`.")
        else:
            c.report_wrong_name(name, resolution, ("type",), "a record type", Error.UnknownRecordType)
        return _unexamined(t, form.settings)
    c.refers(Site("value", symbol.ref), name)
    shape = _Shape(c, Type(name.text, symbol.ref.module), symbol)
    accounted_for = _settings(t, shape, form.settings)
    missing = [
        key for key, field in shape.fields.items() if not field.has_default and key not in accounted_for
    ]
    if missing and shape.is_complete:
        optional = next((key for key in missing if shape.fields[key].type.unwrapped("Optional")), None)
        inner = optional and shape.fields[optional].type.unwrapped("Optional")
        c.report(
            Error.MissingRecordField,
            name,
            f"This `{name.text}` lacks {listing(missing)}.",
            optional and f"An optional field is written too: `{optional} as none({inner})`.",
            note(Member(symbol.ref, missing[0]), f"`{missing[0]}` has no default."),
            MissingFields(symbol.ref, tuple(missing)),
        )
    return shape.type


def copy(t: Typer, form: tree.Copy) -> Type:
    found = t.check(form.base)
    shape = _shape_of(t.c, found)
    if shape is None:
        if found is not UNKNOWN:
            t.c.report(Error.UnknownRecordType, form.base, f"`copy` takes a record, not `{found}`.")
        return _unexamined(t, form.settings)
    if found == APPROVAL:
        message = "This makes an `Approval` that says something no signer said."
        t.c.report(Warn.ApprovalCopied, form.keyword, message, "Keep your own data in a record of your own.")
    _settings(t, shape, form.settings)
    return found


def _unexamined(t: Typer, settings: list[tree.Setting]) -> Type:
    for setting in settings:
        t.check(setting.value, ANYTHING)
    return UNKNOWN


def _settings(t: Typer, shape: _Shape, settings: list[tree.Setting]) -> set[str | None]:
    """Checks the fields that are given. Returns their names, and those that a misspelling stands for."""
    c = t.c
    report_repeats(c, (s.name for s in settings), Error.DuplicateRecordField, "`{}` is given twice.")
    names: set[str | None] = set()
    for setting in settings:
        name = setting.name.text
        field = shape.field(setting.name, Error.UnknownRecordField)
        names.add(name if field else nearest(name, shape.fields))
        if field is None:
            t.check(setting.value, ANYTHING)
            continue
        member = shape.member(name)
        found = t.check(setting.value, Expected(field.type, member, Error.RecordFieldTypeMismatch))
        value = literals.literal(tree.without_parentheses(setting.value))
        if member and value and found is not UNKNOWN and (rule := field.constraints.broken_by(value)):
            notes = note(member, "The constraint is here.")
            c.report(Error.InvalidFieldConstraint, setting.value, f"`{name}` must {rule}.", notes=notes)
        elif member and (rule := _broken_rule(field, t.known.of(setting.value))):
            report_failure(
                c, setting.value, f"`{name}` must {rule}", notes=note(member, "The constraint is here.")
            )
    return names


def _broken_rule(field: Field, value: Known | None) -> str | None:
    """For a value that is no literal, which the language checks only in a run."""
    if isinstance(value, KnownList):
        return field.constraints.broken_by_length(len(value.elements))
    if value is None:
        return None
    return field.constraints.broken_by(
        literals.Literal(TEXT if isinstance(value, str) else FLOAT, str(value))
    )
