"""The guides to editing, scenarios and reviewing show what the product does."""

import shutil

import pytest

from tests.cli.command import touba
from tests.docs.examples import blocks
from tests.ide.quick_fixes.support import titles
from tests.release.processes import run
from tests.support import EXAMPLES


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


def test_the_report_of_authority_begins_as_the_guide_shows(sample):
    output, shown = printed(blocks("reviewing", "console")[0], sample)
    assert output.startswith(shown)


def test_the_gate_prints_what_the_guide_shows(sample):
    for command in ("init --initial-branch=main", "add --all", "commit -m Start"):
        run("git", *command.split(), cwd=sample)
    pay_twice(sample)
    output, shown = printed(blocks("reviewing", "console")[1], sample)
    assert output == shown
