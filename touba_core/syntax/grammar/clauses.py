"""Parses the clauses of callables and triggers."""

from __future__ import annotations

from touba_core.base.diagnostic import MissingPart, Rewrite, with_article
from touba_core.base.spans import Span
from touba_core.syntax import error_messages, tree
from touba_core.syntax.foreign_syntax import line_for_each
from touba_core.syntax.grammar import recovery, statements
from touba_core.syntax.grammar.expressions import dotted_part, spaced_value, string, type_name
from touba_core.syntax.grammar.statements import ClauseTable
from touba_core.syntax.parser import ANY_CLAUSE, Parser
from touba_core.syntax.tokens import Token

FAILURE_FAMILIES = ("business", "authority", "provider", "handler")


def clauses(p: Parser, kind: str) -> list[tree.Clause | tree.ErrorNode]:
    """block(clause), with the clauses that a declaration of this kind takes."""
    table = CLAUSES[kind]
    found: list[tree.Clause | tree.ErrorNode] = []
    for _ in p.block("its clauses"):
        production = table.get(p.token.text)
        found.append(production(p) if production else _unknown_clause(p, kind))
    return found


def _unknown_clause(p: Parser, kind: str) -> tree.ErrorNode:
    word = p.token
    guess = recovery.reject_line(p, f"a clause of {with_article(kind)}", CLAUSES[kind])
    p.end_line()
    p.skip_block()
    if word.kind == "upper" or word.text in (*recovery.STATEMENT_WORDS, "with", "into", "else", "case"):
        p.damage.clauses.add("do")
    elif guess is None and word.text not in recovery.KEYWORD_PLACES:
        p.damage.clauses.add(ANY_CLAUSE)
    if word.kind == "upper":
        # It may also be a clause that lost its keyword.
        p.damage.clauses.update(("gives", "uses", "memory"))
    if guess:
        p.damage.clauses.add(guess)
    return tree.ErrorNode(word.start, p.end)


def _description(p: Parser) -> tree.Clause:
    """ "description" _ STRING"""
    keyword = p.keyword()
    text = _spaced_string(p)
    return tree.Description(keyword.start, p.end, keyword, text)


def _responsibility(p: Parser) -> tree.Clause:
    """ "responsibility" _ STRING"""
    keyword = p.keyword()
    text = _spaced_string(p)
    return tree.Responsibility(keyword.start, p.end, keyword, text)


def _spaced_string(p: Parser) -> tree.Scalar | tree.ErrorNode:
    if p.token.kind == "string":
        p.space()
    return string(p)


def _takes(p: Parser) -> tree.Clause:
    """ "takes" _ list(lower _ "as" _ ty)"""
    keyword = p.keyword()
    parameters = []
    for _ in p.comma_separated():
        name = p.name("lower", "the name of a parameter")
        p.spaced_keyword("as")
        declared = type_name(p)
        if name.text:
            parameters.append(tree.Parameter(name.start, p.end, name, declared))
    return tree.Takes(keyword.start, p.end, keyword, parameters)


def _gives(p: Parser) -> tree.Clause:
    """ "gives" _ ty"""
    keyword = p.keyword()
    declared = type_name(p)
    return tree.Gives(keyword.start, p.end, keyword, declared)


def _requires(p: Parser) -> tree.Clause:
    """ "requires" _ list(lower)"""
    keyword = p.keyword()
    labels = names(p, "lower", "a capability")
    return tree.Requires(keyword.start, p.end, keyword, labels)


def _secrets(p: Parser) -> tree.Clause:
    """ "secrets" _ list(SECRET)"""
    keyword = p.keyword()
    handles = []
    for _ in p.comma_separated():
        if p.token.kind == "upper" and p.token.text.isupper():
            handles.append(p.bump())
        else:
            # The token is not quoted back, in case it is the secret itself.
            message = "Expected the handle of a secret, in capitals, such as `API_KEY`."
            p.fail(keyword if p.token.kind == "newline" else p.token, message)
    return tree.Secrets(keyword.start, p.end, keyword, handles)


def names(p: Parser, kind: str, what: str) -> list[Token]:
    found = [p.name(kind, what) for _ in p.comma_separated()]
    return [name for name in found if name.text]


def _uses(p: Parser) -> tree.Clause:
    """ "uses" _ Upper"""
    keyword = p.keyword()
    if p.token.text == "memory":
        help = "Outside a tool, write `memory Name read` without `uses`."
        remedy = Rewrite("Remove `uses`", "", Span(keyword.start, p.token.start))
        p.expected("the name of a declaration", help, remedy)
        p.damage.clauses.add("memory")
    name = p.spaced_name("upper", "the name of a declaration")
    _refuse_list(p, keyword)
    return tree.Uses(keyword.start, p.end, keyword, name)


def _refuse_list(p: Parser, keyword: Token) -> None:
    if p.token.text == ",":
        message, help = f"`{keyword.text}` takes one name.", f"Write a `{keyword.text}` line for each."
        p.fail(p.token, message, help, remedy=line_for_each(p.line))


