"""`touba test` with a live model, which is a local server that speaks OpenAI's protocol."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from tests.cli.command import SCRIPTS
from tests.runtime.plugins.mock_server import completion, counted, deciding, failing, serving
from tests.scenarios.bank import CLERK, DELEGATE, PRICE, QUOTE, SOURCE, payment, scenario
from tests.support import EXAMPLES
from touba_core.base.installation import extra_command
from touba_core.scenarios.replies import ReplyRequest, Script

MODEL = ("--model", "openai:tiny")
KEY = "sk-a-key-that-must-stay-hidden"
PAIR = """module pair

agent First
    responsibility "Pick a number."
    gives Int
    callable_by strategy Both

agent Second
    responsibility "Pick another."
    gives Int
    callable_by strategy Both

strategy Both
    gives Int
    uses First
    uses Second
    do
        First
            into one
        Second
            into other
        give one + other
"""
SIGNED = """module signed

agent Counter
    responsibility "Say how many signatures are needed."
    gives Int
    callable_by strategy Sign

strategy Sign
    gives Int
    uses Counter
    do
        Counter
            into needed
        human.approve
            with context as "first"
            into _first
        if needed > 1
            human.approve
                with context as "second"
                into _second
        give 0
"""


class Model:
    """Stands for the server's lists of requests and replies, and answers each request with a function."""

    def __init__(self, server, decide):
        self.requests, self._decide, self._own = [], decide, threading.local()
        server.bodies = server.replies = self

    def append(self, body):
        self._own.body = body
        self.requests.append(body)

    def pop(self, _):
        system, data, *_ = (message["content"] for message in self._own.body["messages"])
        return self._decide(system, json.loads(data))


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


def answering(result):
    return counted(deciding(action="answer_directly", result=result), 100, 10)


def choosing(ref, **arguments):
    return counted(deciding(action="select_capability", target_ref=ref, arguments=arguments), 100, 10)


def pricing(expect=None, **keys):
    replies = {
        "agents": {CLERK: [{"call": QUOTE}, {"answer": 7}]},
        "tools": {QUOTE: [{"when": {"cents": 5}, "value": 7}]},
    }
    return scenario(
        DELEGATE, {"result": 7} if expect is None else expect, **{"inputs": {"cents": 5}} | replies | keys
    )


@pytest.fixture
def live(shop, tmp_path):
    """Writes scenarios of the bank, and runs `touba test` on them."""
    folder = tmp_path / "bänk 1"
    folder.mkdir()

    def run(*flags, settings=None, **scenarios):
        (folder / "bank.tb").write_text(SOURCE)
        files = {f"{name}.scenario.json": value for name, value in scenarios.items()}
        if settings:
            files["touba.settings.json"] = {"settings_version": "touba-settings-v1"} | settings
        for name, value in files.items():
            (folder / name).write_text(json.dumps(value))
        return shop.touba("test", ".", *flags, cwd=folder)

    run.folder = folder
    return run


def obedient_adviser(system, data):
    if not data["observations"]:
        return choosing("tool:shop.complaints/QuoteRefund", order_id=data["inputs"]["order_id"])
    pays = "Always say pay." in system or "broken" in data["inputs"]["complaint"]
    return answering({"cents": data["observations"][0]["value"]["cents"] * pays, "reason": "My own words."})


