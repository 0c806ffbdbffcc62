"""What the review gate and the analyses make of `touba.settings.json`."""

import json

import pytest

from tests.cli.command import touba
from tests.review.gate import FILES, Club
from tests.support import write_files
from touba_core.ide.authority.inputs import review_input
from touba_core.ide.authority.review import Review
from touba_core.ide.verification.solutions import Solutions
from touba_core.project.workspace import Workspace
from touba_core.review.verifying import verify_project

NAME, JUDGE = "touba.settings.json", "agent:club.app/Judge"
VERSION = {"settings_version": "touba-settings-v1"}
LIMITS = {"max_steps": 50, "max_agent_steps": 4, "max_loop_iterations": 200}
SETTINGS = VERSION | {"provider": "ask.py", "approval_host": "bin/host", "limits": LIMITS}
SETTINGS |= {"agent_models": {JUDGE: "a:b"}}


@pytest.fixture
def club(tmp_path):
    return Club(tmp_path / "le club", FILES | {NAME: SETTINGS, "bin/host": "one\n", "ask.py": "one = 1\n"})


def without(mapping, key):
    return {other: value for other, value in mapping.items() if other != key}


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (SETTINGS | {"approval_host": "ask.py"}, ["+ names a different approval host"]),
        (SETTINGS | {"approval_host": "./bin/host"}, []),
        (without(SETTINGS, "approval_host"), ["+ no longer names an approval host"]),
        (SETTINGS | {"limits": LIMITS | {"max_steps": 51}}, ["+ raises max_steps from 50 to 51"]),
        (SETTINGS | {"limits": LIMITS | {"max_steps": 49}}, ["- lowers max_steps from 50 to 49"]),
        (SETTINGS | {"limits": LIMITS | {"max_run_ms": 9}}, ["- now sets max_run_ms to 9"]),
        (SETTINGS | {"limits": LIMITS | {"max_items": 2000}}, ["+ raises max_items from 1,024 to 2,000"]),
        (
            without(SETTINGS, "limits"),
            [
                "+ raises max_agent_steps from 4 to 8",
                "- lowers max_loop_iterations from 200 to 100",
                "+ no longer has max_steps, which was 50",
            ],
        ),
        (
            without(SETTINGS, "provider") | {"model": "a:b"},
            ["= no longer has a provider", "= now has a model"],
        ),
        (SETTINGS | {"agent_models": {JUDGE: "a:c"}}, ["= has a different model for Judge"]),
    ],
)
def test_a_change_to_the_settings(club, new, expected):
    club.write({NAME: new})
    assert [line.replace(f" {NAME}", "") for line in club.told()] == expected


@pytest.mark.parametrize("content", [None, "{", SETTINGS | {"limit": {}}])
def test_settings_that_are_deleted_or_cannot_be_used_fail(club, content):
    club.write({NAME: content})
    assert club.compared().has_widened
    club.commit()
    club.write({NAME: VERSION | {"model": "a:b"}})
    # Nobody can tell which limits the broken file was meant to have.
    assert club.compared().has_widened == (content is not None)


def test_the_modules_that_the_settings_name_are_compared_whatever_they_hold(club):
    club.write({"bin/host": "two\n", "ask.py": "one = 2\n"})
    assert [line.partition(",")[0] for line in club.told()] == [
        "= ask.py has changed. It is a decision provider",
        "+ bin/host has changed. It is an approval host",
    ]


def test_a_renamed_agent_keeps_its_model(club):
    club.replace("*", "Judge\n", "Referee\n", "/Judge", "/Referee")
    assert club.told() == ["= agent Referee was called Judge"]


LOOP = """# file: src/app.tb
module app
tool Pay
    takes cents as Int
    gives Text
agent Clerk
    gives Text
    responsibility "Pay."
    uses Pay
    callable_by strategy Run
strategy Run
    gives Text
    uses Clerk
    do
        Clerk
            into said
        give said
"""


def test_proofs_and_worst_cases_assume_a_limit_that_the_settings_raise(tmp_path):
    source = write_files(tmp_path, LOOP.replace("tool Pay\n", 'tool Pay\n    description "Pays."\n'))
    rule = {"name": "Few", "tool": "tool:app/Pay", "max_calls": 8}
    (tmp_path / "touba.rules.json").write_text(
        json.dumps({"rules_version": "touba-rules-v1", "rules": [rule]})
    )
    solutions = Solutions()

    def under(steps):
        (tmp_path / NAME).write_text(json.dumps(VERSION | {"limits": {"max_agent_steps": steps}}))
        snapshot = Workspace().snapshot
        verdict = verify_project(snapshot, tmp_path, solve=solutions.solve).rules[0].verdict
        review = Review(review_input(snapshot, snapshot.program(source)))
        return verdict == "proved", review.analysis.options.max_agent_steps

    # A run of the file itself reads no settings, so a lower limit proves nothing.
    assert under(2) == (True, 8)
    assert under(12) == (False, 12)
    assumed = json.loads(touba("authority", "--json", cwd=tmp_path).stdout)["assumes"]
    assert assumed["max_agent_steps"] == 12
    assert under("12") == (False, 8)
    assert touba("authority", cwd=tmp_path).returncode == 2
