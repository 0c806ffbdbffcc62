"""Loading a provider, calling it, and the codes of its faults."""

import asyncio
import sys
import venv

import pytest

from tests.runtime.bench import SECRET
from tests.runtime.plugins.programs import AGENT, WORD, mjs, needs_node, py, written
from touba_core.runtime.errors import AdmissionError, RunError
from touba_core.runtime.plugins import loader
from touba_core.runtime.plugins.adapters import started_provider

PY_ECHO = "def decide(request): return request\n"
JS_ECHO = "export const decide = (request) => request;\n"


async def decided(path, request=None):
    async with started_provider(path) as provider:
        return await provider.decide(request or {}, {})


async def refusal_of(path):
    with pytest.raises(AdmissionError) as caught:
        await decided(path)
    assert caught.value.stage == "provider"
    assert SECRET not in caught.value.message
    return caught.value


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py("def decide(r): return 0\nasync def decide_agent_capability(r): return 1"),
        py("class Rules:\n  async def __call__(self, r): return 1\ndecide = Rules()"),
        py("import asyncio\none = asyncio.run(asyncio.sleep(0, 1))\nasync def decide(r): return one"),
        mjs("export const decide = () => 0, decideAgentCapability = async () => 1;"),
        mjs("export const decide = () => 1; export default () => 0;"),
        mjs("const one = await 1; export default () => one;"),
        mjs("export default (r, host) => (host.recordProviderCost({}), host.recordProviderMetadata({}), 1);"),
    ],
)
async def test_the_function_is_found_under_each_name(tmp_path, name, code):
    assert await decided(written(tmp_path / name, code)) == 1


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py(PY_ECHO + "provider_metadata = METADATA\ninitial_modes = MODES"),
        mjs(JS_ECHO + "export const provider_metadata = METADATA, initialModes = MODES;"),
        mjs(JS_ECHO + "export const providerMetadata = METADATA; decide.initialModes = MODES;"),
        mjs("export default Object.assign(() => 1, {metadata: METADATA, initialModes: MODES});"),
    ],
)
async def test_metadata_and_initial_modes(tmp_path, name, code):
    metadata, modes = {"model_id": "rules"}, {"agent:app/Helper": "capabilities"}
    code = code.replace("METADATA", repr(metadata)).replace("MODES", repr(modes))
    async with started_provider(written(tmp_path / name, code)) as provider:
        assert (provider.metadata, provider.initial_modes) == (metadata, modes)
        assert provider.is_python_module == (name == "host.py")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py("""
def decide(request):
    if request["observations"]:
        return {"action": "answer_directly", "result": request["observations"][0]["value"]}
    return {"target_ref": request["capability_refs"][0]}
"""),
        mjs("""
export default ({observations: [seen], capability_refs: [target_ref]}) =>
    seen ? {action: "answer_directly", result: seen.value, reason: undefined} : {target_ref};
"""),
    ],
)
def test_a_module_decides_for_an_agent(bench, name, code):
    app = bench(AGENT)
    assert app.run(WORD, provider=app.module(name, code)).value == "done"
    assert app.started == ["Look"]