def _memory_access(p: Parser) -> tree.Clause:
    """ "uses" _ "memory" _ Upper _ lower"""
    keyword = p.keyword()
    if p.token.kind == "upper":
        p.expected("`memory`", "A tool calls nothing. Its only `uses` is `uses memory Name read` or `write`.")
    p.spaced_keyword("memory")
    return _memory_line(p, keyword)


def _memory_scope(p: Parser) -> tree.Clause:
    """ "memory" _ Upper _ lower"""
    return _memory_line(p, p.keyword())


def _memory_line(p: Parser, keyword: Token) -> tree.Clause:
    memory = p.spaced_name("upper", "the name of a memory")
    access = p.spaced_name("lower", "`read` or `write`")
    return tree.MemoryLine(keyword.start, p.end, keyword, memory, access)


def _callable_by(p: Parser) -> tree.Clause:
    """ "callable_by" _ lower _ {lower "."} Upper"""
    keyword = p.keyword()
    kind = p.token if p.token.kind == "lower" else p.expected("`strategy` or `agent`")
    p.bump()
    what = "the name of the caller"
    parts = [p.bump() if p.token.kind == "lower" and p.peek().text == "." else p.name("upper", what)]
    while parts[-1].kind == "lower":
        parts.append(dotted_part(p, "lower" if p.peek().kind == "lower" else "upper", what))
    caller = tree.DottedName(parts[0].start, p.end, parts)
    _refuse_list(p, keyword)
    return tree.CallableBy(keyword.start, p.end, keyword, kind, caller)


def _tool_approval(p: Parser) -> tree.Clause:
    approval = statements.approval(p)
    return tree.ToolApproval(approval.start, approval.end, approval.keyword, approval)


def _do(p: Parser) -> tree.Clause:
    """ "do" body"""
    keyword = p.keyword()
    body = statements.body(p)
    return tree.Do(keyword.start, p.end, keyword, body)


def _on_failure(p: Parser) -> tree.Clause:
    """ "on" _ "failure" _ family block(fallback | "stop")"""
    keyword = p.keyword()
    p.spaced_keyword("failure")
    if p.token.kind == "newline":
        p.expected(error_messages.one_of(FAILURE_FAMILIES), remedy=MissingPart("family"))
    family = p.spaced_keyword(*FAILURE_FAMILIES)
    steps = [_failure_step(p) for _ in p.block("`fallback` or `stop`")]
    return tree.OnFailure(keyword.start, p.end, keyword, family, steps)


def _failure_step(p: Parser) -> tree.Fallback | tree.Stop | tree.ErrorNode:
    """ "fallback" _ Upper | "stop" """
    if p.token.text == "stop":
        return statements.stop(p)
    if p.token.text != "fallback":
        return recovery.skip_line_and_block(p, "`fallback` or `stop`", ["fallback", "stop"])
    start = p.keyword().start
    target = p.spaced_name("upper", "the name of what to call")
    return tree.Fallback(start, p.end, target)


def _event(p: Parser) -> tree.Clause:
    """ "on" _ lower [_ word] _ STRING"""
    keyword = p.keyword()
    kind = p.spaced_name("lower", "`schedule` or `request`")
    method = p.bump() if p.token.kind in ("lower", "upper") else None
    text = _spaced_string(p)
    return tree.Event(keyword.start, p.end, keyword, kind, method, text)


def _runs(p: Parser) -> tree.Clause:
    """ "runs" _ lower _ Upper"""
    keyword = p.keyword()
    kind = p.bump() if p.token.kind == "lower" else p.expected("`strategy`")
    target = p.spaced_name("upper", "the name of a strategy")
    return tree.Runs(keyword.start, p.end, keyword, kind, target)


def _trigger_limits(p: Parser) -> tree.Clause:
    """ "limits" block(setting)"""
    return limit_settings(p, p.keyword())


def limit_settings(p: Parser, keyword: Token) -> tree.Limits:
    """block(lower _ "as" _ expr)"""
    settings = []
    for _ in p.block("at least one limit"):
        name = p.name("lower", "the name of a limit")
        p.spaced_keyword("as")
        value = spaced_value(p)
        if name.text:
            settings.append(tree.Setting(name.start, p.end, name, value))
    return tree.Limits(keyword.start, p.end, keyword, settings)


_HEAD: ClauseTable = {"description": _description, "takes": _takes, "gives": _gives}
_OWNER: ClauseTable = {**_HEAD, "uses": _uses, "memory": _memory_scope}
CLAUSES: dict[str, ClauseTable] = {
    "function": {**_HEAD, "do": _do},
    "tool": {
        **_HEAD,
        "requires": _requires,
        "secrets": _secrets,
        "uses": _memory_access,
        "human": _tool_approval,
    },
    "skill": {**_OWNER, "do": _do, "on": _on_failure},
    "strategy": {**_OWNER, "do": _do},
    "agent": {**_OWNER, "callable_by": _callable_by, "responsibility": _responsibility},
    "trigger": {"on": _event, "runs": _runs, "with": statements.with_clause, "limits": _trigger_limits},
}
