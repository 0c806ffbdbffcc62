"""Changing a file that another program has open. Windows' refusal is imitated; tests/windows has its own."""

import errno
import os

import pytest

from touba_core.base import file_changes
from touba_core.project.atomic_writes import replace_file


def refusal(winerror):
    error = PermissionError(errno.EACCES, "Access is denied")
    error.winerror = winerror
    return error


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(file_changes.time, "sleep", taken.append)
    return taken


def refuse(monkeypatch, name, errors):
    real = getattr(os, name)

    def refusing(*arguments, **options):
        if errors:
            raise errors.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(os, name, refusing)


def test_a_file_is_replaced_and_deleted_once_it_is_closed(tmp_path, monkeypatch, pauses):
    (path := tmp_path / "a.tb").write_text("old")
    refuse(monkeypatch, "replace", [refusal(5), refusal(32)])
    replace_file(path, b"new")
    assert (path.read_text(), len(pauses)) == ("new", 2)
    refuse(monkeypatch, "unlink", [refusal(32)])
    file_changes.delete(path)
    assert (os.listdir(tmp_path), len(pauses)) == ([], 3)


@pytest.mark.parametrize(("winerror", "waits"), [(5, True), (None, False)])
def test_a_lasting_refusal_is_raised_and_leaves_no_draft(tmp_path, monkeypatch, pauses, winerror, waits):
    (path := tmp_path / "a.tb").write_text("old")
    refuse(monkeypatch, "replace", [refusal(winerror)] * 100)
    with pytest.raises(PermissionError):
        replace_file(path, b"new")
    assert (path.read_text(), os.listdir(tmp_path), bool(pauses)) == ("old", ["a.tb"], waits)
