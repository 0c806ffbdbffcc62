"""Chooses the refactoring with a given title, and compares the text that results.

One `$0` in a fixture is the cursor, and two are the ends of a selection.
"""

from textwrap import dedent
from typing import NamedTuple

import pytest

from tests.ide.quick_fixes.support import faults
from tests.support import ROOT, Project, files_of
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.refactorings.offers import refactorings_at
from touba_core.ide.refactorings.refactoring import RefactoringError, Result
from touba_core.project.disk import file_of
from touba_core.project.snapshot import Snapshot
from touba_core.project.workspace import Workspace
from touba_core.syntax.formatter.format import format_file


class Refactored(NamedTuple):
    before: Snapshot
    after: Snapshot
    result: Result

    def text(self, name="src/app.tb"):
        return self.after.source(ROOT / name).text


def selected(fixture, *, as_on_windows=False):
    """The fixture's project, held in buffers, and its selection."""
    workspace, selection, files = Workspace(), None, files_of(fixture)
    for name, text in files.items():
        path = ROOT / name
        if path.suffix == ".tb":
            text = text.rstrip() + "\n"
            text = "\ufeff" + text.replace("\n", "\r\n") if as_on_windows else text
        if "$0" in text:
            end = text.rindex("$0") - len("$0") * (text.count("$0") - 1)
            selection = FileSpan(path, text.index("$0"), end)
        workspace.set_buffer(path, file_of(path, text.replace("$0", "")))
    assert selection, "The fixture has no $0."
    return Project(workspace, ROOT / next(iter(files)), None), selection


def offered(fixture, kind="refactor", *, searches=True):
    loaded, selection = selected(fixture)
    return refactorings_at(
        loaded.snapshot, selection, lambda other: other.startswith(kind), [ROOT], searches=searches
    )


def titles(fixture, kind="refactor"):
    """The disabled ones start with `!`."""
    return ["!" * bool(found.disabled) + found.title for found in offered(fixture, kind)]


def refactored(fixture, title, *, as_on_windows=False):
    """Applies a refactoring. It must add no error to any file, and leave formatted files formatted."""
    loaded, selection = selected(fixture, as_on_windows=as_on_windows)
    before = loaded.snapshot
    chosen = _titled(refactorings_at(before, selection, lambda _: True, [ROOT], searches=True), title)
    assert chosen.disabled is None, chosen.disabled
    result = chosen.build()
    after = applied(before, result.change)
    for path, file in after.files.buffers.items():
        if path.suffix == ".tb":
            old = before.files.buffers.get(path)
            added = faults(after, path) - faults(before, path if old else selection.path)
            assert not added, f"{list(added)} in\n{file.text}"
            if old is None or not format_file(old).changes:
                assert not format_file(file).changes, f"Not formatted:\n{file.text}"
    return Refactored(before, after, result)


def check_refactoring(fixture, title, expected):
    """`expected` is a fixture of every file that changes or is created, whole. The others must stay.

    A `$0` in it marks the name that the editor is left renaming. The same must hold with CRLF and a byte
    order mark. Returns the outcome, for more checks.
    """
    wanted = {name: text.rstrip() for name, text in files_of(dedent(expected)).items()}
    for as_on_windows in (True, False):
        outcome = refactored(fixture, title, as_on_windows=as_on_windows)
        found, new_name = {}, outcome.result.new_name
        for path, file in outcome.after.files.buffers.items():
            text, old = file.text, outcome.before.files.buffers.get(path)
            if old and old.text == text:
                continue
            if as_on_windows and old and path.suffix == ".tb":
                assert "\n" not in text.replace("\r\n", ""), f"Mixed line breaks: {text!r}"
            if new_name and new_name.path == path and "$0" in expected:
                text = f"{text[: new_name.offset]}$0{text[new_name.offset :]}"
            found[path.relative_to(ROOT).as_posix()] = (
                text.removeprefix("\ufeff").replace("\r\n", "\n").rstrip()
            )
        assert found == wanted, "".join(f"\n# file: {name}\n{text}\n" for name, text in found.items())
    return outcome


def check_disabled(fixture, title, reason):
    """It is offered as disabled, with a reason that contains this text."""
    found = _titled(offered(fixture), title).disabled
    assert reason in (found or ""), found or "It is not disabled."


def check_refused(fixture, title, reason):
    """With no search it is offered, but refused once it is chosen, with a reason that contains this text."""
    chosen = _titled(offered(fixture, searches=False), title)
    assert chosen.disabled is None, chosen.disabled
    with pytest.raises(RefactoringError) as refusal:
        chosen.build()
    assert reason in str(refusal.value), refusal.value


def _titled(refactorings, title):
    found = [one for one in refactorings if one.title == title]
    assert len(found) == 1, [one.title for one in refactorings]
    return found[0]
