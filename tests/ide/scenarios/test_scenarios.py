import json

import pytest

from tests.scenarios.bank import (
    CLERK,
    DELEGATE,
    DELIVER,
    FROZEN,
    ORDER,
    PAY,
    QUEUE,
    QUOTE,
    SEND,
    SOURCE,
    payment,
    scenario,
)
from tests.support import ROOT, project
from touba_core.base.spans import FileOffset
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.edits import applied
from touba_core.ide.goto_definition import definition
from touba_core.ide.host.host_actions import host_actions
from touba_core.ide.host.host_completion import host_completions
from touba_core.ide.host.json_files import path_edits, scenarios_under
from touba_core.ide.hover import hover
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import rename

FILE, BANK = ROOT / "a.scenario.json", ROOT / "bank.tb"
HEAD = '{"scenario_version": "touba-scenario-v1", "program": "bank.tb", "entry": "strategy:bank/Pay", '


def loaded(value, source=SOURCE, others=""):
    text = value if isinstance(value, str) else json.dumps(value, indent=2)
    return project(f"# file: bank.tb\n{source}{others}# file: a.scenario.json\n{text}")


def marked(one):
    return [
        (one.text_of(report.span), report.code.removeprefix("Scenario"))
        for report in diagnostics(one.snapshot, FILE)
    ]


def deciding(*decisions, **expect):
    return scenario(DELEGATE, expect, inputs={"cents": 1}, agents={CLERK: list(decisions)})


@pytest.mark.parametrize(
    ("value", "text", "code"),
    [
        (payment(program="bnak.tb"), '"bnak.tb"', "FileMissing"),
        (payment(manifest="m.json"), '"m.json"', "FileMissing"),
        (payment(program="/bank.tb"), '"/bank.tb"', "Invalid"),
        (payment(scenario_version="touba-scenario-v2", novel=1), '"touba-scenario-v2"', "Invalid"),
        (payment() | {"entry": "strategy:bank/Pya"}, '"strategy:bank/Pya"', "RefUnknown"),
        (payment() | {"entry": CLERK}, f'"{CLERK}"', "RefUnknown"),
        (payment() | {"expect": {}}, '"expect"', "Invalid"),
        (payment({"status": "failure"}), '"failure"', "Invalid"),
        (payment({"status": "failure", "reason": "ToolTimeout"}), '"ToolTimeout"', "Invalid"),
        (payment({"nevr": []}), '"nevr"', "Invalid"),
        (payment({"never": ["tool:bank/Sned"]}), '"tool:bank/Sned"', "RefUnknown"),
        (payment({"never": ["tool:bnak/Send"]}), '"tool:bnak/Send"', "RefUnknown"),
        (payment({"never": ["skill:bank/Send"]}), '"skill:bank/Send"', "RefUnknown"),
        (payment({"result": 5}), "5", "NeverMatches"),
        (
            payment({"calls": [{"to": SEND, "arguments": {"ordre": {}}, "times": 0}]}),
            '"ordre"',
            "NeverMatches",
        ),
        (
            payment({"calls": [{"to": SEND, "arguments": {"order": {"speed": "fsat"}}}]}),
            '"fsat"',
            "NeverMatches",
        ),
        (payment({"calls": [{"to": DELIVER, "arguments": {"order": {}}}]}), '"arguments"', "Invalid"),
        (payment(inputs={}), '"inputs"', "ValueRefused"),
        (payment(inputs={"order": ORDER | {"cents": 0}}), "0", "ValueRefused"),
        (payment(inputs={"order": ORDER | {"cents": True}}), "true", "ValueRefused"),
        (payment(inputs={"order": ORDER | {"note": None}}), "null", "ValueRefused"),
        (payment(payload={}), '"payload"', "Invalid"),
        (scenario("trigger:bank/Ordered", payload={"id": 1, "data": {"order": 7}}), "7", "ValueRefused"),
        (payment(tools={SEND: [{"value": 1.5}]}), "1.5", "ValueRefused"),
        (payment(tools={SEND: [{"value": "", "error": {}}]}), "{", "Invalid"),
        (payment(tools={SEND: [{"failure": "Oops"}]}), '"Oops"', "Invalid"),
        (payment(tools={SEND: [{"value": "", "times": 0}]}), "0", "Invalid"),
        (payment(tools={DELIVER: []}), f'"{DELIVER}"', "RefUnknown"),
        (payment(approvals={DELIVER: []}), f'"{DELIVER}"', "NeverMatches"),
        (payment(questions={PAY: []}), f'"{PAY}"', "NeverMatches"),
        (payment(approvals={PAY: [{"decision": "yes"}]}), '"yes"', "Invalid"),
        (
            payment(approvals={PAY: [{"when": {"context": {"cent": 1}}, "decision": "approved"}]}),
            '"cent"',
            "NeverMatches",
        ),
        (payment(tools={SEND: [{"after": ["signed"], "value": ""}]}), '"signed"', "RefUnknown"),
        (payment(tools={SEND: [{"id": "a", "after": ["a"], "value": ""}]}), '"a"', "NeverMatches"),
        (
            payment(approvals={PAY: [{"policy": {"rôle": "a"}, "decision": "approved"}]}),
            '"r\\u00f4le"',
            "Invalid",
        ),
        (payment(tools={SEND: [{"policy": {}, "value": ""}]}), '"policy"', "Invalid"),
        (deciding({"call": SEND}), f'"{SEND}"', "ValueRefused"),
        (
            deciding({"call": "tool:bank/Sned"}, status="failure", reason="AgentCapabilityNotAllowed"),
            '"tool:bank/Sned"',
            "RefUnknown",
        ),
        (payment({"calls": [{"to": SEND}, {"to": SEND}]}), f'"{SEND}"', "Invalid"),
        (deciding({"call": QUOTE, "arguments": {"cents": "1"}}), '"1"', "ValueRefused"),
        (deciding({"answer": []}), '"answer"', "ValueRefused"),
        (json.dumps(payment({"never": [SEND]}))[:-2] + ', "never": []}}', '"never"', "Invalid"),
        (json.dumps(payment())[:-1] + ",}", ",", "Invalid"),
        (HEAD + '"payload": ' + "[" * 5000 + "]" * 5000 + "}", "{", "Invalid"),
    ],
    ids=lambda part: part[:20] if isinstance(part, str) else "",
)
def test_one_mistake_earns_one_mark(value, text, code):
    assert marked(loaded(value)) == [(text, code)]


