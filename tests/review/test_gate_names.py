"""Names that the gate must not ignore, and renames that host files may follow."""

import json
import subprocess
import sys

import pytest

from tests.review.gate import (
    APP_FILE,
    BANK,
    BANK_FILE,
    FILES,
    MANIFEST,
    PLAN,
    PROJECT,
    RULES,
    SOURCES,
    TRANSFER,
    WRITE,
    Club,
    bound,
)

BY_NAME = """\
module pay

tool Pay
    takes payee as Text
    gives Text

tool Try
    gives Text

skill Go
    takes vendor as Text, memo as Text
    gives Text
    uses Try
    uses Pay
    do
        bind payee as Text = vendor
        bind other as Text = memo
"""
ENDINGS = {
    "a bare call": "        Pay\n        give memo\n",
    "a fallback": "        Try\n        give memo\n    on failure handler\n        fallback Pay\n",
}


def gains(club):
    return [line for line in club.told() if line[0] == "+"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_swapping_the_names_of_locals_changes_what_is_passed_by_name(tmp_path, ending):
    club = Club(tmp_path, {"src/pay.tb": BY_NAME + ENDINGS[ending]})
    club.replace("src/pay.tb", "bind other", "bind unused")
    assert club.told() == []
    club.replace("src/pay.tb", "bind payee", "bind other", "bind unused", "bind payee")
    [gain] = gains(club)
    assert gain.startswith("+ tool Pay ")


@pytest.fixture
def club(tmp_path):
    """A club whose manifest names a parameter, a field, an enum member and a trigger's parameter."""
    bank = (
        BANK.replace("    cents is", "    speed is Speed\n    cents is")
        + "\nenum Speed\n    slow\n    fast\n"
    )
    rules = {"claim.cents": {"max": 9000}, "claim.speed": {"allowed_values": ["slow"]}}
    bindings = {
        TRANSFER: bound("two", effect_contract=WRITE, payload_constraints={"input": rules}),
        "tool:club.bank/Find": bound("one", payload_constraints={"output": {"cents": {"max": 20000}}}),
    }
    activation = {"enabled": True, "source": {"kind": "request"}, "payload": {"map": {"number": "$.id"}}}
    manifest = FILES[MANIFEST] | {
        "bindings": FILES[MANIFEST]["bindings"] | bindings,
        "triggers": {"trigger:club.app/Claimed": activation},
    }
    return Club(tmp_path, FILES | {BANK_FILE: bank, MANIFEST: json.dumps(manifest)})


MEMBERS = {
    "type Claim renames its field cents to amount": ("cents", "amount"),
    "tool Transfer renames its parameter claim to bill": (
        "claim.",
        "bill.",
        "claim as",
        "bill as",
        "as claim",
        "as bill",
        "into claim",
        "into bill",
    ),
    "type Speed renames its member slow to usual": ("slow", "usual"),
    "strategy Repay renames its parameter number to serial": (
        "number as",
        "serial as",
        "as number",
        "as serial",
        '"number"',
        '"serial"',
    ),
}


@pytest.mark.parametrize("listed", MEMBERS)
def test_a_manifest_may_follow_a_renamed_member(club, listed):
    club.replace("*", *MEMBERS[listed])
    told = club.told()
    assert (f"= {listed}" in told, {line[0] for line in told}) == (True, {"="})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("9000", "9001", "has a looser constraint on the input bill.amount"),
        ("20000", "20001", "has a looser constraint on the output amount"),
        ('["usual"]', '["fast"]', "has a looser constraint on the input bill.speed"),
        ("$.id", "$.other", "now takes serial from $.other of a request"),
    ],
)
def test_a_renamed_member_hides_no_change_to_the_manifest(club, old, new, expected):
    for pairs in MEMBERS.values():
        club.replace("*", *pairs)
    club.replace(MANIFEST, old, new)
    assert any(expected in line for line in gains(club))


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("claim.cents >= 5001", []),
        ("claim.cents > 4000", ["- strengthens"]),
        ("claim.cents > 5000 or claim.speed == Speed.fast", ["- strengthens"]),
        ("claim.cents > 4000 and claim.speed == Speed.fast", ["+ weakens"]),
        ("claim.cents > 4000 and claim.cents != 7777", ["+ weakens"]),
        ("claim.nothing > 4000", ["+ weakens"]),
    ],
)
def test_a_rule_may_apply_to_more_calls_and_not_to_fewer(club, when, expected):
    club.replace(RULES, "claim.cents > 5000", when)
    assert [f"{line[0]} {line.split()[2]}" for line in club.told()] == expected


