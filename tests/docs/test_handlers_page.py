"""The manual's handlers run under the real runtime, and its request and reply are real ones."""

import json
import re
import sys

import pytest

from tests.docs.examples import blocks
from tests.manifest.test_stubs import NODE, require
from tests.support import write_files
from touba_core import api
from touba_core.manifest.scaffolding import Launcher, draft_bindings, draft_profile
from touba_core.project.workspace import Workspace
from touba_core.runner.handler_code import ModulePlace, write_generated

FIND, PAY = "tool:shop.refunds/FindOrder", "tool:shop.refunds/PayRefund"
BANKS = """
# file: handlers/bank.py
class Declined(Exception): ...
def pay(key, idempotency_key, number, cents, is_instant):
    assert key == "hush-hush" and idempotency_key.startswith("effect:") and is_instant
    if cents > 4500:
        raise Declined
    return f"payment-{4500 * cents // cents}"
# file: handlers/bank.mjs
export class Declined extends Error {}
export async function pay(key, idempotencyKey, number, cents, isInstant) {
  if (!(key === "hush-hush" && idempotencyKey.startsWith("effect:") && isInstant && cents)) throw new Error();
  if (cents > 4500) throw new Declined();
  return `payment-${cents}`;
}
"""


@pytest.fixture(params=["python", "javascript"])
def run(request, tmp_path, monkeypatch):
    language = request.param
    require(language == "python" or NODE, "Node")
    write_files(tmp_path, BANKS)
    for text in (text for kind in ("touba", "python", "js") for text in blocks("handlers", kind)):
        write_files(tmp_path, re.sub(r"^(#|//) ", "# file: ", text, count=1))
    place = ModulePlace(tmp_path / "handlers", language)
    write_generated(place.files(place.module(Workspace().snapshot, tmp_path)))
    command = sys.executable if language == "python" else "node"
    bindings = draft_bindings([FIND, PAY], Launcher(language, command, "."))
    bindings[FIND]["effect_contract"] = {"kind": "none"}
    bindings[PAY]["effect_contract"] = {"kind": "external_write", "retry_mode": "reconcile"}
    bindings[PAY] |= {"grants": ["network", "secret_read"], "secrets": ["BANK_KEY"]}
    files = {"manifest": tmp_path / "m.json", "secrets": tmp_path / "s.json"}
    files["manifest"].write_text(json.dumps({"manifest_version": "touba-manifest-v1", "bindings": bindings}))
    files["secrets"].write_text(json.dumps(draft_profile("BANK_KEY")))
    monkeypatch.setenv("BANK_KEY", "hush-hush")
    program = api.compile(tmp_path / "src/shop/refunds.tb")
    return lambda entry, **inputs: api.run(program, entry=entry, inputs=inputs, **files)


def test_the_handler_that_reads(run):
    order = {"paid_cents": 4500, "shipped_on": {"present": True, "value": "2026-03-02"}}
    assert run(FIND, number="1001").result == {"present": True, "value": order}
    assert run(FIND, number="7").result == {"present": False}


def test_the_handler_that_writes(run):
    def failure(cents):
        done = run(PAY, number="1001", cents=cents, speed="instant")
        return done.reason, re.findall(r'"effect_state": "(\w+)"', json.dumps(done.trace))[-1]

    assert run(PAY, number="1001", cents=4500, speed="instant").result == "payment-4500"
    assert failure(9000) == ("ToolHandlerReportedError", "not_applied")
    assert failure(0) == ("ToolHandlerNonZeroExit", "unknown")


@pytest.mark.parametrize("run", ["python"], indirect=True)
def test_the_request_has_the_keys_of_a_real_one_and_the_reply_is_accepted(run, tmp_path):
    shown, reply = map(json.loads, blocks("handler-api", "json"))
    (tmp_path / "handlers/shop/refunds/pay_refund.handler.py").write_text(
        f"import json\nline = input()\nopen('request.json', 'w').write(line)\nreply = {reply!r}\n"
        "for key in ('effect_id', 'request_digest'):\n"
        "    reply['effect_receipt'][key] = json.loads(line)['effect'][key]\n"
        "print(json.dumps(reply))"
    )

    def keys(value):
        return {key: keys(member) for key, member in value.items()} if isinstance(value, dict) else None

    assert run(PAY, **shown["arguments"]).result == reply["value"]
    assert keys(json.loads((tmp_path / "request.json").read_text())) == keys(shown)