@pytest.mark.parametrize(("name", "code"), [py(PY_ECHO), mjs(JS_ECHO)])
async def test_a_message_may_hold_any_text_up_to_8_mib(tmp_path, name, code):
    most = 8 * 1024 * 1024 - len('{"text":""}')
    async with started_provider(written(tmp_path / name, code)) as provider:
        with pytest.raises(RunError, match="8 MiB"):
            await provider.decide({"text": "x" * (most + 1)}, {})
        for text in ("x" * most, "é \n\r\u2028\0😀" * 50_000):
            assert await provider.decide({"text": text}, {}) == {"text": text}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py("import threading\nall_in = threading.Barrier(40)\ndef decide(r): all_in.wait(); return r"),
        py(
            "import asyncio\nall_in = asyncio.Barrier(40)\nasync def decide(r): await all_in.wait(); return r"
        ),
        mjs("""
const waiting = [];
export default (r) => new Promise((resolve) => {
    if (waiting.unshift(() => resolve(r)) == 40) waiting.forEach((release) => release());
});"""),
    ],
)
async def test_calls_overlap_and_share_state(tmp_path, name, code):
    requests = [{"n": n} for n in range(40)]
    async with started_provider(written(tmp_path / name, code)) as provider:
        assert await asyncio.gather(*(provider.decide(one, {}) for one in requests)) == requests


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py("""
import asyncio
began, aborted = asyncio.Event(), asyncio.Event()
async def decide(request):
    if "await" in request:
        return await globals()[request["await"]].wait()
    try:
        began.set()
        await asyncio.sleep(600)
    finally:
        aborted.set()
"""),
        mjs("""
const events = {};
export default (request, {signal}) => request.await ? events[request.await] : new Promise((_, reject) => {
    events.began = true;
    signal.onabort = () => { events.aborted = true; reject(signal.reason); };
});"""),
    ],
)
async def test_a_cancelled_call_is_aborted_and_the_module_goes_on(tmp_path, name, code):
    async with started_provider(written(tmp_path / name, code)) as provider:
        hanging = asyncio.create_task(provider.decide({}, {}))
        await asyncio.sleep(0)
        assert await provider.decide({"await": "began"}, {})
        hanging.cancel()
        await asyncio.wait([hanging])
        assert await provider.decide({"await": "aborted"}, {})


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py("""
import os, sys
print(os.environ["PLANTED"])
def decide(request):
    for stream in (1, 2):
        os.write(stream, os.environ["PLANTED"].encode() * 100_000)
    return [os.environ["PLANTED"], sys.stdin.read()]
"""),
        mjs("""
import {readFileSync} from "node:fs";
console.log(process.env.PLANTED);
export default () => {
    console.error(process.env.PLANTED.repeat(100000));
    return [process.env.PLANTED, readFileSync(0, "utf8")];
};"""),
    ],
)
async def test_a_module_has_our_environment_but_none_of_our_streams(
    tmp_path, monkeypatch, capfd, caplog, name, code
):
    monkeypatch.setenv("PLANTED", SECRET)
    assert await decided(written(tmp_path / name, code)) == [SECRET, ""]
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@pytest.mark.parametrize(
    ("name", "code", "expected", "said"),
    [
        py(
            f"\ndef decide(r): raise KeyError('{SECRET}')", "PythonHostCallbackFailed", "`KeyError` on line 2"
        ),
        py(f"def decide(r): raise type('{SECRET}', (OSError,), {{}})", "PythonHostCallbackFailed", "OSError"),
        py("def decide(r): next(iter([]))", "PythonHostCallbackFailed", "on line 1"),
        py("async def decide(r): raise SystemExit", "PythonHostCallbackFailed", "SystemExit"),
        py("import os\ndef decide(r): os._exit(0)", "PythonHostUnavailable", "lost its process"),
        py(
            "import os, time\ndef decide(r): os._exit(1) if os.fork() else time.sleep(600)",
            "PythonHostUnavailable",
            "lost its process",
        ),
        py("def decide(r): return {1}", "PythonHostPayloadInvalid", "not plain JSON"),
        py("def decide(r): pass", "AgentDecisionProviderSchemaViolation", "not an object"),
        mjs(
            f"\nexport default () => {{ throw new TypeError('{SECRET}'); }}",
            "AgentDecisionProviderUnavailable",
            "`TypeError` on line 2",
        ),
        mjs("export default () => Promise.reject(null)", "AgentDecisionProviderUnavailable", "raised"),
        mjs("export default () => process.exit(0)", "AgentDecisionProviderUnavailable", "lost its process"),
        mjs("export default () => {}", "AgentDecisionProviderSchemaViolation", "not an object"),
    ],
)
def test_a_fault_fails_the_run_with_its_code(bench, name, code, expected, said):
    app = bench(AGENT)
    failure = app.run(WORD, provider=app.module(name, code)).failure
    assert failure.code == expected
    assert said in failure.message


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        py("def decide(r):\n  while True: pass", "PythonHostTimeout"),
        mjs("export default () => { for (;;); }", "AgentDecisionProviderTimeout"),
    ],
)
def test_an_endless_call_times_out(bench, name, code, expected):
    app = bench(AGENT)
    assert app.run(WORD, provider=app.module(name, code), provider_timeout_ms=50).failure.code == expected


@pytest.mark.parametrize(
    ("name", "code", "attempts"),
    [py("def decide(r): raise OSError", 1), mjs("export default () => { throw 1; }", 3)],
)
def test_only_javascript_is_retried(bench, name, code, attempts):
    app = bench(AGENT)
    seen = app.run(WORD, provider=app.module(name, code), provider_retries=2)
    assert seen.kinds.count("agent_decision_provider_call_attempted") == attempts


@pytest.mark.parametrize(
    ("name", "code", "values", "expected"),
    [
        py(
            "loop = []; loop.append(loop)\ndef decide(r): return eval(r['value'])",
            [
                *("float('nan')", "b''", "object()", "loop", "{1: 2}", r"'\ud800'", "10 ** 400"),
                *("10 ** 5000", "'x' * 2 ** 23", "{(): 1}"),
                "__import__('json').loads('[' * 300 + ']' * 300)",
            ],
            "PythonHostPayloadInvalid",
        ),
        mjs(
            "const loop = []; loop.push(loop); export default (r) => eval(r.value);",
            [
                *("NaN", "1n", "loop", "new Map()", "[undefined]", "({a() {}})", r"'\ud800'"),
                *("'x'.repeat(2 ** 23)", "JSON.parse('['.repeat(1500) + ']'.repeat(1500))"),
                "[Promise.resolve(1)]",
            ],
            "AgentDecisionProviderSchemaViolation",
        ),
    ],
)
async def test_a_bad_value_fails_only_its_own_call(tmp_path, name, code, values, expected):
    async with started_provider(written(tmp_path / name, code)) as provider:
        for value in values:
            with pytest.raises(RunError) as caught:
                await provider.decide({"value": value}, {})
            assert caught.value.code == expected, value
        assert await provider.decide({"value": "1"}, {}) == 1