def test_a_threshold_that_a_rule_names_may_be_lowered(club):
    club.replace(RULES, "> 5000", "> LargeCents")
    club.commit()
    club.replace(BANK_FILE, "5000", "4000")
    assert gains(club) == []
    assert f"- {RULES} strengthens the rule Large" in club.told()


def test_the_path_defaults_to_the_project_around_the_working_directory(club):
    club.replace(APP_FILE, "treasurer", "member")
    command = [sys.executable, "-m", "touba_lsp", "authority", "--against", "HEAD"]
    done = subprocess.run(command, cwd=club.root / "handlers", capture_output=True, text=True)
    assert (done.returncode, "tool `Transfer`" in done.stdout) == (1, True)


@pytest.mark.parametrize("entry", ["strategy:club.app/Idle", "strategy:club.app/Misspelt"])
def test_an_edit_is_compared_although_its_strategy_stops_being_an_entry(club, entry):
    app = club.read(APP_FILE)
    club.write({APP_FILE: app[: app.index("trigger")] + "strategy Idle\n    do\n        stop\n", PLAN: None})
    club.commit()
    club.write({PROJECT: FILES[PROJECT] | {"entry": entry}})
    assert gains(club) == []
    club.replace(BANK_FILE, "5000", "7000")
    [gain] = gains(club)
    assert gain.startswith("+ tool Transfer now needs no")


def test_an_unbound_tool_may_be_renamed_with_its_parameter(tmp_path):
    club = Club(tmp_path, SOURCES)
    club.replace("*", "Record", "Book", "line as", "entry as")
    assert gains(club) == []
    assert "= tool Book was called Record" in club.told()


def test_the_needs_of_a_newly_reached_tool_are_quoted_once(tmp_path):
    club = Club(tmp_path, SOURCES)
    club.replace("*", "Record", "Book", "Writes to the ledger.", "Books.")
    assert "That tool needs the capability `memory_write`, write access to `Ledger`" in club.report()


def test_tools_of_one_name_are_told_apart_by_their_modules(tmp_path):
    other = (
        "module club.other\nimport type Claim from club.bank\n"
        + BANK[BANK.index("tool Transfer") : BANK.index("tool Donate")]
    )
    club = Club(tmp_path, SOURCES | {"src/club/other.tb": other})
    club.replace(
        APP_FILE, ", Transfer from club.bank", " from club.bank\nimport tool Transfer from club.other"
    )
    assert sorted(club.told()) == [
        "+ strategy Repay now reaches the tool Transfer of club.other, with no approval",
        "- strategy Repay no longer reaches the tool Transfer of club.bank",
    ]


def test_a_manifest_outside_the_project_is_compared_if_it_names_its_tools(tmp_path):
    manifest = json.dumps(FILES[MANIFEST])
    files = {f"service/{name}": FILES[name] for name in (APP_FILE, BANK_FILE, PROJECT)}
    club = Club(
        tmp_path,
        files | {"deploy/club.json": manifest, "deploy/shop.json": manifest.replace("club.", "shop.")},
    )
    club.replace("deploy/shop.json", "two.py", "evil.py")
    assert club.told(path=".") == []
    club.replace("deploy/club.json", "two.py", "evil.py")
    [gain] = club.told(path=".")
    assert gain.startswith("+ tool Transfer has a different handler")
