"""Checks constants, enums and record types."""

from __future__ import annotations

from touba_core.base.codes import Error, Warn
from touba_core.base.refs import Ref
from touba_core.base.spans import Member, Site
from touba_core.semantics import literals
from touba_core.semantics.body.expressions import check_scalar, enum_member, named_enum
from touba_core.semantics.body.local_scope import Expected, conversion, report_mismatch
from touba_core.semantics.context import Context, report_repeats
from touba_core.semantics.literals import NO_CONSTRAINTS, Constraints, InvalidConstraint, read_constraints
from touba_core.semantics.types import BUILTINS, DATE, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_CONSTANT_FORMS = 'A constant is a text, a number, `true`, `false`, `date("…")` or a member of an enum.'
_DEFAULT_FORMS = 'A default is a text, a number, `true`, `false`, `date("…")`, `[]` or `none(Type)`.'


def check_constant(c: Context, constant: tree.Constant) -> None:
    declared = c.written_type(constant.type)
    found = _constant_type(c, constant.value)
    if not found.fits(declared):
        report_mismatch(c, constant.value, found, Expected(declared, constant.type))


def _constant_type(c: Context, value: tree.Expression) -> Type:
    code = Error.UnsupportedModuleConstantExpression
    if isinstance(value, tree.Scalar):
        return check_scalar(c, value)
    if literals.literal(value):
        return DATE
    if isinstance(value, tree.FieldAccess) and (enum := named_enum(c, value.base)):
        enum_member(c, enum, value.base, value.name)
        return Type(enum.ref.name, enum.ref.module)
    match value:
        case tree.FieldAccess(base=tree.Name(token=Token(kind="upper") as name)) if not c.find(name).certain:
            c.report_wrong_name(name, c.find(name), ("type",), "an enum", code)
        case _ if not _holds_error(value):
            c.report(
                code,
                value,
                literals.date_error(value) or "A constant cannot be computed.",
                _CONSTANT_FORMS,
            )
            _find_names(c, value)
    return UNKNOWN


def _holds_error(value: tree.Expression) -> bool:
    if isinstance(value, tree.Scalar) or literals.is_empty_list(value):
        return False
    return any(isinstance(node, tree.ErrorNode) for node in tree.descendants(value))


def _find_names(c: Context, value: tree.Expression) -> None:
    """Resolves the names in an invalid value, so that they have hovers and do not count as unused."""
    for node in tree.descendants(value):
        if isinstance(node, tree.Name) and node.token.kind == "upper":
            c.find(node.token)


def check_enum(c: Context, enum: tree.Enum, ref: Ref) -> None:
    warn_of_hiding(c, enum.name)
    for member in enum.members:
        c.means(member, Member(ref, member.text))
    report_repeats(c, enum.members, Error.DuplicateEnumVariant, "The member `{}` is listed twice.")


def warn_of_hiding(c: Context, name: Token) -> None:
    if name.text in BUILTINS:
        message = f"This type hides the built-in `{name.text}` in the whole module."
        c.report(
            Warn.BuiltinTypeHidden, name, message, "Literals keep the built-in type, so they will not fit."
        )


def check_record_type(c: Context, record: tree.RecordType, ref: Ref) -> None:
    warn_of_hiding(c, record.name)
    names = [field.name for field in record.fields]
    report_repeats(
        c, names, Warn.DuplicateField, "The field `{}` is declared twice, and only the last counts."
    )
    for field in record.fields:
        c.means(field.name, Member(ref, field.name.text))
        field_type = c.written_type(field.type)
        if held := field_type.declaration:
            c.refers(Site("field", held), field.type)
        constraints = read_constraints(field, field_type)
        if isinstance(constraints, InvalidConstraint):
            c.report(Error.InvalidFieldConstraint, constraints.constraint, constraints.reason)
            constraints = NO_CONSTRAINTS
        if field.default and not _holds_error(field.default):
            _check_default(c, field.default, field_type, constraints)


def _check_default(c: Context, default: tree.Expression, field_type: Type, constraints: Constraints) -> None:
    inner = tree.without_parentheses(default)
    if value := literals.literal(inner):
        found, rule = value.type, constraints.broken_by(value)
    elif isinstance(inner, tree.NoneOf):
        found, rule = c.written_type(inner.type).wrapped("Optional"), None
    elif literals.is_empty_list(inner) and field_type.unwrapped("List"):
        found, rule = field_type, constraints.broken_by_length(0)
    else:
        is_too_large = isinstance(inner, tree.Scalar)
        message = "This number is too large." if is_too_large else literals.date_error(inner)
        message = message or f"This cannot be the default of a `{field_type}` field."
        c.report(Error.InvalidFieldDefault, default, message, _DEFAULT_FORMS)
        _find_names(c, default)
        return
    if not found.fits(field_type):
        help = None if field_type.unwrapped("Optional") else conversion(found, field_type)
        c.report(Error.InvalidFieldDefault, default, f"Expected `{field_type}`, found `{found}`.", help)
    elif rule:
        c.report(Error.InvalidFieldDefault, default, f"The default must {rule}, like any value of the field.")