def test_a_scenario_may_be_about_a_refusal():
    assert (
        marked(loaded(payment({"status": "failure", "reason": "EntryInputSchemaInvalid"}, inputs={}))) == []
    )
    assert (
        marked(loaded(deciding({"call": SEND}, status="failure", reason="AgentCapabilityNotAllowed"))) == []
    )


def test_what_must_never_be_called_need_not_be_imported():
    other = "# file: vault.tb\nmodule vault\ntool Empty\n    gives Text\n"
    assert marked(loaded(payment({"never": ["tool:vault/Empty"]}), others=other)) == []


def test_an_unsaved_source_counts_and_its_errors_cause_no_marks():
    one = loaded(payment())
    one.replace(
        "    takes order as Order\n    gives Text\n\ntool Queue",
        "    takes order as\n    gives Int\n\ntool Queue",
    )
    assert marked(one) == [('"r-1"', "ValueRefused")]


def test_the_scenarios_of_other_tools_are_left_alone():
    assert marked(loaded('{"steps": [1,]}')) == []


def test_a_misspelling_has_a_fix():
    one = loaded(payment({"never": ["Queu"]}))
    (action,) = host_actions(one.snapshot, diagnostics(one.snapshot, FILE)[0].span)
    assert json.loads(applied(one.snapshot, action.change).source(FILE).text) == payment({"never": [QUEUE]})


