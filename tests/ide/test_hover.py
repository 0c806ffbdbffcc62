import pytest
from markdown_it import MarkdownIt

from tests.support import EXAMPLES, project
from touba_core.base.spans import FileOffset
from touba_core.ide.goto_definition import definition
from touba_core.ide.hover import hover
from touba_core.project.workspace import Workspace
from touba_core.semantics.vocabulary import HTTP_METHODS
from touba_core.syntax.source_file import parse

REFUNDS = (EXAMPLES / "refunds/refunds.tb").read_text()
SOURCES = sorted(EXAMPLES.rglob("*.tb"))


def markdown_at(fixture):
    loaded = project(fixture)
    found = hover(loaded.snapshot, loaded.cursor)
    return found and found.card.markdown()


@pytest.mark.parametrize(
    "cursor",
    [
        "module $0refunds",
        "<= $0AutomaticLimitCents",
        "uses $0SendRefund",
        "uses $0PayRefund",
        "record $0Refund",
        "case $0Reason",
        "case Reason.$0damaged",
        "order.$0refunded_cents",
        "with $0is_late",
        "if present $0found",
        "{$0comment}",
        "approval.$0request_id",
        "requires $0network",
        "secrets $0PAYMENTS",
        "trigger $0RefundRequested",
        "gives $0Optional",
        "is_late as $0Boolean",
    ],
)
def test_what_hover_shows(cursor, snapshot):
    assert markdown_at(REFUNDS.replace(cursor.replace("$0", ""), cursor, 1)) == snapshot


def test_an_agent_shows_who_may_call_it(snapshot):
    assert snapshot == markdown_at("""
        memory Notes
        strategy Run
            do
                stop
        agent Rev$0iewer
            description "Second pair of eyes."
            responsibility "Check each refund."
            takes cents as Int
            gives Boolean
            memory Notes read
            callable_by strategy Run
            callable_by agent desk.lead.Lead
    """)


def test_an_agent_with_no_caller_says_so():
    assert "Callable by: nobody" in markdown_at('agent Al$0one\n    responsibility "Wait."')


def test_a_tool_shows_its_approval():
    shown = markdown_at("""
        tool Wi$0re
            gives Text
            human.approve
                with role as "treasurer"
    """)
    assert '- Approval: a person must approve each call, with `role as "treasurer"`' in shown


def test_a_qualified_caller_shows_the_strategy_of_a_module_that_is_not_imported():
    shown = markdown_at("""
        # file: src/desk/agents.tb
        module desk.agents
        agent Reviewer
            callable_by strategy desk.entry.R$0un
        # file: src/desk/main.tb
        module desk.entry
        strategy Run
            description "Starts a review."
    """)
    assert shown == "```touba\nstrategy Run\n```\n\nStarts a review.\n\n`strategy:desk.entry/Run`"


def test_a_ref_to_nothing_says_so():
    assert markdown_at("# tool:app/Gh$0ost").startswith("No such tool was found")


def test_a_ref_is_found_right_after_an_escape():
    assert "memory Notes" in markdown_at('memory Notes\ndefine A as Text = "see\\nmemory:app/No$0tes"')


def test_plain_words_in_a_comment_have_no_hover():
    assert markdown_at("memory Notes\n# The No$0tes, e.g.These") is None


@pytest.mark.parametrize(
    "text",
    [
        "[click](command:touba.run) ![x](https://example.com/x.png) <img src=x> <https://example.com>",
        "# *not* __bold__ `code` ~~gone~~ a_b_c _d_ &amp; \\\\* $x$",
        "1. one\\n2) two\\n- three\\n+ four\\n> five\\n===\\n---\\n```\\n| a |\\n|---|",
    ],
)
def test_a_description_is_shown_as_the_text_that_it_is(text):
    shown = markdown_at(f'tool T$0\n    description "{text}"\n    gives Text')
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(shown)
    assert [block.type for block in blocks] == ["fence", *["paragraph_open", "inline", "paragraph_close"] * 2]
    parts = [{"text": part.content, "hardbreak": "\n"}[part.type] for part in blocks[2].children]
    assert "".join(parts) == text.replace("\\n", "\n").replace("\\\\", "\\")


def test_backticks_in_code_cannot_close_its_fence():
    fence, *_ = MarkdownIt().parse(markdown_at('define A$0 as Text = "```\\u202e"'))
    assert fence.content == 'define A as Text = "```\\u202e"\n'


def test_a_direction_control_in_a_description_is_spelt_out():
    for code in ("202E", "200F", "061C", "200B"):
        assert f"a\\<U+{code}\\>b" in markdown_at(f'tool T$0\n    description "a\\u{code}b"')


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_every_name_in_the_examples_has_a_hover(path):
    snapshot = Workspace().snapshot
    file = snapshot.source(path)
    names = [
        (offset + token.start, token.text)
        for offset, chunk in zip(file.offsets, file.chunks, strict=False)
        for token in chunk.leaves
        if token.kind in ("lower", "upper") and token.text not in HTTP_METHODS
    ]
    assert names
    assert [text for offset, text in names if hover(snapshot, FileOffset(path, offset)) is None] == []


def test_half_typed_text_has_an_answer_that_lies_at_the_cursor():
    workspace, path = Workspace(), EXAMPLES / "refunds/refunds.tb"
    answers = 0
    for end in range(0, len(REFUNDS), 7):
        workspace.set_buffer(path, parse(REFUNDS[:end], workspace.snapshot.source(path)))
        for offset in range(max(end - 12, 0), end + 1, 3):
            at = FileOffset(path, offset)
            definition(workspace.snapshot, at)
            if found := hover(workspace.snapshot, at):
                assert found.card.markdown()
                assert found.span.start <= offset <= found.span.end
                answers += 1
    assert answers > 500