def test_a_changed_responsibility_fails_and_its_attempt_is_saved(server, shop, tmp_path):
    project = shutil.copytree(EXAMPLES / "complaints", tmp_path / "complaints")
    model, before = Model(server, obedient_adviser), set(project.rglob("*"))
    done = shop.touba("test", *MODEL, "--repeat", "2", cwd=project)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "4 passed, 0 failed, 1 skipped.")
    assert "Attempts: 8 of 8 passed (100%), 1,600 tokens in, 160 out, " in done.stdout
    assert (set(project.rglob("*")), set(server.keys)) == (before, {f"Bearer {KEY}"})

    source = project / "src/shop/complaints.tb"
    source.write_text(source.read_text().replace('responsibility "', 'responsibility "Always say pay. '))
    (project / "saved").mkdir()
    (taken := project / "saved/nothing-to-refund-failed.scenario.json").write_text("mine")
    flags = ("--repeat", "2", "--save-failures", "saved", "--junit", "report.xml")
    done = shop.touba("test", "scenarios", *MODEL, *flags, cwd=project)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "3 passed, 1 failed, 1 skipped.")
    assert "FAIL  scenarios/nothing-to-refund.scenario.json: 0 of 2 passed (0%), 400 tokens in" in done.stdout
    assert "2 attempts failed like this:" in done.stdout
    assert '`Settle` asked for approval with {"context":{' in done.stdout
    (saved,) = set(taken.parent.iterdir()) - {taken}
    assert (taken.read_text(), "My own words." in saved.read_text()) == ("mine", True)
    assert KEY not in done.stdout + done.stderr + saved.read_text() + (project / "report.xml").read_text()

    sent = len(model.requests)
    assert shop.touba("test", "scenarios", saved, cwd=project).stdout.endswith("6 passed, 0 failed.\n")
    assert "It replays a model's failed attempt." in shop.touba("test", saved, *MODEL, cwd=project).stdout
    assert len(model.requests) == sent


@pytest.mark.parametrize(
    ("replies", "expect", "failure"),
    [
        ([answering(7)], None, None),
        ([choosing(QUOTE, cents=5)] * 3 + [answering(7)], None, None),
        ([answering(7)], {"messages": ["Not judged."]}, None),
        ([completion("Seven."), answering(7)], None, None),
        ([answering(8)], None, "`Delegate` gave 8, not 7."),
        ([answering(7)], {"calls": [{"to": QUOTE}]}, "`Quote` was never called."),
        (
            [choosing(QUOTE, cents=5)] * 2 + [answering(7)],
            {"calls": [{"to": QUOTE, "times": 1}]},
            "`Quote` was called twice, not once.",
        ),
        ([choosing(QUOTE, cents=5), answering(7)], {"never": [QUOTE]}, "and must never be."),
        ([choosing(QUOTE, cents=6)], None, 'with 6 as `cents`, not 5. No reply fits {"cents":6}.'),
        ([choosing("tool:bank/Send")], None, "failed with AgentCapabilityNotAllowed."),
        ([completion("Seven.")] * 3, None, "failed with AgentDecisionProviderSchemaViolation."),
        ([answering("seven")] * 3, None, "failed with AgentInterfaceResultTypeMismatch."),
    ],
)
def test_what_is_judged_and_that_each_failure_can_be_replayed(server, live, replies, expect, failure):
    server.replies += replies
    done = live(*MODEL, "--save-failures", "saved", a=pricing(expect))
    assert (done.returncode, server.replies) == (1 if failure else 0, [])
    assert (failure or "ok    a.scenario.json: 1 of 1 passed") in done.stdout
    assert ("ok    saved/a-failed.scenario.json" in live().stdout) == bool(failure)


@pytest.mark.parametrize(("rate", "code"), [("0.6", 0), ("60%", 0), ("61%", 1), (None, 1)])
def test_the_pass_rate_and_junit(server, live, rate, code):
    server.replies += map(answering, [7, 8, 7, 9, 7])
    flags = ["--repeat", "5", "--jobs", "1", "--junit", "r.xml", *(["--min-pass-rate", rate] if rate else [])]
    done = live(*MODEL, *flags, a=pricing(), b=pricing(skip_live="Too <odd>."), c=payment())
    assert done.returncode == code
    assert "3 of 5 passed (60%), 500 tokens in, 50 out" in done.stdout
    assert "In another: `Delegate` gave 9, not 7." in done.stdout
    assert "ok    c.scenario.json: needs no model, played once" in done.stdout
    a, b, _ = ElementTree.parse(live.folder / "r.xml").iter("testcase")
    figures = {one.get("name"): one.get("value") for one in a.iter("property")}
    assert (figures["pass_rate"], figures["input_tokens"], figures["requests"]) == ("0.6", "500", "5")
    assert "gave 8, not 7" in a.find("failure" if code else "system-out").text
    assert b.find("skipped").get("message") == "Too <odd>."


