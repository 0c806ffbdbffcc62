"""The journal keeps each exchange with a model, and nothing else does."""

import json

import pytest

from tests.runtime.bench import SECRET
from tests.runtime.plugins.mock_server import completion, counted, deciding, failing
from tests.runtime.plugins.programs import AGENT, WORD
from tests.stored import stored_bytes
from touba_core.runtime.state.journal import read_exchanges

MODEL = "openai:tiny"
ANSWER = deciding(action="answer_directly", result="a drink")
LOOK = deciding(action="select_capability", target_ref="tool:app/Look", arguments=WORD)


def exchanges(app, seen, **keys):
    return read_exchanges(app.store.journal_path(seen.run_id), **keys)


def test_every_attempt_is_kept_as_it_was_sent_and_received(bench, server):
    app = bench(AGENT)
    server.replies = [failing(500), completion("Sure! It is\x1b a drink."), counted(ANSWER, 1200, 7)]
    seen = app.run(WORD, model=MODEL)
    kept = exchanges(app, seen)
    assert [[{"role": role, "content": text} for role, text in one.prompt] for one in kept] == [
        sent["messages"] for sent in server.bodies
    ]
    assert [(one.attempt, one.reply, one.problem) for one in kept] == [
        (0, None, "The model's server has failed (HTTP 500)."),
        (1, "Sure! It is\x1b a drink.", "The model's reply is not JSON."),
        (2, ANSWER[1]["choices"][0]["message"]["content"], None),
    ]
    assert [(one.model, one.input_tokens) for one in kept] == [(MODEL, None), (MODEL, None), (MODEL, 1200)]
    assert kept[2].usage.startswith("1,200 tokens in, 7 out, ")
    attempts = [one for one in seen.events if one["kind"] == "agent_decision_provider_call_attempted"]
    assert [one.event_id for one in kept] == [one["event_id"] for one in attempts]
    assert "Sure!" not in repr(seen.outcome)
    assert "You decide the next step" not in repr(seen.outcome)


def test_a_retry_adds_to_the_exchanges_of_the_failed_run(bench, server):
    app = bench(AGENT)
    server.replies = [completion("It is", "length"), None, ANSWER]
    failed = app.run(WORD, model=MODEL)
    app.retry(failed, provider_timeout_ms=1000, provider_retries=0)
    assert app.retry(failed, provider_timeout_ms=60_000).value == "a drink"
    cut, late, good = exchanges(app, failed, with_prompts=[exchanges(app, failed)[1].event_id])
    assert (cut.reply, late.reply, good.problem) == ("It is", None, None)
    assert "did not answer" in late.problem
    assert late.duration_ms >= 1000
    assert [bool(one.prompt) for one in (cut, late, good)] == [False, True, False]


@pytest.mark.parametrize(
    ("reply", "is_refused_for_it"),
    [
        (deciding(action="answer_directly", result=f"Marker {SECRET}"), True),
        (deciding(action="answer_directly", result=[f"Marker {SECRET}"]), True),
        (completion(f"Marker {json.dumps(SECRET)} sk-Zq7Wm2Xv9"), False),
    ],
)
def test_no_secret_or_key_is_kept(bench, server, monkeypatch, reply, is_refused_for_it):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-Zq7Wm2Xv9")
    app = bench(AGENT)
    server.replies = [reply, ANSWER]
    first = exchanges(app, app.run(WORD, model=MODEL))[0]
    stored = stored_bytes(app.folder, but=[".env"])
    assert (b"s3cr3t" in stored, b"Zq7Wm2" in stored, b"Marker" in stored) == (
        False,
        False,
        not is_refused_for_it,
    )
    assert (first.reply is None, first.omission is not None) == (is_refused_for_it, is_refused_for_it)


def test_a_key_in_the_inputs_is_redacted_from_the_prompt(bench, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-Zq7Wm2Xv9")
    app = bench(AGENT)
    server.replies = [ANSWER]
    (kept,) = exchanges(app, app.run({"word": "sk-Zq7Wm2Xv9"}, model=MODEL))
    assert '"word":"[redacted-secret]"' in kept.prompt[1].text


def test_an_observation_is_stored_once_however_many_prompts_repeat_it(bench, server):
    app = bench(AGENT)
    app.plan("Look", "reply['value'] = 'observed' + request['call_id'].rpartition(':')[2] + '.'")
    server.replies = [*[LOOK] * 5, ANSWER]
    kept = exchanges(app, app.run(WORD, model=MODEL))
    assert [one.prompt[1].text for one in kept] == [sent["messages"][1]["content"] for sent in server.bodies]
    stored = stored_bytes(app.store.folder)
    assert kept[-1].prompt[1].text.count("observed1.") == 1
    assert stored.count(b"observed1.") == stored.count(b"observed5.")
    assert stored.count(b"You decide the next step") == 1


def test_a_long_text_is_cut_and_a_full_journal_keeps_only_the_figures(bench, server, monkeypatch):
    app = bench(AGENT)
    monkeypatch.setattr("touba_core.runtime.state.exchanges.MAX_JOURNAL_BYTES", 600_000)
    server.replies = [completion("<" + "x" * 100_000 + ">"), ANSWER]
    long, late = exchanges(app, app.run({"word": "y" * 400_000}, model=MODEL))
    assert (long.reply[0], long.reply[-1], len(long.reply) < 66_000) == ("<", ">", True)
    assert "characters are left out" in long.prompt[1].text
    assert (late.prompt, late.reply, late.attempt) == ([], None, 1)
    assert "not kept" in late.omission
