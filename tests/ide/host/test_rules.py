"""The rules file in an editor: diagnostics, completion, definitions and renames."""

import json

import pytest

from tests.support import ROOT, project
from touba_core.base.spans import FileOffset
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.edits import applied
from touba_core.ide.goto_definition import definition
from touba_core.ide.host.host_completion import host_completions
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import follow_moves, rename

RULES = ROOT / "touba.rules.json"
SOURCES = """# file: src/bank/app.tb
module bank.app
import type Payment from bank.model
import tool Pay from bank.tools
strategy Settle
    takes paid as Payment
    gives Text
    uses Pay
    do
        human.approve
            with context as paid
            with role as "boss"
            into _signed
        Pay
            with payment as paid
            into receipt
        give receipt
# file: src/bank/tools.tb
module bank.tools
import type Payment from bank.model
tool Pay
    takes payment as Payment
    gives Text
# file: src/bank/model.tb
module bank.model
define Large as Int = 1000
enum Kind
    card
    wire
type Payment
    kind is Kind
    cents is Int
# file: touba.project.json
{}
"""
START = '{"rules_version": "touba-rules-v1", "rules": [\n'
TOOL = '"tool": "tool:bank.tools/Pay"'
RULE = (
    f'{{"name": "payment cents", {TOOL}, "entry": "strategy:bank.app/Settle", "shown": ["payment.cents"],'
    ' "when": "\\"cents\\u00e9\\" != \\"\\" and payment.cents > Large and payment.kind == Kind.wire"}'
)


def bank(rule=RULE, end="]}", sources=SOURCES):
    return project(f"{sources}# file: touba.rules.json\n{START}{rule}{end}")


def marked(loaded):
    return [(loaded.text_of(one.span), one.code) for one in diagnostics(loaded.snapshot, RULES)]


def test_a_good_file_has_no_diagnostic():
    assert marked(bank()) == []


def test_names_are_checked_even_while_the_shape_is_wrong():
    rule = RULE.replace("Large", "Huge").replace("Settle", "Setle").replace('["payment.c', '["payment.s')
    assert marked(bank(rule.replace('"name"', '"nam"'))) == [
        ('"nam"', "RulesInvalid"),
        ('"strategy:bank.app/Setle"', "RuleRefUnknown"),
        ("sents", "RulePathUnknown"),
        ("Huge", "RuleConditionInvalid"),
    ]


@pytest.mark.parametrize("mistake", [("tool Pay\n", "tol Pay\n"), ("takes payment as", "takes payment")])
def test_a_syntax_error_in_a_source_is_not_blamed_on_the_rule(mistake):
    assert marked(bank(sources=SOURCES.replace(*mistake))) == []


def test_no_half_typed_file_raises():
    for length in range(len(RULE)):
        loaded = bank(RULE[:length] + "$0", end="")
        host_completions(loaded.snapshot, loaded.cursor)
        assert "RulesInvalid" in dict(marked(loaded)).values()


@pytest.mark.parametrize("end", ["", "]}"])
@pytest.mark.parametrize(
    ("rule", "offered"),
    [
        ('{"tool": "$0"}', ["tool:bank.tools/Pay"]),
        ('{"entry": "$0"}', ["strategy:bank.app/Settle", "tool:bank.tools/Pay"]),
        ('{"role": "$0"}', ["boss"]),
        (
            f'{{"name": "a", "$0", {TOOL}, "when": "a"}}',
            ["entry", "never", "approvals", "role", "shown", "not_from_model", "max_calls"],
        ),
        (f'{{{TOOL}, "shown": ["$0"]}}', ["payment"]),
        (f'{{"not_from_model": ["payment.ce$0"], {TOOL}}}', ["kind", "cents"]),
        (f'{{{TOOL}, "when": "1 < payment.$0"}}', ["kind", "cents"]),
        (f'{{{TOOL}, "when": "payment.kind == Kind.$0', ["card", "wire"]),
        (f'{{{TOOL}, "when": "1 < $0"}}', ["payment", "Large", "Kind", "and", "or", "not", "true", "false"]),
        (f'{{{TOOL}, "when": "payment.cents.$0"}}', []),
        (f'{{{TOOL}}}, {{"when": "$0"}}', []),
    ],
)
def test_completion(rule, end, offered):
    loaded = bank(rule, end)
    found = host_completions(loaded.snapshot, loaded.cursor)
    assert [item.label for item in (found.items if found else ())] == offered


@pytest.mark.parametrize(
    ("cursor", "expected"),
    [
        ("tools/P$0ay", "src/bank/tools.tb:3:6 `Pay`"),
        ('["pay$0ment', "src/bank/tools.tb:4:11 `payment`"),
        ('payment.ce$0nts"', "src/bank/model.tb:8:5 `cents`"),
        ("La$0rge", "src/bank/model.tb:2:8 `Large`"),
        ("Kind.wi$0re", "src/bank/model.tb:5:5 `wire`"),
    ],
)
def test_definition(cursor, expected):
    loaded = bank(RULE.replace(cursor.replace("$0", ""), cursor))
    assert loaded.show(definition(loaded.snapshot, loaded.cursor).target) == expected


def at(loaded, name, before):
    return FileOffset(ROOT / name, loaded.snapshot.source(ROOT / name).text.index(before) + len(before))


@pytest.mark.parametrize(
    ("name", "before", "new", "old_text", "new_text"),
    [
        ("src/bank/tools.tb", "tool P", "Send", "/Pay", "/Send"),
        ("src/bank/app.tb", "strategy S", "Close", "/Settle", "/Close"),
        ("src/bank/tools.tb", "module b", "bank.erp", "bank.tools", "bank.erp"),
        ("src/bank/tools.tb", "takes p", "order", "payment.", "order."),
        ("src/bank/model.tb", "    ce", "amount", ".cents", ".amount"),
        ("src/bank/model.tb", "define L", "Limit", "Large", "Limit"),
        ("src/bank/model.tb", "enum K", "Rail", "Kind", "Rail"),
        ("src/bank/model.tb", "    wi", "sepa", "wire", "sepa"),
        ("touba.rules.json", "> L", "Limit", "Large", "Limit"),
        ("touba.rules.json", '["payment.c', "amount", ".cents", ".amount"),
    ],
)
def test_a_rename_is_followed(name, before, new, old_text, new_text):
    loaded = bank()
    after = applied(loaded.snapshot, rename(loaded.snapshot, at(loaded, name, before), new))
    assert json.loads(after.source(RULES).text)["rules"] == [json.loads(RULE.replace(old_text, new_text))]
    assert diagnostics(after, RULES) == []


def test_a_moved_file_is_followed():
    snapshot = bank().snapshot
    change = follow_moves(snapshot, {ROOT / "src/bank/tools.tb": ROOT / "src/bank/erp.tb"})
    assert '"tool:bank.erp/Pay"' in applied(snapshot, change).source(RULES).text


def test_a_rename_that_would_change_what_a_rule_means_is_refused():
    loaded = bank(sources=SOURCES.replace("tool Pay\n", "define Other as Int = 9\ntool Pay\n"))
    with pytest.raises(RenameError, match=r"touba\.rules\.json"):
        rename(loaded.snapshot, at(loaded, "src/bank/tools.tb", "define O"), "Large")
    loaded = bank(RULE.replace("payment.kind == Kind.wire", 'text(payment.kind) == \\"wire\\"'))
    with pytest.raises(RenameError, match=r"touba\.rules\.json"):
        rename(loaded.snapshot, at(loaded, "src/bank/model.tb", "    wi"), "sepa")
