"""Changes to the files around the sources, and which commit they are compared with."""

import json

import pytest

from tests.review.gate import (
    APP_FILE,
    BANK_FILE,
    FILES,
    MANIFEST,
    PLAN,
    PROJECT,
    RULES,
    SECRETS,
    SOURCES,
    TRANSFER,
    Club,
    told,
)
from touba_core.base import processes
from touba_core.compiler.linker import program_text
from touba_core.project.workspace import Workspace

RESOURCES, FRAGMENT, PACKAGE = "config/resources.json", "config/part.json", "touba.package.json"
MORE = {
    RESOURCES: {
        "resource_bindings_schema_version": "touba-resource-bindings-v1",
        "resources": {
            "memory:club.bank/Ledger": {
                "kind": "memory_backend",
                "provider": "sql",
                "grants": ["memory.read"],
            }
        },
    },
    FRAGMENT: {
        "fragment_schema_version": "touba-binding-fragment-v1",
        "bindings": {TRANSFER: {"approval_policy": {"role": "auditor"}}},
    },
    PACKAGE: {"name": "club", "version": "1.0.0", "exports": {"tools": ["tool:club.bank/Find"]}},
    "manifests/prod.json": FILES[MANIFEST],
    "decide.py": "def decide(request):\n    return {}\n",
    "sign.py": "def attest_human_approval(asked):\n    return {}\n",
    "notes.py": "ANSWER = 1\n",
}
ENTRY = {key: FILES[PLAN][key] for key in ("entry_ref", "air")}
TIMEOUT = '"timeout_ms": 5000'


@pytest.fixture
def club(tmp_path):
    return Club(tmp_path / "le club", FILES | MORE)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        (PLAN, "90", "91", "+ raises max_steps from 90 to 91"),
        (PLAN, "90", "89", "- lowers max_steps from 90 to 89"),
        (PLAN, "app.air", "other.air", "+ runs Repay from a different air file"),
        (PLAN, '"air"', '"sandbox": false, "air"', "+ now has sandbox"),
        (PLAN, '"air"', '"secrets_profile": "../x.json", "air"', "+ now has secrets_profile"),
        (
            PLAN,
            '"air"',
            '"resource_bindings": [{"path": "r.json"}], "air"',
            "+ has different resource_bindings",
        ),
        (PLAN, "touba.manifest", "manifests/prod", "= now uses the manifest manifests/prod.json"),
        (PLAN, "touba.manifest", "nowhere", "+ has a different manifest, and git has no file to compare"),
        (PLAN, '"air"', '"air', "+ cannot be used"),
        (
            PROJECT,
            '"entry": "strategy:club.app/Repay"',
            '"entrypoints": []',
            "+ no longer says at which entries",
        ),
        (
            PROJECT,
            '"entry"',
            '"run_profiles": {"prod": {}}, "entry"',
            "+ has a different require_supply_chain_lock",
        ),
        (PROJECT, '"entry"', '"configuration": {"tool_policies": {}}, "entry"', "+ now has configuration"),
        (PROJECT, '"python"', '"py"', "= has a different language"),
        (PROJECT, '"python"', '"cobol"', "+ cannot be used"),
        (SECRETS, '"revoked"', '"active"', "+ no longer revokes the secret OLD"),
        (SECRETS, '"BANK_KEY"', '"BANK_KEY", "status": "revoked"', "- now revokes the secret KEY"),
        (SECRETS, "BANK_KEY", "hunter2", "+ has a different name for KEY"),
        (SECRETS, "2031", "2032", "+ lets the secret KEY expire later"),
        (SECRETS, "2031", "2030", "- lets the secret KEY expire sooner"),
        (
            SECRETS,
            '"OLD": {',
            '"NEW": {"source": "env", "name": "hunter2"}, "OLD": {',
            "+ now has the secret NEW",
        ),
        (SECRETS, '"BANK_KEY"', "hunter2", "+ cannot be used"),
        (
            RESOURCES,
            '"memory.read"',
            '"memory.read", "memory.write"',
            "+ now gives Ledger the grant memory.write",
        ),
        (
            RESOURCES,
            '"sql"',
            '"sql", "config": {"host": "hunter2"}',
            "+ now has config for memory:club.bank/Ledger",
        ),
        (RESOURCES, '"sql"', '"sql", "active": false', "- no longer binds Ledger"),
        (FRAGMENT, "auditor", "anyone", "+ has a different approval_policy"),
        (PACKAGE, '/Find"', f'/Find", "{TRANSFER}"', "+ now exports Transfer"),
        (PACKAGE, "1.0.0", "1.0.1", "= has a different version"),
        (RULES, "> 5000", "> 6000", "+ weakens the rule Large: its when goes from claim.cents > 5000 to"),
        (RULES, '"treasurer"', '"member"', "+ weakens the rule Large: it no longer demands 1 approval with"),
        (
            RULES,
            '"max_calls": 1',
            '"max_calls": 2',
            "+ weakens the rule Once: it no longer demands at most 1 call",
        ),
        (
            RULES,
            '"claim.cents"',
            '"claim.member"',
            "+ weakens the rule Once: it no longer demands claim.cents in",
        ),
        (
            RULES,
            '"Once"',
            '"Once", "entry": "trigger:club.app/Claimed"',
            "+ weakens the rule Once: it now holds only",
        ),
        (RULES, '"claim.cents"', '"claim"', "- strengthens the rule Once"),
        (RULES, '"when": "claim.cents > 5000"', '"approvals": 2', "- strengthens the rule Large"),
        (
            RULES,
            '"rules": [',
            f'"rules": [{{"name": "No", "tool": "{TRANSFER}", "never": true}},',
            "- has the new rule No",
        ),
        (RULES, '"rules": [', '"rules": ', "+ cannot be used"),
        (MANIFEST, '"bindings"', '"bindings', "+ cannot be used"),
        ("handlers/two.py", "paid", "sent", "= has changed. It handles Transfer"),
        ("decide.py", "{}", "{'action': 'x'}", "= has changed. It is a decision provider"),
        ("sign.py", "{}", "{'roles': ['treasurer']}", "+ has changed. It is an approval host"),
    ],
)
def test_each_edit_of_a_file_is_judged(club, name, old, new, expected):
    club.replace(name, old, new)
    compared = club.compared()
    lines = [line.replace(f" {name} ", " ", 1) for line in told(compared)]
    assert any(line.startswith(expected) for line in lines), lines
    assert compared.has_widened is expected.startswith("+")
    assert "hunter2" not in compared.markdown(str) + json.dumps(compared.as_json())


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [(RULES, '"Large"', '"Big"'), (RULES, " > ", "  >  "), (MANIFEST, "\n", "\r\n"), ("notes.py", "1", "2")],
)
def test_an_edit_that_grants_the_same_is_no_change(club, name, old, new):
    club.replace(name, old, new)
    compared = club.compared()
    assert (compared.changes, compared.title) == ([], "Authority is unchanged since `HEAD`")


