"""`touba secret`."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import pytest
from click.testing import CliRunner

from tests.cli.screen import Screen
from touba_core.cli.main import main
from touba_core.manifest.project_files import SecretsProfile
from touba_core.runner.local_secrets import LocalStore
from touba_core.runtime.secrets import Secrets

STORE = ".touba/state/secrets.local.json"
VALUE = "hunter2-välue"
RECORD = {"source": "touba_store", "name": "KEY", "path": STORE}


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path.resolve() / "my pröject").mkdir()
    return folder


def secret(folder, *arguments, stdin=None):
    with chdir(folder):
        done = CliRunner().invoke(main, ["secret", *arguments], stdin, catch_exceptions=False)
    assert "hunter2" not in done.output
    return done


def stored(root, name=STORE):
    return json.loads((root / name).read_text())["secrets"]


def profile(**records):
    return {"secrets_version": "touba-secrets-v1", "secrets": records}


def test_set_list_check_and_remove(root):
    def facts(*arguments, exit_code=0):
        done = secret(root, *arguments, "--json")
        assert done.exit_code == exit_code
        found = json.loads(done.stdout)
        assert (found["command"], found["root"]) == (f"secret {arguments[0]}", str(root))
        assert found["store_path"] == str(root / STORE)
        return found

    assert facts("list")["handles"] == []
    assert facts("remove", "KEY")["removed"] is False
    assert list(root.iterdir()) == []
    for handle in ("KEY", "A_1"):
        facts("set", handle, "--value", VALUE)
    assert facts("list")["handles"] == secret(root, "list").stdout.split() == ["A_1", "KEY"]
    assert facts("check", "KEY")["present"] is True
    assert facts("remove", "KEY")["removed"] is True
    assert facts("check", "KEY", exit_code=1)["present"] is False
    assert stored(root) == {"A_1": VALUE}
    assert (root / ".touba/state/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("piped", "value"),
    [("é\n", "é"), ("a\r\n", "a"), (" a\n\n", " a\n"), ("a\r", "a\r"), ("\ufeffa\r\nb", "a\r\nb")],
)
def test_a_run_reads_what_was_piped_without_one_last_line_break(root, piped, value):
    assert secret(root, "set", "KEY", "--value-stdin", stdin=piped.encode()).exit_code == 0
    secrets = Secrets(SecretsProfile.model_validate(profile(KEY=RECORD)), root)
    assert secrets.environment(["KEY"]) == {"KEY": value}


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["set", "KEY"], VALUE, "exactly one"),
        (["set", "KEY", "--value", VALUE, "--value-stdin"], VALUE, "exactly one"),
        (["set", "KEY", VALUE], None, "too many arguments"),
        (["set", "KEY", f"-----BEGIN {VALUE}"], None, "too many arguments"),
        (["set", f"KEY={VALUE}", "--value", "x"], None, "A handle is"),
        ([VALUE], None, "must be `set`"),
        ([f"--{VALUE}"], None, "must be `set`"),
        (["--", f"-----BEGIN {VALUE}"], None, "must be `set`"),
        (["set", "KEY", "--value", "x", VALUE, f"--{VALUE}"], None, "too many arguments"),
        (["set", VALUE], None, "A handle is"),
        (["list", VALUE], None, "too many arguments"),
        (["check", VALUE], None, "A handle is"),
        (["remove", VALUE], None, "A handle is"),
        (["set", "KEY", "--value-stdin"], "\n", "empty"),
        (["set", "KEY", "--value-stdin"], "hunter2\0", "NUL"),
        (["set", "KEY", "--value-stdin"], b"hunter2\xff", "UTF-8"),
        pytest.param(["set", "KEY", "--value-stdin"], "x" * 200_000, "128 KiB", id="too-long"),
    ],
)
def test_a_mistake_is_refused_without_being_quoted(root, arguments, stdin, words):
    done = secret(root, *arguments, stdin=stdin)
    assert (done.exit_code, done.stderr[:7], list(root.iterdir())) == (2, "touba: ", [])
    assert words in done.stderr


@pytest.mark.parametrize(
    "text",
    ["KEY=hunter2", "[]", '{"store_version": "touba-secret-store-local-v1", "secrets": {"A": ["hunter2"]}}'],
)
def test_a_malformed_store_is_left_as_it_is(root, text):
    (path := root / "store.json").write_text(text)
    for arguments in (["list"], ["check", "A"], ["remove", "A"], ["set", "A", "--value", "x"]):
        assert secret(root, *arguments, "--store", path.name).exit_code == 2
    assert (list(root.iterdir()), path.read_text()) == ([path], text)


def test_the_store_is_private_before_it_gets_its_name(root, monkeypatch):
    secret(root, "set", "KEY", "--value", "old")
    (root / STORE).chmod(0o644)
    modes, replace = [], os.replace

    def watched(draft, target):
        modes.append(stat.S_IMODE(os.stat(draft).st_mode))
        assert stored(root) == {"KEY": "old"}
        replace(draft, target)

    monkeypatch.setattr(os, "replace", watched)
    secret(root, "set", "KEY", "--value", VALUE)
    assert modes == [stat.S_IMODE((root / STORE).stat().st_mode)] == [0o600]


def test_changes_at_the_same_time_are_all_kept(root):
    handles = [f"KEY_{number}" for number in range(8)]
    with ThreadPoolExecutor(len(handles)) as pool:
        list(pool.map(lambda handle: LocalStore(root).set(handle, handle), handles))
    assert stored(root) == {handle: handle for handle in handles}


@pytest.mark.parametrize("link", [".touba", ".touba/state", STORE])
def test_no_value_is_written_through_a_link_out_of_the_project(root, link):
    (outside := root.parent / "outside").mkdir()
    (root / link).parent.mkdir(parents=True, exist_ok=True)
    (root / link).symlink_to(outside / "store.json" if link == STORE else outside)
    done = secret(root, "set", "KEY", "--value", VALUE)
    assert (done.exit_code, list(outside.iterdir())) == (2, [])
    assert "through a link" in done.stderr
    secret(root, "set", "KEY", "--value", VALUE, "--store", str(outside / "store.json"))
    assert stored(outside, "store.json") == {"KEY": VALUE}


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ({"KEY": RECORD}, None),
        ({}, "`touba bind`"),
        ({"KEY": {"source": "env", "name": "KEY"}}, f"Change its entry to {json.dumps(RECORD)}"),
        ({"KEY": RECORD | {"status": "revoked"}}, "`revoked`"),
        ({"KEY": RECORD | {"expires_at": "2020-01-01T00:00:00Z"}}, "`expires_at`"),
        ({"KEY": {"source": "vault"}}, "cannot read it yet"),
    ],
)
def test_set_says_what_keeps_a_run_from_reading_the_value(root, records, words):
    (root / "touba.project.json").write_text("{}")
    (root / "touba.secrets.dev.json").write_text(json.dumps(profile(**records)))
    (root / "src").mkdir()
    done = secret(root / "src", "set", "KEY", "--value", VALUE)
    assert (done.exit_code, stored(root)) == (0, {"KEY": VALUE})
    assert words in done.stderr if words else done.stderr == ""


def test_a_terminal_asks_for_the_value_and_does_not_show_it(root):
    with Screen(root, "secret", "set", "KEY") as screen:
        screen.wait_for("(not shown): ")
        screen.type(f"{VALUE}\n")
        assert screen.exit_code() == 0
    assert "hunter2" not in screen.text
    assert "is not a project yet" in screen.text
    assert stored(root) == {"KEY": VALUE}
