"""Parses statements, and the lines under a call."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from touba_core.base.diagnostic import MissingPart, Rewrite
from touba_core.base.spans import Span
from touba_core.syntax import tree
from touba_core.syntax.grammar import recovery
from touba_core.syntax.grammar.expressions import dotted_part, number, spaced_value, type_name
from touba_core.syntax.parser import Parser
from touba_core.syntax.tokens import Token

ClauseTable = Mapping[str, Callable[[Parser], tree.Clause]]

_PARTS_OF_OTHER_STATEMENTS = ("with", "into", "each", "max_items", "max_concurrency", "case", "on")


def body(p: Parser, *, extra_depth: int = 0) -> list[tree.Statement]:
    """block(stmt)"""
    statements = []
    for _ in p.block("at least one statement", extra_depth=extra_depth):
        production = _STATEMENTS.get(p.token.text) or (_call if _is_at_call(p) else _unknown_statement)
        statements.append(production(p))
    return statements


def _is_at_call(p: Parser) -> bool:
    """Whether the line is a call. `Give` alone is one, but `Give x` is a capitalised keyword."""
    if p.token.kind != "upper":
        return False
    return p.peek().kind == "newline" or p.token.text.lower() not in (*_STATEMENTS, "else")


def _unknown_statement(p: Parser) -> tree.Statement:
    start = p.token.start
    if p.token.text == "else" and p.damage_so_far.layout:
        # Its `if` is most likely the line that could not be read.
        p.excuse_line()
    recovery.reject_line(p, "a statement", _STATEMENTS)
    p.end_line()
    following = p.upcoming
    if following and following.width > p.line.width:
        if following.tokens[0].text not in _PARTS_OF_OTHER_STATEMENTS:
            statements = body(p)
            return tree.UnknownStatement(start, p.end, statements)
        p.skip_block()
    return tree.ErrorNode(start, p.end)


def _bind(p: Parser) -> tree.Statement:
    """ "bind" _ lower _ "as" _ ty _ "=" _ expr"""
    start = p.keyword().start
    name = p.spaced_name("lower", "a name")
    declared, value = typed_value(p)
    return tree.Bind(start, p.end, name, declared, value)


def typed_value(p: Parser) -> tuple[tree.TypeName, tree.Expression]:
    """_ "as" _ ty _ "=" _ expr"""
    if p.token.text == "=":
        p.expected("`as` and a type", "The type is always written, as in `as Int = 1`.", MissingPart("type"))
    p.spaced_keyword("as")
    declared = type_name(p)
    if p.token.text == "=":
        p.space()
    p.symbol("=")
    return declared, spaced_value(p)


def _give(p: Parser) -> tree.Statement:
    """ "give" [_ expr]"""
    keyword = p.keyword()
    value = None if p.token.kind == "newline" else spaced_value(p)
    return tree.Give(keyword.start, p.end, keyword, value)


def stop(p: Parser) -> tree.Stop:
    keyword = p.keyword()
    return tree.Stop(keyword.start, keyword.end, keyword)


def _if(p: Parser) -> tree.Statement:
    """ "if" condition body ["else" (body | _ if)]"""
    head, depth = p.line, p.depth
    arms = [_arm(p)]
    otherwise = None
    while otherwise is None and p.continues_with(head, "else"):
        p.keyword()
        if p.token.text == "if":
            p.depth += 1
            arms.append(_arm(p))
        else:
            otherwise = body(p, extra_depth=1)
    p.depth = depth
    return tree.If(arms[0].start, p.end, arms, otherwise)


def _arm(p: Parser) -> tree.Arm:
    """ "if" _ (expr | "present" _ expr _ "as" _ lower) body"""
    start = p.keyword().start
    present = None
    if p.token.text == "present":
        p.keyword()
        condition = spaced_value(p)
        p.spaced_keyword("as")
        present = p.spaced_name("lower", "a name for the value")
    else:
        condition = spaced_value(p)
    statements = body(p, extra_depth=1)
    return tree.Arm(start, p.end, condition, present, statements)


def _match(p: Parser) -> tree.Statement:
    """ "match" _ expr block(case)"""
    keyword = p.keyword()
    subject = spaced_value(p)
    cases = [
        _case(p) if p.token.text == "case" else recovery.skip_line_and_block(p, "a case", ["case"])
        for _ in p.block("at least one `case`")
    ]
    return tree.Match(keyword.start, p.end, keyword, subject, cases)


def _case(p: Parser) -> tree.Case:
    """ "case" _ Upper "." lower body"""
    start = p.keyword().start
    if p.token.kind == "lower":
        p.expected("`Enum.member`", "A case names its enum too, and there is no default case.")
    enum = p.spaced_name("upper", "`Enum.member`")
    member = dotted_part(p, "lower", "the name of a member")
    statements = body(p, extra_depth=1)
    return tree.Case(start, p.end, enum, member, statements)


def _for(p: Parser) -> tree.Statement:
    """ "for" _ lower _ "in" _ expr body"""
    start = p.keyword().start
    item, collection = _item_in_collection(p)
    statements = body(p, extra_depth=1)
    return tree.For(start, p.end, item, collection, statements)


def _item_in_collection(p: Parser) -> tuple[Token, tree.Expression]:
    item = p.spaced_name("lower", "a name for the item")
    p.spaced_keyword("in")
    return item, spaced_value(p)


def _while(p: Parser) -> tree.Statement:
    """ "while" _ expr body"""
    start = p.keyword().start
    condition = spaced_value(p)
    statements = body(p, extra_depth=1)
    return tree.While(start, p.end, condition, statements)


def _call(p: Parser) -> tree.Statement:
    """Upper [block(with | into)]"""
    target = p.bump()
    clauses, is_damaged = _invocation_clauses(p, _CALL_CLAUSES)
    return tree.Call(target.start, p.end, target, clauses, is_damaged)


def _interaction(p: Parser) -> tree.Statement:
    """("show" | "ask") [block(with | into)]"""
    keyword = p.keyword()
    if p.token.kind != "newline":
        argument = "message" if keyword.text == "show" else "prompt"
        below = f"\n{p.line.indent}    with {argument} as "
        remedy = Rewrite(f"Move it to a `with {argument}` line", below, Span(keyword.end, p.token.start))
        p.expected("the end of the line", f"The text goes on a line below: `with {argument} as …`.", remedy)
    clauses, is_damaged = _invocation_clauses(p, _CALL_CLAUSES)
    return tree.Interaction(keyword.start, p.end, keyword, clauses, is_damaged)


def _parallel(p: Parser) -> tree.Statement:
    """ "parallel" _ Upper block(with | into | each | bound)"""
    keyword = p.keyword()
    target = p.spaced_name("upper", "the name of what to call")
    clauses, is_damaged = _invocation_clauses(p, _PARALLEL_CLAUSES)
    return tree.Parallel(keyword.start, p.end, keyword, clauses, is_damaged, target)


def approval(p: Parser) -> tree.Approval:
    """("human.approve" | "human.review") [block(with | into | outcome)]"""
    keyword = p.keyword()
    if p.token.text == "." and p.peek().text not in ("approve", "review"):
        p.bump()
        p.expected("`approve` or `review`")
    mode = dotted_part(p, "lower", "`approve` or `review`")
    if mode.kind == "lower":
        mode.kind = "keyword"
    clauses, is_damaged = _invocation_clauses(p, _APPROVAL_CLAUSES)
    return tree.Approval(keyword.start, p.end, keyword, clauses, is_damaged, mode)


def _invocation_clauses(p: Parser, table: ClauseTable) -> tuple[list[tree.Clause | tree.ErrorNode], bool]:
    head = p.line
    p.end_line()
    is_damaged = p.failed
    clauses: list[tree.Clause | tree.ErrorNode] = []
    for _ in p.block():
        if production := table.get(p.token.text):
            clause = production(p)
            p.end_line()
            is_damaged |= p.failed and not (isinstance(clause, tree.Outcome) and clause.decision.text)
            clauses.append(clause)
        else:
            is_damaged = True
            clauses.append(recovery.skip_line_and_block(p, "a line of this statement", table))
    # One of its lines that slipped to the left is reported as such by the enclosing block.
    following = p.upcoming
    if following and following.tokens[0].text in table and following.tokens[0].text != "on":
        is_damaged = True
    elif following and following.width == head.width and following.tokens[0].text == "on":
        is_damaged |= following.tokens[1].text != "failure"
    return clauses, is_damaged


def with_clause(p: Parser) -> tree.Clause:
    """ "with" _ lower _ "as" _ expr"""
    keyword = p.keyword()
    name = p.spaced_name("lower", "the name of an argument")
    p.spaced_keyword("as")
    value = spaced_value(p)
    return tree.With(keyword.start, p.end, keyword, name, value)


def _into(p: Parser) -> tree.Clause:
    """ "into" _ lower"""
    keyword = p.keyword()
    name = p.spaced_name("lower", "a name for the result")
    return tree.Into(keyword.start, p.end, keyword, name)


def _each(p: Parser) -> tree.Clause:
    """ "each" _ lower _ "in" _ expr"""
    keyword = p.keyword()
    item, collection = _item_in_collection(p)
    return tree.Each(keyword.start, p.end, keyword, item, collection)


def _parallel_bound(p: Parser) -> tree.Clause:
    """("max_concurrency" | "max_items") _ INT"""
    keyword = p.keyword()
    if p.token.text == "as":
        remedy = Rewrite("Remove `as`", "", Span(keyword.end, p.token.end))
        p.expected("a whole number", f"`{keyword.text}` takes its number without `as`.", remedy)
    value = number(p, "a whole number", whole=True)
    return tree.ParallelBound(keyword.start, p.end, keyword, value)


def _outcome(p: Parser) -> tree.Clause:
    """ "on" _ ("expired" | "rejected") body"""
    keyword = p.keyword()
    decision = p.spaced_keyword("expired", "rejected")
    statements = body(p)
    return tree.Outcome(keyword.start, p.end, keyword, decision, statements)


_CALL_CLAUSES: ClauseTable = {"with": with_clause, "into": _into}
_APPROVAL_CLAUSES: ClauseTable = {**_CALL_CLAUSES, "on": _outcome}
_PARALLEL_CLAUSES: ClauseTable = {
    **_CALL_CLAUSES,
    "each": _each,
    "max_concurrency": _parallel_bound,
    "max_items": _parallel_bound,
}
_STATEMENTS: dict[str, Callable[[Parser], tree.Statement]] = {
    "bind": _bind,
    "give": _give,
    "stop": stop,
    "if": _if,
    "match": _match,
    "for": _for,
    "while": _while,
    "show": _interaction,
    "ask": _interaction,
    "parallel": _parallel,
    "human": approval,
}
