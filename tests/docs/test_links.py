"""Each link in each Markdown file of the repository leads to a file, and to a heading if it names one."""

import re
import subprocess
from urllib.parse import unquote

import pytest

from tests.support import EXAMPLES
from touba_core.cli.explain.manual import Page, pages

REPOSITORY = EXAMPLES.parent
_CODE = re.compile(r"(?ms)^( *`{3,}).*?^\1 *$|`[^`]+`")


def markdown_files():
    listed = subprocess.check_output(["git", "ls-files", "-z", "*.md"], cwd=REPOSITORY, encoding="utf-8")
    return listed.split("\0")[:-1]


def targets(file):
    """Each link that is not to the web, with the file and the anchor that it names."""
    prose = _CODE.sub("", file.read_text("utf-8"))
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        yield link, (file.parent / unquote(path)).resolve() if path else file, anchor


def anchors(file):
    return {section.anchor for section in Page(file.stem, file.read_text("utf-8")).sections}


def broken_links(file):
    return [
        link
        for link, target, anchor in targets(file)
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("name", markdown_files())
def test_the_links_of_a_file_lead_somewhere(name):
    assert broken_links(REPOSITORY / name) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `A` title\n[a](#a-title) [`b`](page.md#other) ![c](gone.png) `[d](code.md)`\n")
    assert broken_links(page) == ["page.md#other", "gone.png"]


def test_the_contents_list_every_page():
    contents = REPOSITORY / "docs/README.md"
    listed = {target.stem for _, target, _ in targets(contents)}
    assert pages().keys() - listed - {contents.stem} == set()


def test_no_two_pages_share_a_name():
    assert sorted(path.stem for path in REPOSITORY.glob("docs/**/*.md")) == sorted(pages())
