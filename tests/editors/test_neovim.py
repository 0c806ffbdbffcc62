import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.command import SCRIPTS
from tests.lsp.bank import Bank
from tests.support import write_files

REPOSITORY = Path(__file__).parents[2]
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


@pytest.fixture
def neovim():
    found = shutil.which("nvim", path=REPOSITORY / ".tools/editors/bin") or shutil.which("nvim")
    if found is None:
        stop = pytest.fail if os.environ.get("TOUBA_REQUIRE_EDITORS") else pytest.skip
        stop("Install Neovim 0.11 or later, or micromamba, with which scripts/test fetches it.")
    return found


def seen_in(neovim, tmp_path, script, entry):
    """What a script prints, under the configuration in the docs."""
    init = tmp_path / "init.lua"
    init.write_text(
        re.search(r"```lua\n(.*?)```", (REPOSITORY / "docs/neovim.md").read_text(), re.DOTALL)[1]
    )
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    done = subprocess.run(
        [
            neovim,
            "--clean",
            "-n",
            "--headless",
            "-u",
            init,
            "-l",
            Path(__file__).with_name(script),
            entry,
        ],
        env={**os.environ, **homes, "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_documented_set_up_serves_sources_and_a_manifest(neovim, tmp_path):
    seen = seen_in(neovim, tmp_path, "neovim.lua", write_files(tmp_path / "my shöp", PROJECT))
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


def test_a_run_goes_through_its_inputs_and_an_approval(neovim, tmp_path):
    bank = Bank(tmp_path / "my bänk")
    seen = seen_in(neovim, tmp_path, "neovim_run.lua", bank.source)
    assert json.loads(seen["sample"]) == {"cents": 0}
    _, mistake, _, warning, dismissed, _, approval = seen["prompts"]
    assert "line 1: `cents` must be a whole number" in mistake
    assert "external writes through `Send`" in warning
    assert dismissed == approval
    assert '{"cents": 1250}' in approval
    assert seen["report"].startswith("# Run of `Pay` succeeded")
    assert bank.calls == [("Quote", 1250), ("Send", 1250)]
