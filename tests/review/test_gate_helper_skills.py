"""A project with no strategy has every skill and tool as an entry, so an extracted skill is one too."""

from tests.review.gate import PROJECT, Club

SOURCE = "src/app.tb"
TOOL = "module app\n\ntool Pay\n    gives Text\n"


def skill(name, callee):
    return f"\nskill {name}\n    gives Text\n    uses {callee}\n    do\n        {callee}\n"


def gains(club):
    return [line for line in club.told() if line[0] == "+"]


def test_a_new_skill_is_no_gain_if_it_only_helps_another_to_call_entries(tmp_path):
    club = Club(tmp_path, {SOURCE: TOOL + skill("Settle", "Pay"), PROJECT: {}})
    gain = "+ skill Helper is a new entry, and reaches Pay with no approval"
    club.write({SOURCE: TOOL + skill("Settle", "Pay") + skill("Helper", "Pay")})
    assert gains(club) == [gain]
    club.write({SOURCE: TOOL + skill("Settle", "Helper") + skill("Helper", "Pay")})
    assert gains(club) == []
    club.write({PROJECT: {"entrypoints": ["skill:app/Settle", "skill:app/Helper", "tool:app/Pay"]}})
    assert gain in gains(club)


def test_it_is_a_gain_if_its_tool_was_no_entry(tmp_path):
    club = Club(tmp_path, {SOURCE: TOOL + skill("Settle", "Pay"), PROJECT: {"entry": "skill:app/Settle"}})
    club.write({SOURCE: TOOL + skill("Settle", "Helper") + skill("Helper", "Pay"), PROJECT: {}})
    assert "+ skill Helper is a new entry, and reaches Pay with no approval" in gains(club)


def test_it_is_a_gain_if_its_tool_needs_a_memory_scope_that_no_entry_can_give_it(tmp_path):
    tool = TOOL + "    requires memory_write\n    uses memory Ledger write\n\nmemory Ledger\n"
    scope = "    memory Ledger write\n"
    approval = "    do\n        human.approve\n            with context as 1\n            into _signed\n"

    def settle(callee):
        return skill("Settle", callee).replace("    do\n", approval)

    club = Club(tmp_path, {SOURCE: tool + settle("Pay") + scope, PROJECT: {}})
    club.write({SOURCE: tool + settle("Helper") + skill("Helper", "Pay") + scope})
    assert gains(club) == ["+ skill Helper is a new entry, and reaches Pay with no approval"]
