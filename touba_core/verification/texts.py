"""Texts, as the solver sees them: opaque things, with functions for what a program can ask of one.

The functions obey only some of the laws of real texts, so the solver may imagine a text that cannot exist,
but never overlooks one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.type_syntax import is_date
from touba_core.runtime.tools.authorization import BLANKS
from touba_core.runtime.values import utf16
from touba_core.verification.logic import Logic, Scope
from touba_core.verification.terms import (
    Formula,
    Term,
    TextLiteral,
    all_of,
    any_of,
    between,
    choice,
    equal,
    implies,
    is_constant,
    magnitude,
    negated,
    total,
)

FIRST_DAY, LAST_DAY = date.min.toordinal(), date.max.toordinal()
_NUMERAL = re.compile(r"0|-?[1-9][0-9]{0,15}")
# The longest literal that is split in every way between two unknown pieces.
_MAX_SPLIT_LENGTH = 40


class Texts:
    """The texts of one encoding."""

    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        # Texts with different serial numbers differ. A literal's is negative.
        self.serial = logic.function("serial", "text", "int")
        self.length = logic.function("length", "text", "int")
        # As JavaScript counts it, which a manifest's `max_length` does.
        self._utf16_length = logic.function("utf16_length", "text", "int")
        self.is_digits = logic.function("is_digits", "text", "bool")
        self.is_blank = logic.function("is_blank", "text", "bool")
        self.is_date = logic.function("is_date", "text", "bool")
        self.day = logic.function("day", "text", "int")
        self._is_numeral = logic.function("is_numeral", "text", "bool")
        self._number = logic.function("number", "text", "int")
        self.concat = logic.function("concat", "text", "text", "text")
        self.of_int = logic.function("of_int", "int", "text")
        self.of_float = logic.function("of_float", "real", "text")
        self.of_day = logic.function("of_day", "int", "text")
        self.literals: dict[str, TextLiteral] = {}
        # The texts that the program computes, by z3's id of the term.
        self.computed: dict[int, tuple[Scope, Term]] = {}
        self._empty = self.literal("")

    def literal(self, text: str) -> Term:
        if text not in self.literals:
            constant = self._logic.constant("literal", "text")
            name = self.literals[text] = TextLiteral(constant.ast, constant.ctx)
            name.text, is_numeral = text, bool(_NUMERAL.fullmatch(text))
            facts = [
                self.serial(name) == -len(self.literals),
                self.length(name) == len(text),
                self._utf16_length(name) == len(utf16(text)) // 2,
                equal(self.is_digits(name), text.isascii() and text.isdigit()),
                equal(self.is_blank(name), not text.strip(BLANKS)),
                equal(self.is_date(name), is_date(text)),
                equal(self._is_numeral(name), is_numeral),
            ]
            if is_numeral:
                facts += [self._number(name) == int(text), self.of_int(int(text)) == name]
            if is_date(text):
                day = date.fromisoformat(text).toordinal()
                facts += [self.day(name) == day, self.of_day(day) == name]
            with self._logic.inside(()):
                self._logic.assume(*facts)
        return self.literals[text]

    def length_of(self, text: Term) -> Term:
        return len(text.text) if isinstance(text, TextLiteral) else self.length(text)

    def utf16_length(self, text: Term) -> Term:
        length, units = self.length(text), self._utf16_length(text)
        # A witness makes up no character that counts twice.
        is_plain = self._logic.bound is None or any_of(self.serial(text) < 0, units == length)
        self._logic.assume_everywhere(
            implies(length >= 0, all_of(between(length, units, 2 * length), is_plain))
        )
        return units

    def as_day(self, text: Term) -> Term:
        """The day that a text names, if it is a date."""
        day = self.day(text)
        is_named = all_of(between(FIRST_DAY, day, LAST_DAY), self.of_day(day) == text)
        self._logic.assume_everywhere(implies(self.is_date(text), is_named))
        return day

    def laws(self, text: Term) -> Formula:
        """What is true of any text."""
        length, is_blank, is_date = self.length(text), self.is_blank(text), self.is_date(text)
        return all_of(
            any_of(length > 0, text == self._empty),
            implies(self.is_digits(text), negated(any_of(is_blank, is_date))),
            implies(is_date, all_of(between(10, length, 10), negated(is_blank))),
        )

    def _is_new(self, text: Term) -> bool:
        """Notes a computed text. Its facts need to be stated only once for each scope."""
        known = self.computed.get(text.get_id())
        if known is not None and known[0] is self._logic.scope:
            return False
        self.computed[text.get_id()] = (self._logic.scope, text)
        return True

    def joined(self, pieces: list[Term]) -> tuple[Term, tuple[Term, ...]]:
        """The text that is these in a row, and its pieces once adjacent literals are one."""
        kept: list[Term] = []
        for piece in pieces:
            if kept and isinstance(piece, TextLiteral) and isinstance(kept[-1], TextLiteral):
                kept[-1] = self.literal(kept[-1].text + piece.text)
            elif piece is not self._empty:
                kept.append(piece)
        text = kept[0] if kept else self._empty
        for piece in kept[1:]:
            text = self._pair(text, piece)
        return text, tuple(kept)

    def _pair(self, first: Term, second: Term) -> Term:
        text = self.concat(first, second)
        if self._is_new(text):
            lengths = self.length_of(first), self.length_of(second)
            digits = (any_of(self.is_digits(one), equal(one, self._empty)) for one in (first, second))
            self._logic.assume_everywhere(
                self.laws(text),
                self.length(text) == lengths[0] + lengths[1],
                self.is_digits(text) == all_of(*digits, text != self._empty),
                self.is_blank(text) == all_of(self.is_blank(first), self.is_blank(second)),
                implies(equal(first, self._empty), text == second),
                implies(equal(second, self._empty), text == first),
            )
        return text

    def compare(self, text: Term, pieces: Sequence[Term], literal: TextLiteral) -> None:
        """States when a text that is made of a few pieces equals a literal."""
        unknown = sum(not isinstance(piece, TextLiteral) for piece in pieces)
        if unknown == 1 or (unknown == 2 and len(literal.text) <= _MAX_SPLIT_LENGTH):
            self._logic.assume_everywhere(equal(text == literal, self._spell(pieces, literal.text)))

    def _spell(self, pieces: Sequence[Term], text: str) -> Formula:
        """Whether some pieces in a row are this text."""
        if not pieces:
            return not text
        first, *rest = pieces
        if isinstance(first, TextLiteral):
            return text.startswith(first.text) and self._spell(rest, text[len(first.text) :])
        endings = ((cut, self._spell(rest, text[cut:])) for cut in range(len(text) + 1))
        return any_of(
            *(all_of(first == self.literal(text[:cut]), fits) for cut, fits in endings if fits is not False)
        )

    def from_int(self, number: Term) -> Term:
        if is_constant(number):
            return self.literal(str(number))
        text = self.of_int(number)
        if self._is_new(text):
            size = magnitude(number)
            digits = (choice(size >= 10**power, 1, 0) for power in range(1, len(str(SAFE_MAXIMUM))))
            facts = all_of(
                self._is_numeral(text),
                self._number(text) == number,
                self.length(text) == total([choice(number < 0, 2, 1), *digits]),
                self.is_digits(text) == (number >= 0),
                negated(any_of(self.is_blank(text), self.is_date(text))),
            )
            self._logic.assume_everywhere(self.laws(text), implies(size <= SAFE_MAXIMUM, facts))
        return text

    def from_float(self, number: Term) -> Term:
        text = self.of_float(number)
        if self._is_new(text):
            # The longest is like -0.0000012345678901234567.
            is_short = between(1, self.length(text), 25)
            is_plain = negated(any_of(self.is_blank(text), self.is_date(text)))
            self._logic.assume_everywhere(self.laws(text), is_short, is_plain)
        return text

    def from_day(self, day: Term) -> Term:
        if is_constant(day):
            return self.literal(date.fromordinal(day).isoformat())
        text = self.of_day(day)
        if self._is_new(text):
            facts = implies(
                between(FIRST_DAY, day, LAST_DAY), all_of(self.is_date(text), self.day(text) == day)
            )
            self._logic.assume_everywhere(self.laws(text), facts)
        return text
