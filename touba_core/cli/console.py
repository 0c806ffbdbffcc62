"""Standard output and standard error. No text that passes through `say` can control the terminal."""

from __future__ import annotations

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, TextIO

import click

from touba_core.base.printable import visible
from touba_core.base.terminal import is_in_foreground, is_terminal, shell_command

Tone = Literal["plain", "strong", "faint", "good", "warning", "bad", "margin"]
Part = str | tuple[str, Tone]

# Characters that `json` does not escape, though they would control a terminal or cannot be encoded.
_UNSAFE = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
_COLOURS = {"good": "green", "warning": "yellow", "bad": "red", "margin": "blue"}


class Refusal(click.ClickException):
    """The command could not do its work at all, as opposed to finding errors in a program."""

    exit_code = 2

    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(map(visible, lines)))


def write_output(text: str) -> None:
    """Writes to standard output, with the same bytes in every locale and on every platform."""
    try:
        # A file name that is not Unicode becomes an escape, which is valid in a JSON string.
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"The output cannot be written: {error.strerror}.") from error


def is_interactive() -> bool:
    """Whether a person can see a prompt and answer it."""
    return is_terminal(sys.stdin) and is_terminal(sys.stderr) and is_in_foreground()


def has_colour(stream: TextIO | None) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(*parts: Part, end: str = "\n") -> None:
    """Prints a line for a person on standard error."""
    is_coloured = has_colour(sys.stderr)
    toned: list[tuple[str, Tone]] = [(part, "plain") if isinstance(part, str) else part for part in parts]
    line = "".join(_styled(visible(text), tone if is_coloured else "plain") for text, tone in toned)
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
    """Writes a path relative to the working directory, if it is inside that."""
    with suppress(ValueError, OSError):
        path = path.relative_to(Path.cwd())
    return str(path)


def command_line(*arguments: str) -> str:
    """Writes a command with the name that started us, since `touba` may be the reference toolchain's."""
    return shell_command([click.get_current_context().find_root().info_name or "touba", *arguments])


def one_line(value: object) -> str:
    return _escaped(json.dumps(value, ensure_ascii=False))


def indented(value: object) -> str:
    return _escaped(json.dumps(value, ensure_ascii=False, indent=2)) + "\n"


def _escaped(text: str) -> str:
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub(_UNSAFE, lambda found: f"\\u{ord(found[0]):04x}", text)
