"""The wording of syntax errors, with advice for syntax that comes from other languages."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

from touba_core.base.diagnostic import listing, shortened
from touba_core.syntax.tokens import Token

_ONE_LINE = "An expression cannot go on over a line break, even inside brackets."
_DOUBLE_QUOTES = 'Text is written between straight double quotes: `"…"`.'
_ADVICE_BY_TEXT = {
    ":": "Touba has no `:`. A block needs none, a field's type follows `is`, and anything else follows `as`.",
    ";": "Touba has no `;`. Write one statement on each line.",
    "'": _DOUBLE_QUOTES,
    "\u2018": _DOUBLE_QUOTES,
    "\u201c": _DOUBLE_QUOTES,
    "&&": "Write `and`.",
    "||": "Write `or`.",
    "!": "Write `not`.",
    "=": "Compare with `==`. A local cannot be assigned again, and an argument follows `as`.",
    "//": "A comment starts with `#`.",
    "\r": "A carriage return ends a line only before a line feed. Save the file with LF or CRLF.",
}

# What these words are called in Touba, for a line that starts with one.
FOREIGN_WORDS = {
    "return": "give",
    "returns": "gives",
    "let": "bind",
    "var": "bind",
    "const": "define",
    "constant": "define",
    "def": "function",
    "fn": "function",
    "func": "function",
    "class": "type",
    "struct": "type",
    "record": "type",
    "elif": "else if",
    "switch": "match",
    "print": "show",
}
# The built-in forms that these functions of other languages stand for.
FOREIGN_FUNCTIONS = {
    "str": "text",
    "string": "text",
    "to_string": "text",
    "toString": "text",
    "sorted": "sort",
}
# What to write for the functions and properties that Touba has no form for.
INSTEAD_OF_FUNCTION = {
    **dict.fromkeys(
        ("len", "length", "count", "size"),
        "Count a list with `sum([1 for _item in items])`. A text has no length to read, "
        "but a record's field can limit it with `length`.",
    ),
    **dict.fromkeys(("min", "max", "abs"), "Choose between values with `if`."),
    **dict.fromkeys(
        ("any", "all", "contains", "includes"),
        "Count the items that match, as in `sum([1 for x in items if x > 0])`.",
    ),
    **dict.fromkeys(
        ("round", "int", "floor", "ceil"),
        "Nothing turns a `Float` or a `Text` into an `Int`. Keep to whole numbers, and divide with `//`.",
    ),
    **dict.fromkeys(
        ("now", "today", "random"),
        "A program has no clock and no random numbers. Take the value as an input, or from a tool.",
    ),
    **dict.fromkeys(
        ("lower", "upper", "split", "strip", "trim", "replace"),
        "A program cannot take a text apart or change it. Do that in a tool.",
    ),
    "range": "Write the list out, as in `[1, 2, 3]`, or loop over the items themselves.",
    **dict.fromkeys(("append", "push"), "Make a longer list with `concat(items, [item])`."),
    **dict.fromkeys(
        ("map", "filter"), "Write a comprehension, as in `[item for item in items if item > 0]`."
    ),
}
_ALL_FUNCTIONS = (
    "The built-in forms are `text`, `date`, `some`, `none`, `sum`, `sort`, `concat` and `join`. "
    "A function that you declare is called on a line of its own, with `with` and `into` lines under it."
)


def instead_of(function: str) -> str:
    """Advice for a call to a function or method that does not exist."""
    return " ".join(filter(None, [INSTEAD_OF_FUNCTION.get(function), _ALL_FUNCTIONS]))


def one_of(words: Iterable[str]) -> str:
    return listing(words, "or", max_shown=20)


def describe(token: Token) -> str:
    if token.kind in ("string", "template_start"):
        return "text in quotes"
    if token.kind == "error" and not (token.text.isascii() and token.text.isprintable()):
        name = unicodedata.name(token.text, "").lower()
        return f"the character U+{ord(token.text):04X}" + (f" ({name})" if name else "")
    return f"`{shortened(token.text)}`"


def expected(what: str, found: Token, previous: Token) -> str:
    if found.kind == "newline":
        return f"Expected {what} after {describe(previous)}."
    return f"Expected {what}, found {describe(found)}."


def advice(found: Token, previous: Token) -> str | None:
    if found.text in _ADVICE_BY_TEXT:
        return _ADVICE_BY_TEXT[found.text]
    if found.kind == "error" and not found.text.isascii():
        return "Only text in quotes and comments may hold characters outside ASCII."
    if found.kind == "newline":
        return _ONE_LINE if previous.kind == "symbol" and previous.text not in ".)]}" else None
    if found.text == "-":
        return "There is no unary minus. Subtract from zero: `0 - 5`."
    if found.text == "(" and previous.text == "not":
        return "`not` needs a space after it."
    if found.text == "(" and previous.kind in ("lower", "upper"):
        return "A call is a statement: the name on a line, with `with` and `into` lines under it."
    if found.text in ("[", "<") and previous.text in ("List", "Optional"):
        return f"A type has no brackets. Write it as in `{previous.text} of Text`."
    if found.text == "[" and not found.prefix:
        return "There is no indexing. Go through a list with `for` or a comprehension."
    if previous.kind in ("int", "float") and found.kind in ("lower", "upper") and not found.prefix:
        return "A number is plain decimal digits, with no exponent, separator or unit."
    return None


def case_advice(found: Token, wanted: str) -> str | None:
    if (found.kind, wanted) == ("lower", "upper"):
        return "The name of a declaration or a type starts with a capital letter."
    if (found.kind, wanted) == ("upper", "lower"):
        return "This name starts with a small letter; only declarations and types start with a capital."
    return None


def after_comma(found: Token) -> str:
    return "Remove it, or go on with the list on this line." if found.kind == "newline" else "Remove it."
