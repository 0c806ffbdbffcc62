"""A handler finds the SDK that its own project has installed. Both SDKs here are small stand-ins."""

import venv

import pytest

from tests.runtime.plugins.programs import needs_node, written

SHOUT = """
    tool Shout
        takes line as Text
        gives Text

    strategy Main
        takes line as Text
        gives Text
        uses Shout
        do
            Shout
                with line as line
                into loud
            give loud
"""
PY_SDK = """
import json, sys
async def define_tool(*, tool_ref, run):
    call = json.load(sys.stdin)
    value = run(request=call["arguments"], context={})
    print(json.dumps({"ok": call["tool_ref"] == tool_ref, "value": value}))
"""
PY_HANDLER = """
import asyncio
from touba_sdk import define_tool
asyncio.run(define_tool(tool_ref="tool:app/Shout", run=lambda request, context: request["line"].upper()))
"""
JS_SDK = """
import {readFileSync} from "node:fs";
export async function defineTool({toolRef, run}) {
    const call = JSON.parse(readFileSync(0, "utf8"));
    console.log(JSON.stringify({ok: call.tool_ref == toolRef, value: await run({request: call.arguments})}));
}
"""
JS_HANDLER = """
import {defineTool} from "@touba/sdk";
await defineTool({toolRef: "tool:app/Shout", run: ({request}) => request.line.toUpperCase()});
"""


@pytest.fixture
def app(bench):
    return bench(SHOUT)


def bind(app, command, path, code):
    written(app.folder / path, code)
    app.binding("Shout")["handler"] = {"kind": "process", "command": command, "args": [path], "cwd": "."}


def test_python(app):
    venv.create(app.folder / ".venv", symlinks=True)
    bind(app, ".venv/bin/python", "handlers/app/shout.handler.py", PY_HANDLER)
    assert app.run({"line": "hi"}).failure.code == "ToolHandlerSdkMissing"
    written(next(app.folder.glob(".venv/lib/*/site-packages")) / "touba_sdk/__init__.py", PY_SDK)
    assert app.run({"line": "hi"}).value == "HI"


@needs_node
def test_javascript(app):
    bind(app, "node", "handlers/app/shout.handler.mjs", JS_HANDLER)
    assert app.run({"line": "hi"}).failure.code == "ToolHandlerSdkMissing"
    sdk = app.folder / "node_modules/@touba/sdk"
    written(sdk / "package.json", '{"name": "@touba/sdk", "type": "module", "exports": "./index.js"}')
    written(sdk / "index.js", JS_SDK)
    assert app.run({"line": "hi"}).value == "HI"
    written(sdk / "index.js", 'import "zod";' + JS_SDK)
    assert app.run({"line": "hi"}).failure.code == "ToolHandlerSdkDependencyMissing"