@pytest.mark.parametrize("name", ["manifests/prod.json", MANIFEST])
def test_every_manifest_is_compared_and_its_change_is_located_in_it(club, name):
    club.write({name: club.read(name).replace(TIMEOUT, '"timeout_ms": 6000', 1)})
    [change] = club.compared().changes
    assert (change.finding.is_gain, change.path, change.line) == (True, club.root / name, 4)


def test_a_dropped_approval_of_a_binding_is_one_gain(club):
    club.replace(MANIFEST, f'"{TRANSFER}": {{', f'"{TRANSFER}": {{"approval_policy": {{}},')
    club.commit()
    club.write({MANIFEST: FILES[MANIFEST]})
    assert club.told() == ["+ tool Transfer no longer needs an approval of each call in the manifest"]


def test_swapped_handlers_are_gains(club):
    club.replace(MANIFEST, "two", "swap", "three", "two", "swap", "three")
    assert [line[0] for line in club.told()] == ["+", "+"]


def test_a_plan_that_turns_to_a_looser_manifest_is_a_gain(club):
    club.write({"loose.data": club.read(MANIFEST).replace(TIMEOUT, '"timeout_ms": 6000', 1)})
    club.commit()
    club.replace(PLAN, MANIFEST, "loose.data")
    assert "+ tool Find raises timeout_ms in the manifest from 5,000 to 6,000" in club.told()


def test_a_manifest_that_is_moved_with_its_plan_passes(club):
    club.write({"manifests/dev.json": club.read(MANIFEST), MANIFEST: None})
    club.replace(PLAN, MANIFEST, "manifests/dev.json")
    assert not club.compared().has_widened


def test_a_new_link_that_takes_precedence_over_the_manifest_is_compared(club):
    club.write({PLAN: None, "loose.data": club.read(MANIFEST).replace(TIMEOUT, '"timeout_ms": 6000', 1)})
    club.commit()
    (club.root / PLAN).with_name(MANIFEST).symlink_to("../../../loose.data")
    assert "+ tool Find raises timeout_ms in the manifest from 5,000 to 6,000" in club.told()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({PLAN: None}, "no longer has max_steps"),
        ({PLAN.replace("dev", "night"): FILES[PLAN]}, "is a new run plan"),
        ({RULES: None}, "no longer has the rule Once"),
        ({"touba.secrets.night.json": FILES[SECRETS]}, "now has the secret KEY"),
        ({"x.json": json.dumps(FILES[MANIFEST]).replace("t_v", "t\\u005fv")}, "is now bound"),
        (
            {".vscode/settings.json": '{"touba.approvalHost": "notes.py"} // Ours.'},
            "a different approval host",
        ),
    ],
)
def test_a_new_or_deleted_file_can_be_a_gain(club, files, expected):
    club.write(files)
    assert any(line[0] == "+" and expected in line for line in club.told())


