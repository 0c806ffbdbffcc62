"""Parses expressions and types."""

from __future__ import annotations

import re
from collections.abc import Callable

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import Diagnostic, Rewrite, respelt, shortened
from touba_core.base.spans import Span
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.syntax import error_messages, lexer, tree
from touba_core.syntax.foreign_syntax import TYPES_BY_FOREIGN_NAME
from touba_core.syntax.limits import MAX_TREE_DEPTH
from touba_core.syntax.parser import Parser
from touba_core.syntax.tokens import Token
from touba_core.syntax.tree import height

_COMPARISON = 3
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), _COMPARISON),
    **dict.fromkeys(("+", "-", "++"), 4),
    **dict.fromkeys(("*", "/", "//", "%"), 5),
}
_ARITY = {"text": 1, "date": 1, "some": 1, "sum": 1, "sort": 1, "concat": 2, "join": 2}
_LOOKS_LIKE_COMMENT = re.compile(r" *#")

# A local can be given one of these names, but an expression never reads it.
UNREADABLE_NAMES = frozenset({*_ARITY, "none", "record", "copy", "true", "false"})


def spaced_value(p: Parser) -> tree.Expression:
    """_ expr, where the expression is not part of another."""
    if not p.token.prefix:
        p.space()
    value = expression(p)
    # No token adds more than two levels, so only a long line needs measuring.
    if 2 * len(p.line.tokens) + p.depth > MAX_TREE_DEPTH and p.depth + height(value) > MAX_TREE_DEPTH:
        _too_deep(p, Span.of(value))
        return tree.ErrorNode(value.start, value.end)
    return value


def expression(p: Parser) -> tree.Expression:
    p.nodes += 1
    p.depth += 2
    if p.depth > MAX_TREE_DEPTH + 1:
        _too_deep(p, Span.of(p.token))
    value = _binary(p, 1)
    p.depth -= 2
    return value


def _too_deep(p: Parser, at: Span) -> None:
    message = f"This nests more than {MAX_TREE_DEPTH} levels deep, counting the blocks around it."
    p.fail(at, message, "Name some of its parts with `bind`.", Error.SourceComplexityExceeded)


def _binary(p: Parser, loosest: int) -> tree.Expression:
    """operand {operator operand}, for operators that bind at least as tightly as `loosest`."""
    left = _operand(p)
    previous = 0
    while p.token.text in _PRECEDENCE and (precedence := _PRECEDENCE[p.token.text]) >= loosest:
        if precedence == previous == _COMPARISON:
            p.fail(p.token, "Comparisons do not chain.", "Join two comparisons with `and`.")
            break
        if p.token.kind == "lower":
            operator = p.spaced_keyword("and", "or")
            p.space()
        else:
            operator = p.bump()
        p.nodes += 1
        p.depth += 1
        right = _binary(p, precedence + 1)
        p.depth -= 1
        left = tree.Binary(left.start, p.end, left, operator, right)
        previous = precedence
    return left


def _operand(p: Parser) -> tree.Expression:
    """{"not" _} atom {"." lower}"""
    negations = []
    while p.token.text == "not" and p.peek().prefix[:1] in (" ", "\t"):
        negations.append(p.keyword())
    value = _ATOMS.get(p.token.text, _plain_atom)(p)
    while p.token.text == ".":
        name = dotted_part(p, "lower", "the name of a field or member")
        if p.token.text == "(" and not p.token.prefix:
            p.fail(
                name,
                f"There is no method `{shortened(name.text)}`: a value has only fields.",
                error_messages.instead_of(name.text),
            )
        value = tree.FieldAccess(value.start, p.end, value, name)
        p.nodes += 1
    while negations:
        value = tree.Not(negations.pop().start, p.end, value)
        p.nodes += 1
    return value


def dotted_part(p: Parser, kind: str, what: str) -> Token:
    """ "." name"""
    if p.token.text == ".":
        p.touch("before `.`")
    p.symbol(".")
    if p.token.kind == kind:
        p.touch("after `.`")
    return p.name(kind, what)


def _plain_atom(p: Parser) -> tree.Expression:
    """lower | Upper | INT | FLOAT | STRING"""
    kind = p.token.kind
    if kind in ("lower", "upper"):
        name = p.bump()
        if kind == "lower" and name.text != "not" and p.token.text == "(":
            meant = error_messages.FOREIGN_FUNCTIONS.get(name.text) or nearest(name.text, _ARITY)
            message = f"There is no function `{shortened(name.text)}`."
            p.fail(
                name,
                message,
                did_you_mean(meant) or error_messages.instead_of(name.text),
                remedy=respelt(meant),
            )
        return tree.Name(name.start, name.end, name)
    if kind == "string":
        return string(p)
    return number(p, "a value")