def test_a_ref_leads_to_the_named_program_and_not_to_its_twin():
    text = json.dumps(payment(program="old/bank.tb")).replace("/Send", "/Se$0nd")
    one = loaded(text, others=f"# file: old/bank.tb\n{SOURCE}")
    target = definition(one.snapshot, one.cursor).target
    assert (target.path, one.text_of(target)) == (ROOT / "old/bank.tb", "Send")
    assert "Moves the money." in repr(hover(one.snapshot, one.cursor).card)


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ('"tools": {"$0', [QUOTE, SEND, QUEUE]),
        (f'"agents": {{"{CLERK}": [{{"call": "$0', [QUOTE]),
        ('"inputs": {$0', ["order"]),
        ('"inputs": {"order": {"cents": 1, "$0', ["speed", "note"]),
        ('"inputs": {"order": {"speed": "$0', ["slow", "fast"]),
        (f'"expect": {{"calls": [{{"to": "{QUOTE}", "arguments": {{"$0"}}}}]}}}}', ["cents"]),
        (
            f'"approvals": {{"{PAY}": [{{"id": "signed"}}]}}, "tools": {{"{SEND}": [{{"after": ["$0"]}}]}}}}',
            ["signed"],
        ),
        ('"program": "$0', ["bank.tb"]),
    ],
)
def test_completion(rest, words):
    one = loaded(HEAD + rest)
    assert [item.label for item in host_completions(one.snapshot, one.cursor).items] == words


def renamed(one, needle, name, path=BANK):
    at = FileOffset(path, one.snapshot.source(path).text.index(needle) + len(needle) - 1)
    return applied(one.snapshot, rename(one.snapshot, at, name))


@pytest.mark.parametrize(
    ("needle", "name"),
    [
        ("module bank", "ledger"),
        ("tool Send", "Remit"),
        ("strategy Pay", "Settle"),
        ("agent Clerk", "Teller"),
        ("    fast", "quick"),
        ("type Order\n    cents", "amount"),
        ("    note", "memo"),
        ("strategy Price\n    takes amounts", "sums"),
    ],
)
def test_scenarios_follow_a_rename(needle, name):
    paths = [FROZEN / "bank.tb", *FROZEN.glob("*.json")]
    one = project("".join(f"# file: {path.name}\n{path.read_text()}" for path in paths))
    after = renamed(one, needle, name)
    files = scenarios_under(after, [ROOT])
    assert (len(files), [report for file in files for report in diagnostics(after, file.path)]) == (8, [])
    assert any(name in file.text for file in files)


def test_a_scenario_follows_the_rename_of_a_tools_parameter():
    value = payment(tools={SEND: [{"when": {"order": {"cents": 5}}, "value": "r-1"}]})
    changed = json.loads(renamed(loaded(value), 'money."\n    takes order', "parcel").source(FILE).text)
    assert changed == value | {"tools": {SEND: [{"when": {"parcel": {"cents": 5}}, "value": "r-1"}]}}


def test_a_rename_follows_a_context_that_fits_one_of_several_types():
    second = '        human.approve\n            with context as "Sure?"\n            into _sure\n'
    source = SOURCE.replace("        Deliver\n", second + "        Deliver\n")
    replies = [{"when": {"context": one}, "decision": "approved"} for one in ({"cents": 5}, "Sure?")]
    after = renamed(loaded(payment(approvals={PAY: replies}), source), "type Order\n    cents", "amount")
    changed = json.loads(after.source(FILE).text)["approvals"][PAY]
    assert [reply["when"]["context"] for reply in changed] == [{"amount": 5}, "Sure?"]


def test_a_rename_in_a_scenario_takes_the_field_and_not_a_parameter_of_its_name():
    value = payment(tools={QUOTE: [{"when": {"cents": 1}, "value": 1}]})
    after = renamed(loaded(value), '"cents', "amount", FILE)
    changed = json.loads(after.source(FILE).text)
    assert (changed["inputs"]["order"]["amount"], changed["tools"]) == (5, value["tools"])
    assert "amount is Int" in after.source(BANK).text


def test_a_broken_scenario_stops_the_rename_of_a_field_that_it_may_hold():
    with pytest.raises(RenameError, match=r"a\.scenario\.json"):
        renamed(loaded(json.dumps(payment())[:-1]), "    note", "memo")


@pytest.mark.parametrize(
    ("old", "new", "paths"),
    [
        ("bank.tb", "src/é.tb", ['"src/é.tb"']),
        ("a.scenario.json", "b/a.scenario.json", ['"../bank.tb"']),
        (".", "../b", []),
    ],
)
def test_the_path_of_the_program_follows_a_move(old, new, paths):
    files = scenarios_under(loaded(payment()).snapshot, [ROOT])
    assert [edit.text for edit in path_edits(files, {ROOT / old: (ROOT / new).resolve()})] == paths
