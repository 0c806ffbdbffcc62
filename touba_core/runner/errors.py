"""Why a run cannot be prepared. Each message is for the user, and says what to change."""

from __future__ import annotations


class CannotRunError(Exception):
    """The program, its entry, a host file or a stored run cannot be used as asked."""


class InputError(CannotRunError):
    """A file or an argument cannot be read or used. The message names it, and the cause."""