def _boolean(p: Parser) -> tree.Expression:
    word = p.keyword()
    return tree.Scalar(word.start, word.end, "bool", word.text)


def number(p: Parser, what: str, *, whole: bool = False) -> tree.Scalar | tree.ErrorNode:
    """INT | FLOAT"""
    token = p.token
    if token.kind != "int" and (whole or token.kind != "float"):
        p.expected(what)
        return tree.ErrorNode(p.end, p.end)
    p.bump()
    if token.text[0] == "0" and token.text[1:2].isdigit():
        # In `[1,000]` they are the thousands of one number.
        remedy = Rewrite("Remove the leading zeros", re.sub(r"^0+(?=\d)", "", token.text), is_guess=True)
        p.report(token, "A number cannot start with a zero.", remedy=remedy)
        p.doubt_line()
    return tree.Scalar(token.start, token.end, "int" if token.kind == "int" else "float", token.text)


def string(p: Parser) -> tree.Scalar | tree.ErrorNode:
    """STRING"""
    token = p.token
    if token.kind != "string":
        is_template = token.kind == "template_start"
        p.expected("plain text in quotes", "A template is not allowed here." if is_template else None)
        return tree.ErrorNode(p.end, p.end)
    p.bump()
    if not lexer.is_closed(token.text):
        p.fail(token, "This text has no closing quote.", "Text stays on one line; write a break as `\\n`.")
    elif _check_string(p, token.text[1:-1], token.start + 1):
        return tree.Scalar(token.start, token.end, "string", lexer.decode(token.text[1:-1]))
    return tree.ErrorNode(token.start, token.end)


def _check_string(p: Parser, content: str, start: int) -> bool:
    error = lexer.first_string_error(content)
    if error:
        at = Span(start + error.offset, start + error.offset + error.length)
        is_syntax = content[error.offset] in "\0\r"
        # If one backslash was meant literally, the others may be too, as in `"C:\new\dir"`.
        title, is_guess = f"Write it as `{error.escaped}`", content[error.offset] == "\\"
        remedy = Rewrite(title, error.escaped, is_guess=is_guess) if error.escaped else None
        p.report(
            at, error.message, error.help, Error.AstError if is_syntax else Error.InvalidTextLiteral, remedy
        )
    return error is None


def _template(p: Parser) -> tree.Expression:
    """'f"' {text | "{" expr "}"} '"'"""
    opening = p.bump()
    parts: list[tree.Scalar | tree.Hole] = []
    while p.token.kind in ("template_text", "symbol"):
        parts.append(_template_text(p) if p.token.kind == "template_text" else _hole(p))
    if p.token.kind == "template_end":
        p.bump()
    elif p.token.text == "}":
        remedy = Rewrite("Write it as `}}`", "}}", is_guess=True)
        p.fail(p.token, "This `}` closes nothing.", "Write `}}` for a brace in the text.", remedy=remedy)
    else:
        p.fail(Span(opening.start, p.end), "This template has no closing quote.")
    if not parts:
        return tree.Scalar(opening.start, p.end, "string", "")
    return tree.Template(opening.start, p.end, parts)


def _template_text(p: Parser) -> tree.Scalar:
    run = p.bump()
    if p.token.text == "{" and (hash_mark := _LOOKS_LIKE_COMMENT.match(run.text)):
        at = Span(run.start + hash_mark.end() - 1, run.start + hash_mark.end())
        message = "The reference toolchain takes this `#` for a comment, and refuses the file."
        escape = Rewrite("Write it as `\\u0023`", "\\u0023")
        p.diagnostics.append(
            Diagnostic(Warn.TemplateStartsWithHash, at, message, f"{escape.title}.", (), escape)
        )
    value = ""
    if _check_string(p, run.text, run.start):
        value = lexer.decode(run.text.replace("{{", "{").replace("}}", "}"))
    return tree.Scalar(run.start, run.end, "string", value)


def _hole(p: Parser) -> tree.Hole:
    """ "{" expr "}" """
    opening = p.bump()
    p.touch("just inside the braces of a template")
    p.nodes += 1
    value = expression(p)
    if p.token.text == "}":
        p.touch("just inside the braces of a template")
        p.bump()
    else:
        p.expected("`}`", "Write `{{` for a brace in the text.")
    return tree.Hole(opening.start, p.end, value)


def _group(p: Parser) -> tree.Expression:
    """ "(" expr ")" """
    start = p.token.start
    _open_parenthesis(p)
    inner = expression(p)
    _close_parenthesis(p)
    return tree.Group(start, p.end, inner)


def _open_parenthesis(p: Parser) -> None:
    p.nodes += 1
    p.bump()
    p.touch("just inside parentheses")


def _close_parenthesis(p: Parser) -> None:
    if p.token.text == ")":
        p.touch("just inside parentheses")
    p.symbol(")")


