"""Finds an exception's type, file and line in what Python or Node printed.

These three are shown even for code that holds a secret, and an exception's message can imitate any line of a
traceback. So nothing is believed on its looks. A place must be a line of a source file on the disk, and a
type must be built in or be declared in such a file, unless it stands before any message.
"""

from __future__ import annotations

import builtins
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Place(NamedTuple):
    # Absolute, and with no links.
    path: str
    # From 1.
    line: int


class Raised(NamedTuple):
    """An exception's type, and where it arose. Either may be unknown."""

    type_name: str | None
    place: Place | None


_BUILT_IN = {
    *(
        name
        for name, one in vars(builtins).items()
        if isinstance(one, type) and issubclass(one, BaseException)
    ),
    *("Error", "AggregateError", "EvalError", "RangeError", "URIError", "DOMException"),
}
_SOURCE_SUFFIXES = ("", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")
_MAX_SOURCE_BYTES = 4 * 1024 * 1024
_MAX_FILES = 100

# These patterns are compiled when first used, since most runs have no traceback.

# A library, the standard library, or the module that is generated for a project's handlers.
_NOT_THE_USERS = (
    r"/(site-packages|dist-packages|node_modules|lib\d*/python3[.\d]*t?)/|/touba_tools\."
    r"|\\(site-packages|node_modules|Lib)\\|\\touba_tools\."
)

_PYTHON_FRAME = r'File "(?P<file>[^\n]{1,1000})", line (?P<line>\d{1,9})'
# The source line that follows a frame is indented further.
_PYTHON_QUOTE = rf"(?m)^  {_PYTHON_FRAME}.*(?:\n    (?P<source>.*))?"
_PYTHON_EXCEPTION = (
    r'(?m)^(?P<header>.*Traceback \(most recent call last\):\n)?(?P<frames>  File ".*\n(?: .*\n)*+)'
    r"(?:(?:[\w.<>]+\.)?(?P<type>\w{1,100})(?=:|$))?"
)
_GROUP_MARGIN = r"(?m)^ +[|+] "

_NODE_PLACE = r"(?P<file>(?:(?:file://)?/|[A-Za-z]:\\|\\\\)[^\n]{1,1000}?):(?P<line>\d{1,9})"
_NODE_FRAME = rf"at (?:[^\n(]{{0,300}} \(|async )?{_NODE_PLACE}:\d+\)?(?: \{{|,)?$"
_NODE_TYPE = r"\[?(?P<type>[\w$]{1,100})(?: \[\w+\])?(?=:|$)"
# Node starts an uncaught exception with the place of the `throw`, its source line, and a row of carets.
_NODE_HEADER = rf"(?m)^(?:{_NODE_PLACE}|node:\S+)\n(?P<source>.*)\n[ \t]*\^*\n\n?(?:{_NODE_TYPE})?"
_NODE_STACK = r"(?m)(?:^    at .*\n?)++"

_LINKS = (rf"[ |]+{_PYTHON_FRAME}", rf" +{_NODE_FRAME}", rf"{_NODE_PLACE}$")

# Frames of the generated module that lead to a frame of other code. Python prints callers first, Node last.
_PYTHON_GENERATED = r'  File ".*[/\\]touba_tools\.py", line .*\n(?:    .*\n)*+'
_NODE_GENERATED = r"    at .*/touba_tools\.mjs:\d+:\d+\)?"
_GENERATED_CALLERS = (
    rf'(?m)^(?:{_PYTHON_GENERATED})++(?=  File ")|^(?!{_NODE_GENERATED})(    at .*)(?:\n{_NODE_GENERATED})++'
)


def without_generated_callers(text: str) -> str:
    """Drops the frames through which the generated module calls a handler, which are the same every time."""
    return re.sub(_GENERATED_CALLERS, lambda found: found[1] or "", text)


class Sources:
    """The source files that one traceback names. Relative paths count from `folder`."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path()
        self._lines: dict[str, list[str]] = {}

    def place(self, file: str, line: int, quoted: str | None = None) -> Place | None:
        """The place, if the file has such a line. With `quoted`, that line must have this text."""
        try:
            named = self._folder / (_path_in(file) if file.startswith("file://") else file)
            # Merely to look at a Windows share would sign in to whichever server the text names.
            if named.drive.startswith("\\") and named.drive != self._folder.absolute().drive:
                return None
            path = os.path.realpath(named, strict=True)
            if path not in self._lines and len(self._lines) < _MAX_FILES:
                self._lines[path] = _source_lines(path)
        except (OSError, ValueError):
            return None
        lines = self._lines.get(path, [])
        if not 1 <= line <= len(lines) or (quoted is not None and quoted.strip() != lines[line - 1].strip()):
            return None
        return Place(path, line)

    def link_in(self, text: str) -> Place | None:
        """The place that one line of a traceback names."""
        found = next(filter(None, (re.match(pattern, text) for pattern in _LINKS)), None)
        return self.place(found["file"], int(found["line"])) if found else None

    def known_type(self, name: str | None, places: Iterable[Place]) -> str | None:
        """The name, if it is that of a built-in exception or of a class that these files declare or raise."""
        if name is None or name in _BUILT_IN:
            return name
        use = re.compile(rf"\b(?:class|new|raise) +(?:[\w.]+\.)?{re.escape(name)}\b")
        lines = (line for path in {place.path for place in places} for line in self._lines[path])
        return name if any(name in line and use.search(line) for line in lines) else None


def _path_in(url: str) -> str:
    parts = urlsplit(url)
    path = unquote(parts.path)
    if os.name != "nt":
        return path
    return f"//{parts.netloc}{path}" if parts.netloc else path.removeprefix("/")


def _source_lines(path: str) -> list[str]:
    if not (os.path.isfile(path) and os.path.getsize(path) <= _MAX_SOURCE_BYTES):
        return []
    if (suffix := Path(path).suffix) not in _SOURCE_SUFFIXES:
        return []
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    return text.split("\n") if suffix or text.startswith("#!") else []


def culprit(places: list[Place]) -> Place | None:
    """The innermost frame in the user's own code, or else the innermost. `places` has that one first."""
    return next(
        (one for one in places if not re.search(_NOT_THE_USERS, one.path)), places[0] if places else None
    )


def exception_in(text: str, sources: Sources) -> Raised | None:
    """Finds the exception that ended a process, in its standard error without control characters."""
    found = [one for one in (_python(re.sub(_GROUP_MARGIN, "", text), sources), _node(text, sources)) if one]
    # The message of one language's exception may quote the other's traceback.
    return min(found, key=lambda one: (one[1].place is None, one[0]))[1] if found else None


def _python(text: str, sources: Sources) -> tuple[int, Raised] | None:
    """Finds the offset of the first traceback, and the last exception that can be believed."""
    if not (exceptions := list(re.finditer(_PYTHON_EXCEPTION, text))):
        return None
    first, callers = exceptions[0], list[Place]()
    for found in reversed(exceptions):
        quotes = (one for one in re.finditer(_PYTHON_QUOTE, found["frames"]) if one["source"])
        checked = [sources.place(one["file"], int(one["line"]), one["source"]) for one in quotes]
        # Only a syntax error in the main script comes without the header.
        if (places := [one for one in reversed(checked) if one]) and (found["header"] or found is first):
            is_before_any_message = found is first and found["header"]
            name = found["type"] if is_before_any_message else sources.known_type(found["type"], places)
            if name or found is first:
                return first.start(), Raised(name, culprit([*places, *callers]))
            # Its cause is named instead, whose frames may all be in a library.
            callers = [*places, *callers]
    return (first.start(), Raised(sources.known_type(first["type"], []), None)) if first["header"] else None


def _node(text: str, sources: Sources) -> tuple[int, Raised] | None:
    """Finds the offset of an uncaught exception, or else of one that was logged, and that exception."""
    # A message comes before its stack, so the last run of frames is the least likely to be a part of one.
    stacks = list(re.finditer(_NODE_STACK, text))
    frames = list(filter(None, map(sources.link_in, stacks[-1][0].splitlines()))) if stacks else []
    for header in re.finditer(_NODE_HEADER, text):
        thrown = header["file"] and sources.place(header["file"], int(header["line"]), header["source"])
        if thrown or not header["file"]:
            places = [thrown, *frames] if thrown else frames
            return header.start(), Raised(sources.known_type(header["type"], places), culprit(places))
    for named in re.finditer(f"^{_NODE_TYPE}", text, re.M) if stacks else ():
        if named["type"] in _BUILT_IN or (named["type"].endswith("Error") and named.start() == 0):
            return named.start(), Raised(sources.known_type(named["type"], frames), culprit(frames))
    return None
