"""No output flag overwrites a file that a run depends on."""

import json
import os

import pytest

from tests.cli.shop import BUY, PAY

FLAGS = ("--trace-out", "--human-checkpoint-out")
JOURNAL = ".touba/state/runs/held.sqlite"


def assert_kept(shop, name, *command):
    path = shop.folder / name
    before = path.read_bytes() if path.exists() else None
    done = shop.touba(*command)
    assert (path.read_bytes() if path.exists() else None) == before
    assert done.returncode == 2
    return done.stderr


def keep_the_key_in(shop, name):
    (shop.folder / ".env").rename(shop.folder / name)
    shop.profile["KEY"]["path"] = name
    shop.save()


@pytest.mark.parametrize("flag", [*FLAGS, "--effect-journal"])
def test_the_journal_of_a_paused_run(shop, flag):
    shop.touba("run", *BUY, "--run-id", "held")
    (shop.folder / "link.json").symlink_to(JOURNAL)
    for name in (JOURNAL, "link.json", f"{JOURNAL}-journal", ".touba/state/runs/held.lock"):
        assert "would overwrite" in assert_kept(shop, name, "resume", "held", flag, name)
    new = ".touba/state/runs/new.sqlite"
    assert_kept(shop, new, "run", *PAY, "--run-id", "new", flag, new)
    assert shop.reason("resume", "held", *shop.decision()) == (0, "completed")


def test_a_ledger(shop):
    shop.touba("run", *PAY, "--effect-journal", "effects")
    assert "a database" in assert_kept(shop, "effects", "run", *PAY, "--trace-out", "effects")
    assert_kept(shop, ".touba/triggers.sqlite", "run", *PAY, "--trace-out", ".touba/triggers.sqlite")
    assert shop.reason("run", *PAY, "--effect-journal", "effects") == (0, "completed")


def test_a_dotenv_file_of_another_tool(shop):
    (shop.folder / "keys").write_text('PEM="first line\nsecond line"\n')
    assert "a file of secrets" in assert_kept(shop, "keys", "run", *PAY, "--trace-out", "keys")


@pytest.mark.parametrize("flag", FLAGS)
def test_the_dotenv_file_under_any_name(shop, flag):
    keep_the_key_in(shop, "credentials")
    (shop.folder / "soft").symlink_to("credentials")
    os.link(shop.folder / "credentials", shop.folder / "hard")
    for name in ("credentials", "soft", "hard"):
        assert "a file of secrets" in assert_kept(shop, name, "run", *PAY, flag, name)
    # A refusal has a trace too.
    assert_kept(shop, "credentials", "run", *PAY, flag, "credentials", "--no-such-flag")
    assert shop.started == []


def test_files_that_only_the_profile_or_the_manifest_tells_apart(shop):
    shop.profile["SPARE"] = {"source": "dotenv", "name": "SPARE", "path": "not-yet"}
    shop.binding("Pay")["handler"]["args"].append("rates.csv")
    shop.save()
    (shop.folder / "rates.csv").write_text("tea,250\n")
    assert "touba.secrets.dev.json names" in assert_kept(
        shop, "not-yet", "run", *PAY, "--trace-out", "not-yet"
    )
    assert "`tool:app/Pay`" in assert_kept(shop, "rates.csv", "run", *PAY, "--trace-out", "rates.csv")


@pytest.mark.parametrize(
    "command",
    [
        ("inspect", "app.air.json", "--report-out", "out.air.json"),
        ("test", "a.scenario.json", "--junit", "out.air.json"),
        ("compile", "src/app.tb", "--out", "out.air.json"),
        ("schema", "air", "--out-dir", "."),
    ],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize("name", [JOURNAL, "credentials"])
def test_the_other_commands(shop, command, name):
    keep_the_key_in(shop, "credentials")
    shop.touba("run", *BUY, "--run-id", "held")
    shop.write("a.scenario.json", {"scenario_version": "touba-scenario-v1"})
    for link in ("out.air.json", "air.schema.json"):
        (shop.folder / link).symlink_to(name)
    assert "would overwrite" in assert_kept(shop, name, *command)


def test_a_checkpoint_and_the_package_interfaces(shop):
    shop.touba("run", *BUY, "--human-checkpoint-out", "pause.json")
    assert "a checkpoint" in assert_kept(shop, "pause.json", "run", *PAY, "--trace-out", "pause.json")
    shop.write("packages.json", [])
    flags = ("--package-interfaces", "packages.json", "--trace-out", "packages.json")
    assert_kept(shop, "packages.json", "run", *PAY, *flags)


def test_an_earlier_output_is_replaced(shop):
    for _ in range(2):
        assert shop.touba("compile", "src/app.tb", "--out", "app.air.json").returncode == 0
        assert shop.touba("schema", "--out-dir", "schemas").returncode == 0
        code, result = shop.result("run", *BUY, "--trace-out", "t.json", "--human-checkpoint-out", "c.json")
        assert (code, shop.read("t.json")) == (3, result["trace"])
        assert json.loads((shop.folder / "c.json").read_text())["run_id"] == result["trace"]["run"]["run_id"]


def test_a_resume_keeps_the_files_that_only_its_journal_names(shop):
    keep_the_key_in(shop, "credentials")
    shop.touba("run", *BUY, "--run-id", "held", "--effect-journal", "effects")
    (shop.folder / "credentials").write_text("# The key is being replaced.\n")
    for name in ("credentials", "effects"):
        assert "would overwrite" in assert_kept(shop, name, "resume", "held", "--trace-out", name)


def test_a_command_line_that_does_not_parse_keeps_the_files_that_it_names(shop):
    shop.write("answers.json", {})
    flags = ("--answers", "answers.json", "--trace-out", "answers.json", "--no-such-flag")
    assert_kept(shop, "answers.json", "run", *PAY, *flags)
