"""Each example's rules are proved, and they catch a change that breaks them."""

import json
import shutil

import pytest

from tests.cli.command import touba
from tests.support import EXAMPLES


@pytest.mark.parametrize("folder", sorted(EXAMPLES.glob("*/")), ids=lambda folder: folder.name)
def test_every_rule_is_proved_and_there_is_no_finding(folder):
    names = [rule["name"] for rule in json.loads((folder / "touba.rules.json").read_bytes())["rules"]]
    done = touba("verify", "--json", "--deny-warnings", cwd=folder)
    report = json.loads(done.stdout)
    assert {rule["name"]: rule["verdict"] for rule in report["rules"]} == dict.fromkeys(names, "proved")
    assert (bool(names), report["findings"], done.returncode) == (True, [], 0)


def test_a_context_without_the_order_breaks_a_rule_and_the_scenarios(tmp_path):
    shop = shutil.copytree(
        EXAMPLES / "complaints", tmp_path / "shop", ignore=shutil.ignore_patterns(".touba")
    )
    source = shop / "src/shop/complaints.tb"
    (line,) = (line.strip() for line in source.read_text().splitlines() if "with context" in line)
    source.write_text(source.read_text().replace(line, "with context as refund"))
    report = json.loads(touba("verify", "--json", cwd=shop).stdout)
    violated = [rule["name"] for rule in report["rules"] if rule["verdict"] == "violated"]
    assert violated == ["What is signed is what is paid"]
    assert [finding["code"] for finding in report["findings"]] == ["ArgumentNotApproved"]
    assert touba("test", cwd=shop).returncode == 1
