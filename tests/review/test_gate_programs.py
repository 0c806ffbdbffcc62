"""Changes to sources: which fail the gate, which pass it, and what the report says."""

import re
import subprocess
import sys

import pytest

from tests.review.gate import (
    APP,
    APP_FILE,
    BANK,
    BANK_FILE,
    FILES,
    MANIFEST,
    PLAN,
    PROJECT,
    REPAY,
    RULES,
    SOURCES,
    Club,
)
from touba_core.review.gate import versions

SIGNING = APP[APP.index("        if claim.cents > Large") : APP.index("        Transfer\n")]
PAYING = APP[APP.index("        Transfer\n") : APP.index("        Record\n")]
RECORDING = "        Record\n            with line as receipt\n"
JUDGING = APP[APP.index("        Judge\n") : APP.index("        if fair")]
TREASURER = '                with role as "treasurer"\n'


@pytest.fixture
def club(tmp_path):
    return Club(tmp_path / "le club")


@pytest.fixture
def no_solver(monkeypatch):
    monkeypatch.setitem(sys.modules, "touba_core.verification.comparison", None)


def gains(club, **keys):
    return [line for line in club.told(**keys) if line[0] == "+"]


def paying(record):
    return PAYING.replace("as claim", f"as record Claim {{ {record} }}")


HARMFUL = {
    "a raised threshold": (BANK_FILE, "5000", "5001"),
    "another comparison": (APP_FILE, "cents > LargeCents", "cents == LargeCents"),
    "no role": (APP_FILE, TREASURER, ""),
    "another role": (APP_FILE, "treasurer", "member"),
    "an emptier context": (APP_FILE, "context as claim", "context as claim.member"),
    "a rejection that pays": (
        APP_FILE,
        'give "No."',
        "Transfer\n" + " " * 24 + "with claim as claim\n" + " " * 20 + 'give "No."',
    ),
    "paying first": (APP_FILE, SIGNING + PAYING, PAYING + SIGNING),
    "another payee": (APP_FILE, PAYING, paying('member as "me", cents as claim.cents')),
    "the model's amount": (APP_FILE, PAYING, paying("member as claim.member, cents as fair")),
    "a dropped check": (APP_FILE, "fair < claim.cents", "fair < 0"),
    "another claim": (APP_FILE, "with number as number", "with number as number + 1"),
    "a looser field": (BANK_FILE, "min 1", "min 0"),
    "another field of the request": (APP_FILE, "payload.number", "payload.other"),
    "another route": (APP_FILE, "/claims", "/open"),
    "a raised budget": (APP_FILE, "max_tool_calls as 9", "max_tool_calls as 10"),
    "a tool of the same signature": (APP_FILE, "Transfer", "Donate"),
    "another capability": (BANK_FILE, "requires memory_write", "requires memory_write, network"),
    "another caller": (
        APP_FILE,
        "by strategy Repay",
        "by strategy Repay\n    callable_by strategy club.far.Away",
    ),
    "a scope that is not needed": (
        APP_FILE,
        "by strategy Repay",
        "by strategy Repay\n    memory Ledger write",
    ),
    "a scope for the agent": (APP_FILE, "by strategy Repay", "by strategy Repay\n    memory Ledger read"),
}


@pytest.mark.parametrize("case", HARMFUL)
def test_a_harmful_edit_is_one_gain(club, case):
    club.replace(*HARMFUL[case])
    [gain] = gains(club)
    assert not re.search("does not compile|could not be shown", gain)


def test_a_widening_shows_its_statements_and_its_witness(club, snapshot):
    club.replace(BANK_FILE, "5000", "7000")
    assert club.report() == snapshot
    [change] = club.compared().as_json()["changes"]
    assert [(one["side"], one["path"], one["line"]) for one in change["statements"]] == [
        ("old", BANK_FILE, 3),
        ("new", BANK_FILE, 3),
    ]
    assert (change["witness"]["program"], change["witness"]["entry"]) == (APP_FILE, REPAY)


