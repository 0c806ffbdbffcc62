"""The lines in which a terminal shows the traceback of a handler, a provider or an approval host."""

from __future__ import annotations

from touba_core.cli.console import Part, near_path
from touba_core.runner.types import Traceback


def traceback_lines(traceback: Traceback) -> list[list[Part]]:
    """Words a traceback. Its text gets a margin, so that no line of it can pass for one of ours."""
    lines: list[list[Part]] = [[("traceback", "bad"), (f": {traceback.headline(near_path)}", "strong")]]
    # A CI runner takes `##[` for the start of a command anywhere in a line.
    lines += ([("   | ", "margin"), line.text.replace("##[", "## [")] for line in traceback.lines)
    if traceback.withheld:
        advice = f"{traceback.withheld} To see it next time, pass --show-tracebacks."
        lines.append([("   = ", "margin"), ("note: ", "strong"), advice])
    return lines
