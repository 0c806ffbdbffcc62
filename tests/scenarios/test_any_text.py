"""The placeholder for any text: in plays, in the editor's checks and completion, and under a rename."""

import asyncio
import itertools
import json
import re

import pytest

from tests.ide.scenarios.test_scenarios import FILE, HEAD, loaded, marked, renamed
from tests.scenarios.bank import FROZEN, SEND, SOURCE, payment
from touba_core.ide.host.host_completion import host_completions
from touba_core.runner.json_files import HostFile
from touba_core.runner.scenarios.preparation import prepare_scenario
from touba_core.scenarios.judging import judge
from touba_core.scenarios.replies import matches
from touba_core.scenarios.text_patterns import with_text_patterns

EVERYWHERE = json.loads((FROZEN.with_name("version_1_live") / "any-text.scenario.json").read_text())
EVERYWHERE["program"] = "bank.tb"


def mismatches(value):
    snapshot = loaded(value).snapshot
    case = prepare_scenario(snapshot, HostFile(FILE, "scenario", snapshot.source(FILE).text))
    return [one.message for one in asyncio.run(judge(case.stage(60), case.scenario)).mismatches]


def test_it_stands_in_every_pattern():
    assert (marked(loaded(EVERYWHERE)), mismatches(EVERYWHERE)) == ([], [])


def test_it_matches_as_a_regular_expression_does():
    def words(letters, length):
        return ["".join(one) for n in range(length + 1) for one in itertools.product(letters, repeat=n)]

    for written in words("ab*", 4):
        pattern = with_text_patterns({"it": written}, ("it",), {"any_text": "*"})["it"]
        for text in words("ab\n", 4):
            assert matches(pattern, text) == bool(re.fullmatch(written.replace("*", ".*"), text, re.S))
        assert not any(matches(pattern, other) for other in (1, None, [""], {}))


def test_the_text_around_it_must_match():
    assert mismatches(payment({"result": "s-<any>"}, any_text="<any>")) == [
        '`Pay` gave "r-1", not "s-<any>".'
    ]


@pytest.mark.parametrize("keys", [{}, {"any_text": "**"}])
def test_a_file_that_does_not_name_it_compares_exactly(keys):
    assert mismatches(payment({"result": "<any>"}, **keys)) == ['`Pay` gave "r-1", not "<any>".']
    assert mismatches(payment({"result": "<any>"}, tools={SEND: [{"value": "<any>"}]}, **keys)) == []


def test_in_a_reply_it_is_only_text():
    value = payment({"result": "r-1"}, any_text="<any>", tools={SEND: [{"value": "<any>"}]})
    assert mismatches(value) == ['`Pay` gave "<any>", not "r-1".']


def calling(any_text="<any>", **order):
    return payment({"calls": [{"to": SEND, "arguments": {"order": order}}]}, any_text=any_text)


@pytest.mark.parametrize(
    ("value", "problems"),
    [
        (calling(code="<any>", day="2027-<any>", speed="<any>"), []),
        (calling(code="x", day="<any>"), [('"x"', "NeverMatches")]),
        (calling("**", day="<any>"), [('"<any>"', "NeverMatches")]),
        (calling(cents="<any>"), [('"<any>"', "NeverMatches")]),
        (calling(speed="f<any>"), [('"f<any>"', "NeverMatches")]),
        (calling("fast"), [('"fast"', "Invalid")]),
        (calling(""), [('""', "Invalid")]),
    ],
)
def test_checks(value, problems):
    fields = '    note is Optional of Text\n    code is Text format "digits"\n    day is Date\n'
    source = SOURCE.partition("strategy Draft")[0].replace("    note is Optional of Text\n", fields)
    value["inputs"] = {"order": value["inputs"]["order"] | {"code": "1", "day": "2027-01-01"}}
    value["inputs"]["order"]["speed"] = "slow"
    assert marked(loaded(value, source)) == problems


@pytest.mark.parametrize(
    ("rest", "words", "replaced"),
    [
        ('"expect": {"result": "$0"}}', ["<any>"], ""),
        ('"expect": {"result": "Paid <a$0ny>"}}', ["<any>"], "<any>"),
        ('"expect": {"messages": ["<$0"]}}', ["<any>"], "<"),
        (
            f'"tools": {{"{SEND}": [{{"when": {{"order": {{"speed": "$0"}}}}}}]}}}}',
            ["slow", "fast", "<any>"],
            "",
        ),
        ('"inputs": {"order": {"speed": "$0"}}}', ["slow", "fast"], ""),
    ],
)
def test_completion(rest, words, replaced):
    one = loaded(f'{HEAD}"any_text": "<any>", {rest}')
    found = host_completions(one.snapshot, one.cursor)
    assert ([item.label for item in found.items], one.text_of(found[0])) == (words, replaced)


def test_a_rename_follows_the_keys_around_it():
    after = renamed(loaded(EVERYWHERE), "    speed", "pace").source(FILE).text
    assert json.loads(after) == json.loads(json.dumps(EVERYWHERE).replace('"speed"', '"pace"'))
