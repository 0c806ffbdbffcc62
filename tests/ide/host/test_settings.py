"""The settings file in an editor: diagnostics, completion, definitions and renames."""

import pytest

from tests.support import write_files
from touba_core.base.spans import FileOffset
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.edits import applied
from touba_core.ide.goto_definition import definition
from touba_core.ide.host.host_completion import host_completions
from touba_core.ide.rename.rename import follow_moves, rename
from touba_core.project.workspace import Workspace

FILES = """# file: src/bank/app.tb
module bank.app
agent Clerk
    gives Text
    responsibility "Answer."
# file: hosts/decide.py
decide = None
# file: handlers/pay.handler.py
pay = None
# file: touba.project.json
{}
"""
START = '{"settings_version": "touba-settings-v1", '
GOOD = '"provider": "hosts/decide.py", "agent_models": {"agent:bank.app/Clerk": "a:b"}}'


@pytest.fixture
def opened(tmp_path):
    """Gives a snapshot and a cursor, which is at `$0`, for settings that have these members."""
    write_files(tmp_path, FILES)

    def opened(members, name="touba.settings.json"):
        before, _, after = (START + members).partition("$0")
        snapshot = Workspace().snapshot.with_texts({tmp_path / name: before + after})
        return snapshot, FileOffset(tmp_path / name, len(before))

    return opened


def marked(snapshot, at):
    text = snapshot.source(at.path).text
    return [
        (text[one.span.start : one.span.end], one.code, one.help) for one in diagnostics(snapshot, at.path)
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"provider"', '"providr"', ('"providr"', "SettingsInvalid", "Did you mean `provider`?")),
        ("decide", "decid", ('"hosts/decid.py"', "SettingsFileMissing", "Did you mean `hosts/decide.py`?")),
        ("hosts/decide.py", "a:b", ('"a:b"', "SettingsFileMissing", "A language model goes in `model`.")),
        (
            "Clerk",
            "Clerc",
            ('"agent:bank.app/Clerc"', "SettingsAgentUnknown", "Did you mean `agent:bank.app/Clerk`?"),
        ),
        ("agent:bank.app/", "", ('"Clerk"', "SettingsInvalid", None)),
        ("a:b", "b", ('"b"', "SettingsInvalid", None)),
    ],
)
def test_one_mistake_gets_one_diagnostic(opened, old, new, expected):
    assert marked(*opened(GOOD)) == []
    assert marked(*opened(GOOD.replace(old, new))) == [expected]


def test_settings_below_the_root_are_said_to_be_unused(opened):
    assert [code for _, code, _ in marked(*opened('"model": "a:b"}', "src/touba.settings.json"))] == [
        "SettingsNotUsed"
    ]


@pytest.mark.parametrize(
    ("members", "first"),
    [
        ('"$0', ["provider", "model", "agent_models", "approval_host", "limits"]),
        ('"limits": {"max_run_ms": 1, "$0"}}', ["max_steps", "max_tool_calls"]),
        ('"agent_models": {"$0', ["agent:bank.app/Clerk"]),
        ('"approval_host": "$0"}', ["hosts/decide.py"]),
        ('"model": "a:b", "agent_models": {"agent:bank.app/Clerk": "$0"}}', ["a:b", "openai:"]),
    ],
)
def test_completion(opened, members, first):
    labels = [item.label for item in host_completions(*opened(members)).items]
    assert labels[: len(first)] == first
    assert "handlers/pay.handler.py" not in labels


@pytest.mark.parametrize(("word", "file"), [("Clerk", "app.tb"), ("decide", "decide.py")])
def test_a_ref_and_a_path_lead_to_their_files(opened, word, file):
    assert definition(*opened(GOOD.replace(word, f"$0{word}"))).target.path.name == file


def test_a_renamed_agent_and_a_moved_module_are_followed(opened, tmp_path):
    snapshot, at = opened(GOOD)
    source = tmp_path / "src/bank/app.tb"
    renamed = rename(snapshot, FileOffset(source, snapshot.source(source).text.index("Clerk")), "Teller")
    assert "agent:bank.app/Teller" in applied(snapshot, renamed).source(at.path).text
    moved = follow_moves(snapshot, {source: source.with_name("desk.tb")})
    assert "agent:bank.desk/Clerk" in applied(snapshot, moved).source(at.path).text
