"""Reports and skips a line whose first word is not allowed in its block."""

from __future__ import annotations

from collections.abc import Collection

from touba_core.base.diagnostic import Respell, respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.syntax import error_messages, tree
from touba_core.syntax.common_mistakes import help_for_line, help_for_word
from touba_core.syntax.foreign_syntax import foreign_syntax_fix, pascal_case
from touba_core.syntax.parser import Parser

_UNDER_DO = "a statement, and belongs in the block under `do`"
STATEMENT_WORDS = ("bind", "give", "stop", "if", "match", "for", "while", "parallel", "show", "ask", "human")
# Where each word that opens an indented line belongs.
KEYWORD_PLACES = {
    **dict.fromkeys(STATEMENT_WORDS, _UNDER_DO),
    **dict.fromkeys(("with", "into"), "part of a call, and belongs one level under it"),
    **dict.fromkeys(("each", "max_items", "max_concurrency"), "part of `parallel`, and belongs under it"),
    **dict.fromkeys(
        ("takes", "gives", "description"), "a clause of a function, tool, skill, strategy or agent"
    ),
    **dict.fromkeys(("requires", "secrets"), "a clause of a tool"),
    **dict.fromkeys(("responsibility", "callable_by"), "a clause of an agent"),
    "else": "part of an `if`, and stands level with it, right after its block",
    "case": "part of a `match`, and belongs one level under it",
    "fallback": "a step of a skill's `on failure`",
    "do": "a clause of a function, skill or strategy",
    "uses": "a clause of a skill, strategy or agent",
    "on": "a clause of a skill (`on failure`), an approval or a trigger",
    "runs": "a clause of a trigger",
}
# A line that starts with one of these may be a clause that slipped into the block above it.
_CLAUSE_WORDS = ("takes", "gives", "uses", "memory", "do", "requires", "runs", "limits")


def guess_keyword(word: str, allowed: Collection[str]) -> str | None:
    if help_for_word(word, allowed):
        # `export` is close to `import`, but is no misspelling of it.
        return None
    translated = error_messages.FOREIGN_WORDS.get(word, "")
    return translated if translated.split(" ")[-1] in allowed else nearest(word, allowed)


def reject_line(p: Parser, what: str, allowed: Collection[str]) -> str | None:
    """Reports the line, and returns the keyword that was probably meant."""
    word = p.token
    home = KEYWORD_PLACES.get(word.text)
    if word.kind == "upper" and p.peek().kind == "newline" and "module" not in allowed:
        home = f"a call, so it is {_UNDER_DO}"
    guess = guess_keyword(word.text, allowed) if word.kind in ("lower", "upper") else None
    if guess:
        help = did_you_mean(guess)
    elif instead := help_for_line(p.line, allowed):
        help = instead
    elif (word.text, p.peek().text) == ("on", "failure"):
        help = "Only a skill has `on failure`, as a clause beside its `do`. Make the call in a skill."
    elif home:
        help = f"`{word.text}` is {home}."
    elif word.kind == "lower" and p.peek().text in ("=", "("):
        help = error_messages.advice(p.peek(), word)
    else:
        or_a_call = ", or is a call, whose name starts with a capital" if "give" in allowed else ""
        starts = f"A line here starts with {error_messages.one_of(allowed)}{or_a_call}."
        help = error_messages.advice(word, word) or starts
    if word.text in _CLAUSE_WORDS:
        p.damage.clauses.add(word.text)
    remedy = respelt(guess) or foreign_syntax_fix(p.line, 0)
    if "give" in allowed and (word.kind, p.peek().kind, home, remedy) == ("lower", "newline", None, None):
        remedy = Respell(call, must_exist=True) if (call := pascal_case(word.text)) else None
    p.reject_line(error_messages.expected(what, word, word), help, remedy, is_misplaced=home is not None)
    return guess


def skip_line_and_block(p: Parser, what: str, allowed: Collection[str]) -> tree.ErrorNode:
    start = p.token.start
    reject_line(p, what, allowed)
    p.end_line()
    p.skip_block()
    return tree.ErrorNode(start, p.end)
