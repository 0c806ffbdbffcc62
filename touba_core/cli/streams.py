"""Standard output and standard error, as the commands use them."""

from __future__ import annotations

import sys

import click

from touba_core.base.printable import visible


class Refusal(click.ClickException):
    """The command could not do its work at all, as opposed to finding errors in a program."""

    exit_code = 2

    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(map(visible, lines)))


def write_output(text: str) -> None:
    """The same bytes in every locale and on every platform."""
    try:
        # A file name that is not Unicode becomes an escape, which is valid in a JSON string.
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"The output cannot be written: {error.strerror}.") from error