def test_the_store_of_secrets_is_not_read(club):
    store = ".touba/state/secrets.local.json"
    club.write({store: {"store_version": "touba-secret-store-local-v1", "secrets": {"KEY": "hunter2"}}})
    club.commit()
    snapshot = Workspace().snapshot
    assert club.compared(snapshot=snapshot).changes == []
    assert "text" not in vars(snapshot.files.disk[club.root / store])


def test_tracked_air_must_be_what_the_source_compiles_to(club):
    built = ".touba/build/dev/air/club/app.air.json"

    def build():
        club.write({built: program_text(Workspace().snapshot.program(club.root / APP_FILE))})

    build()
    club.commit()
    club.replace(APP_FILE, "agent Judge", "# The judge.\nagent Judge")
    build()
    assert club.told() == []
    club.replace(built, "treasurer", "member")
    assert [line[: 3 + len(built)] for line in club.told()] == [f"+ {built} "]


def test_an_ignored_manifest_and_plan_count_as_unchanged_through_a_rename(tmp_path):
    club = Club(tmp_path, FILES | {".gitignore": f".touba\n{MANIFEST}\n"})
    for names in ((APP_FILE, BANK_FILE, RULES), (MANIFEST,)):
        for name in names:
            club.replace(name, "Transfer", "Wire")
        assert club.told() == ["= tool Wire was called Transfer"]
        assert club.compared().title.endswith("has not widened since `HEAD` (the manifest is not compared)")


def test_a_rule_follows_renames_and_not_the_value_of_its_constant(club):
    club.write({BANK_FILE: club.read(BANK_FILE) + "\ndefine Ruled as Int = 5000\n"})
    club.replace(RULES, "> 5000", "> Ruled")
    club.commit()
    club.replace("*", "Ruled", "Limit", ".cents", ".amount", "cents is", "amount is")
    assert not club.compared().has_widened
    club.commit()
    club.replace(BANK_FILE, "Limit as Int = 5000", "Limit as Int = 9000")
    assert club.told() == [
        f"+ {RULES} weakens the rule Large: its when names Limit, which goes from 5000 to 9000"
    ]


def test_a_rule_that_is_left_behind_by_a_rename_is_lost(club):
    club.replace("*", "Transfer", "Wire")
    club.write({RULES: FILES[RULES]})
    assert sum(line.startswith(f"+ {RULES} weakens") for line in club.told()) == 2


def test_prose_and_accept_comments_are_listed_and_fail_nothing(club):
    comment = "        # touba: accept ArgumentNotApproved because small sums need no signer\n"
    club.replace(
        APP_FILE, "Say what is fair.", "Say yes.", "        Transfer\n", f"{comment}        Transfer\n"
    )
    club.replace(BANK_FILE, "Pays a member.", "Pays.")
    assert sorted(club.told()) == [
        "= agent Judge has a different responsibility",
        f"= {APP_FILE} now accepts ArgumentNotApproved at Transfer, because small sums need no signer",
        "= tool Transfer has a different description",
    ]
    assert club.compared().title == "Authority has not widened since `HEAD`"
    club.commit()
    club.replace("*", "Transfer", "Wire")
    assert club.told() == ["= tool Wire was called Transfer"]


def tighten_main(club):
    club.git("branch", "work")
    club.replace(PLAN, "90", "50")
    club.commit()
    club.git("checkout", "--quiet", "work")
    club.write({"readme": "Work."})
    club.commit()


def test_a_branch_that_lags_is_compared_with_the_merge_base(club):
    tighten_main(club)
    compared = club.compared("main")
    assert (compared.changes, "the merge base of `main` and `HEAD`" in compared.notes[0]) == ([], True)
    club.git("merge", "--quiet", "--no-commit", "main")
    assert club.told(ref="main") == []
    club.replace(PLAN, "50", "90")
    assert club.compared("main").has_widened


