"""`touba.test` with a live model, against a mock of the model's server."""

import asyncio
import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.editor import PATIENCE_SECONDS, eventually
from tests.runtime.plugins.mock_server import counted, deciding, failing, serving
from tests.scenarios.bank import CLERK, DELEGATE, QUOTE, payment, scenario, write_bank

KEY = "sk-planted-key"


@pytest.fixture(autouse=True)
def model(monkeypatch):
    """It is used by every test, so that it comes before the language server, which inherits its address."""
    with serving(monkeypatch) as server:
        monkeypatch.delenv("TOUBA_MODEL", raising=False)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


def pricing(reply=None, expect=None):
    agents = {CLERK: [reply or {"answer": 7}]}
    return scenario(DELEGATE, expect or {"result": 7}, inputs={"cents": 5}, agents=agents)


def answers(*results):
    return [counted(deciding(action="answer_directly", result=one), 100, 10) for one in results]


def configure(root, **keys):
    (root / "touba.settings.json").write_text(json.dumps({"settings_version": "touba-settings-v1", **keys}))


async def test_attempts_are_judged_grouped_and_placed_and_one_is_saved(editor, model, tmp_path):
    code = "AgentDecisionProviderTimeout"
    lost, bad = (
        pricing({"failure": code}, {"status": "failure", "reason": code}),
        payment({"never": ["Send"]}),
    )
    root = write_bank(tmp_path / "bä nk", price=pricing(), lost=lost, pay=payment(), bad=bad)
    price, source, streamed = root / "price.scenario.json", root / "bank.tb", []
    configure(root, model="openai:general", agent_models={CLERK: "openai:clerk"})
    editor.client.feature("touba/scenarioResult")(lambda params: streamed.append(params))
    await editor.start(root)
    editor.open(source)
    editor.open(price)
    editor.replace(source, "Find the price.", "Find an unsaved price.")
    model.replies = answers(7, 8, 7, 9, 7)

    asked = {"uri": root.as_uri(), "runId": "all", "model": "openai:own", "repeat": 5, "interactive": True}
    reply = await editor.execute("touba.test", asked)
    results = {one["uri"].rpartition("/")[2].partition(".")[0]: one for one in reply["results"]}
    states = {name: one["state"] for name, one in results.items()}
    assert states == {"price": "failed", "lost": "skipped", "pay": "passed", "bad": "errored"}
    assert [one.result.uri for one in streamed] == [one["uri"] for one in reply["results"]]
    assert editor.client.messages[-1].message.startswith("1 passed, 2 failed, 1 skipped.")
    assert f"scripts the failure {code}" in results["lost"]["summary"]
    assert results["price"]["summary"].startswith("3 of 5 passed (60%), 500 tokens in, 50 out, ")
    figures = {"attempts": 5, "passed": 3, "requests": 5, "inputTokens": 500, "outputTokens": 50}
    assert results["price"]["live"] == figures | {"deciders": ["`openai:clerk` decides for `Clerk`."]}
    assert {body["model"] for body in model.bodies} == {"clerk"}
    assert "Find an unsaved price." in json.dumps(model.bodies[0])
    (failure,) = results["price"]["failures"]
    assert failure["message"].startswith("In 2 of 5 attempts: ")
    assert (failure["count"], failure["expected"]) == (2, "7")
    assert failure["location"]["range"]["start"]["line"] == editor.position(price, '"result"').line
    assert failure["statement"]["uri"] == source.as_uri()
    assert KEY not in repr([reply, editor.client.messages])

    saving = {"uri": price.as_uri(), "attemptId": failure["attemptId"]}
    offer, target = await editor.execute("touba.saveAttempt", saving), root / "price-failed.scenario.json"
    assert (offer["saved"], offer["uri"], target.exists()) == (False, target.as_uri(), False)
    saved = await editor.execute("touba.saveAttempt", saving | {"confirmed": True})
    assert ["passes until" in note for note in saved["notes"]] == [True]
    assert json.loads(target.read_text())["agents"] == {CLERK: [{"answer": int(failure["actual"])}]}
    (replayed,) = (await editor.execute("touba.test", {"uri": target.as_uri()}))["results"]
    assert (replayed["state"], len(model.bodies)) == ("passed", 5)
    with pytest.raises(JsonRpcException, match="exists already"):
        await editor.execute("touba.saveAttempt", saving | {"confirmed": True, "path": offer["path"]})
    with pytest.raises(JsonRpcException, match="no longer kept"):
        await editor.execute("touba.saveAttempt", saving | {"attemptId": "other"})
    assert not (root / ".touba").exists()


