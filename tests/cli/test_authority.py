import json
from contextlib import chdir

import pytest
from click.testing import CliRunner

from tests.authority.repository import APP, APPROVAL, Repository
from tests.cli.command import touba
from touba_core.cli.main import main


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    return Repository(tmp_path / "le dépôt")


def authority(repository, *arguments):
    with chdir(repository.root):
        return CliRunner().invoke(main, ["authority", *arguments], catch_exceptions=False)


def entries(repository, *arguments):
    return {
        entry["ref"]: entry
        for entry in json.loads(authority(repository, "src", "--json", *arguments).stdout)["entries"]
    }


def test_the_report_is_the_same_with_a_byte_order_mark_and_crlf(repository, snapshot):
    done = touba("authority", "src", cwd=repository.root)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", snapshot)
    repository.app.write_bytes(APP.replace("\n", "\r\n").encode("utf-8-sig"))
    assert authority(repository, "src").stdout == done.stdout
    assert authority(repository, "src", "--against", "HEAD").exit_code == 0


def test_json_takes_the_limit_flags_of_run(repository):
    flags = "--max-loop-iterations=7", "--max-agent-steps=3", "--agent-decision-provider-max-retries=2"
    found = json.loads(authority(repository, "src/app.tb", "--json", *flags).stdout)
    assert list(found) == ["assumes", "entries"]
    assert found["assumes"] == {"max_loop_iterations": 7, "max_agent_steps": 3, "provider_retries": 2}
    for flag, most in (
        ("--max-steps=99", 2),
        ("--max-tool-calls=1", 1),
        ('--run-limits-json={"max_tool_calls":0}', 0),
    ):
        assert entries(repository, flag)["strategy:app/Run"]["worst_case"]["tool_calls"] == most


def test_each_entry_of_a_run_is_told_once_with_its_worst_budget(repository):
    limited = APP.replace("module app", "module other").replace(
        "\nmemory Ledger", "limits run\n    max_tool_calls as 0\nmemory Ledger"
    )
    repository.app.with_name("other.tb").write_bytes(limited.encode())
    for paths in (["src"], ["src/other.tb", "src/app.tb"], ["src/app.tb", "src/other.tb", "src/app.tb"]):
        found = json.loads(authority(repository, *paths, "--json").stdout)["entries"]
        [pay] = (entry for entry in found if entry["ref"] == "tool:bank/Pay")
        assert pay["tools"] == [{"ref": "tool:bank/Pay", "path": ["tool:bank/Pay"], "guarded": False}]
        assert (pay["worst_case"]["tool_calls"], len(found)) == (1, 7)


def test_a_built_manifest_does_not_hide_a_gain_in_the_one_at_the_root(repository):
    built = repository.root / ".touba/build/dev/touba.manifest.json"
    built.parent.mkdir(parents=True)
    (repository.root / ".gitignore").write_text(".touba\n")
    repository.bind()
    built.write_text(repository.manifest.read_text())
    repository.commit()
    assert authority(repository, "src", "--against", "HEAD").exit_code == 0
    repository.bind(grants=["network"])
    done = authority(repository, "src", "--against", "HEAD")
    assert (done.exit_code, "now has a grant for `network`" in done.stdout) == (1, True)


def test_a_manifest_counts_only_when_it_is_named(repository):
    repository.bind(approval_policy={})
    for arguments, is_guarded in (((), False), (("--manifest", "touba.manifest.json"), True)):
        assert entries(repository, *arguments)["strategy:app/Run"]["tools"][0]["guarded"] is is_guarded


def test_a_budget_that_is_too_small_is_a_warning(repository):
    done = authority(repository, "src", "--max-tool-calls=0")
    assert (done.exit_code, done.stderr.count("warning[BudgetTooSmall]")) == (0, 2)
    assert "takes 1 tool call, and `max_tool_calls` in the flags allows 0." in done.stderr


def test_a_widening_is_markdown_and_fails(repository, snapshot):
    repository.bind(grants=["network"])
    repository.commit()
    repository.edit(APPROVAL, "")
    repository.edit("    gives Int\n", "    gives Int\n    requires network\n", "bank.tb")
    repository.bind(grants=["` @all <b>[x](y)\n# z"])
    status = repository.git("status", "--porcelain")
    done = authority(repository, ".", "--against", "HEAD")
    assert (done.exit_code, done.stdout) == (1, snapshot)
    assert repository.git("status", "--porcelain") == status
    found = json.loads(authority(repository, ".", "--against", "HEAD", "--json").stdout)
    assert (found["widened"], {one["kind"] for one in found["changes"]}) == (
        True,
        {"approval", "capability", "grant"},
    )


