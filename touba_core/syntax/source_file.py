"""A source file as an immutable list of chunks, with incremental reparsing and the file's syntax errors."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress
from operator import attrgetter

from touba_core.base.codes import Error
from touba_core.base.cooperative import Steps, finished
from touba_core.base.diagnostic import Diagnostic, MissingPart, Rewrite
from touba_core.base.spans import Span
from touba_core.syntax.chunk import Chunk, parse_chunk, split, starts_item
from touba_core.syntax.lexer import TooManyTokensError
from touba_core.syntax.limits import MAX_CHARACTERS, MAX_LINES, MAX_NODES
from touba_core.syntax.tokens import new_token

BYTE_ORDER_MARK = "\ufeff"
_TOO_LONG = f"This file is longer than {MAX_CHARACTERS:,} characters, the most that is read."
_TOO_MANY_LINES = f"This file has more than {MAX_LINES:,} lines, the most that is read."
_TOO_MANY_NODES = f"This file has more than {MAX_NODES:,} nodes of syntax, the most that Touba allows."

_node_count = attrgetter("node_count")
_line_count = attrgetter("line_count")
_interface = attrgetter("interface")
_text = attrgetter("text")


class SourceFile:
    def __init__(self, chunks: Sequence[Chunk], *, is_refused: bool = False) -> None:
        self.chunks = chunks
        # The file is past a limit. It keeps its text, and has one error and no items.
        self.is_refused = is_refused

    @cached_property
    def text(self) -> str:
        return "".join(map(_text, self.chunks))

    @cached_property
    def offsets(self) -> list[int]:
        """The offset of each chunk, followed by the length of the file."""
        return list(accumulate(map(len, map(_text, self.chunks)), initial=0))

    @cached_property
    def first_lines(self) -> list[int]:
        """The number of the line on which each chunk starts."""
        return list(accumulate(map(_line_count, self.chunks), initial=0))

    @cached_property
    def items(self) -> list[Chunk]:
        """The chunks that hold an item. Only they have an interface, and reading that never parses."""
        return list(filter(_interface, self.chunks))

    @property
    def start(self) -> int:
        """The offset of the first line, which lies after any byte order mark."""
        return len(BYTE_ORDER_MARK) if self.chunks[0].text == BYTE_ORDER_MARK else 0

    def index_at(self, offset: int) -> int:
        return min(bisect_right(self.offsets, offset), len(self.chunks)) - 1

    def line_at(self, offset: int) -> tuple[int, str]:
        """The number of the editor's line that holds `offset`, and its text before `offset`."""
        index = self.index_at(offset)
        chunk, within = self.chunks[index], offset - self.offsets[index]
        line = bisect_right(chunk.line_starts, within) - 1
        return self.first_lines[index] + line, chunk.text[chunk.line_starts[line] : within]

    def line_start(self, offset: int) -> tuple[int, int]:
        """The number of the line that holds `offset`, and where it starts. It copies no text."""
        index = self.index_at(offset)
        chunk, base = self.chunks[index], self.offsets[index]
        line = bisect_right(chunk.line_starts, offset - base) - 1
        return self.first_lines[index] + line, base + chunk.line_starts[line]

    def line(self, number: int) -> tuple[int, str]:
        """The offset of an editor's line, and its text with no break. Past the last, the file's end."""
        index = min(bisect_right(self.first_lines, number), len(self.chunks)) - 1
        chunk, line = self.chunks[index], number - self.first_lines[index]
        if line > chunk.line_count:
            return self.offsets[-1], ""
        start = chunk.line_starts[line]
        end = chunk.line_starts[line + 1] if line < chunk.line_count else None
        return self.offsets[index] + start, chunk.text[start:end].rstrip("\r\n")

    def edited(self, start: int, end: int, replacement: str) -> SourceFile:
        """The file with that range replaced. Only the chunks whose text changes are parsed again."""
        chunks = self.chunks
        # The edit may join its lines to the item above, or hand lines to the one below.
        first = max(self.index_at(start) - 1, 0)
        while first > 0 and not starts_item(chunks[first].text):
            first -= 1
        # A byte order mark is a chunk but not a whole line, so the chunk after it comes along.
        last = max(self.index_at(end), 1) + 1
        while last < len(chunks) and not starts_item(chunks[last].text):
            last += 1
        length = self.offsets[-1] - (end - start) + len(replacement)
        may_have_too_many_lines = length > MAX_LINES and self.first_lines[-1] + len(replacement) > MAX_LINES
        if self.is_refused or length > MAX_CHARACTERS or may_have_too_many_lines:
            return parse(self.text[:start] + replacement + self.text[end:])
        old = "".join(map(_text, chunks[first:last]))
        base = self.offsets[first]
        new = old[: start - base] + replacement + old[end - base :]
        try:
            middle = _chunks(new, chunks[first:last], starts_file=first == 0)
            return _assembled([*chunks[:first], *middle, *chunks[last:]])
        except TooManyTokensError:
            return _refused(self.text[:start] + replacement + self.text[end:], _TOO_MANY_NODES)


