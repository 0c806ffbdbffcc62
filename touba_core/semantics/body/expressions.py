"""Type-checks expressions: operators, lists, built-in forms, records and enum members."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import assert_never

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.diagnostic import Respell, listing, respelt, with_article
from touba_core.base.refs import Ref
from touba_core.base.spans import Member, Site
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics import literals
from touba_core.semantics.body.constant_folding import Known, KnownList, KnownValues, report_failure
from touba_core.semantics.body.local_scope import (
    A_CONDITION,
    ANYTHING,
    SOME_TEXT,
    Expected,
    Locals,
    conversion,
    report_mismatch,
)
from touba_core.semantics.context import Context, declared_here, note, report_repeats
from touba_core.semantics.facts import Term
from touba_core.semantics.fix_hints import MissingFields, TypeAsValue
from touba_core.semantics.symbols import Field, Symbol
from touba_core.semantics.types import (
    APPROVAL,
    APPROVAL_FIELDS,
    BOOLEAN,
    BUILTINS,
    DATE,
    FLOAT,
    INT,
    NUMBERS,
    SCALAR_TYPES,
    TEXT,
    UNKNOWN,
    Type,
)
from touba_core.semantics.vocabulary import CALLABLE_KINDS, CALLER_KINDS
from touba_core.syntax import tree
from touba_core.syntax.error_messages import INSTEAD_OF_FUNCTION
from touba_core.syntax.tokens import Token

DIVISIONS = ("/", "//", "%")
EQUALITIES = ("==", "!=")

_ORDERINGS = ("<", "<=", ">", ">=")
_OPERANDS = {
    **dict.fromkeys(("+", "-", "*", "/"), "two numbers"),
    **dict.fromkeys(("//", "%"), "two `Int`s"),
    **dict.fromkeys(_ORDERINGS, "two numbers or two dates"),
    **dict.fromkeys(EQUALITIES, "two numbers, or two values of one type that is not optional"),
    **dict.fromkeys(("and", "or"), "two `Boolean`s"),
    "++": "two `Text`s",
}


def result_of(operator: str, left: Type, right: Type) -> Type | None:
    are_numbers = left in NUMBERS and right in NUMBERS
    if operator in EQUALITIES:
        return BOOLEAN if are_numbers or (left == right and not left.unwrapped("Optional")) else None
    if operator in _ORDERINGS:
        return BOOLEAN if are_numbers or left == right == DATE else None
    if operator in ("and", "or"):
        return BOOLEAN if left == right == BOOLEAN else None
    if operator == "++":
        return TEXT if left == right == TEXT else None
    if operator != "/" and left == right == INT:
        return INT
    return FLOAT if are_numbers and operator not in ("//", "%") else None


def _operand_error(operator: str, left: Type, right: Type) -> tuple[str, str | None]:
    """The message and the help for operands that the operator does not take."""
    shown = (left.qualified, right.qualified) if left != right and str(left) == str(right) else (left, right)
    message = f"`{operator}` takes {_OPERANDS[operator]}, not `{shown[0]}` and `{shown[1]}`."
    if left.unwrapped("Optional") or right.unwrapped("Optional"):
        return message, "Open an optional first, with `if present … as name`."
    if APPROVAL in (left, right):
        return message, "An approval is a record. Its `.decision` is `Text`."
    if operator in ("+", "++") and left.unwrapped("List") and right.unwrapped("List"):
        return message, "Join two lists with `concat(a, b)`."
    if operator == "+" and TEXT in (left, right):
        return message, "Join texts with `++`, or write a template."
    if operator == "++" and TEXT in (left, right):
        return message, "Convert the other side with `text(…)`."
    if operator in ("+", "-") and DATE in (left, right):
        return (
            message,
            "There is no arithmetic on dates. Have a tool work out the date, or the number of days.",
        )
    if operator in EQUALITIES and TEXT in (left, right):
        return (
            message,
            "Nothing is converted to `Text`. Write a member of an enum as `Enum.member`, or use `text(…)`.",
        )
    if operator in _ORDERINGS and left == right == TEXT:
        return message, "Texts have no order here. If they hold days, declare them as `Date`."
    return message, None


def list_literal(t: Typer, form: tree.ListLiteral, expected: Expected | None, if_unknown: Code) -> Type:
    element = expected.inside("List") if expected else None
    if not form.elements and element is None:
        if expected:
            message, help = f"Expected `{expected.type}`, found an empty list.", None
        else:
            message = "Nothing here says what this empty list would hold."
            help = "Give it a type first, as in `bind empty as List of Text = []`."
        t.c.report(Error.InvalidExpressionOperandType, form, message, help)
        return UNKNOWN
    has_error = False
    for value in form.elements:
        found = t.check(value, element, if_unknown)
        has_error |= found is UNKNOWN
        element = element or Expected(found, value)
    return UNKNOWN if has_error or element is None else element.type.wrapped("List")


def comprehension(t: Typer, form: tree.Comprehension, expected: Expected | None) -> Type:
    item = t.element_of(form.collection)
    mark = t.locals.mark()
    t.locals.declare(form.item, item, "comprehension")
    if form.condition:
        t.check(form.condition, A_CONDITION, Error.InvalidBranchCondition)
    found = t.check(form.value, expected.inside("List") if expected else None)
    t.locals.end_block(mark)
    return found.wrapped("List")


def _converts_to_text(c: Context, found: Type) -> bool:
    if found in (UNKNOWN, TEXT, BOOLEAN, INT, FLOAT, DATE):
        return True
    symbol = c.symbol(found.declaration)
    return symbol is not None and symbol.is_enum


def _report_argument_type(
    t: Typer, form: tree.BuiltinForm, takes: str, found: Type, at: tree.Expression | None = None
) -> Type:
    message = f"`{form.keyword.text}` takes {takes}, not `{found}`."
    help = conversion(found, found.unwrapped("Optional") or UNKNOWN)
    t.c.report(Error.InvalidExpressionOperandType, at or form.arguments[0], message, help)
    return UNKNOWN


def _concat(t: Typer, form: tree.BuiltinForm, expected: Expected | None) -> Type:
    first, second = form.arguments
    if expected is None and literals.is_empty_list(first):
        first, second = second, first
        t.c.facts.typed_from_the_right += (form,)
    found = t.check(first, expected)
    if found is UNKNOWN or not found.unwrapped("List"):
        t.check(second, ANYTHING)
        return found if found is UNKNOWN else _report_argument_type(t, form, "two lists", found, first)
    t.check(second, expected or Expected(found, first))
    return found


def builtin_form(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    first = form.arguments[0]
    match form.keyword.text:
        case "text":
            if not _converts_to_text(t.c, found := t.check(first)):
                takes = "a text, a number, a boolean, a date or a member of an enum"
                _report_argument_type(t, form, takes, found)
            return TEXT
        case "date":
            t.check(first, SOME_TEXT, if_unknown)
            if error := literals.date_error(form):
                t.c.report(Error.InvalidExpressionOperandType, first, error)
            return DATE
        case "some":
            return t.check(first, expected and expected.inside("Optional"), if_unknown).wrapped("Optional")
        case "sum":
            found = t.check(first, expected and Expected(expected.type.wrapped("List"), expected.origin))
            element = found.unwrapped("List")
            if element is not None and element in (UNKNOWN, *NUMBERS):
                return element
            return _report_argument_type(t, form, "a list of `Int` or of `Float`", found)
        case "sort":
            if (found := t.check(first, expected)).unwrapped("List") in (UNKNOWN, TEXT, *NUMBERS):
                return found
            return _report_argument_type(t, form, "a list of `Int`, of `Float` or of `Text`", found)
        case "concat":
            return _concat(t, form, expected)
        case "join":
            t.check(first, Expected(TEXT.wrapped("List")), if_unknown)
            t.check(form.arguments[1], SOME_TEXT, if_unknown)
            return TEXT
    raise AssertionError(f"The parser has a built-in form `{form.keyword.text}` that the checker lacks.")


_APPROVAL_FIELDS = {name: Field(field_type) for name, field_type in APPROVAL_FIELDS.items()}


class _RecordShape:
    """The fields of a declared record, or of the built-in `Approval`."""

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


def _shape_of(c: Context, found: Type) -> _RecordShape | None:
    symbol = c.symbol(found.declaration)
    is_record = (symbol is not None and not symbol.is_enum) or found == APPROVAL
    return _RecordShape(c, found, symbol) if is_record else None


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
        return _check_values_only(t, form.settings)
    c.refers(Site("value", symbol.ref), name)
    shape = _RecordShape(c, Type(name.text, symbol.ref.module), symbol)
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
        return _check_values_only(t, form.settings)
    if found == APPROVAL:
        message = "This copy looks like an `Approval`, but no signer gave it."
        t.c.report(Warn.ApprovalCopied, form.keyword, message, "Keep your own data in a record of your own.")
    _settings(t, shape, form.settings)
    return found


def _check_values_only(t: Typer, settings: list[tree.Setting]) -> Type:
    for setting in settings:
        t.check(setting.value, ANYTHING)
    return UNKNOWN


def _settings(t: Typer, shape: _RecordShape, settings: list[tree.Setting]) -> set[str | None]:
    """Checks the fields that are given. Returns their names, and those that a misspelling stands for."""
    c = t.c
    if len(settings) > 1:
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
    """The constraint that a computed value breaks. The language checks such values only at run time."""
    if isinstance(value, KnownList):
        return field.constraints.broken_by_length(len(value.elements))
    if value is None:
        return None
    return field.constraints.broken_by(
        literals.Literal(TEXT if isinstance(value, str) else FLOAT, str(value))
    )


_FOREIGN_CONSTANTS = {"True": "true", "False": "false", "None": "none(Type)"}


class Typer:
    def __init__(self, c: Context, locals_: Locals) -> None:
        self.c = c
        self.locals = locals_
        self.known = KnownValues(c)

    def check(
        self,
        expression: tree.Expression,
        expected: Expected | None = None,
        code_if_unknown: Code = Error.InvalidGiveValue,
    ) -> Type:
        """Checks an expression, and returns its type, or UNKNOWN if it has an error or does not fit.

        The reference toolchain's code for an unknown local depends on where it is, so the caller passes it.
        """
        if (probe := self.c.probe) and probe.expression is expression:
            probe.visible = list(self.locals.visible.values())
            probe.expected = expected.type if expected else None
        found: Type
        # Most expressions are a local or a field, and few of those have a value that is known already.
        may_be_known = True
        match expression:
            case tree.Name() if expression.token.kind == "lower":
                found = self.locals.read(expression.token, code_if_unknown)
                may_be_known = bool(self.known.locals)
            case tree.Scalar():
                found = check_scalar(self.c, expression)
            case tree.FieldAccess():
                found = field_access(self, expression)
                may_be_known = False
            case tree.Binary():
                found = self._binary(expression)
            case tree.Name():
                found = self.constant(expression.token)
            case tree.Group():
                found = self.check(expression.inner, expected, code_if_unknown)
            case tree.Not():
                found = self._not(expression)
            case tree.Template():
                found = self._template(expression)
            case tree.Record():
                found = record(self, expression)
            case tree.Copy():
                found = copy(self, expression)
            case tree.ListLiteral():
                found = list_literal(self, expression, expected, code_if_unknown)
            case tree.Comprehension():
                found = comprehension(self, expression, expected)
            case tree.BuiltinForm():
                found = builtin_form(self, expression, expected, code_if_unknown)
            case tree.NoneOf():
                found = self.c.written_type(expression.type).wrapped("Optional")
            case tree.ErrorNode():
                found = UNKNOWN
            case _:
                assert_never(expression)
        self.c.facts.types[expression] = found
        if expected and found is not expected.type and not found.fits(expected.type):
            report_mismatch(self.c, expression, found, expected)
            return UNKNOWN
        if may_be_known and found is not UNKNOWN:
            self.known.fold(expression, found)
        return found

    def element_of(self, collection: tree.Expression) -> Type:
        found = self.check(collection, None, Error.InvalidLoopCollection)
        element = found.unwrapped("List")
        if element is None:
            help = conversion(found, found.unwrapped("Optional") or UNKNOWN)
            self.c.report(Error.InvalidLoopCollection, collection, f"Expected a list, found `{found}`.", help)
        return element or UNKNOWN

    def constant(self, name: Token, code: Code = Error.UnsupportedExpression) -> Type:
        c = self.c
        resolution = c.find(name)
        symbol = c.symbol(resolution.certain)
        if symbol and symbol.ref.kind == "constant":
            c.refers(Site("value", symbol.ref), name)
            return symbol.type or UNKNOWN
        if symbol:
            message = f"`{name.text}` is {with_article(symbol.noun)}, not a value."
            remedy = TypeAsValue(Type(name.text, symbol.ref.module)) if symbol.ref.kind == "type" else None
            help = _not_a_value_help(symbol, self.locals.owner)
            c.report(code, name, message, help, [declared_here(symbol.ref)], remedy)
        elif name.text in BUILTINS:
            c.report(
                code, name, f"`{name.text}` is a type, not a value.", remedy=TypeAsValue(BUILTINS[name.text])
            )
        elif name.text in _FOREIGN_CONSTANTS:
            meant = _FOREIGN_CONSTANTS[name.text]
            spelling = respelt(meant) if meant.isidentifier() else None
            c.report(code, name, f"There is no `{name.text}`.", did_you_mean(meant), remedy=spelling)
        elif not c.is_in_damage(name.text):
            c.report_wrong_name(name, resolution, ("constant", "type"), "a value", code)
        return UNKNOWN

    def known_value(self, expression: tree.Expression) -> literals.Literal | None:
        """The value of a literal or a constant, in parentheses or not."""
        inner = tree.without_parentheses(expression)
        if isinstance(inner, tree.Name) and inner.token.kind == "upper":
            symbol = self.c.symbol(self.c.resolve(inner.token.text).certain)
            return symbol.value if symbol else None
        return literals.literal(inner)

    def _binary(self, binary: tree.Binary) -> Type:
        left, right = self.check(binary.left), self.check(binary.right)
        operator = binary.operator.text
        result = UNKNOWN if left is UNKNOWN or right is UNKNOWN else result_of(operator, left, right)
        if result is None:
            message, help = _operand_error(operator, left, right)
            self.c.report(Error.InvalidExpressionOperandType, binary.operator, message, help)
        elif operator in EQUALITIES and result is not UNKNOWN:
            self._check_equality(binary.operator, left)
        if operator in DIVISIONS:
            self._check_divisor(binary.right)
        return result or UNKNOWN

    def _check_equality(self, operator: Token, operand: Type) -> None:
        """Warns of comparing lists or records, which the language accepts but which fails at run time."""
        symbol = self.c.symbol(operand.declaration)
        if operand.wrappers:
            noun = "lists"
            help = 'Compare what matters, such as `join(a, ",")` or `sum(a)`, or go through one with `for`.'
        elif operand == APPROVAL or (symbol and not symbol.is_enum):
            noun, help = "records", "Compare their fields one by one."
        else:
            return
        report_failure(self.c, operator, f"`{operator.text}` cannot compare two {noun}", help)

    def _check_divisor(self, divisor: tree.Expression) -> None:
        if self.known.of(divisor) != 0:
            return
        inner = tree.without_parentheses(divisor)
        if isinstance(inner, tree.Scalar):
            self.c.report(Error.StaticExpressionDivisionByZero, divisor, "This divides by zero.")
        else:
            subject = f"`{inner.token.text}`" if isinstance(inner, tree.Name) else "The divisor"
            message = f"{subject} is zero, so this division always fails."
            self.c.report(Warn.DivisionByZeroConstant, divisor, message)

    def _not(self, negation: tree.Not) -> Type:
        found = self.check(negation.operand)
        if found is UNKNOWN or found == BOOLEAN:
            return found
        message = f"`not` takes a `Boolean`, not `{found}`."
        help = "`not` binds tighter than a comparison. To negate one, write `not (a == b)`."
        self.c.report(Error.InvalidExpressionOperandType, negation, message, help)
        return UNKNOWN

    def _template(self, template: tree.Template) -> Type:
        for part in template.parts:
            if isinstance(part, tree.Hole) and not (found := self.check(part.value)).fits(TEXT):
                message = f"A hole in a template takes `Text`, not `{found}`."
                can_convert = _converts_to_text(self.c, found)
                help = "Convert it with `text(…)`." if can_convert else conversion(found, TEXT)
                self.c.report(Error.InvalidExpressionOperandType, part, message, help)
        return TEXT


def check_scalar(c: Context, scalar: tree.Scalar) -> Type:
    if not literals.is_in_range(scalar):
        is_int = scalar.kind == "int"
        message = (
            f"An `Int` is {literals.SAFE_MAXIMUM} at most." if is_int else "This is too large for a `Float`."
        )
        c.report(Error.InvalidNumericLiteral, scalar, message)
    return SCALAR_TYPES[scalar.kind]


def _not_a_value_help(symbol: Symbol, owner: Ref) -> str | None:
    name = symbol.ref.name
    if symbol.members:
        return f"Name one of its members, as in `{name}.{symbol.members[0]}`."
    if symbol.ref.kind == "type":
        return f"Name a local of that type, or build one with `record {name} {{…}}`."
    if symbol.ref.kind in CALLABLE_KINDS:
        is_pure = owner.kind != "function" or symbol.ref.kind == "function"
        if not is_pure or (symbol.ref.kind == "agent" and owner.kind not in CALLER_KINDS):
            return f"A {owner.kind} cannot call it either. Take its result as a parameter."
        return "Call it on a line of its own, and name its result with `into`."
    return None