def test_a_narrowing_and_a_move_pass(repository):
    repository.edit("            Book\n", "            give 0\n")
    repository.app.rename(repository.app.with_name("main.tb"))
    done = authority(repository, "src", "--against", "HEAD")
    assert (done.exit_code, done.stdout.partition("\n")[0]) == (0, "## Authority narrowed since `HEAD`")


def test_a_new_file_gains_all_and_a_deleted_one_loses_all(repository):
    other = repository.app.with_name("other.tb")
    other.write_bytes(APP.replace("module app", "module other").encode())
    done = authority(repository, "src/other.tb", "--against", "HEAD")
    assert (done.exit_code, "is a new entry, and reaches `Pay`" in done.stdout) == (1, True)
    repository.commit()
    other.unlink()
    done = authority(repository, "src", "--against", "HEAD")
    assert (done.exit_code, "no longer an entry. It reached `Pay`" in done.stdout) == (0, True)


def test_a_side_with_no_manifest_is_named(repository):
    def outcome():
        done = authority(repository, "src", "--against", "HEAD")
        return done.exit_code, done.stdout.split("\n\n")[1].strip()

    assert outcome() == (0, "> There is no manifest on either side, so only the programs are compared.")
    repository.bind()
    assert outcome() == (1, "> `HEAD` has no manifest, so everything that the current one grants is a gain.")
    (repository.root / ".gitignore").write_text("touba.manifest.json\n")
    assert outcome() == (
        0,
        "> `HEAD` has no manifest: git does not track `touba.manifest.json`, so it is not compared.",
    )
    (repository.root / ".gitignore").unlink()
    repository.commit()
    repository.manifest.unlink()
    assert outcome() == (0, "> There is no manifest now, but `HEAD` has `touba.manifest.json`.")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["src", "--against", "nowhere"], "`nowhere` names no commit"),
        (["src", "--against", ""], "names no commit"),
        (["src", "--against=--output=stolen"], "`--output=stolen` names no commit"),
        (["src", "--against", "HEAD:src"], "names no commit"),
        (["missing.tb"], "no such file"),
        (["src", "--manifest", "missing.json"], "No such file"),
        (["src", "--manifest", "src/bank.tb"], "is not JSON"),
        (["src", "--max-agent-steps", "0"], "it must be from 1"),
        (["src", "--run-limits-json", "[]"], "must be a JSON object"),
    ],
)
def test_bad_input_is_refused(repository, arguments, complaint):
    done = authority(repository, *arguments)
    assert (done.exit_code, done.stdout, complaint in done.stderr) == (2, "", True)


def test_either_side_must_compile(repository):
    repository.edit("tool Pay", "tool Paid", "bank.tb")
    assert authority(repository, "src").exit_code == 1
    repository.commit()
    repository.edit("tool Paid", "tool Pay", "bank.tb")
    done = authority(repository, "src", "--against", "HEAD")
    assert (done.exit_code, "`src/app.tb` does not compile at `HEAD`" in done.stderr) == (2, True)


@pytest.mark.parametrize("was_link", [True, False])
def test_a_link_that_leads_to_another_manifest_is_refused(repository, was_link):
    repository.bind(grants=["network"])
    repository.manifest.rename(repository.root / "wide.json")
    repository.bind()
    if was_link:
        repository.manifest.rename(repository.root / "narrow.json")
        repository.manifest.symlink_to("narrow.json")
    repository.commit()
    assert authority(repository, "src", "--against", "HEAD").exit_code == 0
    repository.manifest.unlink()
    repository.manifest.symlink_to("wide.json")
    done = authority(repository, "src", "--against", "HEAD")
    assert (done.exit_code, "links to a different file" in done.stderr) == (2, True)


def test_a_comparison_needs_a_repository(repository):
    (repository.root / ".git").rename(repository.root / ".gone")
    done = authority(repository, "src", "--against", "HEAD")
    assert (done.exit_code, "is in no git repository" in done.stderr) == (2, True)


def test_a_comparison_finds_the_manifest_beside_a_folder_that_is_not_called_src(repository):
    repository.app.parent.rename(repository.root / "source")
    repository.bind()
    repository.commit()
    repository.bind(grants=["network"])
    done = authority(repository, "source", "--against", "HEAD")
    assert (done.exit_code, "now has a grant for `network`" in done.stdout) == (1, True)
