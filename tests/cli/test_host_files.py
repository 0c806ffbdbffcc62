import json
import sys

import pytest

from touba_core.manifest.scaffolding import draft_project

QUOTE = ("--entry", "Quote", "--inputs-json", '{"item": "tea"}')


def test_a_draft_and_its_stubs_run_once_they_are_reviewed(installed):
    shop, name = installed, "conf/m.json"
    where = ("--handler-root", "host/code")
    drafted = shop.touba(
        "manifest", "generate", "src/app.tb", "--out", name, *where, "--handler-command", sys.executable
    )
    assert "`Pay` requires `network`" in drafted.stderr
    assert (
        "Wrote host/code/app/quote.handler.py" in shop.touba("handler", "stub", "app.air.json", *where).stderr
    )
    arguments = ("run", "src/app.tb", "--manifest", name, *QUOTE)
    assert shop.reason(*arguments) == (1, "ManifestInvalid")
    manifest = shop.read(name)
    for binding in manifest["bindings"].values():
        assert (binding["grants"], binding["secrets"]) == ([], [])
        binding["effect_contract"] = {"kind": "none"}
    shop.write(name, manifest)
    assert shop.reason(*arguments) == (0, "completed")


def test_a_manifest_that_exists_only_gains_what_it_lacks(shop):
    del shop.manifest["bindings"]["tool:app/Quote"], shop.manifest["triggers"]
    path = shop.folder / "m.json"
    path.write_text(json.dumps(shop.manifest, indent=4), encoding="utf-8-sig", newline="\r\n")
    arguments = ("manifest", "generate", "app.air.json", "--out", "m.json")
    assert "Added tool:app/Quote to `bindings` of m.json" in shop.touba(*arguments).stderr
    content = path.read_bytes()
    assert content.startswith(b'\xef\xbb\xbf{\r\n    "')
    assert content.count(b"\n") == content.count(b"\r\n")
    assert json.loads(content)["bindings"]["tool:app/Pay"] == shop.binding("Pay")
    assert json.loads(content)["triggers"]["trigger:app/Ordered"]["enabled"] is False
    assert "left as it is" in shop.touba(*arguments).stderr
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "text", ["notes", "{}", '{"manifest_version": "touba-manifest-v1", "bindings": [1]}']
)
def test_a_file_that_is_no_manifest_is_left_alone(shop, text):
    path = shop.module("m.json", text)
    assert shop.touba("manifest", "generate", "app.air.json", "--out", "m.json").returncode == 2
    assert path.read_text() == text


def test_stubs_follow_the_projects_language_and_keep_what_exists(shop):
    shop.write("touba.project.json", draft_project("javascript", None))
    shop.touba("handler", "stub", "src/app.tb", "--tool-ref", "tool:app/Pay")
    [written] = (shop.folder / "handlers/app").iterdir()
    written.write_text("mine")
    done = shop.touba("handler", "stub", "src/app.tb")
    assert (
        done.stderr
        == "Wrote handlers/app/quote.handler.mjs\nKept handlers/app/pay.handler.mjs, which exists\n"
    )
    assert written.read_text() == "mine"


def test_bad_input_writes_nothing(shop):
    shop.module("bad.tb", "module bad\ndefine A as Int = true\n")
    shop.module("up.air.json", json.dumps(shop.air).replace("tool:app/Quote", "tool:app/../../Quote"))
    for arguments, code, words in [
        (["app.air.json", "--tool-ref", "Gone"], 2, "has no tool `Gone`"),
        (["up.air.json"], 2, "tool:app/../../Quote"),
        (["touba.manifest.json"], 2, " at $"),
        (["gone.tb"], 2, "gone.tb"),
        (["bad.tb"], 1, "error["),
    ]:
        done = shop.touba("handler", "stub", *arguments)
        assert (done.returncode, words in done.stderr) == (code, True), done.stderr
    assert not list(shop.folder.rglob("*.handler.*"))
