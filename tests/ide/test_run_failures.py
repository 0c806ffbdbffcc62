"""Hover on the events of real traces."""

import asyncio
import json

import pytest
from markdown_it import MarkdownIt

from tests.lsp.bank import MANIFEST, SOURCE
from tests.support import ROOT, project
from touba_core.base.spans import FileOffset
from touba_core.ide.hover import hover
from touba_core.runner.hosting.summary import result_text
from touba_core.runner.programs import compiled
from touba_core.runtime import runs
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.state.store import Store


@pytest.fixture
def traced(tmp_path):
    def result(entry="Pay", manifest=None, **answers):
        path = tmp_path / "m.json"
        options = Options(rehearse=True, manifest=manifest and path)
        controls = Controls(answers=answers, texts={path: manifest})
        asked = runs.Start(compiled(project(SOURCE).program).text, entry, {"cents": 1})
        outcome = asyncio.run(runs.start(Store(tmp_path), asked, options, controls))
        text = result_text(outcome)
        assert json.loads(text) == outcome.result
        return text

    return result


@pytest.fixture
def refused(traced):
    return traced(manifest=json.dumps(MANIFEST).replace('"network"', '"other"'))


def card_at(text, needle, source=SOURCE):
    snapshot = project(source).snapshot.with_texts({ROOT / "run.json": text})
    return hover(snapshot, FileOffset(ROOT / "run.json", text.index(needle) + 1)).card.markdown()


@pytest.mark.parametrize("needle", ['"failure_detected"', '"refused"', '"run_completed"'])
@pytest.mark.parametrize("source", [SOURCE, SOURCE.replace("n * 2", "n * 3"), "module other\n"], ids=range(3))
def test_a_failure_tells_its_cause_chain_and_remedy_whatever_became_of_the_source(refused, needle, source):
    card = card_at(refused, needle, source)
    assert "`ToolCapabilityNotGranted`: " in card
    assert (
        "- Calls: `Pay` → `Price` → `Quote`\n- What to change: If the tool should have it, add `network`"
        in card
    )
    assert "of a rehearsal" in card


def test_other_events_and_refs_keep_their_own_cards(refused):
    assert "What to change" not in card_at(refused, '"run_started"')
    assert "of a rehearsal" in card_at(refused, '"run_started"')
    assert "of a rehearsal" not in card_at(refused.replace("rehearsal-", "run-"), '"run_started"')
    last = refused.rindex("tool:bank/Quote")
    marked = f"{refused[:last]}tool:bank/Send{refused[last + len('tool:bank/Quote') :]}"
    assert "Moves the money." in card_at(marked, "tool:bank/Send")


def test_a_run_that_was_not_admitted_and_a_trace_that_is_cut_short(traced, refused):
    assert "`EntryNotFound`: The run was refused at the stage `entry`" in card_at(
        traced("No"), '"admission_refused"'
    )
    cut = refused[: refused.index('"run_completed"')]
    assert "What to change" in card_at(cut, '"failure_detected"')


def test_a_handlers_words_stay_text(traced):
    words = "`` [a](command:b) ` <img src=x>\n# ![c](http://d) *e*"
    text = traced(**{"tool:bank/Quote": {"ok": False, "error": {"code": "X`", "message": words}}})
    page = MarkdownIt().render(card_at(text, '"run_completed"'))
    assert "command:b" in page
    assert not any(tag in page for tag in ("<a", "<img", "<h1", "<em"))
