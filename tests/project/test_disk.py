"""Changes that leave a stamp as it was, and where a search stops."""

import pytest

from touba_core.project import disk
from touba_core.project.disk import Disk

A_MOMENT = 1_700_000_000_123_456_789


@pytest.fixture
def clock(monkeypatch):
    """The file system's stands still. Ours tells what the list holds."""
    stamp_of, now = disk._stamp, [A_MOMENT]

    def frozen(path):
        return stamp_of(path)._replace(size=0, modified=A_MOMENT, changed=A_MOMENT)

    monkeypatch.setattr(disk, "_stamp", frozen)
    monkeypatch.setattr(disk.time, "time_ns", lambda: now[0])
    return now


def test_changes_within_one_tick_of_the_file_systems_clock_are_found(tmp_path, clock):
    first, seen = tmp_path / "a.tb", Disk()
    first.write_text("module a")
    assert (seen.walk(tmp_path, ".tb"), seen[first].text) == (([first], True), "module a")
    assert seen.changed_paths() == []
    first.write_text("module b")
    (tmp_path / "b.tb").touch()
    clock[0] += 10**9
    assert seen.changed_paths() == [tmp_path, first]


def test_after_that_tick_a_file_is_not_read_again(tmp_path, clock):
    path, seen = tmp_path / "a.tb", Disk()
    path.write_text("module a")
    assert seen[path].text == "module a"
    clock[0] += 10**9
    assert seen.changed_paths() == []
    # A real clock would give this change another stamp.
    path.write_text("module b")
    assert seen.changed_paths() == []


@pytest.mark.parametrize(
    ("limit", "enough", "excess"),
    [
        ("MAX_FOLDERS", 3, "2 folders"),
        ("MAX_SOURCES", 3, "2 sources"),
        ("MAX_SOURCE_BYTES", 3_000_000, "2 MB of sources"),
    ],
)
def test_a_search_takes_the_nearest_sources_up_to_each_limit(tmp_path, monkeypatch, limit, enough, excess):
    paths = [tmp_path / name for name in ("a.tb", "b/b.tb", "b/c/c.tb")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("#" * 1_000_000)
    monkeypatch.setattr(disk, limit, enough)
    assert (Disk().walk(tmp_path, ".tb"), Disk().excess(tmp_path)) == ((paths, True), None)
    monkeypatch.setattr(disk, limit, enough - 1)
    assert (Disk().walk(tmp_path, ".tb"), Disk().excess(tmp_path)) == ((paths[:2], False), excess)


@pytest.mark.parametrize("stamped", ["", "module b", "\ufeffmodule é\r\n", "module longer.than.it.becomes"])
def test_a_file_is_read_whole_whatever_size_it_had_when_it_was_stamped(tmp_path, stamped):
    path = tmp_path / "a.tb"
    path.write_bytes(stamped.encode())
    entry = Disk()[path]
    path.write_bytes("\ufeffmodule é\r\n".encode())
    assert entry.text == "module é\r\n"