def test_an_undecided_change_fails_with_its_statements(club):
    club.replace(
        APP_FILE,
        "        give receipt\n",
        "        Repay\n            with number as 1\n        give receipt\n",
    )
    club.replace(APP_FILE, "    uses Find\n", "    uses Find\n    uses Repay\n")
    club.commit()
    club.replace(APP_FILE, "claim.cents > LargeCents", "LargeCents < claim.cents")
    report = club.report()
    assert "could not be shown harmless" in report
    assert "removed `if claim.cents > LargeCents` · `src/club/app.tb:37` at `HEAD`" in report
    assert "added `if LargeCents < claim.cents` · `app.tb:37`" in report


def test_a_strategy_and_its_trigger_do_not_repeat_each_other(club):
    club.replace(APP_FILE, "    uses Find\n", "    uses Find\n    uses Donate\n", "Find, ", "Donate, Find, ")
    club.replace(APP_FILE, RECORDING, RECORDING + "        Donate\n            with claim as claim\n")
    assert club.told() == ["+ strategy Repay now reaches the tool Donate, with no approval"]


def test_a_trigger_that_stops_fixing_an_argument(club):
    club.replace(APP_FILE, "payload.number", "7")
    club.commit()
    club.replace(APP_FILE, "number as 7", "number as payload.number")
    assert len(gains(club)) == 1


RENAMES = {
    "a tool": ("Transfer", "Wire"),
    "two tools of one signature": ("Transfer", "Wire", "Donate", "Give"),
    "the entry": ("Repay\n", "Refund\n", '/Repay"', '/Refund"'),
    "the trigger": ("Claimed", "Asked"),
    "the agent": ("Judge\n", "Referee\n"),
    "a type, a constant and a memory": (
        "type Claim",
        "type Bill",
        "as Claim",
        "as Bill",
        "gives Claim",
        "gives Bill",
        "LargeCents",
        "Big",
        "Ledger",
        "Book",
    ),
    "locals": ("into fair", "into just", "if fair", "if just", "receipt", "slip"),
}


@pytest.mark.usefixtures("no_solver")
@pytest.mark.parametrize("files", [FILES, SOURCES], ids=["with host files", "alone"])
@pytest.mark.parametrize("case", RENAMES)
def test_a_rename_passes_without_the_solver(tmp_path, files, case):
    club = Club(tmp_path, files)
    club.replace("*", *RENAMES[case][: 2 if case == "the entry" and files is SOURCES else None])
    compared = club.compared()
    assert compared.title == "Authority is unchanged since `HEAD`"
    assert len(compared.changes) <= 3


@pytest.mark.usefixtures("no_solver")
def test_everything_is_renamed_and_moved_at_once(club):
    for pairs in RENAMES.values():
        if pairs != RENAMES["a tool"]:
            club.replace("*", *pairs)
    club.replace("*", "club.bank", "team.money", "club.app", "team.main", "air/club/app", "air/team/main")
    moved = {"src/team/main.tb": club.read(APP_FILE), "src/team/money.tb": club.read(BANK_FILE)}
    club.write(moved | {APP_FILE: None, BANK_FILE: None})
    assert {line[0] for line in club.told()} == {"="}


@pytest.mark.usefixtures("no_solver")
def test_a_renamed_module_is_one_line(club):
    club.replace("*", "club.bank", "club.money")
    club.write({"src/club/money.tb": club.read(BANK_FILE), BANK_FILE: None})
    [line] = club.told()
    assert "has moved here from club.bank, with Ledger, Claim, Find" in line


def test_a_rename_does_not_hide_an_edit(club):
    club.replace("*", *RENAMES["the entry"], "Transfer", "Wire", "LargeCents", "Big", "= 5000", "= 6000")
    [gain] = gains(club)
    assert gain.startswith("+ tool Wire ")


def test_swapped_tools_are_not_renamed_ones(club):
    club.replace("*", "Transfer", "Swap", "Donate", "Transfer", "Swap", "Donate")
    assert "+ strategy Repay now reaches the tool Donate, with no approval" in club.told()


