"""Spells an MCP server's names as Touba's, and keeps each name from one import to the next."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import count

from touba_core.manifest.mcp.record import Scalar
from touba_core.semantics.types import BUILTINS

# A type of one of these names would hide the built-in one, or could not be written.
BUILT_IN_NAMES = frozenset({*BUILTINS, "List", "Optional"})

_MAX_LENGTH = 80
# A run of capitals ends before the capital of the next word (`HTTPServer`), but keeps a plural (`userIDs`).
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z][A-Z0-9]*(?![a-z])|[A-Z]?[a-z0-9]+")
# Latin letters that Unicode does not take apart into a plain letter and an accent.
_LATIN = dict(zip("ßæœøłđðþıÆŒØŁĐÐÞ", "ss ae oe o l d d th i Ae Oe O L D D Th".split(), strict=True))  # noqa: SIM905


def upper_name(wire_name: str, prefix: str = "") -> str:
    """The name of a declaration. `prefix` goes before one that would start with a digit."""
    name = "".join(word.capitalize() for word in _words(wire_name))[:_MAX_LENGTH]
    return prefix + name if name[0].isdigit() else name


def lower_name(wire_name: str) -> str:
    """The name of a parameter, field or member. Touba allows any keyword as one of those."""
    name = "_".join(_words(wire_name))[:_MAX_LENGTH]
    return f"_{name}" if name[0].isdigit() else name


def member_spelling(value: Scalar) -> str:
    """The text from which an enum's member gets its name. A sign counts, as in `-created` or -1."""
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"\A-(?=\w)", "minus ", re.sub(r"\A\+(?=\w)", "plus ", text))


def numbered(wanted: str) -> Iterator[str]:
    """The wanted name, and then that name with each number from 2."""
    separator = "" if wanted[0].isupper() else "_"
    return (f"{wanted}{separator}{number}" if number > 1 else wanted for number in count(1))


def assign_names(
    keys: Iterable[str], spell: Callable[[str], str], earlier: Mapping[str, str], taken: Collection[str] = ()
) -> dict[str, str]:
    """Gives each key a name of its own, whatever their order.

    A key keeps its earlier name. No other key gets that name, even if the first is gone: the author's code
    and grants would pass to something that the author has never seen.
    """
    wanted = {key: spell(key) for key in keys}
    names: dict[str, str] = {}
    used = set(taken)
    for key in sorted(wanted.keys() & earlier.keys()):
        if earlier[key] not in used and is_spelled_like(earlier[key], wanted[key]):
            names[key] = earlier[key]
            used.add(earlier[key])
    used.update(earlier.values())
    # Of keys that collide, the one that is already spelled as Touba's goes first, then one in snake case.
    new = sorted(
        wanted.keys() - names.keys(), key=lambda key: (key != wanted[key], key != lower_name(key), key)
    )
    for key in new:
        if wanted[key] not in used:
            names[key] = wanted[key]
            used.add(wanted[key])
    candidates = {name: numbered(name) for name in wanted.values()}
    for key in new:
        if key not in names:
            names[key] = next(name for name in candidates[wanted[key]] if name not in used)
            used.add(names[key])
    return names


def is_spelled_like(name: str, model: str) -> bool:
    """Whether a name is an identifier of the same class as another. One from an edited record may not be."""
    return name.isascii() and name.isidentifier() and name[0].isupper() == model[0].isupper()


def _words(wire_name: str) -> list[str]:
    """At least one word of ASCII letters and digits, in lower case."""
    characters = unicodedata.normalize("NFKD", wire_name[: 4 * _MAX_LENGTH])
    words = _WORD.findall("".join(map(_in_ascii, characters)))
    if not words:
        # Such as the operators `<` and `>=`.
        signs = (unicodedata.name(one, f"u{ord(one):04x}").removesuffix(" SIGN") for one in characters)
        words = re.findall(r"\w+", " ".join(signs))
    return [word.lower() for word in words] or ["empty"]


def _in_ascii(character: str) -> str:
    if character.isascii():
        return character
    if unicodedata.combining(character):
        return ""
    return _LATIN.get(character) or (f" u{ord(character):04x} " if character.isalnum() else " ")
