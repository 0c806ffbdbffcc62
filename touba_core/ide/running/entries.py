"""The declarations from which a run can start."""

from __future__ import annotations

from touba_core.base.spans import Ref

# An agent answers only to the callers that it names, and an editor is never one of them.
_STARTING_KINDS = frozenset({"strategy", "skill", "function", "tool", "trigger"})


class CannotRunError(Exception):
    """The message is for the author, and says what to change."""


def can_start(ref: Ref) -> bool:
    return ref.kind in _STARTING_KINDS
