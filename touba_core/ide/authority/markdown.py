"""Rows as Markdown: a report for an editor, and a comment for a pull request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from touba_core.authority.differences import quoted
from touba_core.ide.authority.outline import Row
from touba_core.ide.authority.sources import Place
from touba_core.ide.card import inline

Locate = Callable[[Place], str]


def document(title: str, sections: Iterable[Row], notes: Iterable[str], locate: Locate) -> str:
    blocks = [f"## {title}", *(f"> {inline(note)}" for note in notes)]
    for section in sections:
        blocks += f"### {section.text}", "\n".join(_items(section.rows, "", locate))
    return "\n\n".join(blocks) + "\n"


def comparison_title(changes: Sequence[Row], ref: str) -> str:
    tones = {row.tone for row in changes}
    verb = "widened" if "gain" in tones else "narrowed" if tones else "is unchanged"
    return f"Authority {verb} since {quoted(ref)}"


def comparison_sections(changes: Sequence[Row]) -> list[Row]:
    titles = {"gain": "Gains", "loss": "Losses"}
    groups = {title: [row for row in changes if row.tone == tone] for tone, title in titles.items()}
    return [Row(title, rows=rows) for title, rows in groups.items() if rows]


def _items(rows: Iterable[Row], indent: str, locate: Locate) -> Iterator[str]:
    for row in rows:
        text = f"**{row.text}**" if row.tone == "open" else row.text
        where = row.place and locate(row.place)
        yield f"{indent}- {' · '.join(filter(None, [text, row.note, where]))}"
        yield from _items(row.rows, f"{indent}  ", locate)
