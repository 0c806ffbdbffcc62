"""What a run prints on standard output, and its exit code."""

from __future__ import annotations

import sys

from touba_core.base.printable import visible
from touba_core.cli.json_text import indented
from touba_core.cli.messages import is_terminal
from touba_core.cli.run.signals import EXIT_CANCELLED
from touba_core.runtime.outcome import Outcome


def exit_code(outcome: Outcome) -> int:
    if outcome.status == "cancelled" or outcome.reason == "human_approval_cancelled":
        return EXIT_CANCELLED
    if outcome.status == "stopped":
        return 3 if outcome.reason.endswith("_pending") else 4
    return 0 if outcome.status == "success" else 1


def was_refused(outcome: Outcome) -> bool:
    return "admission" in outcome.result["trace"]["run"]


def message_line(text: str) -> str:
    """A pipe gets the text as it is."""
    if is_terminal(sys.stdout):
        text = "\n".join("\t".join(map(visible, line.split("\t"))) for line in text.split("\n"))
    return f"{text}\n"


def printed(outcome: Outcome, mode: str, messages_printed: int) -> str:
    result = outcome.result
    if mode in ("json", "trace"):
        return indented(result if mode == "json" else result["trace"])
    if was_refused(outcome):
        return ""
    if mode == "result":
        return indented(result["result"])
    shown = "".join(message_line(message["text"]) for message in result["messages"][messages_printed:])
    if mode == "show":
        return shown
    sections = {"show": shown, "result": indented(result["result"]), "trace": indented(result["trace"])}
    return "\n".join(f"[{title}]\n{text}" for title, text in sections.items() if text)
