import pytest

from tests.ide.host.shop import (
    CHARGE,
    CLERK,
    HOOK,
    MANIFEST,
    shop,
)
from touba_core.ide.completion.complete import documentation
from touba_core.ide.host.host_completion import host_completions

START = '{"manifest_version": "touba-manifest-v1",\n'
IN_BINDING = START + f'"bindings": {{"{CHARGE}": {{"timeout_ms": 5, '


def completed(text, name=MANIFEST):
    """For each item, the line as it would become."""
    loaded = shop({name: text})
    found = host_completions(loaded.snapshot, loaded.cursor)
    text = text.replace("$0", "")
    before, after = (text[: found.span.start], text[found.span.end :]) if found else ("", "")
    return [before.rpartition("\n")[2] + item.text + after for item in (found.items if found else ())]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ('"bindings": {"$0"}}', f'"bindings": {{"{CHARGE}"}}}}'),
        ('"bindings": {"tool:sh$0', f'"bindings": {{"{CHARGE}"'),
        ('"bindings": {"tool:$0shop.cards/Old": {}}}', f'"bindings": {{"{CHARGE}": {{}}}}}}'),
        ('"bindings": {$0}}', f'"bindings": {{"{CHARGE}"}}}}'),
        ('"bindings": {Cha$0}}', f'"bindings": {{"{CHARGE}"}}}}'),
        ('"a": "{[,", "triggers": {"$0"', f'"a": "{{[,", "triggers": {{"{HOOK}"'),
        ('"agent_secret_scopes": {"$0"', f'"agent_secret_scopes": {{"{CLERK}"'),
        (f'"agent_secret_scopes": {{"{CLERK}": [$0]', f'"agent_secret_scopes": {{"{CLERK}": ["CARD_KEY"]'),
    ],
)
def test_a_ref_is_completed_whatever_is_typed_of_it(typed, expected):
    assert completed(START + typed) == [expected]


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        ('"grants": ["network", "$0"]}}}', ["secret_read", "memory_write"]),
        ('"grants": ["network", "$0', ["secret_read", "memory_write"]),
        ('"secrets": ["$0', ["CARD_KEY"]),
        ('"memories": [{"access": "read"}, {"ref": "$0', ["memory:shop.cards/Ledger"]),
        ('"effect_contract": {"compensation": {"entry_ref":$0', ["strategy:shop.app/Pay"]),
        ('"payload_constraints": {"input": {"$0', ["amount"]),
        ('"grants": []}, "$0"}}', []),
        ('"grants": []}, "$0', []),
        ('"grants": ["network"$0]', []),
        ('"handler": {"args": ["$0', []),
    ],
)
def test_a_binding_is_offered_what_its_tool_still_needs(typed, labels):
    loaded = shop({MANIFEST: IN_BINDING + typed})
    found = host_completions(loaded.snapshot, loaded.cursor)
    assert [item.label for item in (found.items if found else ())] == labels


def test_an_entry_is_never_an_agent_and_has_its_card():
    loaded = shop({"touba.project.json": '{"entry": "$0"}'})
    found = host_completions(loaded.snapshot, loaded.cursor)
    assert [item.label for item in found.items] == ["strategy:shop.app/Pay", HOOK, CHARGE]
    assert documentation(loaded.snapshot, found.span, found.items[-1]).prose == ["Charges a card."]


def test_other_json_gets_nothing():
    assert completed('{"bindings": {"$0"}}', "settings.json") == []