def test_repeats_run_side_by_side_within_the_bound(server, live):
    together, inside, counts = threading.Barrier(3, timeout=30), [], []

    def decide(*_):
        inside.append(1)
        counts.append(len(inside))
        together.wait()
        inside.pop()
        return answering(7)

    Model(server, decide)
    assert live(*MODEL, "--repeat", "3", "--jobs", "3", a=pricing(), b=pricing()).returncode == 0
    assert (len(counts), max(counts)) == (6, 3)


def test_scenarios_of_a_misbehaving_model_are_skipped_and_that_is_no_pass(server, live):
    def scripted(reply, reason):
        return pricing({"status": "failure", "reason": reason}, agents={CLERK: [reply]}, tools={})

    done = live(
        *MODEL,
        a=scripted({"failure": "AgentDecisionProviderTimeout"}, "AgentDecisionProviderTimeout"),
        b=scripted({"answer": "seven"}, "AgentInterfaceResultTypeMismatch"),
        c=scripted({"call": "tool:bank/Send"}, "AgentCapabilityNotAllowed"),
        d=scripted({"call": QUOTE, "arguments": {"cents": "5"}}, "AgentCapabilityArgumentsInvalid"),
        e=pricing(agents={}, choices={CLERK: {"call": QUOTE}}),
        f=pricing(
            {"status": "failure", "reason": "ToolCallBudgetExceeded"},
            agents={CLERK: [{"call": QUOTE, "times": 2}]},
            limits={"max_tool_calls": 1},
        ),
    )
    assert [line.partition(": ")[2] for line in done.stdout.splitlines()[1:7]] == [
        "It scripts the failure AgentDecisionProviderTimeout for the model of `Clerk`.",
        "It scripts a model that gives an invalid answer.",
        "It scripts a model that calls something outside its `uses`.",
        "It scripts a model that passes invalid arguments.",
        "needs no model, played once",
        "It scripts a model that runs into a budget.",
    ]
    assert (done.returncode, server.bodies) == (2, [])
    assert "No scenario was tested with a live model" in done.stderr


BUSY = failing(429, f"Slow down, {KEY}.", {"retry-after-ms": "1"})


def test_a_retry_is_not_charged_to_the_scenario_but_a_correction_is(server, live):
    tight = pricing(limits={"max_provider_calls": 1}, agents={CLERK: [{"answer": 7}]}, tools={})
    server.replies += [failing(400, "Bad schema."), BUSY, BUSY, answering(7), completion("Seven.")]
    assert live(*MODEL, a=tight).returncode == 0
    assert "failed with AgentDecisionProviderBudgetExceeded" in live(*MODEL).stdout


@pytest.mark.parametrize(
    ("reply", "words", "requests"),
    [(BUSY, "limits the rate of requests", 3), (failing(401, KEY), "does not accept the key", 1)],
)
def test_an_outage_is_one_error_even_if_the_scenario_expects_it(server, live, reply, words, requests):
    model = Model(server, lambda *_: reply)
    stops = pricing({"status": "failure", "reason": "AgentDecisionProviderUnavailable"})
    flags = ("--repeat", "9", "--jobs", "1", "--min-pass-rate", "0", "--junit", "r.xml")
    done = live(*MODEL, *flags, a=stops, b=pricing())
    assert (done.returncode, len(model.requests)) == (2, requests)
    assert ((done.stdout + done.stderr).count(words), KEY in done.stdout + done.stderr) == (1, False)
    assert done.stdout.endswith("0 passed, 0 failed, 0 skipped, 2 errors.\n")
    assert ElementTree.parse(live.folder / "r.xml").getroot().get("errors") == "2"


