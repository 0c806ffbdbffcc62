"""Help for a line that is written as another language would have it, chosen by the line's shape.

`error_messages.advice` goes by one token. These rules also look at what is around it, since a `?` after a
type and a `?` after a condition need different advice.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, get_args

from touba_core.syntax.tokens import Line, Token, TokenKind

# No rule needs more of a long line than its first tokens, and those around the fault.
_REACH = 24

_NO_CONDITIONAL = "There is no conditional expression. Call a function that has a `give` in each branch."
_NO_MEMBERSHIP = "There is no test for membership. Count instead: `sum([1 for x in items if x == item]) > 0`."
_IF_PRESENT = "Open an optional with `if present value as name`, and put the other case under `else`."
_RECORD = "A record is built with `record Name { field as value }`."
_IMPORT = "An import names a kind, declarations and a module: `import type Order, Line from shop.orders`."
_NO_ASSIGNMENT = (
    "Nothing can be assigned or changed. Declare a new local with `bind name as Type = value`, "
    "where the value may be a `copy`, a `concat` or a `sum`."
)
_NO_EXCEPTIONS = (
    "There are no exceptions. `stop` ends the run, and a skill catches a failed call with `on failure`."
)
_AFTER_TYPE = r"^(?:takes|gives|bind|define|\w+ (?:is|are))\b[^=]*\b[A-Z]\w*$"
_IN_EXPRESSION = r"^(?:if|else|while|give|with|bind .* =)(?: |$)"


class _Rule(NamedTuple):
    """`before` and `after` are searched for in the tokens on each side of the fault, joined by spaces."""

    # The texts or kinds of the token at which the parser gave up, with spaces between them.
    found: str
    before: str
    help: str
    after: str = ""


# The first that matches applies.
_RULES = (
    _Rule("lower upper", r"\bnot present$", _IF_PRESENT),
    _Rule("lower", r"\blambda$", "There are no anonymous functions. Write a comprehension, or a `function`."),
    _Rule("?", _AFTER_TYPE, "A value that may be absent has a type such as `Optional of Text`."),
    _Rule("?", _IN_EXPRESSION, _IF_PRESENT, after=r"^[?.]"),
    _Rule("? if", _IN_EXPRESSION, _NO_CONDITIONAL, after=r" (?:else|:) "),
    _Rule("in", _IN_EXPRESSION, _NO_MEMBERSHIP),
    _Rule("not", _IN_EXPRESSION, _NO_MEMBERSHIP, after=r"^in\b"),
    _Rule("is", _IN_EXPRESSION, f"Compare with `==` or `!=`. {_IF_PRESENT}"),
    _Rule("newline", r"^(?:else )?if present \w[\w .]*(?<! as)$", _IF_PRESENT),
    _Rule("for", r"\([^)\[]*$", "A comprehension has square brackets, as in `sum([x for x in items])`."),
    _Rule("*", r"\*$", "There is no power operator. Multiply."),
    _Rule("`", _IN_EXPRESSION, 'A template is written `f"…{name}…"`.'),
    _Rule(".", r"(?:[^\w)\]]|\bas|\bgive)$", "A number starts with a digit, as in `0.5`.", after=r"^\d"),
    _Rule("string", r'""$', "Text stays on one line, in one pair of quotes. Write a line break as `\\n`."),
    _Rule("-", r"^define |^\w+ (?:is|are) ", "A constant, a bound or a default cannot be negative."),
    # Records and blocks
    _Rule("{", r"(?<!\w)(?:=|as|give)$", f"There are no maps. {_RECORD}"),
    _Rule("{", rf"{_IN_EXPRESSION}.*(?<!record )\b[A-Z]\w*$", _RECORD, after=r"^\S"),
    _Rule("{", "", "A block has no braces. Indent its lines by four spaces.", after="^$"),
    _Rule(", }", r"\b(?:record|copy) [^{]*\{(?: [^}]*,)? \w+$", "Each field has a value: `name as name`."),
    _Rule(",", r"(?:=|\bas|\bgive) \([^()]*$", f"There are no tuples. {_RECORD}"),
    # Calls and other statements
    _Rule(
        "with into",
        r"(?:^|[=\s])[A-Z]\w*$|^with ",
        "A call has its name alone on a line, and each `with` and `into` on a line under it.",
    ),
    _Rule(",", r"^with \w+ as [^(\[{]*$", "Write a `with` line for each argument."),
    _Rule(
        "newline",
        r"^with \w+$",
        "An argument has a name and a value, even if they are alike: `with id as id`.",
    ),
    _Rule("as", r"^into \w+$", "`into` takes only a name. Its type is the one that the call `gives`."),
    _Rule(",", r"^for \w+$", "`for` takes one name. There is no index, and nothing is unpacked."),
    _Rule(",", r"^case ", "Write a `case` for each member."),
    _Rule("string template_start", r"^stop$", "`stop` takes no reason. Put a `show` before it."),
    _Rule(
        "string template_start",
        r"^human \. \w+$",
        "What the signer sees goes on a line below: `with context as …`.",
    ),
    # Declarations
    _Rule(
        "(",
        r"^(?:function|tool|skill|strategy|agent) \w+$",
        "Parameters go on a line below, as in `takes id as Text`.",
    ),
    _Rule(
        "min max length format",
        r"^(?:takes|gives) ",
        "Only a record's field has constraints. Wrap the value in a `type`.",
    ),
    _Rule("= default", r"^takes .* as [A-Z]", "A parameter has no default. Each call gives every argument."),
    _Rule("[", _AFTER_TYPE, "A list's type is written as in `List of Text`.", after=r"^\]"),
    _Rule("of", _AFTER_TYPE, "Only `List` and `Optional` take `of`. For a map, use a list of records."),
    _Rule("newline . as", r"^import \w+$", _IMPORT),
)

# By a word that only this kind of block allows, and then by the words that start the line.
_BY_FIRST_WORD = {
    "module": {
        "from": _IMPORT,
        "export public pub private": "Remove this word. Another module can import any declaration.",
        "async": "Remove this word. A call always waits, and `parallel` makes several at once.",
    },
    "give": {
        "break continue": "There is no `break` or `continue`. Filter the list, or `give` from the loop.",
        "pass": "There is no empty statement. Leave the branch out, or end it with `give` or `stop`.",
        "try catch except finally raise throw": _NO_EXCEPTIONS,
        "call await": "A call is the name alone on a line, with `with` and `into` lines under it.",
        "approve": "An approval is written `human.approve`.",
    },
    "case": {"else default": "There is no default case. Write a `case` for each member of the enum."},
    "fallback": {
        "give": "To give a fixed value, fall back to a function that gives it.",
        "retry": "A tool is never called again by itself. `touba retry` continues a run that has failed.",
    },
    "responsibility": {
        "model provider": "The source names no model. Choose it in `touba.settings.json`.",
        "instructions prompt system goal": "An agent's instructions are its `responsibility`.",
        "tools tool": "Write a `uses` line for each thing that the agent may call.",
    },
    "secrets": {
        "do handler": "A tool has no body. Its code is a handler, for which `touba bind` writes a stub.",
        "effect writes": "The manifest says whether a tool writes. `touba bind` asks you.",
    },
}


def help_at(line: Line, index: int) -> str | None:
    """Help for the token at which the parser gave up."""
    tokens, found = line.tokens, line.tokens[index]
    near = [*tokens[: min(index, _REACH)], *tokens[max(index - _REACH, _REACH) : index]]
    before, after = _spaced(near), _spaced(tokens[index + 1 : index + _REACH])
    # A kind's name is also a word that someone may have typed.
    names = {found.kind} if found.text in get_args(TokenKind) else {found.kind, found.text}
    for rule in _RULES:
        if (
            names & set(rule.found.split())
            and re.search(rule.before, before)
            and re.search(rule.after, after)
        ):
            return rule.help
    return None


def help_for_word(word: str, allowed: Collection[str]) -> str | None:
    """Help for a line that starts with a word of another language, in a block of the `allowed` keywords."""
    tables = (table for keyword, table in _BY_FIRST_WORD.items() if keyword in allowed)
    return next((help for table in tables for words, help in table.items() if word in words.split()), None)


def help_for_line(line: Line, allowed: Collection[str]) -> str | None:
    """Help for a line that starts with no keyword that its block allows."""
    text = _spaced(line.tokens[:_REACH])
    if "give" in allowed and re.match(
        r"[a-z_]\w*(?: \. \w+)* (?:[-+*/]? ?= |\+\+$|\. (?:append|push) \()", text
    ):
        return _NO_ASSIGNMENT
    if "with" in allowed and re.match(r"[a-z_]\w* (?:as|=|:) ", text):
        return "An argument is written `with name as value`."
    return help_for_word(line.tokens[0].text, allowed)


def _spaced(tokens: Sequence[Token]) -> str:
    """The tokens with a space between them, and with nothing of what is in quotes."""
    return " ".join(
        '""' if token.kind == "string" else token.text[:_REACH]
        for token in tokens
        if token.kind not in ("newline", "template_text")
    )
