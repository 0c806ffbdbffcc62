"""Draws Markdown in a terminal, with nothing cut off and with examples that can be copied."""

from __future__ import annotations

from typing import ClassVar

from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, MarkdownElement, TableElement
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.theme import Theme

_MAX_WIDTH = 120
# The default puts code on black, whatever the terminal's background is.
_THEME = Theme({"markdown.code": "cyan"})


class _Example(CodeBlock):
    """A block of code with no margin and no wrapping, since Touba's indentation and line ends are syntax."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self.text.plain.rstrip("\n").split("\n"):
            yield Segment(line, Style(dim=True) if line.lstrip().startswith("#") else Style(color="cyan"))
            yield Segment.line()


class _Table(TableElement):
    """A table that folds a long word, where the default would replace its end with an ellipsis."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in super().__rich_console__(console, options):
            if isinstance(part, Table):
                for column in part.columns:
                    column.overflow = "fold"
            yield part


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _Example,
        "table_open": _Table,
    }


def draw(markdown: str) -> None:
    console = Console(theme=_THEME)
    console.print(_Markdown(markdown, hyperlinks=False), width=min(console.width, _MAX_WIDTH), crop=False)