def test_a_shallow_clone_is_compared_with_the_ref_and_told_what_to_do(club, tmp_path):
    tighten_main(club)
    club.git(
        "clone", "--quiet", "--depth=1", "--no-single-branch", club.root.as_uri(), str(tmp_path / "clone")
    )
    club.root = tmp_path / "clone"
    compared = club.compared("origin/main")
    assert (compared.has_widened, "git fetch --unshallow" in compared.notes[0]) == (True, True)
    club.git("fetch", "--quiet", "--unshallow")
    assert club.told(ref="origin/main") == []


@pytest.mark.parametrize(
    "stricter",
    [
        {"approval_policy": {"role": "auditor"}},
        {"payload_constraints": {"input": {"claim.cents": {"max": 9}}}},
        None,
    ],
    ids=["an approval", "a constraint", "no binding"],
)
def test_a_stricter_binding_passes(club, stricter):
    manifest = json.loads(club.read(MANIFEST))
    binding = manifest["bindings"].pop(TRANSFER)
    manifest["bindings"] |= {TRANSFER: binding | stricter} if stricter else {}
    club.write({MANIFEST: manifest})
    assert [line[0] for line in club.told()] == ["-"]


def test_the_limits_of_a_deleted_manifest_are_removed(club):
    club.write(
        {PLAN: None, MANIFEST: {"manifest_version": "touba-manifest-v1", "run_limits": {"max_run_ms": 9}}}
    )
    club.commit()
    club.write({MANIFEST: None})
    assert club.told() == ["+ the manifest no longer has max_run_ms, which was 9"]


def test_a_rename_does_not_inherit_a_stale_grant(club):
    club.write({MANIFEST: FILES[MANIFEST] | {"agent_secret_scopes": {"agent:club.app/Boss": ["KEY"]}}})
    club.commit()
    club.replace(APP_FILE, "Judge\n", "Boss\n")
    assert "+ agent Boss now has access to the secret KEY" in club.told()


def test_a_handler_may_move_with_its_tool_if_its_text_stays(club):
    club.replace("*", "Transfer", "Wire", "handlers/two", "handlers/wire")
    club.write({"handlers/wire.py": club.read("handlers/two.py"), "handlers/two.py": None})
    assert not club.compared().has_widened
    club.replace("handlers/wire.py", "paid", "kept")
    assert club.compared().has_widened


def test_a_checkout_with_crlf_has_no_change_and_its_handlers_may_move(club, monkeypatch):
    club.git("config", "core.autocrlf", "true")
    club.write(dict.fromkeys(FILES | MORE))
    club.git("checkout", "--", ".")
    assert b"\r\n" in (club.root / "handlers/two.py").read_bytes()
    asked, run = [], processes.run
    monkeypatch.setattr(processes, "run", lambda words, *rest: asked.extend(words) or run(words, *rest))
    assert club.told() == []
    assert ("ls-tree" in asked, "cat-file" in asked) == (True, False)
    club.replace(MANIFEST, "handlers/two", "handlers/wire")
    (club.root / "handlers/two.py").rename(club.root / "handlers/wire.py")
    assert not club.compared().has_widened


def test_an_ignored_source_is_new_and_one_with_any_suffix_is_compared(tmp_path):
    club = Club(tmp_path / "ignored", SOURCES | {".gitignore": "app.tb\n"})
    assert club.compared().has_widened
    club = Club(tmp_path / "suffix", {BANK_FILE: FILES[BANK_FILE], "src/app.txt": FILES[APP_FILE]})
    club.replace("src/app.txt", "max_tool_calls as 9", "max_tool_calls as 10")
    assert club.compared(path="src/app.txt").has_widened


def test_a_submodule_with_sources_is_a_gain_when_it_moves(tmp_path):
    inner = Club(tmp_path / "outer/src/club", {"bank.tb": FILES[BANK_FILE]})
    outer = Club(tmp_path / "outer", {"src/app.tb": FILES[APP_FILE]})
    assert outer.told(path="src/app.tb") == []
    inner.replace("bank.tb", "5000", "9000")
    inner.commit()
    assert outer.told(path="src/app.tb") == [
        "+ src/club is a submodule at another commit, and its files cannot be compared"
    ]


@pytest.mark.parametrize("edit", [{"air": "other.json"}, {"entries": [{**ENTRY, "sandbox": False}]}])
def test_a_plan_that_repeats_its_entry_hides_nothing(club, edit):
    club.write({PLAN: FILES[PLAN] | {"entries": [ENTRY]}})
    assert club.told() == []
    club.write({PLAN: FILES[PLAN] | {"entries": [ENTRY]} | edit})
    assert [line[0] for line in club.told()] == ["+"]


def test_a_rules_file_of_any_name_is_compared(club):
    club.write({"ci/strict.json": FILES[RULES]})
    club.commit()
    club.replace("ci/strict.json", '"max_calls": 1', '"max_calls": 2')
    assert club.compared().has_widened