async def test_the_editors_model_can_decide_for_all_and_a_pass_rate_is_exact(editor, model, tmp_path):
    configure(write_bank(tmp_path, price=pricing()), agent_models={CLERK: "openai:clerk"})
    await editor.start(tmp_path, options={"model": "openai:editor"})
    model.replies = answers(7, 7, 8, 7, 7)
    asked = {"uri": tmp_path.as_uri(), "live": True, "allAgents": True, "repeat": 5, "minPassRate": 0.8}
    (result,) = (await editor.execute("touba.test", asked))["results"]
    assert (result["state"], [one["count"] for one in result["failures"]]) == ("passed", [1])
    assert {body["model"] for body in model.bodies} == {"editor"}


async def test_a_failure_says_how_the_scenario_could_suit_a_live_model(editor, model, tmp_path):
    await editor.start(write_bank(tmp_path, price=pricing()))
    model.replies = [deciding(action="select_capability", target_ref=QUOTE, arguments={"cents": 5})]
    asked = {"uri": tmp_path.as_uri(), "model": "openai:tiny"}
    (result,) = (await editor.execute("touba.test", asked))["results"]
    assert 'a reply with `"times": "any"`' in result["failures"][0]["message"]


async def test_the_editors_provider_module_decides(editor, model, tmp_path):
    decision = {"action": "answer_directly", "result": 7}
    (write_bank(tmp_path, price=pricing()) / "clerk.py").write_text(f"def decide(request): return {decision}")
    await editor.start(tmp_path, options={"model": "openai:editor", "provider": "clerk.py"})
    (result,) = (await editor.execute("touba.test", {"uri": tmp_path.as_uri(), "live": True}))["results"]
    assert (result["state"], result["live"]["attempts"], model.bodies) == ("passed", 1, [])


async def test_a_model_that_cannot_be_used_is_one_error_with_a_remedy(editor, model, tmp_path):
    streamed = []
    editor.client.feature("touba/scenarioResult")(lambda params: streamed.append(params))
    await editor.start(write_bank(tmp_path, a=pricing(), b=pricing()))
    asked = {"uri": tmp_path.as_uri(), "runId": "all", "live": True, "repeat": 3, "jobs": 1}
    with pytest.raises(JsonRpcException, match="No model is named") as unnamed:
        await editor.execute("touba.test", asked)
    assert unnamed.value.data == {"lacks": "model"}
    with pytest.raises(JsonRpcException, match="Set `ANTHROPIC_API_KEY`"):
        await editor.execute("touba.test", asked | {"model": "anthropic:tiny"})
    model.replies = [failing(401, KEY)]
    with pytest.raises(JsonRpcException, match=r"does not accept the key.*Check") as refused:
        await editor.execute("touba.test", asked | {"model": "openai:tiny"})
    assert KEY not in refused.value.message
    assert (len(model.bodies), streamed) == (1, [])


async def test_cancelling_drops_the_request_and_sends_no_other(editor, model, tmp_path):
    await editor.start(write_bank(tmp_path, price=pricing()))
    model.replies = [None]
    asked = {"uri": tmp_path.as_uri(), "model": "openai:tiny", "repeat": 9, "jobs": 1}
    params = types.ExecuteCommandParams("touba.test", [asked])
    request = asyncio.ensure_future(
        editor.client.protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="it")
    )
    await eventually(lambda: model.bodies)
    editor.client.cancel_request(types.CancelParams("it"))
    with pytest.raises(JsonRpcException, match=r"(?i)cancel"):
        await asyncio.wait_for(request, PATIENCE_SECONDS)
    await eventually(model.client_has_left.is_set)
    assert len(model.bodies) == 1


async def test_only_a_valid_request_for_it_reaches_a_model(editor, model, tmp_path):
    await editor.start(write_bank(tmp_path, price=pricing()), options={"model": "openai:tiny"})
    (result,) = (await editor.execute("touba.test", {"uri": tmp_path.as_uri()}))["results"]
    assert result["state"] == "passed"
    for keys, complaint in (
        ({"repeat": 2}, "go with `live`"),
        ({"live": True, "repeat": 0}, "from 1 to 1000"),
        ({"live": True, "minPassRate": 80}, "from 0 to 1"),
        ({"live": True, "coverage": True}, "Coverage is not measured"),
    ):
        with pytest.raises(JsonRpcException, match=complaint):
            await editor.execute("touba.test", {"uri": tmp_path.as_uri(), **keys})
    assert model.bodies == []


async def test_nothing_runs_without_trust(editor, model, tmp_path):
    await editor.start(write_bank(tmp_path, price=pricing()), options={"trusted": False})
    asked = {"uri": tmp_path.as_uri(), "model": "openai:tiny", "attemptId": "one"}
    for command in ("touba.test", "touba.saveAttempt"):
        with pytest.raises(JsonRpcException, match="not trusted"):
            await editor.execute(command, asked)
    assert model.bodies == []