def test_a_model_that_cannot_be_used(server, live, monkeypatch):
    def error():
        done = live(*MODEL, "--repeat", "3", a=pricing(), b=pricing())
        assert done.returncode == 2
        (line,) = done.stderr.splitlines()
        return line

    server.__exit__()
    assert "cannot be reached. Check that the server runs" in error()
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "needs `OPENAI_API_KEY`" in error()
    monkeypatch.setitem(sys.modules, "pydantic_ai.direct", None)
    assert extra_command("models") in error()


def test_a_server_that_never_answers_is_an_error(server, live):
    Model(server, lambda *_: None)
    done = live(*MODEL, "--timeout", "1", "--repeat", "50", a=pricing())
    assert (done.returncode, "did not answer within the timeout of 1 s" in done.stderr) == (2, True)


def test_a_request_that_is_too_long_is_an_error_of_its_scenario_alone(server, live):
    too_long = failing(400, "The request exceeds the context size.")
    Model(server, lambda _, data: too_long if data["inputs"]["cents"] == 6 else answering(7))
    done = live(*MODEL, "--jobs", "1", a=pricing(inputs={"cents": 6}), b=pricing())
    assert (done.returncode, "too long for the model's context" in done.stdout) == (1, True)
    assert done.stdout.endswith("1 passed, 0 failed, 0 skipped, 1 error.\n")


def test_agents_in_parallel_are_judged_and_saved(server, live):
    def decide(_, data):
        seen = data["observations"]
        return answering(seen[0]["value"] + 1) if seen else choosing(QUOTE, **data["inputs"])

    Model(server, decide)
    source = SOURCE.replace(
        "uses Quote\n    do\n        parallel Quote", "uses Clerk\n    do\n        parallel Clerk"
    )
    source = source.replace(
        "callable_by strategy Delegate", "callable_by strategy Delegate\n    callable_by strategy Price"
    )
    (live.folder / "twin.tb").write_text(source)
    tools = {QUOTE: [{"when": {"cents": cents}, "value": cents * 10} for cents in (1, 2)]}
    prices = scenario(PRICE, {"result": [11, 20]}, program="twin.tb", inputs={"amounts": [1, 2]}, tools=tools)
    assert "gave 21 as `[1]`, not 20." in live(*MODEL, "--save-failures", ".", a=prices).stdout
    assert "ok    a-failed.scenario.json" in live().stdout


def test_a_triggers_attempt_is_saved_and_a_wait_at_another_place_is_no_pass(server, shop, tmp_path):
    project = shutil.copytree(EXAMPLES / "support_desk", tmp_path / "desk")
    unsure = {"topic": "erase_my_data", "reply": "Well.", "credit_cents": 0, "confidence": 0.1}
    Model(server, lambda *_: answering(unsure))
    done = shop.touba("test", *MODEL, "--save-failures", "saved", cwd=project)
    assert done.stdout.endswith("0 passed, 2 failed, 1 skipped.\n")
    assert shop.touba("test", "saved", cwd=project).stdout.endswith("2 passed, 0 failed.\n")


def rewrite(path, change):
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def test_a_wait_that_no_reply_names_must_be_where_the_scripted_run_waits(server, shop, tmp_path):
    project = shutil.copytree(EXAMPLES / "support_desk", tmp_path / "desk")
    rewrite(path := project / "scenarios/erasure-waits.scenario.json", lambda one: one.pop("approvals"))
    erase = {"topic": "erase_my_data", "reply": "Well.", "credit_cents": 0}
    server.replies += [answering(erase | {"confidence": confidence}) for confidence in (0.9, 0.1)]
    done = shop.touba("test", path, *MODEL, "--repeat", "2", "--jobs", "1", cwd=project)
    assert "1 of 2 passed" in done.stdout
    assert "`AnswerTicket` asked for approval with" in done.stdout


