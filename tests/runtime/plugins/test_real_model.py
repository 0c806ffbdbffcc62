"""The built-in provider against a real server. `docs/testing.md` says how to run these.

A tiny model decides badly, so they check that what it decides is held to the agent's types.
"""

import os

import pytest

from tests.runtime.plugins.programs import AGENT, OUTLINE, WORD

URL = os.environ["TOUBA_TEST_MODEL_URL"]
MODEL = f"openai:{os.environ.get('TOUBA_TEST_MODEL_NAME', 'local')}"
# A tiny model may never end a text or a nesting that the grammar does not end for it.
SHORT_OUTLINE = OUTLINE.replace("0..10000", "0..20").replace("Topic length 0..1", "Topic length 0..0")

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("source", [AGENT, SHORT_OUTLINE], ids=["with a tool", "with a recursive result"])
def test_each_decision_fits_the_signatures(bench, monkeypatch, source):
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    app = bench(source)

    async def approve(wait):
        return "approved"

    seen = app.run(
        WORD, model=MODEL, provider_initial_mode="capabilities", max_agent_steps=2, on_wait=approve
    )
    decisions = seen.payloads("agent_decision_recorded")
    print([one.get("action") or one["selected_ref"] for one in decisions], seen.value, seen.failure)
    assert decisions
    if decisions[-1].get("action") == "cannot_complete":
        assert seen.failure.code == "AgentStepLimitExceeded"
    else:
        assert seen.outcome.result["status"] == "success", seen.failure
