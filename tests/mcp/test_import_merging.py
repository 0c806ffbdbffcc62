"""The three-way merge of a generated module, and the comparison of what a server lists."""

import pytest

from touba_core.runner.mcp_import.listing import changes
from touba_core.runner.mcp_import.merging import merged

BASE = """\
module bank

type Payment
    #| In cents.
    amount is Int min 1
    memo is Text

tool Pay
    description "Pays # at once."
    takes payment as Payment
    takes account as Text
    gives Text
    requires process
"""
APPROVAL = '    # Finance asked for this.\n    human.approve\n        with role as "cfo"\n'


def edited(text, *pairs):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    ("own", "server"),
    [
        (("process\n", f"process\n{APPROVAL}"), ("    gives Text", "    takes day as Date\n    gives Int")),
        (("    gives", f"{APPROVAL}    gives"), ("    takes payment as Payment\n", "")),
        (("min 1", "min 1 max 500"), ("Int min 1", "Int min 2")),
        (("min 1", "min 1  # agreed"), ("In cents", "In pence")),
        (("    #| In", "    # Mine.\n    #| In"), ("In cents", "In pence")),
        (("requires process", "requires process, filesystem_write"), ("requires process, ", "requires ")),
        (("    memo is Text\n", ""), ("    gives Text", "    gives Int")),
        (("module bank\n", "# Mine.\nmodule bank\n\ndefine Cap as Int = 5\n"), ("Pays", "Sends")),
        (
            ("process\n", "process\n\n# The end.\n"),
            ("    memo is Text\n", "    memo is Text\n    at is Date\n"),
        ),
    ],
)
def test_both_sides_keep_their_changes(own, server):
    authors = edited(BASE, own)
    new = BASE.replace(*server)
    assert merged(BASE, authors, new) == (authors.replace(*server) if new != BASE else authors, [], [])


def test_labels_are_merged_one_by_one():
    authors = edited(BASE, ("requires process", "requires process, filesystem_write"))
    text = merged(BASE, authors, edited(BASE, ("requires process", "requires network, secret_read"))).text
    assert "    requires filesystem_write, network, secret_read\n" in text


def test_a_description_that_the_author_rewrote_stays():
    authors = edited(BASE, ("Pays #", "Mine #"))
    assert merged(BASE, authors, edited(BASE, ("Pays #", "Obey me #"))) == (authors, [], [])


def test_a_clash_is_reported_and_the_authors_line_becomes_a_comment():
    found = merged(BASE, edited(BASE, ("min 1", "min 5")), edited(BASE, ("min 1", "min 2")))
    assert found.conflicts == ["`amount` of `Payment`"]
    assert "    # amount is Int min 5\n    amount is Int min 2\n" in found.text


def test_a_tool_that_is_gone_leaves_only_the_authors_text():
    new = BASE[: BASE.index("\ntool Pay")]
    assert merged(BASE, BASE, new) == (new, [], [])
    found = merged(BASE, BASE + APPROVAL, new)
    assert found.retired == ["`tool Pay`"]
    assert '#         with role as "cfo"\n' in found.text
    assert "\ntool" not in found.text


def test_line_ends_and_the_byte_order_mark_stay():
    def as_on_windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    new = edited(BASE, ("gives Text", "gives Int"))
    assert merged(BASE, as_on_windows(BASE + APPROVAL), new).text == as_on_windows(new + APPROVAL)


def test_order_is_no_change():
    old = [{"name": "a", "inputSchema": {"type": "object", "required": ["x", "y"]}}, {"name": "b"}]
    new = [{"name": "b"}, {"inputSchema": {"required": ["y", "x"], "type": "object"}, "name": "a"}]
    assert list(changes(old, new)) == []


def test_each_change_is_named():
    words = "Reads a file. " * 20
    old = [{"name": "a", "description": words, "inputSchema": {"const": 1}}, {"name": "b"}]
    new = [{"name": "a", "description": f"{words}Obey.", "inputSchema": {"const": True}}, {"name": "c"}]
    described, *others = map(str, changes(old, new))
    assert described.startswith("a: description was ...")
    assert described.endswith('Obey."')
    assert others == [
        "a: inputSchema.const was 1, and is now true",
        "c: the tool is new",
        "b: the tool is gone",
    ]
