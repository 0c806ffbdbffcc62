"""The parser's bookkeeping: the cursor, spacing, blocks and recovery. The grammar is in `grammar/`.

Nothing here raises. When a line cannot be read, the cursor jumps to its end, and whatever the
production still asks for comes back as a missing token. The node keeps what was read before the fault.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field

from touba_core.base.codes import Code, Error
from touba_core.base.diagnostic import Diagnostic, Remedy, Rewrite, respelt
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.spans import Span, Spanned
from touba_core.base.spelling import nearest
from touba_core.syntax import error_messages
from touba_core.syntax.common_mistakes import help_at
from touba_core.syntax.foreign_syntax import foreign_syntax_fix, pascal_case, snake_case
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.limits import MAX_INDENTATION_LEVELS
from touba_core.syntax.tokens import Line, Token, new_token

ANY_CLAUSE = "*"

# How far to look for the line that closes a bracket left open.
_MAX_WRAPPED_LINES = 50
_BRACKET_BALANCE = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@light_dataclass(slots=True)
class Damage:
    """The parts of a chunk that its syntax errors make uncertain. The checker reports nothing about them."""

    lines: set[Span] = field(default_factory=set)
    # The words on those lines, in lower case: any of them may have been declared or used there.
    words: set[str] = field(default_factory=set)
    # Those of them on the first line, which may have been meant to declare or import a name.
    header_words: set[str] = field(default_factory=set)
    # The keywords of the declaration's clauses that hold, or may have been, such a line.
    clauses: set[str] = field(default_factory=set)
    # Which statement belongs to which block is a guess, so control flow is one too.
    layout: bool = False


# Shared, because its empty sets would be a sixth of the memory of a checked project.
UNDAMAGED = Damage()


class Parser:
    # The state of the current line, which `_start_line` resets.
    line: Line
    upcoming: Line | None
    token: Token
    failed: bool
    _tokens: list[Token]
    _index: int
    _line_has_error: bool
    _looked_for_wrapping: bool
    _indentation_error: Diagnostic | None

    def __init__(self, lines: list[Line]) -> None:
        self._lines = lines
        self._line_count = len(lines)
        self._next_line = 0
        self._level = 0
        self._reported_steps: tuple[int | None, ...] = ()
        self._follows_misplaced_line = False
        self._forget_line_errors()
        self._was_too_deep = False
        self._had_too_many_levels = False
        self.diagnostics: list[Diagnostic] = []
        self.damage_so_far = UNDAMAGED
        self._clause = ""
        self.depth = 1
        self.nodes = 0
        self.end = 0
        self._start_line()
        if self.line.indent:
            self._report_indentation(0, "A declaration starts at the left margin.")

    @property
    def damage(self) -> Damage:
        """The record of damage, to add to."""
        if self.damage_so_far is UNDAMAGED:
            self.damage_so_far = Damage()
        return self.damage_so_far

    # Tokens. Most pass through `keyword` or `name`, so those two move the cursor without calling `bump`.

    def bump(self) -> Token:
        token = self.token
        if token.kind != "newline":
            self._index += 1
            self.token = self._tokens[self._index]
            self.end = token.end
        return token

    def peek(self) -> Token:
        return self.token if self.token.kind == "newline" else self._tokens[self._index + 1]

    def keyword(self) -> Token:
        """Takes the current token, which must be a word, as a keyword."""
        token = self.token
        token.kind = "keyword"
        self._index += 1
        self.token = self._tokens[self._index]
        self.end = token.end
        return token

    def spaced_keyword(self, *words: str) -> Token:
        token = self.token
        if token.text not in words:
            meant = nearest(token.text, words) if token.kind in ("lower", "upper") else None
            return self.expected(error_messages.one_of(words), remedy=respelt(meant))
        if not token.prefix:
            self.space()
        return self.keyword()

    def symbol(self, text: str) -> Token:
        return self.bump() if self.token.text == text else self.expected(f"`{text}`")

    def name(self, kind: str, what: str) -> Token:
        token = self.token
        if token.kind == kind:
            self._index += 1
            self.token = self._tokens[self._index]
            self.end = token.end
            return token
        advice = error_messages.case_advice(token, kind)
        meant = (pascal_case if kind == "upper" else snake_case)(token.text) if advice else None
        return self.expected(what, advice, respelt(meant))

    def spaced_name(self, kind: str, what: str) -> Token:
        if not self.token.prefix and self.token.kind == kind:
            self.space()
        return self.name(kind, what)

    def comma_separated(self) -> Iterator[None]:
        """Yields before each element of a list that has at least one."""
        yield
        while self.token.text == ",":
            self.touch("before `,`")
            comma = self.bump()
            if self.token.kind == "newline" or self.token.text in ("]", "}", ")"):
                # At the end of a line, the list may go on below.
                remedy = Rewrite("Remove the comma", "", is_guess=self.token.kind == "newline")
                help = error_messages.after_comma(self.token)
                self.fail(comma, "Nothing follows this comma.", help, remedy=remedy)
                return
            yield

    # Spacing. These mistakes leave the meaning clear, so parsing of the line continues.

    def space(self) -> None:
        token = self.token
        if not token.prefix and token.kind not in ("newline", "error"):
            remedy = Rewrite("Add a space", " ", Span(token.start, token.start))
            self.report(token, f"A space is needed before {error_messages.describe(token)}.", remedy=remedy)

    def touch(self, where: str) -> None:
        token = self.token
        if token.prefix and token.kind != "newline":
            blanks = Span(token.start - len(token.prefix), token.start)
            self.report(blanks, f"No space is allowed {where}.", remedy=Rewrite("Remove the space", ""))

    # Errors

    def report(
        self,
        at: Spanned,
        message: str,
        help: str | None = None,
        code: Code = Error.AstError,
        remedy: Remedy | None = None,
    ) -> None:
        """Reports a syntax error, unless the line has one: a second is usually caused by the first."""
        is_follow_on = self._line_has_error or (code is Error.SourceComplexityExceeded and self._was_too_deep)
        self._line_has_error = True
        if not is_follow_on:
            self._was_too_deep |= code is Error.SourceComplexityExceeded
            self.diagnostics.append(Diagnostic(code, Span.of(at), message, help, remedy=remedy))

    def fail(
        self,
        at: Spanned,
        message: str,
        help: str | None = None,
        code: Code = Error.AstError,
        remedy: Remedy | None = None,
    ) -> None:
        """Reports a syntax error, and skips the rest of the line."""
        self.report(at, message, help, code, remedy)
        self.doubt_line()
        self.failed = True
        self._index = len(self.line.tokens) - 1
        self.token = self.line.tokens[-1]

    def expected(self, what: str, help: str | None = None, remedy: Remedy | None = None) -> Token:
        found = self.token
        if not self.failed:
            previous = self.line.tokens[max(self._index - 1, 0)]
            at = previous if found.kind == "newline" else found
            help, remedy = (
                help or help_at(self.line, self._index) or error_messages.advice(found, previous),
                remedy or foreign_syntax_fix(self.line, self._index),
            )
            self.fail(at, error_messages.expected(what, found, previous), help, remedy=remedy)
        return new_token("missing", "", "", self.end)

    def reject_line(
        self, message: str, help: str | None, remedy: Remedy | None, *, is_misplaced: bool
    ) -> None:
        """Reports a line that this block cannot hold. Consecutive misplaced lines get one error."""
        if not (is_misplaced and self._follows_misplaced_line):
            if self._indentation_error is not None:
                self.diagnostics.remove(self._indentation_error)
            self._line_has_error = False
            self.report(self.token, message, help, remedy=remedy)
        self._line_has_error = True
        self._follows_misplaced_line = is_misplaced
        self.damage.layout = True
        self.fail(self.token, message)
        self.end = self.line.tokens[-2].end

    def excuse_line(self) -> None:
        """Suppresses the error if this line is misplaced, because an earlier error explains it."""
        self._follows_misplaced_line = True

    def doubt_line(self, line: Line | None = None) -> None:
        tokens = (line or self.line).tokens
        span = Span(tokens[0].start, tokens[-1].start)
        if span not in self.damage.lines:
            self.damage.lines.add(span)
            words = {token.text.lower() for token in tokens if token.text.isidentifier()}
            self.damage.words |= words
            if not self._level:
                self.damage.header_words |= words
        if self._level:
            self.damage.clauses.add(self._clause)

    # Lines and blocks

    def block(self, needs: str | None = None, *, extra_depth: int = 0) -> Iterator[None]:
        """Yields at the start of each line of the block under the current line.

        `needs` names the content in the error for an empty block. Without it, the block is optional.
        """
        parent = self.line
        self.end_line()
        # A declaration owns the whole chunk, even a line that lost its indentation.
        floor = parent.width if self._level else -1
        first = self.upcoming
        if first is None or first.width <= floor:
            if needs:
                self._report_empty_block(needs)
            return
        if self._level == MAX_INDENTATION_LEVELS:
            # Each branch of an `if` or a `match` at this level is too deep for the same reason.
            self._line_has_error |= self._had_too_many_levels
            self._had_too_many_levels = True
            self.fail(parent.tokens[0], f"Blocks nest {MAX_INDENTATION_LEVELS} levels deep at most.")
            self.skip_block()
            return
        parent_expected_width = self._level * INDENT_WIDTH
        self._level += 1
        width = parent_expected_width + INDENT_WIDTH
        indent = " " * width
        self.depth += 1 + extra_depth
        self.nodes += extra_depth
        while (line := self.upcoming) and line.width > floor:
            if line.width == parent_expected_width and 0 < line.width < first.width:
                break
            if self.failed and self.line is not parent and line.width > self.line.width > 0:
                self._skip_line()
                continue
            self._start_line()
            if self._level == 1:
                self._clause = self.token.text
            if line.indent != indent or line.width != width:
                self._check_indentation(parent)
            yield
            if self.failed or self.token.kind != "newline":
                self.end_line()
        self._level -= 1
        self.depth -= 1 + extra_depth

    def continues_with(self, head: Line, *words: str) -> bool:
        """Moves to the next line if it starts with one of `words` and stands level with `head`."""
        line = self.upcoming
        if line is None or line.tokens[0].text not in words:
            return False
        if abs(line.width - head.width) >= INDENT_WIDTH:
            return False
        self._start_line()
        if line.indent != head.indent and line.indent != " " * (self._level * INDENT_WIDTH):
            self._report_indentation(None, f"This line must be indented by {head.width} spaces.")
        return True

    def end_line(self) -> None:
        if self.token.kind != "newline":
            self.expected("the end of the line")
        if self.failed and not self._looked_for_wrapping:
            self._looked_for_wrapping = True
            self._skip_wrapped_lines()

    def skip_block(self) -> None:
        width = max(self.line.width, self._level * INDENT_WIDTH) if self._level else -1
        while (line := self.upcoming) and line.width > width:
            self._skip_line()

    def _start_line(self) -> None:
        index = self._next_line
        if self._follows_misplaced_line and not self.failed:
            self._follows_misplaced_line = False
        if self._line_has_error:
            self._forget_line_errors()
        self.line = line = self._lines[index]
        self._tokens = line.tokens
        self.token = line.tokens[0]
        self._index = 0
        self.nodes += 1
        self._next_line = index = index + 1
        self.upcoming = self._lines[index] if index < self._line_count else None

    def _forget_line_errors(self) -> None:
        self.failed = self._line_has_error = self._looked_for_wrapping = False
        self._indentation_error = None

    def _skip_line(self) -> None:
        line = self._lines[self._next_line]
        self._next_line = index = self._next_line + 1
        self.upcoming = self._lines[index] if index < self._line_count else None
        self.doubt_line(line)
        self.damage.layout = True
        self.end = line.tokens[-2].end

    def _skip_wrapped_lines(self) -> None:
        """Skips the rest of an expression that its author spread over several lines."""
        open_brackets = _bracket_balance(self.line)
        if open_brackets <= 0:
            return
        following = self._lines[self._next_line : self._next_line + _MAX_WRAPPED_LINES]
        for count, line in enumerate(following, 1):
            open_brackets += _bracket_balance(line)
            if open_brackets <= 0:
                for _ in range(count):
                    self._skip_line()
                return

    def _report_empty_block(self, needs: str) -> None:
        tokens = self.line.tokens
        self.fail(Span(tokens[0].start, tokens[-2].end), f"This line needs {needs} indented under it.")
        self.damage.layout = True
        self._follows_misplaced_line = True
        if not self._level:
            self.damage.clauses.add(ANY_CLAUSE)

    def _check_indentation(self, parent: Line) -> None:
        line = self.line
        width = len(line.indent)
        expected_width = self._level * INDENT_WIDTH
        if "\t" in line.indent:
            self._report_indentation(None, "Indentation is made of spaces, four to a level, never of tabs.")
        elif width != line.width or width not in (expected_width, parent.width + INDENT_WIDTH):
            message = f"This line is indented by {width} spaces, but its block by {expected_width}."
            self._report_indentation(width - parent.width, message)

    def _report_indentation(self, step: int | None, message: str) -> None:
        """Reports each wrong indentation style, such as two spaces or tabs, once for a declaration."""
        if step not in self._reported_steps:
            self._reported_steps += (step,)
            self.report(self.token, message)
            self._indentation_error = self.diagnostics[-1]
        self._line_has_error = True
        self.damage.layout = True
        self.doubt_line()


def _bracket_balance(line: Line) -> int:
    return sum(_BRACKET_BALANCE.get(token.text, 0) for token in line.tokens if token.kind == "symbol")
