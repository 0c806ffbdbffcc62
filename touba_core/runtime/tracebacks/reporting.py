"""Decides how much of a crash may be shown, and hands that to the front end."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from touba_core.base.printable import is_plain, visible
from touba_core.runtime.redaction import Redactor, without_controls
from touba_core.runtime.tracebacks.parsing import (
    Place,
    Raised,
    Sources,
    culprit,
    exception_in,
    without_generated_callers,
)

# How many characters are shown of the start and of the end, and of one line.
_HEAD, _TAIL, _MAX_LINE = 4000, 8000, 1000
# How many characters at each end are searched for the exception.
_SEARCHED = 100_000
# The end of an output that was cut off may be too little of a secret to be recognised.
_UNSAFE_END = 256


class Crash(NamedTuple):
    """What failed code printed or raised, before any redaction. It goes only to `Tracebacks.report`."""

    text: str
    # Where the code's relative paths count from.
    folder: Path | None = None
    is_cut_off: bool = False
    # Set by whoever had the exception itself, so that the text need not be searched. The frames are each a
    # file and a line, innermost first.
    type_name: str | None = None
    frames: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, error: BaseException, caller_file: str) -> Crash:
        """The crash of a function in this process, without the frames of the file that called it."""
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == caller_file:
            frames = frames.tb_next
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(frames)]
        # A class that was made at run time may be named after data.
        kind = next(
            one
            for one in type(error).__mro__
            if getattr(sys.modules.get(one.__module__), one.__name__, None) is one
        )
        text = "".join(traceback.format_exception(type(error), error, frames))
        return cls(text, type_name=kind.__name__, frames=tuple(reversed(places)))


class Line(NamedTuple):
    text: str
    # The line of source that it names.
    place: Place | None


class Traceback(NamedTuple):
    """What may be shown of a crash. It has no secret of the profile, and no control character."""

    # Such as "The provider".
    subject: str
    # None for a provider or an approval host.
    tool_ref: str | None
    # None if the text has no exception.
    raised: Raised | None
    lines: list[Line]
    # A sentence that says why there are no lines.
    withheld: str | None

    def headline(self, name_of_file: Callable[[Path], str] = str) -> str:
        """Says what happened, as in "The provider raised `KeyError` at provider.py:7"."""
        if self.raised is None:
            return f"{self.subject} failed after it wrote to standard error"
        name, place = self.raised
        where = f" at {name_of_file(Path(place.path))}:{place.line}" if place else ""
        return f"{self.subject} raised {f'`{name}`' if name else 'an exception'}{where}"

    def __str__(self) -> str:
        rest = [self.withheld] if self.withheld else [line.text for line in self.lines]
        return "\n".join([f"{self.headline()}.", *rest])


class Tracebacks:
    """Reports the crashes of one segment of a run. With no `listener`, it does nothing.

    Each report returns its number, from 1, or None if there was nothing to show.
    """

    def __init__(
        self,
        listener: Callable[[Traceback], None] | None = None,
        redactor: Redactor | None = None,
        *,
        shows_all: bool = False,
    ) -> None:
        self._listener = listener
        self._count = 0
        self._redactor = redactor or Redactor()
        # The user has asked for the whole text, even of code that may know a secret.
        self.shows_all = shows_all and listener is not None

    def of_tool(self, crash: Crash, name: str, tool_ref: str, *, holds_secret: bool) -> int | None:
        withheld = "The rest is withheld, because this handler holds a secret." if holds_secret else None
        return self._report(crash, f"The handler of `{name}`", tool_ref, withheld)

    def of_plugin(self, crash: Crash, title: str) -> int | None:
        """Reports the crash of the `provider` or of the `approval host`."""
        withheld = f"The rest is withheld, because the {title} can read the keys in your environment."
        return self._report(crash, f"The {title}", None, withheld)

    def _report(self, crash: Crash, subject: str, tool_ref: str | None, withheld: str | None) -> int | None:
        if self._listener is None or not (crash.type_name or crash.text.strip()):
            return None
        sources, withheld = Sources(crash.folder), None if self.shows_all else withheld
        raised = self._without_secrets(_raised(crash, sources))
        lines = [] if withheld else [Line(text, sources.link_in(text)) for text in self._lines(crash)]
        self._listener(Traceback(subject, tool_ref, raised, lines, withheld))
        self._count += 1
        return self._count

    def _without_secrets(self, raised: Raised | None) -> Raised | None:
        def is_safe(text: str) -> bool:
            return is_plain(text) and self._redactor.redacted(text) == text

        if raised is None:
            return None
        name, place = raised
        return Raised(
            name if name and name.replace("$", "_").isidentifier() and is_safe(name) else None,
            place if place and is_safe(f"{place.path}:{place.line}") else None,
        )

    def _lines(self, crash: Crash) -> list[str]:
        end = max(len(crash.text) - _UNSAFE_END, 0) if crash.is_cut_off else None
        text = without_controls(self._redactor.excerpt(crash.text, _HEAD, _TAIL, end=end))
        text = without_generated_callers(text)
        lines = [visible(line.expandtabs(4).rstrip()) for line in text.strip("\n").split("\n")]
        lines = [line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}…" for line in lines]
        return [*lines, "[the rest was over the limit on its output]"] if crash.is_cut_off else lines


def _raised(crash: Crash, sources: Sources) -> Raised | None:
    if crash.type_name:
        places = (sources.place(file, line) for file, line in crash.frames)
        return Raised(crash.type_name, culprit(list(filter(None, places))))
    text = crash.text
    if len(text) > 2 * _SEARCHED:
        text = f"{text[:_SEARCHED]}\n{text[-_SEARCHED:]}"
    return exception_in(without_controls(text), sources)
