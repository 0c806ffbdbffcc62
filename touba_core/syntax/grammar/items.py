"""Parses top-level items: the `module` line, imports, run limits and declarations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

from touba_core.base.diagnostic import Rewrite, respelt
from touba_core.base.spelling import did_you_mean
from touba_core.syntax import error_messages, tree
from touba_core.syntax.foreign_syntax import pascal_case
from touba_core.syntax.grammar import recovery
from touba_core.syntax.grammar.clauses import clauses, limit_settings, names
from touba_core.syntax.grammar.expressions import dotted_part, number, spaced_value, string, type_name
from touba_core.syntax.grammar.statements import typed_value
from touba_core.syntax.parser import Parser
from touba_core.syntax.tokens import Token


def item(p: Parser) -> tree.Item:
    production = _ITEMS.get(p.token.text) or _misspelt_item(p)
    found = _import_without_keyword(p) if _lacks_import(p) else production(p)
    p.end_line()
    if stray := p.upcoming:
        if not p.failed:
            p.report(stray.tokens[0], "This line belongs to no declaration: the one above has no block.")
        p.skip_block()
    return found


def _misspelt_item(p: Parser) -> Callable[[Parser], tree.Item]:
    """Reads `fuction Total` as a function, so that its body and its callers are still checked."""
    word = p.token
    guess = recovery.guess_keyword(word.text, _ITEMS) if word.kind in ("lower", "upper") else None
    if guess is None or p.peek().kind not in ("lower", "upper"):
        return _unknown_item
    p.report(
        word, error_messages.expected("a declaration", word, word), did_you_mean(guess), remedy=respelt(guess)
    )
    p.doubt_line()
    return _ITEMS[guess]


def _unknown_item(p: Parser) -> tree.Item:
    return recovery.skip_line_and_block(p, "a declaration", _ITEMS)


def _module(p: Parser) -> tree.Item:
    """ "module" _ modname"""
    start = p.keyword().start
    name = _module_name(p)
    return tree.ModuleLine(start, p.end, name)


def _module_name(p: Parser) -> tree.DottedName:
    """lower {"." lower}"""
    parts = [p.spaced_name("lower", "the name of a module")]
    while p.token.text == ".":
        parts.append(dotted_part(p, "lower", "the next part of the module's name"))
    if p.token.kind != "newline" and not p.token.prefix:
        # In `shop-orders`, the module is not `shop`.
        parts.append(p.expected("`.` or the end of the line"))
    return tree.DottedName(parts[0].start, p.end, parts)


def _import(p: Parser) -> tree.Item:
    """ "import" _ lower _ list(Upper) _ "from" _ modname"""
    start = p.keyword().start
    if p.token.kind != "lower" or p.peek().text == ".":
        p.expected("the kind of what is imported", "An import reads `import tool Search from my.module`.")
    return _imported(p, start)


def _lacks_import(p: Parser) -> bool:
    """Whether the line reads like `tool Search from my.module`."""
    tokens = p.line.tokens
    if len(tokens) < 4 or p.token.text not in _ITEMS or p.token.text == "import" or p.peek().kind != "upper":
        return False
    after_names = next(token for token in tokens[1:] if token.kind != "upper" and token.text != ",")
    return after_names.text == "from"


def _import_without_keyword(p: Parser) -> tree.Item:
    remedy = Rewrite("Add `import`", f"import {p.token.text}")
    p.report(p.token, f"Expected `import` before {error_messages.describe(p.token)}.", remedy=remedy)
    return _imported(p, p.token.start)


def _imported(p: Parser, start: int) -> tree.Item:
    kind = p.name("lower", "a kind")
    imported = names(p, "upper", "the name of a declaration")
    if p.token.text == "as":
        p.expected("`from`", "An import keeps its name; there are no aliases.")
    p.spaced_keyword("from")
    module = _module_name(p)
    return tree.Import(start, p.end, kind, imported, module)


def _run_limits(p: Parser) -> tree.Item:
    """ "limits" _ "run" block(setting)"""
    keyword = p.keyword()
    p.spaced_keyword("run")
    return limit_settings(p, keyword)


def _declared_name(p: Parser) -> Token:
    if p.token.kind == "lower" and p.token.text != "as":
        advice = error_messages.case_advice(p.token, "upper")
        message = f"{error_messages.describe(p.token)} cannot name a declaration."
        p.report(p.token, message, advice, remedy=respelt(pascal_case(p.token.text)))
        p.doubt_line()
        return p.bump()
    return p.name("upper", "a name")


def _define(p: Parser) -> tree.Item:
    """ "define" _ Upper _ "as" _ ty _ "=" _ expr"""
    start = p.keyword().start
    name = _declared_name(p)
    declared, value = typed_value(p)
    return tree.Constant(start, p.end, name, declared, value)


def _memory(p: Parser) -> tree.Item:
    """ "memory" _ Upper"""
    start = p.keyword().start
    name = _declared_name(p)
    return tree.Memory(start, p.end, name)


def _enum(p: Parser) -> tree.Item:
    """ "enum" _ Upper block(lower)"""
    start = p.keyword().start
    name = _declared_name(p)
    members = [p.name("lower", "the name of a member") for _ in p.block("at least one member")]
    return tree.Enum(start, p.end, name, [member for member in members if member.text])


def _record_type(p: Parser) -> tree.Item:
    """ "type" _ Upper block(field)"""
    start = p.keyword().start
    name = _declared_name(p)
    fields = [_field(p) for _ in p.block("at least one field")]
    return tree.RecordType(start, p.end, name, [field for field in fields if field.name.text])


def _field(p: Parser) -> tree.Field:
    """lower _ ("is" | "are") _ ty {_ constraint} [_ "default" _ expr]"""
    name = p.name("lower", "the name of a field")
    p.spaced_keyword("is", "are")
    declared = type_name(p)
    constraints = []
    while p.token.text in ("format", "length", "min", "max"):
        constraints.append(_constraint(p))
    default = None
    if p.token.text == "default":
        p.spaced_keyword("default")
        default = spaced_value(p)
    return tree.Field(name.start, p.end, name, declared, constraints, default)


def _constraint(p: Parser) -> tree.Constraint:
    """ "format" _ STRING | "length" _ INT [".." INT] | ("min" | "max") _ (INT | FLOAT)"""
    keyword = p.spaced_keyword(p.token.text)
    p.space()
    p.nodes += 1
    if keyword.text == "format":
        values = [string(p)]
    elif keyword.text == "length":
        values = [number(p, "a whole number", whole=True)]
        if p.token.text == "..":
            p.touch("before `..`")
            p.bump()
            p.touch("after `..`")
            values.append(number(p, "a whole number", whole=True))
    else:
        values = [number(p, "a number")]
    return tree.Constraint(keyword.start, p.end, keyword, values)


def _callable(kind: Literal["function", "tool", "skill", "strategy", "agent"], p: Parser) -> tree.Item:
    """kind _ Upper block(clause)"""
    keyword = p.keyword()
    name = _declared_name(p)
    found = clauses(p, kind)
    return tree.Callable(keyword.start, p.end, keyword, found, name, kind)


def _trigger(p: Parser) -> tree.Item:
    """ "trigger" _ Upper block(clause)"""
    keyword = p.keyword()
    name = _declared_name(p)
    found = clauses(p, "trigger")
    return tree.Trigger(keyword.start, p.end, keyword, found, name)


_ITEMS: dict[str, Callable[[Parser], tree.Item]] = {
    "module": _module,
    "import": _import,
    "limits": _run_limits,
    "define": _define,
    "memory": _memory,
    "type": _record_type,
    "enum": _enum,
    "function": partial(_callable, "function"),
    "tool": partial(_callable, "tool"),
    "skill": partial(_callable, "skill"),
    "strategy": partial(_callable, "strategy"),
    "agent": partial(_callable, "agent"),
    "trigger": _trigger,
}