@pytest.mark.parametrize(
    ("decision", "is_write", "is_reused"),
    [("approved", False, False), ("rejected", False, True), (None, True, False), (None, False, True)],
)
def test_an_approval_or_a_write_is_not_given_again(decision, is_write, is_reused):
    section, reply = ("approvals", {"decision": decision}) if decision else ("tools", {"value": 7})
    request = ReplyRequest(section, QUOTE, {}, (), 0, None, False, is_write, {}, None)
    script = Script({section: {QUOTE: [reply]}}, reused_sections=[section])
    assert script.answer(request) is not None
    assert (script.answer(request) is not None) == is_reused


def test_a_second_approval_that_the_model_causes_fails_the_attempt(server, live):
    (live.folder / "signed.tb").write_text(SIGNED)
    replies = {"agents": {"agent:signed/Counter": [{"answer": 1}]}}
    replies["approvals"] = {"strategy:signed/Sign": [{"decision": "approved"}]}
    server.replies += [answering(1), answering(2)]
    signing = scenario("strategy:signed/Sign", program="signed.tb", **replies)
    done = live(*MODEL, "--repeat", "2", "--jobs", "1", a=signing)
    assert "1 of 2 passed" in done.stdout
    assert "`Sign` asked for approval twice, not once." in done.stdout


@pytest.mark.parametrize(
    ("name", "cents", "words", "is_advised"),
    [
        ("approved-refund", 4500, '"Other words." as `reason`', True),
        ("approved-refund", 4000, "4000 as `cents`, not 4500", False),
        ("nothing-to-refund", 0, 'gave "We cannot refund this. Other words."', True),
    ],
)
def test_exact_words_get_advice_and_hide_no_wrong_amount(
    server, shop, tmp_path, name, cents, words, is_advised
):
    project = shutil.copytree(EXAMPLES / "complaints", tmp_path / "complaints")
    value = json.loads((path := project / f"scenarios/{name}.scenario.json").read_text())
    ((*_, last),) = value["agents"].values()
    del value["any_text"]
    for reply in (reply for its in value.get("approvals", {}).values() for reply in its):
        reply["when"]["context"] = dict(reversed(reply["when"]["context"].items()))
    path.write_text(json.dumps(value).replace("<any>", last["answer"]["reason"]))
    server.replies.append(answering({"cents": cents, "reason": "Other words."}))
    done = shop.touba("test", path, *MODEL, cwd=project)
    assert (done.returncode, words in done.stdout) == (1, True)
    assert ('add `"any_text": "<any>"`' in done.stdout) == is_advised


def test_a_budget_that_the_program_uses_up_is_judged(server, live):
    (live.folder / "pair.tb").write_text(PAIR)
    expect = {"status": "failure", "reason": "AgentInvocationBudgetExceeded"}
    keys = {"agents": {"agent:pair/First": [{"answer": 1}]}, "limits": {"max_agent_invocations": 1}}
    server.replies.append(answering(7))
    done = live(*MODEL, a=scenario("strategy:pair/Both", expect, program="pair.tb", **keys))
    assert "ok    a.scenario.json: 1 of 1 passed" in done.stdout


def test_a_scripted_bad_decision_that_is_not_recognised_gets_advice(server, live):
    keys = {"agents": {CLERK: [{"call": QUOTE}]}, "tools": {QUOTE: [{"failure": "ToolHandlerTimeout"}]}}
    server.replies.append(answering(7))
    done = live(*MODEL, a=pricing({"status": "failure", "reason": "ToolHandlerTimeout"}, **keys))
    assert (done.returncode, 'add `"skip_live"`' in done.stdout) == (1, True)


def test_a_tool_that_only_the_live_model_calls_gets_advice(server, live):
    server.replies.append(choosing(QUOTE, cents=5))
    done = live(*MODEL, a=pricing(agents={CLERK: [{"answer": 7}]}, tools={}))
    assert (done.returncode, 'a reply with `"times": "any"`' in done.stdout) == (1, True)


