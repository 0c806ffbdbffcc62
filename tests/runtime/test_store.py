"""Which journals stay, which ids are free, and what git sees of them."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.runtime.bench import WRITE
from tests.runtime.test_version_1 import restore
from touba_core.runtime import runs
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.state import store

PROGRAM = """
    tool Read
        gives Text
    tool Pay
        gives Text
    strategy Sign
        do
            human.approve
                with context as 1
                into approval
    trigger Hook
        on request POST "/sign"
        runs strategy Sign
        limits
            max_runs_per_day as 9
            timeout_ms as 60000
    """
EVENT = {"trigger_ref": "trigger:app/Hook", "event_id": "e1", "source_kind": "request"}


@pytest.fixture
def project(bench):
    made = bench(PROGRAM)
    made.binding("Pay")["effect_contract"] = WRITE
    return made


def names(listed):
    return [run.run_id for run in listed]


def fill(project):
    project.run(entry="Pay", run_id="paid")
    project.resume(project.run(entry="Sign", run_id="signed"), "approved")
    project.run(entry="Sign", run_id="waits")
    for name, run_id in (("Pay", "unknown"), ("Read", "failed")):
        project.plan(name, "sys.exit(1)")
        project.run(entry=name, run_id=run_id)
        project.plan(name, "")


def test_only_journals_of_no_consequence_go_unasked(project, monkeypatch):
    monkeypatch.setattr(store, "MAX_DISPOSABLE", 1)
    project.run(entry="Sign", run_id="slow", rehearse=True)
    fill(project)
    for run_id in ("one", "two"):
        project.run(entry="Read", run_id=run_id)
    # It started first, but has only just ended.
    project.resume(project.store.find("rehearsal-slow"), "approved")
    assert names(project.store.runs()) == ["rehearsal-slow", "paid", "signed", "waits", "unknown", "failed"]
    assert project.run(entry="Read", run_id="one").reason == "completed"


def test_pruning_spares_what_is_recent_unfinished_or_unknown_and_the_id_of_a_write_stays_taken(project):
    fill(project)
    assert project.store.prune(datetime.now(UTC) - timedelta(hours=1)) == ([], [])
    removed, kept = project.store.prune(datetime.now(UTC))
    assert (names(removed), names(kept)) == (["paid", "signed", "failed"], ["unknown"])
    assert names(project.store.runs()) == ["waits", "unknown"]
    assert project.run(entry="Pay", run_id="paid").reason == "ArgumentsInvalid"
    assert project.run(entry="Read", run_id="signed").reason == "completed"


def test_a_journal_that_a_process_holds_is_not_pruned(project):
    project.run(entry="Pay", run_id="paid")
    assert not project.store.is_held("paid")
    with project.store.lock("paid"):
        assert project.store.is_held("paid")
        assert project.store.prune(datetime.now(UTC)).removed == []


def test_a_journal_that_windows_will_not_delete_stays_and_the_others_are_pruned(project, monkeypatch):
    for run_id in ("open", "closed"):
        project.run(entry="Pay", run_id=run_id)
    in_use, remove = PermissionError(), store.remove
    in_use.winerror = 32

    def refusing(path):
        if path.stem == "open":
            raise in_use
        remove(path)

    monkeypatch.setattr(store, "remove", refusing)
    assert names(project.store.prune(datetime.now(UTC)).removed) == ["closed"]
    assert names(project.store.runs()) == ["open"]


@pytest.mark.parametrize("script", ["", "PRAGMA journal_mode = WAL"])
def test_the_file_of_a_first_commit_that_never_ended_frees_its_id(project, script):
    project.store.folder.mkdir(parents=True)
    with closing(sqlite3.connect(project.store.journal_path("one"))) as database:
        database.executescript(script)
    assert project.run(entry="Pay", run_id="one").reason == "completed"


@pytest.mark.parametrize(("rehearse", "stored"), [(True, 0), (False, 1)])
def test_only_a_rehearsal_can_go_without_a_journal(project, rehearse, stored):
    asked = runs.Start(json.dumps(project.air), "Sign")
    starting = runs.start(project.store, asked, Options(rehearse=rehearse), Controls(), is_stored=False)
    assert asyncio.run(starting).reason == "human_approval_pending"
    assert len(project.store.runs()) == stored


def test_a_damaged_journal_keeps_its_id(project):
    project.store.folder.mkdir(parents=True)
    project.store.journal_path("one").write_text("This was a journal, and may have held a payment. " * 9)
    assert (project.run(entry="Pay", run_id="one").reason, project.log) == ("ArgumentsInvalid", [])


@pytest.mark.parametrize("ignored", [None, "build"])
def test_git_sees_nothing_that_a_run_stores(project, ignored):
    ignore = project.folder / ".touba/.gitignore"
    if ignored:
        ignore.parent.mkdir()
        ignore.write_text(ignored)
    for event_id in ("e1", "e2"):
        project.run(event=EVENT | {"event_id": event_id})
    subprocess.run(["git", "init", "--quiet"], cwd=project.folder, check=True)
    command = ["git", "ls-files", "--others", "--exclude-standard", ".touba"]
    assert subprocess.check_output(command, cwd=project.folder) == (
        b".touba/.gitignore\n" if ignored else b""
    )
    assert ignore.read_text().split() == [ignored or "/.gitignore", "/triggers.sqlite*"]


LISTING = """
import asyncio, pathlib, sys
from touba_core.runner.hosting.listing import Listing
from touba_core.runtime.state.store import Store

async def main(root):
    print(len(Store(root).runs()), len(Listing(root, print).runs()), "pydantic" in sys.modules)

asyncio.run(main(pathlib.Path.cwd()))
"""


def test_listing_runs_does_not_load_pydantic(project):
    fill(project)
    restore("failed", project.store.journal_path("old"))
    listed = subprocess.check_output([sys.executable, "-c", LISTING], cwd=project.folder, text=True)
    assert listed == "6 4 False\n"


def test_a_marker_left_by_an_earlier_run_does_not_remove_a_journal_with_a_write(project, monkeypatch):
    monkeypatch.setattr(store, "MAX_DISPOSABLE", 1)
    project.run(entry="Pay", run_id="paid")
    marker = project.store.folder / "paid.disposable"
    marker.touch()
    os.utime(marker, (0, 0))
    for run_id in ("one", "two"):
        project.run(entry="Read", run_id=run_id)
    assert not marker.exists()
    assert "paid" in names(project.store.runs())
