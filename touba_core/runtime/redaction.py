"""Hides secrets in free text, such as a traceback, where they may be escaped, coloured, wrapped or cut short.

`Secrets.redacted` finds only a whole value as it is, which is enough for the values of a run.
"""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

MARK = "[redacted-secret]"
# Any stretch of a secret that is this long is hidden, since many error messages shorten what they quote.
FRAGMENT_LENGTH = 12
# How far beyond a cut the text is searched, so that a secret which straddles the cut is found.
_CONTEXT = 4096
_SHORTEST_LINE = 4
# With more needles than this, as a private key has, one pass over the text is faster than a search for each.
_MAX_SEARCHES = 500

_CREDENTIAL_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$|BEARER_TOKEN")
# Local servers take a word such as `none` or `ollama` for a key, and that word is no secret.
_SHORTEST_CREDENTIAL = 7

_INVISIBLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff"
# A terminal's control sequences and commands, and then any other character that cannot be seen.
_CONTROL = rf"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B|[{_INVISIBLE}]"
_BLANK = rf"[\s{_INVISIBLE}]+"
# The escapes of Python, JavaScript, JSON and URLs.
_ESCAPE = (
    r"(?:\\x|%)([0-9a-fA-F]{2})|\\u([0-9a-fA-F]{4})|\\U00((?:0[0-9a-f]|10)[0-9a-f]{4})|\\([nrtbfv\\'\"`/])"
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v"}

Span = tuple[int, int]


class _Rewrite(NamedTuple):
    """A change to a text, in which each match of a pattern becomes one character or none."""

    # It is compiled when first used, since most runs have no secret to look for.
    pattern: str
    replacement: Callable[[re.Match[str]], str] = lambda _: ""

    def of(self, text: str) -> str:
        return re.sub(self.pattern, self.replacement, text)

    def origins(self, text: str, spans: list[Span]) -> list[Span]:
        """Maps spans of the rewritten text back to `text`."""
        starts, ends, at = list[int](), list[int](), 0
        for found in re.finditer(self.pattern, text):
            starts += range(at, found.start())
            ends += range(at + 1, found.start() + 1)
            at = found.end()
            if self.replacement(found):
                starts.append(found.start())
                ends.append(at)
        starts += range(at, len(text))
        ends += range(at + 1, len(text) + 1)
        return [(starts[start], ends[end - 1]) for start, end in spans]


def _unescaped(found: re.Match[str]) -> str:
    if digits := found[1] or found[2] or found[3]:
        return chr(int(digits, 16))
    return _LETTERS.get(found[4], found[4])


_STRIP, _UNESCAPE, _SQUEEZE = _Rewrite(_CONTROL), _Rewrite(_ESCAPE, _unescaped), _Rewrite(_BLANK)
# Three levels reach a JSON text within a JSON text within a `repr`.
_LAYERS = (_STRIP, _UNESCAPE) * 3 + (_STRIP,)


def without_controls(text: str) -> str:
    """Removes colour codes and all that cannot be seen, but for line feeds and tabs."""
    return _STRIP.of(text)


def _readings(text: str) -> Iterator[tuple[str, list[tuple[_Rewrite, str]]]]:
    """Yields the text with no blanks after each layer is taken off, with the rewrites that led to it."""
    steps = list[tuple[_Rewrite, str]]()
    yield _SQUEEZE.of(text), [(_SQUEEZE, text)]
    for layer in _LAYERS:
        if (rewritten := layer.of(text)) != text:
            steps, text = [*steps, (layer, text)], rewritten
            yield _SQUEEZE.of(text), [*steps, (_SQUEEZE, text)]


def _spellings(value: str) -> Iterator[str]:
    """Yields a secret as each encoding leaves it once escapes are undone, and its lines and its Base64."""
    yield value
    encoded = value.encode(errors="replace")
    yield encoded.decode("latin-1")
    yield encoded.decode("latin-1").replace(" ", "+")
    units = value.encode("utf-16-be", "surrogatepass")
    yield "".join(chr(int.from_bytes(units[at : at + 2])) for at in range(0, len(units), 2))
    yield from (line for line in value.splitlines() if len(line.strip()) >= _SHORTEST_LINE)
    # In a header of basic authentication, a secret may start at any of the three bytes of a group.
    for part in (encoded, encoded[1:], encoded[2:]):
        if len(digits := base64.b64encode(part[: len(part) // 3 * 3]).decode()) >= FRAGMENT_LENGTH:
            yield digits


def credentials_in_environment() -> list[str]:
    """The values of the variables that are named like credentials, such as a model's API key."""
    named = (value for name, value in os.environ.items() if _CREDENTIAL_NAME.search(name))
    return [value for value in named if len(value) >= _SHORTEST_CREDENTIAL]


class Redactor:
    """Hides these values, and the credentials in the runtime's environment."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = {*values, *credentials_in_environment()}

    @cached_property
    def _needles(self) -> set[str]:
        needles = set[str]()
        for value in self._values:
            # The path of a key file shares its folders with the files of a traceback.
            is_path = os.path.isabs(value) and os.path.exists(value)
            for spelling in set(_spellings(value)):
                for whole, _ in _readings(spelling):
                    size = len(whole) if is_path else min(len(whole), FRAGMENT_LENGTH)
                    needles.update(whole[at : at + size] for at in range(len(whole) - size + 1))
        return needles - {""}

    def redacted(self, text: str, start: int = 0, end: int | None = None) -> str:
        """Redacts `text[start:end]`, including what it has of a secret that lies only partly within it."""
        end = len(text) if end is None else end
        offset = max(start - _CONTEXT, 0)
        pieces, at = [], start
        for first, last in self._spans(text[offset : end + _CONTEXT]):
            if first + offset < end and last + offset > at:
                pieces += [text[at : max(first + offset, at)], MARK]
                at = last + offset
        return "".join([*pieces, text[at:end]])

    def excerpt(self, text: str, head: int, tail: int, *, end: int | None = None) -> str:
        """Redacts `text[:end]`. Of a long text it keeps only so many characters of the start and the end."""
        end = len(text) if end is None else end
        if (omitted := end - head - tail) <= 0:
            return self.redacted(text, 0, end)
        gap = f"\n[{omitted:,} characters are left out]\n"
        return self.redacted(text, 0, head) + gap + self.redacted(text, end - tail, end)

    def _spans(self, text: str) -> list[Span]:
        found = list[Span]()
        for reading, steps in _readings(text) if self._needles else ():
            if spans := _merged(self._matches(reading)):
                for rewrite, before in reversed(steps):
                    spans = rewrite.origins(before, spans)
                found += spans
        return _merged(found)

    def _matches(self, text: str) -> Iterator[Span]:
        needles = self._needles
        if len(needles) > _MAX_SEARCHES:
            size = FRAGMENT_LENGTH
            yield from (
                (at, at + size) for at in range(len(text) - size + 1) if text[at : at + size] in needles
            )
            needles = {needle for needle in needles if len(needle) != size}
        for needle in needles:
            yield from _occurrences(needle, text)


def _occurrences(needle: str, text: str) -> Iterator[Span]:
    at = -1
    while (at := text.find(needle, at + 1)) >= 0:
        yield at, at + len(needle)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged = list[Span]()
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
