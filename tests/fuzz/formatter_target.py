"""Formatting changes only blanks, is done after one pass, and keeps the comments and the AIR."""

import json
import random
import re
from itertools import pairwise

from tests.fuzz.campaign import Target
from tests.fuzz.sources import any_program, changed, mutant, workspace_of
from tests.syntax.test_formatter import MESSES, comments_of, formatted, without_places
from touba_core.base.spans import Span
from touba_core.compiler.linker import program_text
from touba_core.syntax.formatter.format import format_file
from touba_core.syntax.formatter.on_type import after_typing
from touba_core.syntax.formatter.whitespace import apply_whitespace_edits
from touba_core.syntax.source_file import parse


def target(_folder):
    return Target(_untidy_program, check)


def _untidy_program(chance):
    files = mutant(chance) if chance.random() < 0.4 else any_program(chance)
    return changed(chance, files, chance.choices(_MESSES, k=chance.choice([1, 2, 4, 8])))


def _at(pattern, replacements):
    def change(chance, text):
        start, end = chance.choice([found.span() for found in re.finditer(pattern, text)] or [(0, 0)])
        return text[:start] + chance.choice(replacements) + text[end:]

    return change


_MARGINS = [*(" " * width for width in (0, 1, 2, 3, 4, 6, 8, 12, 16)), "\t", "\t\t", "  \t"]
_MESSES = [
    *[_at(r"(?m)^", [f"{margin}{rest}\n" for margin in _MARGINS for rest in ("# note", "#", "", "\r")])] * 4,
    _at(r"(?m)$", ["# note", "   #  note  ", "\t#", " ", "\r", " #\u00a0"]),
    _at(r"(?m)^ +", _MARGINS),
    _at(r"(?<=\S) +", ["", "  ", "\t"]),
    _at(r"(?<=\S)(?=[^\w\s])|(?<=[^\w\s])", [" ", "  "]),
    _at(r"\n\n+|\n\Z", ["\n", "\n\n\n", ""]),
    lambda chance, text: chance.choice(list(MESSES.values()))(text),
    lambda chance, text: chance.choice(["", "\ufeff"]) + text.replace("\n", chance.choice(["\n", "\r\n"])),
]


def check(files):
    chance = random.Random(sum(map(len, files.values())))
    sources = {name: text for name, text in files.items() if name.endswith(".tb")}
    whole = {name: _checked(text, format_file(parse(text)).changes) for name, text in sources.items()}
    for text in whole.values():
        assert formatted(text) == text, "A second pass changes the text."
    partly = {name: _partly_formatted(text, chance) for name, text in sources.items()}
    if (before := _air(files)) is None:
        return "has errors"
    assert _air(files | whole) == before, "Formatting changes the AIR."
    assert _air(files | partly) == before, "Formatting a range changes the AIR."
    return "was tidy" if whole == sources else "formatted"


def _partly_formatted(text, chance):
    start, end = sorted(chance.randint(0, len(text)) for _ in range(2))
    for character in (text[end - 1 : end], "\n"):
        _checked(text, after_typing(parse(text), end, character))
    return _checked(text, format_file(parse(text), [Span(start, end)]).changes)


def _checked(text, changes):
    places = [0, *(offset for mend in changes for offset in (mend.start, mend.end)), len(text)]
    assert all(one <= other for one, other in pairwise(places)), "The edits overlap or are out of order."
    result = apply_whitespace_edits(text, changes)
    assert re.sub("[ \t\r\n]", "", result) == re.sub("[ \t\r\n]", "", text), "More than blanks changed."
    assert comments_of(result) == comments_of(text), "A comment changed."
    return result


def _air(files):
    program = workspace_of(files).program
    return None if program.errors else without_places(json.loads(program_text(program)))
