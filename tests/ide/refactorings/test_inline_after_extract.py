"""Inlining what was just extracted gives the original text back."""

import pytest

from tests.ide.refactorings.support import refactored
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.refactorings.offers import refactorings_at

SOURCE = """module app

memory Books

tool Post
    takes cents as Int
    gives Int
    requires memory_write
    uses memory Books write

strategy Run
    takes price as Int, count as Int
    gives Int
    uses Post
    memory Books write
    do
        # Before tax.
        bind net as Int = price * (count + 1)
        bind gross as Int = net + net // 5 # With tax.
        if gross > 1000
            human.approve
                with context as gross
                into approval
        Post
            with cents as gross
            into entry
        if entry < 0
            give 0
        give entry + 1
"""


@pytest.mark.parametrize(
    ("first", "last", "title"),
    [
        ("# Before", "With tax.", "Extract to a function"),
        ("if gross", "into approval", "Extract to a skill"),
        ("if gross", "into entry", "Extract to a skill"),
        ("if entry", "entry + 1", "Extract to a function"),
        ("1000", "1000", "Extract `1000` to a constant"),
        ("count + 1", "count + 1", "Extract `count + 1` to a `bind`"),
    ],
)
def test_the_original_comes_back(first, last, title):
    start, end = SOURCE.index(first), SOURCE.index(last) + len(last)
    extracted = refactored(f"{SOURCE[:start]}$0{SOURCE[start:end]}$0{SOURCE[end:]}", title)
    path, offset = extracted.result.new_name
    offers = refactorings_at(extracted.after, FileSpan(path, offset, offset), "refactor.inline".__eq__)
    assert applied(extracted.after, offers[-1].build().change).source(path).text == SOURCE
