"""The guides to editing, scenarios, verifying and reviewing show what the product does."""

import json
import shutil

import pytest

from tests.cli.command import touba
from tests.docs.examples import blocks
from tests.ide.quick_fixes.support import titles
from tests.release.processes import run
from tests.support import EXAMPLES, write_files

TWO_SIGNERS = """
# file: src/ap/erp.tb
module ap.erp

type Payment
    cents is Int
    iban is Text

tool SendPayment
    takes payment as Payment
    gives Text

strategy Pay
    takes payment as Payment
    gives Text
    uses SendPayment
    do
        human.approve
            with context as payment
            with role as "treasurer"
            into _first
        human.approve
            with context as payment
            with distinct_from as "previous"
            into _second
        SendPayment
            with payment as payment
            into receipt
        give receipt
"""


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(
        EXAMPLES / "complaints", tmp_path / "shop", ignore=shutil.ignore_patterns(".touba")
    )


def pay_twice(project):
    source = project / "src/shop/complaints.tb"
    source.write_text(
        source.read_text().replace("with cents as refund.cents", "with cents as refund.cents * 2")
    )


def printed(session, project):
    """Returns what a session's command prints, and what the page shows under that command."""
    command, _, shown = session.partition("\n")
    return touba(*command.removeprefix("$ touba").split(), cwd=project).stdout, shown


def test_the_first_example_of_editing_has_the_fix_that_the_guide_names():
    (source,) = blocks("editing", "touba")
    (title,) = titles(source.replace("        Charge", "        $0Charge"))
    assert "`uses Charge`" in title
    assert title.endswith("(widens authority)")


def test_a_scenario_fails_as_the_guide_shows(sample):
    pay_twice(sample)
    assert touba("test", cwd=sample).stdout.startswith(blocks("scenarios", "text")[0])


@pytest.mark.parametrize(("role", "verdict"), [("treasurer", "proved"), ("clerk", "violated")])
def test_the_rule_with_several_demands_is_judged_as_the_guide_says(tmp_path, role, verdict):
    write_files(tmp_path, TWO_SIGNERS.replace("treasurer", role))
    rules = {"rules_version": "touba-rules-v1", "rules": [json.loads(blocks("verifying", "json")[1])]}
    (tmp_path / "touba.rules.json").write_text(json.dumps(rules))
    (rule,) = json.loads(touba("verify", "--json", cwd=tmp_path).stdout)["rules"]
    assert rule["verdict"] == verdict


def test_the_report_of_authority_begins_as_the_guide_shows(sample):
    output, shown = printed(blocks("reviewing", "console")[0], sample)
    assert output.startswith(shown)


def test_the_gate_prints_what_the_guide_shows(sample):
    for command in ("init --initial-branch=main", "add --all", "commit -m Start"):
        run("git", *command.split(), cwd=sample)
    pay_twice(sample)
    output, shown = printed(blocks("reviewing", "console")[1], sample)
    assert output == shown
