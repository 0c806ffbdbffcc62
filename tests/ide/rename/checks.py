"""How the tests of renaming call it."""

import pytest

from tests.ide.navigation.shop import SHOP, with_cursor
from tests.support import ROOT
from touba_core.ide.edits import applied
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import rename


def changed_lines(snapshot, change):
    """Each line that the change rewrites, as it would be, after the name of its file. Then each move."""
    after, lines = applied(snapshot, change), []
    for path in dict.fromkeys(edit.span.path for edit in change.edits):
        old, new = snapshot.source(path).text, after.source(change.moved.get(path, path)).text
        pairs = zip(old.split("\n"), new.split("\n"), strict=True)
        lines += (f"{path.name}: {now.strip()}" for was, now in pairs if was != now)
    moves = (f"{old.relative_to(ROOT)} -> {new.relative_to(ROOT)}" for old, new in change.moved.items())
    return [*lines, *moves]


def renamed(marked, name, fixture=SHOP, within=None):
    loaded = with_cursor(marked, fixture, within)
    return changed_lines(loaded.snapshot, rename(loaded.snapshot, loaded.cursor, name))


def refusal(marked, name, fixture=SHOP, within=None):
    with pytest.raises(RenameError) as refused:
        renamed(marked, name, fixture, within)
    return str(refused.value)