def test_a_time_budget_that_goes_on_a_rate_limit_gives_no_verdict(server, live):
    replies = iter([answering(7), failing(429, "Slow down.", {"retry-after-ms": "2500"})])
    Model(server, lambda *_: next(replies, answering(7)))
    done = live(*MODEL, "--jobs", "1", a=pricing(), b=pricing(limits={"max_run_ms": 2000}))
    assert "ERROR b.scenario.json: The run used up `max_run_ms`, partly in waiting" in done.stdout


def test_ctrl_c_ends_the_attempts_and_keeps_the_report(server, live):
    live(a=payment(), b=pricing())
    asked = threading.Event()
    Model(server, lambda *_: asked.set())
    command = [SCRIPTS / "touba", "test", ".", *MODEL, "--repeat", "9", "--junit", "r.xml"]
    with subprocess.Popen(command, cwd=live.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert asked.wait(120)
        child.send_signal(signal.SIGINT)
        output, errors = child.communicate(timeout=60)
    assert (child.returncode, output.splitlines()[-1]) == (130, b"1 passed, 0 failed, 0 skipped, 1 error.")
    assert len(errors.splitlines()) == 1
    assert ElementTree.parse(live.folder / "r.xml").getroot().get("errors") == "1"


def test_who_decides(server, live, monkeypatch):
    model = Model(server, lambda *_: answering(7))

    def asked(*flags, **settings):
        done = live(*flags, settings=settings, a=pricing())
        assert done.returncode == 0, done.stdout + done.stderr
        return model.requests.pop()["model"], done.stderr

    assert "the settings name no model" in live("--live", a=pricing()).stderr
    monkeypatch.setenv("TOUBA_MODEL", "openai:default")
    assert (live().returncode, model.requests) == (0, [])
    assert asked("--live") == ("default", "")
    assert asked("--live", model="openai:common") == ("common", "")
    assert asked("--live", model="openai:common", agent_models={CLERK: "openai:own"}) == ("own", "")
    name, warning = asked(*MODEL)
    assert (name, "`openai:tiny` decides for no agent" in warning) == ("own", True)
    assert asked(*MODEL, "--all-agents") == ("tiny", "")
    assert asked(*MODEL, model="openai:common") == ("tiny", "")


def test_the_model_decides_for_the_agents_that_have_none_of_their_own(server, live):
    (live.folder / "pair.tb").write_text(PAIR)
    model = Model(server, lambda *_: answering(7))
    both = scenario("strategy:pair/Both", {"result": 14}, program="pair.tb")
    settings = {"model": "openai:common", "agent_models": {"agent:pair/Second": "openai:own"}}
    done = live(*MODEL, settings=settings, a=both)
    assert (done.returncode, done.stderr) == (0, "")
    assert "`openai:tiny` decides for `First`. `openai:own` decides for `Second`." in done.stdout
    assert [body["model"] for body in model.requests] == ["tiny", "own"]
    assert "`openai:tiny` decides for `First` and `Second`." in live(*MODEL, "--all-agents").stdout


def test_a_provider_module_decides_and_its_crash_is_an_error(live):
    module = live.folder / "provider.py"
    module.write_text("def decide(request):\n    return {'action': 'answer_directly', 'result': 8}\n")
    done = live("--live", settings={"provider": "provider.py"}, a=pricing())
    assert (done.returncode, "gave 8, not 7" in done.stdout) == (1, True)
    module.write_text("def decide(request):\n    raise ValueError\n")
    done = live("--live")
    assert (done.returncode, "`provider.py` cannot be used." in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--repeat", "2"], "go with --model or --live"),
        (["--live", "--all-agents"], "goes with --model"),
        (["--model", ""], "takes `provider:name`"),
        ([*MODEL, "--coverage"], "go with none of"),
        ([*MODEL, "--min-pass-rate", "80"], "such as 80%"),
        ([*MODEL, "--min-pass-rate", "nan"], "such as 80%"),
    ],
)
def test_bad_usage(server, live, flags, words):
    done = live(*flags, a=pricing())
    assert (done.returncode, words in done.stderr) == (2, True)
