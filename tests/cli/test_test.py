"""`touba test`."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from jsonschema import Draft7Validator

from tests.cli.command import touba
from tests.scenarios.bank import FROZEN, QUEUE, SEND, payment, write_bank
from tests.support import EXAMPLES
from touba_core.manifest.base_models import Closed
from touba_core.scenarios import file_format


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("folder", [FROZEN, *sorted(EXAMPLES.glob("*/"))], ids=lambda folder: folder.name)
def test_each_example_and_the_first_version_pass_and_leave_nothing(folder, tmp_path):
    before, count = files_in(folder), len(list(folder.rglob("*.scenario.json")))
    done = touba("test", folder, TMPDIR=str(tmp_path))
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, f"{count} passed, 0 failed.")
    assert (count >= 3, files_in(folder) == before, list(tmp_path.iterdir())) == (True, True, [])


def test_the_frozen_scenarios_have_every_key_and_the_schema_accepts_them():
    texts = [path.read_text() for path in FROZEN.parent.glob("version_1*/*.scenario.json")]
    models = (one for one in vars(file_format).values() if isinstance(one, type) and issubclass(one, Closed))
    keys = {field.alias or name for one in models for name, field in one.model_fields.items()}
    assert keys <= set(re.findall(r'"([$\w]+)":', "".join(texts)))
    schema = json.loads(touba("schema", "scenario").stdout)
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    assert [error.message for text in texts for error in validator.iter_errors(json.loads(text))] == []
    assert not validator.is_valid(payment({"nevr": []}))
    objects = [schema, *schema["definitions"].values()]
    assert all(key["description"] for one in objects for key in one["properties"].values())


def test_a_mismatch_is_explained_and_the_gaps_are_listed(tmp_path):
    write_bank(tmp_path, good=payment(), wrong=payment({"result": "r-2"}))
    done = touba("test", ".", "good.scenario.json", "--coverage", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.splitlines()[:6] == [
        "ok    good.scenario.json",
        "FAIL  wrong.scenario.json",
        '  wrong.scenario.json:30:15: `Pay` gave "r-1", not "r-2".',
        '      expected: "r-2"',
        '      actual:   "r-1"',
        "      at bank.tb:71:9: give receipt",
    ]
    assert "  bank.tb:48:9: never failure: Send\n  bank.tb:53:9: not run: fallback Queue\n" in done.stdout
    assert done.stdout.endswith("Ran 6 of 18 statements and 2 of 8 branches.\n1 passed, 1 failed.\n")


def test_any_text_makes_valid_xml_and_steers_no_terminal(tmp_path):
    odd = "<&]]>\x00\x1b[2J\uffff é"
    folder = write_bank(
        tmp_path / "ä <b>", good=payment(), odd=payment({"result": odd}), typo=payment({"never": ["Sned"]})
    )
    (folder / "odd.scenario.json").rename(folder / "o\x01&.scenario.json")
    (folder / "latin.scenario.json").write_bytes(b"\xe9")
    done = touba("test", ".", "--junit", "out/report.xml", cwd=tmp_path)
    assert (done.returncode, re.findall("[\x00-\x09\x1b]", done.stdout)) == (1, [])
    root = ElementTree.parse(tmp_path / "out/report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert (root[0].get("name"), '"<&]]>\\u0000' in root.find(".//failure").text) == ("ä <b>", True)
    assert f"Did you mean `{SEND}`?" in root.find(".//testcase[@name='typo']/error").get("message")


def test_a_mark_of_byte_order_and_crlf_change_nothing(tmp_path):
    write_bank(tmp_path, wrong=payment({"result": "r-2"}))
    plain = touba("test", ".", "--coverage", cwd=tmp_path).stdout
    for path, content in files_in(tmp_path).items():
        path.write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    assert touba("test", ".", "--coverage", cwd=tmp_path).stdout == plain


def test_a_scenario_with_another_name_is_not_passed_over(tmp_path):
    write_bank(tmp_path, good=payment())
    (tmp_path / "pay.scenarios.json").write_text(json.dumps(payment()))
    (tmp_path / "data.json").write_text(json.dumps({"quoted": payment()}))
    done = touba("test", ".", cwd=tmp_path)
    assert "pay.scenarios.json:1:1: Its name must end in `.scenario.json`." in done.stdout
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 passed, 1 failed.")


def test_a_wrong_reply_that_a_fallback_hides_is_warned_of(tmp_path):
    write_bank(tmp_path, hidden=payment(tools={SEND: [{"value": 1}], QUEUE: [{"value": "later"}]}))
    done = touba("test", ".", cwd=tmp_path)
    assert (done.returncode, "warning: This must be a text." in done.stdout) == (0, True)


def test_a_failure_that_ends_in_a_stop_counts_as_its_branch(tmp_path):
    ending = {"status": "stopped", "reason": "explicit_stop"}
    source = write_bank(tmp_path, stops=payment(ending, tools={SEND: [{"error": {}}]})) / "bank.tb"
    source.write_text(source.read_text().replace("fallback Queue", "stop\n        fallback Queue"))
    assert ": never success: Send\n" in touba("test", ".", "--coverage", cwd=tmp_path).stdout


def test_a_program_with_errors_fails_its_scenarios(tmp_path):
    source = write_bank(tmp_path, good=payment()) / "bank.tb"
    source.write_text(source.read_text().replace("give prices", "give price"))
    done = touba("test", ".", cwd=tmp_path)
    assert (done.returncode, "The program has an error." in done.stdout) == (1, True)
    assert "at bank.tb:84:14: give price\n" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["empty"], "holds no `*.scenario.json`"),
        ([".", "absent.scenario.json"], "no such file"),
        (["bank.tb"], "ends in `.scenario.json`"),
        ([".", "--junit", "good.scenario.json"], "would overwrite"),
        ([".", "--yes"], "goes with --save-run"),
        (["good.scenario.json", "--save-run", "last", "--yes"], "exists already"),
        (["new.json", "--save-run", "last", "--yes"], "ends in `.scenario.json`"),
        (["new.scenario.json", "--save-run", "one", "--yes"], "There is no run `one`"),
    ],
)
def test_bad_usage(tmp_path, arguments, said):
    (write_bank(tmp_path, good=payment()) / "empty").mkdir()
    before, done = files_in(tmp_path), touba("test", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, files_in(tmp_path)) == (2, "", before)
    assert said in done.stderr


@pytest.mark.parametrize("program", ["src/shop/complaints.tb", "out.air.json"])
def test_a_real_run_that_paused_is_saved_after_a_warning_and_passes(tmp_path, program):
    ignored = shutil.ignore_patterns(".touba", "scenarios")
    shop = shutil.copytree(EXAMPLES / "complaints", tmp_path / "shop", ignore=ignored)
    touba("compile", "src/shop/complaints.tb", "--out", "out.air.json", cwd=shop)
    host = "--manifest touba.manifest.json --secrets touba.secrets.dev.json"
    host += " --agent-decision-provider provider.py"
    inputs = json.dumps({"order_id": "1001", "complaint": "It arrived broken."})
    assert (
        touba("run", program, "--run-id", "one", *host.split(), "--inputs-json", inputs, cwd=shop).returncode
        == 3
    )
    assert touba("resume", "one", "--human-decisions", "approved.json", cwd=shop).returncode == 0

    target = shop / "checks/paid.scenario.json"
    unasked = touba("test", "--save-run", "one", target, cwd=tmp_path)
    assert (unasked.returncode, "holds the run's values" in unasked.stderr, target.exists()) == (
        2,
        True,
        False,
    )
    done = touba("test", "--save-run", "last", target, "--yes", cwd=tmp_path)
    assert (done.returncode, "holds the run's values" in done.stderr, "note" in done.stderr) == (
        0,
        True,
        False,
    )
    saved = json.loads(target.read_text())
    assert (saved["program"], saved["manifest"]) == ("../src/shop/complaints.tb", "../touba.manifest.json")
    assert saved["expect"]["result"] == "We have refunded 4500 cents."
    assert (shop / "pretend.env").read_text().rpartition("=")[2].strip() not in target.read_text()
    assert touba("test", target).returncode == 0


def test_the_manual_shows_a_scenario_that_is_run():
    page = (EXAMPLES.parent / "docs/guides/scenarios.md").read_text(encoding="utf-8")
    assert (EXAMPLES / "complaints/scenarios/rejected-refund.scenario.json").read_text() in page
