"""Lines for a person, on standard error. No text that passes through here can steer the terminal."""

from __future__ import annotations

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, TextIO

import click

from touba_core.base.printable import visible

Tone = Literal["plain", "strong", "faint", "good", "warning", "bad", "margin"]
Part = str | tuple[str, Tone]

_COLOURS = {"good": "green", "warning": "yellow", "bad": "red", "margin": "blue"}


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def say(*parts: Part, end: str = "\n") -> None:
    has_colour = (
        is_terminal(sys.stderr) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    toned: list[tuple[str, Tone]] = [(part, "plain") if isinstance(part, str) else part for part in parts]
    line = "".join(_styled(visible(text), tone if has_colour else "plain") for text, tone in toned)
    # A run must not fail because nobody listens any more.
    with suppress(OSError):
        click.echo(line + end, err=True, nl=False)


def _styled(text: str, tone: Tone) -> str:
    if tone == "plain":
        return text
    return (
        click.style(text, dim=True) if tone == "faint" else click.style(text, _COLOURS.get(tone), bold=True)
    )


def note(label: str, text: str) -> None:
    say(("   = ", "margin"), (f"{label}: ", "strong"), text)


def near_path(path: Path) -> str:
    """From the working directory, if it lies below that."""
    with suppress(ValueError, OSError):
        path = path.relative_to(Path.cwd())
    return str(path)


def command_line(*arguments: str) -> str:
    """Under the name by which we were started, since `touba` may be the reference toolchain's."""
    return shlex.join([click.get_current_context().find_root().info_name or "touba", *arguments])
