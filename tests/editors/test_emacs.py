import json
import subprocess
from pathlib import Path

from tests.editors import documented, refactoring_case
from tests.editors.tools import tool
from tests.lsp.bank import Bank
from tests.support import write_files

PROJECT = """
    # file: src/app.tb
    module app
    import define Greeting from words

    function Greet
        takes name as Text
        gives Text
        do
            give "é😀" ++ name ++ Greting

    tool Charge
        takes cents as Int
        gives Text
        requires network
    # file: src/words.tb
    module words
    define Greeting as Text = "Hello"
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindings": {"tool:app/Charge": {
      "handler": {"kind": "process", "command": "true", "args": []}, "grants": [],
      "effect_contract": {"kind": "none"}, "timeout_ms": 1, "max_payload_bytes": 1}}}
"""
# Only RET and TAB indent it.
KEYS = (
    "type Note\rdescription is Text\r\t\t"
    'skill Pay\rgives Text\rdo\r# Not "yet".\rif true\rgive "a # b"\rSend\rinto sent\r\t\tgive sent'
)
TYPED = """\
type Note
    description is Text
skill Pay
    gives Text
    do
        # Not "yet".
        if true
            give "a # b"
        Send
            into sent
        give sent"""


def seen_in_emacs(tmp_path, journey, argument):
    """What a journey prints, under the configuration in the docs."""
    init = tmp_path / "init.el"
    documented.configure(tmp_path, "emacs.md", "elisp", init.name)
    done = subprocess.run(
        [tool("emacs"), "--batch", "-l", init, "-l", Path(__file__).with_name("emacs.el"), journey, argument],
        env=documented.environment(tmp_path) | {"LC_ALL": "C.UTF-8"},
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_documented_set_up_serves_sources_and_a_manifest(tmp_path):
    seen = seen_in_emacs(tmp_path, "editing", write_files(tmp_path / "my shöp", PROJECT))
    assert Path(seen["root"]) == tmp_path / "my shöp"
    assert "UnsupportedExpression" in seen["diagnostics"]["Greting"]
    assert "name as Text" in seen["hover"]
    assert seen["fixed"] == 'give "é😀" ++ name ++ Greeting'
    operands = [
        json.loads(seen[key])["graph"]["expressions"][0]["operands"][0]
        for key in ("preview", "second_preview")
    ]
    assert operands == ["literal:string:é😀", "literal:string:unsaved é😀"]
    assert seen["shares_server"] is True
    assert "ManifestGrantMissing" in "".join(seen["manifest"].values())


def test_the_mode_indents_and_colours_what_is_typed(tmp_path):
    seen = seen_in_emacs(tmp_path, "typing", KEYS)
    assert seen["text"] == TYPED
    faces = {text: face.removeprefix("font-lock-").removesuffix("-face") for text, face in seen["faces"]}
    expected = {
        "skill": "keyword",
        "Pay": "function-name",
        "Text": "type",
        "description": "variable-name",
        "true": "constant",
        '"a # b"': "string",
        'Not "yet".': "comment",
        "sent": None,
    }
    assert {text: faces.get(text) for text in expected} == expected


def test_a_run_goes_through_its_inputs_and_an_approval_and_a_rehearsal_reports(tmp_path):
    bank = Bank(tmp_path / "my bänk")
    seen = seen_in_emacs(tmp_path, "running", bank.source)
    assert json.loads(seen["sample"]) == {"cents": 0}
    assert '{"cents": 1250}' in seen["approval"]
    assert seen["report"].startswith("# Run of `Pay` succeeded")
    assert seen["rehearsal"].startswith("# Rehearsal of `Double` succeeded")
    assert bank.calls == [("Quote", 1250), ("Send", 1250)]


def test_a_disabled_refactoring_gives_its_reason_and_an_extract_goes_to_the_new_name(tmp_path):
    seen = seen_in_emacs(tmp_path, "refactoring", write_files(tmp_path / "my shöp", refactoring_case.PROJECT))
    assert "leaves `Total` early" in seen["reason"]
    assert seen["at_cursor"] == "NewFunction"