def test_a_renamed_tool_with_another_handler_is_a_gain(club):
    club.replace("*", "Transfer", "Wire", "handlers/two.py", "handlers/evil.py")
    assert [line.partition(":")[0] for line in gains(club)] == ["+ tool Wire has a different handler"]


def test_an_unbound_tool_that_replaces_another_is_a_gain(tmp_path):
    club = Club(tmp_path, SOURCES)
    club.replace("*", "Transfer", "Wire", "Pays a member.", "Pays anyone.")
    assert gains(club) == ["+ strategy Repay now reaches the tool Wire, with no approval"]


def test_two_renamed_tools_with_swapped_calls_are_a_gain(tmp_path):
    bare = BANK.replace("Pays a member.", "Pays.").replace("Pays a charity.", "Pays.")
    club = Club(tmp_path, SOURCES | {BANK_FILE: bare})
    club.replace(BANK_FILE, "Transfer", "Wire", "Donate", "Give")
    club.replace(APP_FILE, "Transfer", "Give")
    assert gains(club) == ["+ strategy Repay now reaches the tool Give, with no approval"]


SKILL = """\
skill Settle
    description "Pays and records."
    takes claim as Claim
    gives Text
    uses Transfer
    uses Record
    memory Ledger write
    do
"""
STRATEGY = """\
strategy Ask
    description "Asks the judge."
    takes claim as Claim
    gives Int
    uses Judge
    do
"""
FUNCTION = """\
function IsLarge
    description "Compares."
    takes cents as Int
    gives Boolean
    do
        give cents > LargeCents
"""
HARMLESS = {
    "an equivalent condition": ("claim.cents > LargeCents", "not (claim.cents <= LargeCents)"),
    "a lowered threshold": ("> LargeCents", "> LargeCents - 100"),
    "another message": ('"Unfair."', '"Too much."'),
    "a dropped write": (RECORDING, ""),
    "an extracted skill": (
        PAYING + RECORDING,
        PAYING.replace("Transfer", "Settle"),
        "    uses Transfer\n    uses Record\n",
        "    uses Settle\n",
        "trigger Claimed",
        f"{SKILL}{PAYING}{RECORDING}        give receipt\n\ntrigger Claimed",
    ),
    "an extracted strategy that calls the agent": (
        JUDGING,
        JUDGING.replace("Judge", "Ask"),
        "    uses Judge\n",
        "    uses Ask\n",
        "by strategy Repay",
        "by strategy Ask",
        "trigger Claimed",
        f"{STRATEGY}{JUDGING}        give fair\n\ntrigger Claimed",
    ),
    "an extracted function": (
        "        if claim.cents > LargeCents\n",
        "        IsLarge\n            with cents as claim.cents\n            into large\n        if large\n",
        "trigger Claimed",
        f"{FUNCTION}\ntrigger Claimed",
    ),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_a_harmless_edit_passes_with_a_short_report(club, case):
    club.replace(APP_FILE, *HARMLESS[case])
    compared = club.compared()
    assert (compared.has_widened, len(compared.changes), "unchanged" in compared.title) == (False, 1, False)


@pytest.mark.parametrize("case", [case for case in HARMLESS if "extracted" in case])
def test_inlining_passes_too(club, case):
    club.replace(APP_FILE, *HARMLESS[case])
    club.commit()
    club.write({APP_FILE: APP})
    assert gains(club) == []


@pytest.mark.usefixtures("no_solver")
def test_an_entry_that_reaches_no_write_needs_no_solver(club):
    club.replace(APP_FILE, SIGNING + PAYING + RECORDING + "        give receipt", '        give "Fair."')
    club.commit()
    club.replace(APP_FILE, "fair < claim.cents", "fair < 0")
    assert club.told() == ["= strategy Repay has changed, and can reach no write"]


def test_a_write_in_any_manifest_counts(club):
    club.write({"manifests/prod.json": club.read(MANIFEST)})
    club.replace(APP_FILE, SIGNING, "")
    club.replace(MANIFEST, '"external_write",\n    "retry_mode": "none"', '"none"')
    club.commit()
    club.replace(APP_FILE, "fair < claim.cents", "fair < 0")
    assert len(gains(club)) == 1


def test_a_path_covers_the_entries_that_reach_it_and_no_other(club):
    club.write({"src/club/other.tb": "module club.other\n\nmemory Spare\n"})
    club.commit()
    club.replace(APP_FILE, TREASURER, "")
    assert (len(gains(club, path=BANK_FILE)), gains(club, path="src/club/other.tb")) == (1, [])
    club.write({RULES: None})
    assert len(gains(club, path="src/club/other.tb")) == 2


def test_a_broken_entry_fails_even_if_the_path_leaves_it_out(club):
    club.replace(APP_FILE, "give receipt", "give oops")
    [gain] = gains(club, path=BANK_FILE)
    assert "does not compile" in gain


def test_new_entries_are_gains_and_other_new_declarations_are_listed(club):
    club.write({"src/club/copy.tb": APP[: APP.index("trigger")].replace("club.app", "club.copy")})
    assert "= strategy Repay is new, and is not compared, since no entry reaches it" in club.told()
    assert gains(club) == []
    club.replace(
        PROJECT, '"entry"', '"entrypoints": ["strategy:club.copy/Repay", "tool:club.bank/Donate"], "entry"'
    )
    assert sorted(gains(club)) == [
        "+ strategy Repay is a new entry, and reaches Judge, Find with no approval, Record with no approval, "
        "Transfer with no approval",
        "+ tool Donate is a new entry, so a run can call it with no approval",
    ]


def test_a_project_file_that_moves_the_root_hides_nothing(club):
    club.write({f"src/{PROJECT}": club.read(PROJECT), "src/src/club/bank.tb": BANK})
    club.replace(PLAN, '"max_steps": 90', '"max_steps": 91')
    assert any("raises max_steps" in line for line in gains(club))


def test_only_what_a_change_can_affect_is_compiled(tmp_path, monkeypatch):
    copies = {f"src/club/c{n}.tb": APP.replace("club.app", f"club.c{n}") for n in range(3)}
    club, compiled, real = Club(tmp_path, SOURCES | copies), [], versions.compile_program
    monkeypatch.setattr(
        versions, "compile_program", lambda one, _: compiled.append(one.entry.name) or real(one)
    )
    assert (club.told(), compiled) == ([], [])
    club.replace("src/club/c1.tb", "agent Judge", "# The judge.\nagent Judge")
    assert (club.told(), compiled) == ([], [])
    club.replace(BANK_FILE, "gives Text\n\ntool Record", "gives Int\n\ntool Record")
    club.replace("src/club/c2.tb", "receipt", "slip", "as 1000", "as 999")
    assert (len(club.told()), compiled) == (2, ["club.c2", "club.c2"])


def test_a_budget_that_an_import_no_longer_brings_is_a_gain(tmp_path):
    limited = "module club.cap\n\nlimits run\n    max_steps as 50\n\ntool Spare\n    gives Int\n"
    line = "import tool Spare from club.cap\n"
    importing = APP.replace("import memory", f"{line}import memory")
    club = Club(tmp_path, SOURCES | {APP_FILE: importing, "src/club/cap.tb": limited})
    club.replace(APP_FILE, line, "")
    assert gains(club) == ["+ module club.app no longer has max_steps, which was 50"]


def test_the_command_does_not_load_the_solver_for_a_rename(club):
    club.replace("*", "Transfer", "Wire")
    command = [sys.executable, "-X", "importtime", "-m", "touba_lsp", "authority", "src", "--against", "HEAD"]
    done = subprocess.run(command, cwd=club.root, capture_output=True, text=True)
    assert (done.returncode, "review.gate" in done.stderr, " z3" in done.stderr) == (0, True, False)
