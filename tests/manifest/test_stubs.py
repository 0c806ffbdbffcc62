"""The stubs run as real processes, with no SDK and an empty environment."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import project
from touba_core.compiler.linker import compile_program
from touba_core.manifest.scaffolding import handler_stub

PROGRAM = r"""
    enum Speed
        slow
        fast

    type Receipt
        number is Text format "digits" length 4..9
        cents is Int min 5
        speed is Speed
        paid is Boolean
        note is Optional of Text
        days are List of Date length 1..3

    tool Charge
        description "Ends */ \"\"\" a comment\nimport sys; sys.exit(3) $notes ${x}"
        takes cents as Int
        gives Receipt
    """
REQUEST = {
    "protocol": "touba-tool-handler-v1",
    "operation": "invoke",
    "tool_ref": "tool:app/Charge",
    "arguments": {"cents": 7},
}


@pytest.fixture(params=["python", "javascript"])
def call(request, tmp_path):
    node = shutil.which("node")
    command, name = (sys.executable, "h.py") if request.param == "python" else (node, "h.mjs")
    if command is None and not os.environ.get("TOUBA_REQUIRE_EDITORS"):
        pytest.skip("Node is not installed.")
    definitions = compile_program(project(PROGRAM).program).definitions
    types = {found.id: found for found in definitions.types}
    (tmp_path / name).write_text(handler_stub(definitions.tools[0], types, request.param), encoding="utf-8")

    def called(**changes):
        line = json.dumps(REQUEST | changes).encode() + b"\n"
        done = subprocess.run(
            [command, name], input=line, cwd=tmp_path, env={}, capture_output=True, check=True
        )
        return json.loads(done.stdout)

    return called


def test_a_stub_gives_a_value_of_the_tools_type(call):
    assert call() == {
        "ok": True,
        "value": {
            "number": "0000",
            "cents": 5,
            "speed": "slow",
            "paid": False,
            "note": {"present": False},
            "days": ["1970-01-01"],
        },
    }


def test_a_stub_never_claims_a_write_or_answers_for_another_tool(call):
    effect = {"effect_id": "e", "request_digest": "d"}
    reply = call(effect=effect | {"attempt_index": 1})
    assert (reply["ok"], reply["effect_receipt"]) == (False, effect | {"outcome": "not_applied"})
    assert call(tool_ref="tool:app/Other")["error"]["code"] == "InvalidToolRef"