def _opens_form(p: Parser, keyword: Token) -> bool:
    if p.token.text == "(":
        _open_parenthesis(p)
        return True
    help = f"`{keyword.text}` always opens the built-in form. A local of that name must be renamed."
    p.fail(keyword, f"Expected `(` after `{keyword.text}`.", help)
    return False


def _builtin_form(p: Parser) -> tree.Expression:
    """name _? "(" expr ["," _? expr] ")" """
    keyword = p.keyword()
    if not _opens_form(p, keyword):
        return tree.ErrorNode(keyword.start, keyword.end)
    arguments = [expression(p)]
    if _ARITY[keyword.text] == 2:
        if p.token.text == ",":
            p.touch("before `,`")
        p.symbol(",")
        arguments.append(expression(p))
    _close_parenthesis(p)
    return tree.BuiltinForm(keyword.start, p.end, keyword, arguments)


def _none(p: Parser) -> tree.Expression:
    """ "none" _? "(" ty ")" """
    keyword = p.keyword()
    if p.token.text != "(":
        p.fail(keyword, "`none` needs the type that is absent, as in `none(Text)`.")
        return tree.ErrorNode(keyword.start, keyword.end)
    _open_parenthesis(p)
    inner = type_name(p)
    _close_parenthesis(p)
    return tree.NoneOf(keyword.start, p.end, keyword, inner)


def _list(p: Parser) -> tree.Expression:
    """ "[" [list(expr)] "]" | comprehension"""
    start = p.bump().start
    p.nodes += 1
    elements: list[tree.Expression] = []
    if p.token.text != "]":
        for _ in p.comma_separated():
            elements.append(expression(p))
    if len(elements) == 1 and p.token.text == "for":
        return _comprehension(p, start, elements[0])
    p.symbol("]")
    return tree.ListLiteral(start, p.end, elements)


def _comprehension(p: Parser, start: int, value: tree.Expression) -> tree.Expression:
    """ "[" expr _ "for" _ lower _ "in" _ expr [_ "if" _ expr] "]", from its `for`."""
    p.spaced_keyword("for")
    item = p.spaced_name("lower", "a name for the item")
    p.spaced_keyword("in")
    p.space()
    collection = expression(p)
    condition = None
    if p.token.text == "if":
        p.spaced_keyword("if")
        p.space()
        condition = expression(p)
    p.symbol("]")
    return tree.Comprehension(start, p.end, value, item, collection, condition)


def _record(p: Parser) -> tree.Expression:
    """ "record" _ Upper _? "{" [list(setting)] "}" """
    start = p.keyword().start
    name = p.spaced_name("upper", "the name of a record type")
    settings = _field_settings(p, may_be_empty=True)
    return tree.Record(start, p.end, name, settings)


def _copy(p: Parser) -> tree.Expression:
    """ "copy" _ expr _ "{" list(setting) "}" """
    keyword = p.keyword()
    p.space()
    base = expression(p)
    if p.token.text == "{":
        p.space()
    settings = _field_settings(p, may_be_empty=False)
    return tree.Copy(keyword.start, p.end, keyword, base, settings)


def _field_settings(p: Parser, *, may_be_empty: bool) -> list[tree.Setting]:
    p.symbol("{")
    p.nodes += 1
    p.depth += 1
    settings = []
    if not p.failed and not (may_be_empty and p.token.text == "}"):
        for _ in p.comma_separated():
            name = p.name("lower", "the name of a field")
            p.spaced_keyword("as")
            p.space()
            value = expression(p)
            settings.append(tree.Setting(name.start, p.end, name, value))
            p.nodes += 1
    p.depth -= 1
    p.symbol("}")
    return settings


def type_name(p: Parser) -> tree.TypeName:
    """{("List" | "Optional") _ "of" _} Upper"""
    start = p.token.start if p.token.kind == "upper" else p.end
    wrappers = []
    has_irregular_blanks = False
    while p.token.text in ("List", "Optional"):
        wrappers.append(p.keyword().text)
        before = p.spaced_keyword("of").prefix
        has_irregular_blanks |= before != " " or p.token.prefix != " "
    if p.token.kind == "lower" and (meant := TYPES_BY_FOREIGN_NAME.get(p.token.text.capitalize())):
        name = p.expected("a type", did_you_mean(meant), respelt(meant))
    else:
        name = p.name("upper", "a type")
    return tree.TypeName(start, p.end, tuple(wrappers), name, has_irregular_blanks)


_ATOMS: dict[str, Callable[[Parser], tree.Expression]] = {
    "(": _group,
    "[": _list,
    'f"': _template,
    "true": _boolean,
    "false": _boolean,
    "none": _none,
    "record": _record,
    "copy": _copy,
    **dict.fromkeys(_ARITY, _builtin_form),
}
