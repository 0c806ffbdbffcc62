"""Applies the action with a given title at the cursor, and compares the text that results."""

from collections import Counter
from difflib import SequenceMatcher
from textwrap import dedent

from tests.support import ROOT, files_of, project
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.quick_fixes.code_actions import source_actions
from touba_core.syntax.source_file import parse


def actions_at(loaded, kind="quickfix", length=0):
    path, offset = loaded.cursor or (loaded.entry, 0)
    return source_actions(
        loaded.snapshot, FileSpan(path, offset, offset + length), lambda other: other == kind
    )


def titles(fixture, kind="quickfix"):
    """The preferred ones start with a star."""
    return ["*" * action.is_preferred + action.title for action in actions_at(project(fixture), kind)]


def faults(snapshot, path, *, advice=False):
    reports = [*snapshot.program(path).errors, *(snapshot.advice(path) if advice else ())]
    return Counter((report.code, report.message) for report in reports)


def check_fix(fixture, title, changes, *, kind="quickfix", selected="", uncovers=()):
    """The action removes its diagnostic, and adds no error but those that it `uncovers`.

    `changes` marks lines with `-` and `+`, and shows the line above each insertion.
    The same must hold with CRLF, with a byte order mark and with no last line break.
    """
    for is_windows in (False, True):
        loaded = _as_on_windows(fixture) if is_windows else project(fixture)
        actions = {"*" * a.is_preferred + a.title: a for a in actions_at(loaded, kind, len(selected))}
        assert title in actions, list(actions)
        action, before = actions[title], loaded.snapshot
        after = applied(before, action.change)
        added = faults(after, loaded.entry) - faults(before, loaded.entry)
        assert [code for code, _ in added] == list(uncovers), added
        if action.fixes:
            fault, path = (action.fixes.code, action.fixes.message), action.fixes.span.path
            assert faults(after, path, advice=True)[fault] < faults(before, path, advice=True)[fault]
        found = _difference(before, after, loaded.entry)
        assert found == dedent(changes).strip("\n"), f"\n{found}"
        if is_windows:
            written = (file.text for path, file in after.files.buffers.items() if path.suffix == ".tb")
            assert not any("\n" in text.replace("\r\n", "") for text in written)


def _as_on_windows(fixture):
    loaded = project(fixture)
    for name, body in files_of(fixture).items():
        path, text = ROOT / name, "\ufeff" + body.rstrip().replace("\n", "\r\n")
        # A file of one line needs its break, to show which kind it has.
        text += "" if "\n" in text else "\r\n"
        if path.suffix == ".tb":
            loaded.workspace.set_buffer(path, parse(text.replace("$0", "")))
            loaded.cursor = FileOffset(path, text.index("$0")) if "$0" in text else loaded.cursor
    return loaded


def _difference(before, after, entry):
    shown = []
    for path in sorted(after.files.buffers, key=lambda path: (path != entry, path)):
        old, new = (_lines(snapshot, path) for snapshot in (before, after))
        if old != new and path != entry:
            shown.append(f"in {path.relative_to(ROOT)}")
        for tag, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
            if tag != "equal":
                shown += [f" {line}" for line in old[first - 1 : first] if tag == "insert"]
                shown += [f"-{line}" for line in old[first:last]]
                shown += [f"+{line}" for line in new[new_first:new_last]]
    return "\n".join(line.rstrip() for line in shown)


def _lines(snapshot, path):
    file = snapshot.files.buffers.get(path)
    return file.text.removeprefix("\ufeff").rstrip().splitlines() if file else []
