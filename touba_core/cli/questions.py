"""Asks the author a question in a terminal, before a command writes anything."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TypeVar

from touba_core.base.terminal import discard_typed_input
from touba_core.cli.console import say

Meaning = TypeVar("Meaning")

YES_OR_NO = {"yes": True, "y": True, "no": False, "n": False}


class Declined(Exception):
    """The author has said no, or has ended the input."""


def choice(question: str, meanings: Mapping[str, Meaning]) -> Meaning:
    # What was typed before the question was shown cannot be an answer to it.
    discard_typed_input()
    while True:
        try:
            say((f"{question} ", "strong"), end="")
            line = sys.stdin.buffer.readline().decode(errors="replace")
        except KeyboardInterrupt:
            say()
            say("Nothing was written.")
            raise SystemExit(130) from None
        if not line.endswith("\n"):
            say()
            raise Declined
        if (word := line.strip().lower()) in meanings:
            return meanings[word]