@pytest.mark.parametrize(
    ("name", "code", "said"),
    [
        py(f"\nraise ValueError('{SECRET}')", "`ValueError` on line 2 (PythonHostImportFailed)"),
        py("\n\ndef decide(:", "`SyntaxError` on line 3"),
        py("import not_installed", "`ModuleNotFoundError` on line 1"),
        py("import os; os._exit(1)", "PythonHostUnavailable"),
        py("", "`decide_agent_capability` or `decide` (PythonHostConfigurationInvalid)"),
        py("decide = 1", "must export a function"),
        mjs(f"\nthrow new RangeError('{SECRET}')", "`RangeError` on line 2"),
        mjs("export default (", "`SyntaxError`"),
        mjs("export default {}", "must export a function"),
    ],
)
async def test_a_module_that_does_not_load_is_refused(tmp_path, name, code, said):
    refusal = await refusal_of(written(tmp_path / name, code))
    assert refusal.code == "DecisionProviderInvalid"
    assert said in refusal.message


@pytest.mark.parametrize(
    "line",
    [
        "provider_metadata = {'model_id': object()}",
        "provider_metadata = {'colour': 'red'}",
        "provider_metadata = []",
        f"provider_metadata = {{'model_id': '{SECRET}'}}",
        "initial_modes = {'agent:app/Helper': 'finalization'}",
        "initial_modes = {'Helper': 'summary'}",
        "initial_modes = ['summary']",
    ],
)
def test_a_badly_described_provider_is_refused(bench, line):
    app = bench(AGENT)
    seen = app.run(WORD, provider=app.module("host.py", PY_ECHO + line))
    assert (seen.kinds, seen.failure.code) == (["admission_refused"], "InvalidAgentDecisionProvider")


async def test_a_missing_file_is_refused(tmp_path):
    assert "is not a file" in (await refusal_of(tmp_path / "absent.py")).message


async def test_the_time_to_load_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "LOAD_SECONDS", 0.1)
    refusal = await refusal_of(written(tmp_path / "host.py", "import time; time.sleep(600)"))
    assert "within 0.1 seconds (PythonHostTimeout)" in refusal.message


async def test_a_missing_interpreter_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TOUBA_HOST_PYTHON", raising=False)
    assert "needs `node`" in (await refusal_of(written(tmp_path / "host.mjs", JS_ECHO))).message
    (tmp_path / ".venv").mkdir()
    assert ".venv/bin/python" in (await refusal_of(written(tmp_path / "host.py", PY_ECHO))).message


async def test_which_python_runs_a_module(tmp_path, monkeypatch):
    module = written(tmp_path / "project/hosts/host.py", "import sys\ndef decide(r): return sys.prefix")
    (tmp_path / "here/below").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here/below")
    monkeypatch.delenv("TOUBA_HOST_PYTHON", raising=False)
    assert await decided(module) == sys.prefix
    for folder in ("here", "project", "project/hosts"):
        venv.create(tmp_path / folder / ".venv", symlinks=True)
        assert await decided(module) == str(tmp_path / folder / ".venv")
    monkeypatch.setenv("TOUBA_HOST_PYTHON", str(tmp_path / "here/.venv/bin/python"))
    assert await decided(module) == str(tmp_path / "here/.venv")


@pytest.mark.parametrize("name", ["rules.py", "json.py", "my.rules.py"])
async def test_a_module_imports_its_neighbours_and_leaves_no_bytecode(tmp_path, monkeypatch, name):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    written(tmp_path / "neighbour.py", "ONE = 1")
    code = """
from __future__ import annotations
import dataclasses, json, sys, neighbour
@dataclasses.dataclass
class NeedsItsModuleRegistered:
    field: int
def decide(r): return [json.dumps(neighbour.ONE), sys.path[0]]
if __name__ == "__main__": raise SystemExit
"""
    assert await decided(written(tmp_path / name, code)) == ["1", str(tmp_path)]
    assert not (tmp_path / "__pycache__").exists()


@needs_node
async def test_a_path_may_hold_what_a_url_escapes(tmp_path):
    assert await decided(written(tmp_path / "a b#é%/host.mjs", JS_ECHO), {"a": 1}) == {"a": 1}
