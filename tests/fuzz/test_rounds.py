"""A short round of each target, and proof that its oracles notice a fault that is planted."""

import json

import pytest
from click.testing import CliRunner

from tests.fuzz import __main__ as command
from tests.fuzz import campaign as campaigns
from tests.fuzz.campaign import Target, campaign
from tests.fuzz.targets import TARGETS, opened
from touba_core.syntax.formatter.whitespace import WhitespaceEdit

# With how far some of the cases must get, so that the round cannot go hollow.
ROUNDS = {
    "parser": (100, {"compiled", "has errors"}),
    "formatter": (100, {"formatted", "has errors"}),
    "air": (60, {"rehearsed", "refused"}),
    "json": (40, {"manifest refused", "scenario refused", "trace accepted"}),
}
SOURCE = {"src/app.tb": "module app\n\n# One.\ndefine  One as Int = 1\n"}


@pytest.mark.parametrize("name", TARGETS)
def test_a_short_round_finds_no_fault(name):
    cases, wanted = ROUNDS[name]
    with opened(name) as target:
        outcomes, faults = campaign(target, "1", range(cases))
    assert not faults, "\n".join(f"{fault.trace}{json.dumps(fault.case)}" for fault in faults.values())
    assert wanted <= outcomes.keys()


@pytest.mark.parametrize(
    ("name", "case", "place", "planted", "complaint"),
    [
        (
            "parser",
            SOURCE,
            "touba_core.syntax.source_file.SourceFile.edited",
            lambda file, *_: file,
            "The tree differs",
        ),
        (
            "formatter",
            SOURCE,
            "touba_core.syntax.formatter.format.spacing",
            lambda line: [WhitespaceEdit(line.tokens[0].end, line.tokens[0].end, " ")],
            "A second pass",
        ),
        (
            "formatter",
            SOURCE,
            "touba_core.syntax.formatter.whitespace.trailing_blanks",
            lambda text, end: [WhitespaceEdit(end - 5, end - 4, "")] if "#" in text else [],
            "A comment changed",
        ),
        (
            "json",
            {"decisions.json": "{"},
            "touba_core.cli.run.flags.read_json",
            lambda _: {},
            "What is not JSON is accepted",
        ),
    ],
)
def test_a_planted_fault_is_noticed(monkeypatch, name, case, place, planted, complaint):
    with opened(name) as target:
        target.check(case)
        monkeypatch.setattr(place, planted)
        with pytest.raises(AssertionError, match=complaint):
            target.check(case)


def test_a_case_that_never_ends_is_a_fault(monkeypatch):
    monkeypatch.setattr(campaigns, "_HANG_SECONDS", 0.01)
    endless = Target(lambda _: {}, lambda _: any(False for _ in iter(int, 1)))
    assert list(campaign(endless, "1", [0]).faults) == ["Hang"]


def test_the_command_saves_a_shrunk_case_that_replays(monkeypatch, tmp_path):
    def check(case):
        return str(1 / ("zero" not in case["a"]))

    monkeypatch.setitem(TARGETS, "parser", lambda _: Target(lambda _: {"a": "one\nzero\ntwo\n"}, check))
    monkeypatch.setattr(command, "count", lambda: range(3))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    done = CliRunner().invoke(command.main, ["parser"])
    [saved] = tmp_path.glob("*/parser-0.json")
    assert (done.exit_code, json.loads(saved.read_text())) == (1, {"a": "zero\n"})
    replayed = CliRunner().invoke(command.main, done.output.splitlines()[-1].split()[3:])
    assert isinstance(replayed.exception, ZeroDivisionError)
