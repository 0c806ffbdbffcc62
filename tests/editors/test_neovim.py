"""Real Neovim, set up as docs/guides/neovim.md says."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.editors import documented, refactoring_case
from tests.editors.tools import tool
from tests.editors.typing_cases import BELOW, KEYS, OPENED, ROWS, TYPED, UNOPENED
from tests.lsp.bank import Bank
from tests.support import write_files

PROJECT = """
    # file: src/app.tb
    module app
    import define Greeting from words

    function Greet
        gives Text
        do
            give "é😀" ++ Greting
    # file: src/words.tb
    module words
    define Greeting as Text = "Hello"
    # file: src/pay.tb
    module pay
    tool Charge
        takes cents as Int
        gives Text
        requires network
    skill Run
        takes cents  as  Int
        do
            stop
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindings": {"tool:pay/Charge": {
      "handler": {"kind": "process", "command": "true", "args": []}, "grants": [],
      "effect_contract": {"kind": "none"}, "timeout_ms": 1, "max_payload_bytes": 1}}}
"""
WRITTEN = """module pay

tool Bill
    takes cents as Int
    gives Text
    requires network

skill Run
    takes cents as Int
    uses Bill
    do
        Bill
            with cents as cents
            into result
        stop"""
SYNTAX = """\
module app
import type Box from boxes
import tool Wrap from boxes

# Two lines
# of comment.
function Greet
    takes if as Int
    gives Text
    do
        if true
            give "é" ++ Name
        else
            Wrap
        stop

memory Ledger
"""


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    tool("nvim")
    home = tmp_path_factory.mktemp("neovim")
    documented.build_parser(home, "neovim.md")
    documented.configure(home, "neovim.md", "lua", ".config/nvim/init.lua")
    return home


@pytest.fixture
def home(configured, tmp_path):
    return shutil.copytree(configured, tmp_path / "home")


def seen_in(home, script, *arguments):
    """What a script prints."""
    # With `-l`, Neovim reads no configuration unless it is named.
    options = ["-n", "--headless", "-u", home / ".config/nvim/init.lua"]
    done = subprocess.run(
        [tool("nvim"), *options, "-l", Path(__file__).with_name(script), *arguments],
        env=documented.environment(home),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("has_parser", [True, False], ids=["with the parser", "without it"])
def test_the_documented_set_up_serves_sources_and_a_manifest(home, tmp_path, has_parser):
    if not has_parser:
        shutil.rmtree(home / ".local")
    seen = seen_in(home, "neovim.lua", write_files(tmp_path / "my shöp", PROJECT))
    assert seen["diagnostic"] == {"code": "UnsupportedExpression", "text": "Greting"}
    assert seen["fixed"] == 'give "é😀" ++ Greeting'
    assert 'define Greeting as Text = "Hello"' in seen["hover"]
    assert seen["importer"] == "ImportDeclarationNotFound"
    assert seen["manifest"] == "ManifestGrantMissing"
    assert seen["written"] == WRITTEN
    assert seen["preview"]["filetype"] == "json"
    operands = [
        json.loads(seen[key]["text"])["graph"]["expressions"][0]["operands"][1]
        for key in ("preview", "second_preview")
    ]
    assert operands == ["constant:words/Greeting", "literal:string:unsaved"]


def test_a_run_goes_through_its_inputs_and_an_approval_and_a_new_tool_is_bound(home, tmp_path):
    bank = Bank(tmp_path / "my bänk")
    seen = seen_in(home, "neovim_run.lua", bank.source)
    assert json.loads(seen["sample"]) == {"cents": 0}
    _, mistake, _, warning, dismissed, unsaved, _, approval, requirements, _ = seen["prompts"]
    assert "`handler.py`, the handler of `Quote` and `Send`, has unsaved changes." in unsaved
    assert "line 1: `cents` must be a whole number" in mistake
    assert "external writes through `Send`" in warning
    assert dismissed == approval
    assert '{"cents": 1250}' in approval
    assert seen["report"].startswith("# Run of `Pay` succeeded")
    assert bank.calls == [("Quote", 1250), ("Send", 1250)]
    assert "Permissions: network." in requirements
    assert json.loads(bank.manifest.read_text())["bindings"]["tool:bank/Ping"]["grants"] == ["network"]


def test_colours_folds_and_comments(home, tmp_path):
    seen = seen_in(home, "neovim_syntax.lua", write_files(tmp_path, SYNTAX))
    expected = {
        "app": "module",
        "Box": "type",
        "comment.": "comment",
        "function": "keyword.function",
        "Greet": "function",
        "Int": "type.builtin",
        "true": "boolean",
        '"é"': "string",
        "++": "operator",
        "Name": "constant",
        "Wrap": "function.call",
    }
    assert {word: seen["captures"].get(word) for word in expected} == expected
    assert seen["unknown"] == []
    assert seen["folds"] == [0, 1, 1, 0, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 2, 0, 0]
    assert (seen["closed_at_first"], seen["closed"]) == (-1, [10, 15])
    assert seen["reindented"] == SYNTAX
    assert seen["commented"] == "    # gives Text"


@pytest.mark.parametrize("place", BELOW)
def test_new_lines_are_indented(home, tmp_path, place):
    entry = write_files(tmp_path, f"module app\n{BELOW[place]}")
    keys = "o" + KEYS.replace("<", "\x04")
    assert seen_in(home, "neovim_typing.lua", entry, keys) == f"module app\n{TYPED}{BELOW[place]}"


def test_a_line_that_is_opened_between_others_is_indented(home, tmp_path):
    keys = "".join(f"{row}Go#\x1b" for row in ROWS)
    assert seen_in(home, "neovim_typing.lua", write_files(tmp_path, UNOPENED), keys) == OPENED


def test_an_extract_asks_for_the_new_name_and_a_move_creates_a_module(home, tmp_path):
    app = write_files(tmp_path / "my shöp", refactoring_case.PROJECT)
    lines = map(str, (*refactoring_case.PURE_LINES, *refactoring_case.EARLY_GIVE_LINES))
    seen = seen_in(home, "neovim_refactoring.lua", app, *lines)
    (reason,) = seen["notices"]
    assert "`give`" in reason
    assert seen["made_up_name"] not in app.read_text()
    assert "        WithFee\n            with cents as cents\n" in app.read_text()
    (created,) = set(app.parent.rglob("*.tb")) - {app, app.with_name("report.tb")}
    module = ".".join(created.relative_to(app.parent).with_suffix("").parts)
    assert created.read_text() == f"module {module}\n\ndefine Cap as Int = 50\n"
    assert f"import define Cap from {module}\n" in app.with_name("report.tb").read_text()