class PlainFile(SourceFile):
    """Text that is not Touba, such as a manifest. It has lines and offsets, and no items."""

    def __init__(self, text: str) -> None:
        body = text.removeprefix(BYTE_ORDER_MARK)
        super().__init__([_unparsed(text)] if body == text else [_MARK, _unparsed(body)])

    def edited(self, start: int, end: int, replacement: str) -> SourceFile:
        return PlainFile(self.text[:start] + replacement + self.text[end:])


def parse(text: str, previous: SourceFile | None = None) -> SourceFile:
    """Parses any text. Chunks of `previous` are reused wherever their text still occurs."""
    return finished(parsing(text, previous))


def parsing(text: str, previous: SourceFile | None = None) -> Steps[SourceFile]:
    if len(text) > MAX_CHARACTERS:
        return _refused(text, _TOO_LONG)
    if len(text) > MAX_LINES and _unparsed(text).line_count > MAX_LINES:
        return _refused(text, _TOO_MANY_LINES)
    reusable = previous.chunks if previous and not previous.is_refused else []
    chunks = []
    try:
        for chunk in _chunks(text, reusable, starts_file=True):
            chunks.append(chunk)
            if chunk.interface:
                yield
        return _assembled(chunks)
    except TooManyTokensError:
        return _refused(text, _TOO_MANY_NODES)


def _assembled(chunks: list[Chunk]) -> SourceFile:
    if sum(map(_node_count, chunks)) > MAX_NODES:
        raise TooManyTokensError
    return SourceFile(chunks or [parse_chunk("")])


def _chunks(text: str, reusable: Sequence[Chunk], *, starts_file: bool) -> Iterator[Chunk]:
    if starts_file and text.startswith(BYTE_ORDER_MARK):
        yield _MARK
        text = text[1:]
    known = {chunk.text: chunk for chunk in reusable if chunk is not _MARK}
    known.setdefault(_BLANK_LINE.text, _BLANK_LINE)
    nodes = 0
    for piece in split(text):
        chunk = known.get(piece)
        if chunk is None:
            chunk = known[piece] = parse_chunk(piece)
        nodes += chunk.node_count
        if nodes > MAX_NODES:
            raise TooManyTokensError
        yield chunk


def _unparsed(text: str) -> Chunk:
    return Chunk(text, [new_token("newline", text, "", len(text))])


_MARK = _unparsed(BYTE_ORDER_MARK)
# The usual gap between two items.
_BLANK_LINE = parse_chunk("\n")


def _refused(text: str, message: str) -> SourceFile:
    chunk = _unparsed(text)
    chunk.diagnostics.append(
        Diagnostic(Error.SourceComplexityExceeded, Span(0, 1), message, "Split it into several modules.")
    )
    return SourceFile([chunk], is_refused=True)


LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_ADD_MODULE_LINE = "Start it with a line such as `module shop.orders`."


def file_diagnostics(file: SourceFile, *, has_module_line: bool) -> Iterator[tuple[int, Diagnostic]]:
    """Yields the syntax errors of each chunk and of the file as a whole, each with its chunk's offset."""
    # Finding the first line indexes all lines, so it is done only if that line may be wrong.
    if not has_module_line or file.start or "\t" in file.chunks[0].text:
        yield from _first_line_errors(file, has_module_line=has_module_line)
    has_direction_error = False
    placed = zip(file.offsets, file.chunks, strict=False)
    for offset, chunk in compress(placed, map(attrgetter("diagnostics"), file.chunks)):
        for diagnostic in chunk.diagnostics:
            is_direction_error = diagnostic.code is Error.SourceTextDirectionInvalid
            if not (is_direction_error and has_direction_error):
                yield offset, diagnostic
            has_direction_error |= is_direction_error


def _first_line_errors(file: SourceFile, *, has_module_line: bool) -> Iterator[tuple[int, Diagnostic]]:
    start = file.start
    first_line = file.line(0)[1][start:]
    at = Span(0, len(first_line))
    # In a file saved with carriage returns alone, the first comment hides the `module` line.
    if not has_module_line and not LONE_CARRIAGE_RETURN.search(file.text):
        message = "This file has no `module` line."
        remedy = MissingPart("module line")
        yield start, Diagnostic(Error.AstError, at, message, _ADD_MODULE_LINE, remedy=remedy)
    if "\t" in first_line and not first_line.strip(" \t"):
        message = "A file cannot start with a blank line that holds a tab."
        yield start, Diagnostic(Error.AstError, at, message, remedy=Rewrite("Remove the blanks", ""))
