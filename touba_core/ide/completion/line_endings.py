"""Tells whether the word at the end of a line is finished, so that Enter is meant to end the line.

Most editors accept the selected item on Enter. A list must therefore stay away from a line that could be
whole as it is. `vscode-extension/src/completion/lineEndings.ts` applies `LineEndings` while a list is open.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion, LineEndings

# JavaScript reads these patterns too. Labels such as `strategy Settle` have the name at their end.
_CAPITALISED_NAME = r"(?:^|[ .])[A-Z]\w*$"
_MODULE_NAME = r"\w$"
# The words inside a name: `Pay` and `Refund`, `API` and `KEY`, `order` and `id`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
# `in` is a word in most bodies, yet `In` is the start of `Int`.
_SHORTEST_WORD = 3


def line_endings(cursor: Cursor, items: Sequence[Completion]) -> LineEndings | None:
    """None if more code follows the cursor on its line."""
    if not cursor.ends_line or cursor.typed != cursor.word:
        return None
    # An item such as `give ` or `tool Name` writes more on its line, so its label alone ends none.
    whole = [item for item in items if item.text.partition("\n")[0] == item.label]
    pattern = _MODULE_NAME if any(item.kind == "module" for item in items) else _CAPITALISED_NAME
    names = [item.label for item in whole if re.search(pattern, item.label)]
    # Where no offered name can end the line, as after `import tool`, a new one cannot either.
    takes_new_name = names or not any(item.label[0].isupper() for item in items)
    words = {*(item.label for item in whole), *_shorter_names(cursor, names)}
    if cursor.words == ["module"]:
        # This line declares its name, so any is new.
        words.update(name[:end] for name in names for end in range(1, len(name)))
    return LineEndings(cursor.typed, sorted(words), pattern if takes_new_name else None)


def _shorter_names(cursor: Cursor, names: Sequence[str]) -> Iterator[str]:
    """The starts of these names that could be names themselves, which the author has yet to declare.

    They end with a whole word: `Pay` of `PayRefund`, `Order` of `Orders`, and `Pay` of `Payment` in a
    declaration that has the word "pay". `Paym` can only be unfinished.
    """
    item = cursor.around.item
    text = item.chunk.text if item else ""
    if item and cursor.span.start < item.offset + len(text):
        text = text[: cursor.span.start - item.offset] + text[cursor.span.end - item.offset :]
    known = {word.lower() for word in _WORD.findall(" ".join([text, *names]))}
    for name in (name for name in names if name.startswith(cursor.typed)):
        for word in _WORD.finditer(name, name.rfind(" ") + 1):
            yield name[: word.end()]
            for end in range(word.start() + _SHORTEST_WORD, word.end()):
                if name[word.start() : end].lower() in known or name[end : word.end()] == "s":
                    yield name[:end]
