"""The literal arguments of an approval's policy, on a statement or on a tool."""

from __future__ import annotations

import unicodedata

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing
from touba_core.base.remedies import respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics.context import Context
from touba_core.semantics.literals import safe_integer
from touba_core.semantics.vocabulary import DISTINCT_FROM
from touba_core.syntax import tree
from touba_core.syntax.strings import trimmed

LONGEST_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000
TIMEOUT_RULE = f"`timeout_ms` is a whole number from 1 to {LONGEST_TIMEOUT_MS}, which is 30 days."
_LONGEST_NAME_BYTES = 128


def is_literal_timeout(value: tree.Expression) -> bool:
    return isinstance(value, tree.Scalar) and value.kind == "int"


def check_literal(c: Context, line: tree.With) -> None:
    name, value = line.name.text, line.value
    text = value.value if isinstance(value, tree.Scalar) and value.kind == "string" else None
    help = meant = None
    if isinstance(value, tree.ErrorNode):
        return
    if name == "timeout_ms":
        flaw = None if 1 <= (safe_integer(value) or 0) <= LONGEST_TIMEOUT_MS else TIMEOUT_RULE
        help = None if is_literal_timeout(value) else "On a tool it is written out, not computed."
    elif text is None:
        flaw = f"`{name}` is plain text in quotes."
        help = "A reviewer must be able to read it in place, so even a constant is refused."
    elif name == "distinct_from":
        flaw = None if text in DISTINCT_FROM else f"`distinct_from` is {listing(DISTINCT_FROM, 'or')}."
        meant = nearest(text, DISTINCT_FROM) if flaw else None
        help = did_you_mean(meant)
    else:
        flaw = _name_flaw(name, text)
    if flaw:
        c.report(Error.InvalidHumanApprovalPolicy, value, flaw, help, remedy=respelt(meant and f'"{meant}"'))


def _name_flaw(name: str, text: str) -> str | None:
    if not text or trimmed(text) != text:
        return f"`{name}` cannot be empty, or start or end with a blank."
    if any(unicodedata.category(character) == "Cc" for character in text):
        return f"`{name}` cannot hold a control character."
    if len(text.encode()) > _LONGEST_NAME_BYTES:
        return f"`{name}` is {_LONGEST_NAME_BYTES} bytes of UTF-8 at most, and this is {len(text.encode())}."
    return None
