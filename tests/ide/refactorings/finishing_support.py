"""Finishes a change that is given as replacements of text, so that no refactoring is involved."""

import pytest

from tests.support import ROOT
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Change, Edit, applied
from touba_core.ide.refactorings.finishing import finished
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.project.disk import file_of
from touba_core.project.workspace import Workspace

APP = "src/app.tb"


def snapshot_of(files):
    workspace = Workspace()
    for name, text in files.items():
        workspace.set_buffer(ROOT / name, file_of(ROOT / name, text))
    return workspace.snapshot


def finished_change(snapshot, *replacements, through=None, imports=(), **options):
    """Each replacement is an old and a new text, after a file's name unless that is `APP`."""
    edits = []
    for *name, old, new in replacements:
        path = ROOT / (name[0] if name else APP)
        text = snapshot.source(path).text
        assert not old or text.count(old) == 1, old
        start = text.index(old) if old else len(text)
        edits.append(Edit(FileSpan(path, start, start + len(old)), new))
    return finished(
        snapshot,
        Change(edits),
        [ROOT],
        through=through and Ref.parse(through),
        imports={ROOT / APP: [Ref.parse(ref) for ref in imports]},
        **options,
    )


def finished_texts(files, *replacements, **options):
    """The text of each file that changes."""
    snapshot = snapshot_of(files)
    change = finished_change(snapshot, *replacements, **options)
    after = applied(snapshot, change)
    return {span.path.relative_to(ROOT).as_posix(): after.source(span.path).text for span, _ in change.edits}


def refusal(files, *replacements, **options):
    with pytest.raises(RefactoringError) as raised:
        finished_texts(files, *replacements, **options)
    return str(raised.value)
