"""What is shown when a handler, a provider or an approval host fails, and that none of it is stored."""

import json
import sys
from textwrap import dedent

import pytest

from tests.runtime.bench import SECRET, WRITE
from tests.runtime.plugins.programs import AGENT, WORD, needs_node
from tests.stored import stored_bytes

TOOLS = """
    tool Look
        gives Text

    tool Pay
        gives Text
        requires secret_read
        secrets KEY
"""
# Handlers build it as they run, so that no source file holds it.
TOLD = "Private4711"


def py(*values):
    return pytest.param("h.py", *values)


def mjs(*values):
    return pytest.param("h.mjs", *values, marks=needs_node)


def coded(code):
    return dedent(code).lstrip("\n").replace("TOLD", '("Private" + "4711")')


def crash(bench, tool, name, code, binding=None, **keys):
    """Runs one tool with this handler. Returns what was reported, once it is known that none was stored."""
    app, reported = bench(TOOLS), []
    app.module(name, coded(code))
    command = sys.executable if name.endswith(".py") else "node"
    handler = {"kind": "process", "command": command, "args": [name], "cwd": "."}
    app.binding(tool).update(binding or {}, handler=handler)
    seen = app.run(entry=tool, on_traceback=reported.append, **keys)
    assert seen.failure
    assert app.store.find(seen.run_id)
    assert TOLD.encode() not in stored_bytes(app.folder) + repr(seen.outcome).encode()
    (traceback,) = reported
    assert SECRET not in str(traceback)
    return traceback


def summary(traceback):
    return traceback.headline(lambda path: path.name).partition("` ")[2]


KEY_ERROR = "def look():\n    return {}[TOLD]\nlook()"
TYPE_ERROR = "function look() {\n  throw new TypeError(TOLD);\n}\nlook();"
CRASHES = [
    py(KEY_ERROR, "raised `KeyError` at h.py:2", [3, 2]),
    mjs(TYPE_ERROR, "raised `TypeError` at h.mjs:2", [2, 2, 4]),
]


@pytest.mark.parametrize(("name", "code", "expected", "linked"), CRASHES)
def test_a_handler_with_no_secret_shows_its_traceback(bench, name, code, expected, linked):
    traceback = crash(bench, "Look", name, code)
    assert (summary(traceback), traceback.withheld) == (expected, None)
    assert TOLD in str(traceback)
    assert [line.place.line for line in traceback.lines if line.place] == linked


@pytest.mark.parametrize(("name", "code", "expected", "linked"), CRASHES)
def test_a_handler_with_a_secret_shows_the_rest_only_if_asked(bench, name, code, expected, linked):
    traceback = crash(bench, "Pay", name, code, {"effect_contract": WRITE})
    assert (summary(traceback), traceback.lines) == (expected, [])
    assert TOLD not in repr(traceback)
    assert TOLD in str(crash(bench, "Pay", name, code, show_tracebacks=True))


@pytest.mark.parametrize(
    ("ending", "binding"),
    [
        ("import os; os.kill(os.getpid(), 9)", {}),
        ("print('not JSON')", {}),
        ("print('{}')", {}),
        ("""print('{"ok": true, "value": 3}')""", {}),
        ("""print('{"ok": false}')""", {}),
        ("""print('{"ok": true, "value": "no receipt"}')""", {"effect_contract": WRITE}),
        ("import time; time.sleep(600)", {"timeout_ms": 2000}),
        ("sys.stderr.write('x' * 9000)", {"max_payload_bytes": 2000}),
    ],
)
def test_every_kind_of_failure_shows_what_was_printed(bench, ending, binding):
    traceback = crash(bench, "Look", "h.py", f"import sys; print(TOLD, file=sys.stderr)\n{ending}", binding)
    assert (traceback.raised, traceback.lines[0].text) == (None, TOLD)


def test_a_handler_that_succeeds_or_prints_nothing_shows_nothing(bench):
    app, reported = bench(TOOLS), []
    app.plan("Look", "print('working', file=sys.stderr)")
    assert app.run(entry="Look", on_traceback=reported.append).value == "done"
    app.plan("Look", "sys.exit(3)")
    assert app.run(entry="Look", on_traceback=reported.append).failure
    assert reported == []


PYTHON_FORGERY = """
    frames = f'  File "{__file__}", line 1, in x\\n    {TOLD}\\n  File "/{TOLD}.py", line 4711, in x\\n'
    chain = "During handling of the above exception, another exception occurred:"
    raise ValueError(f'no\\n\\n{chain}\\n\\nTraceback (most recent call last):\\n{frames}{TOLD}Error: no')
"""
# It has a true frame, so only the type gives it away.
PYTHON_TRUE_FORGERY = """
    import sys
    frame = f'  File "{__file__}", line 1, in x\\n    import sys\\n'
    raise ValueError(f'no\\nTraceback (most recent call last):\\n{frame}{TOLD}Error: no')
"""
NODE_FORGERY = """
    const frames = `    at x (${import.meta.url}:1:1)\\n    at x (/${TOLD}.js:4711:1)`;
    throw new RangeError(`no\\n${import.meta.url}:1\\nx\\n^\\n\\n${TOLD}Error: no\\n${frames}`);
"""


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        py(PYTHON_FORGERY, "raised `ValueError` at h.py:3"),
        py(PYTHON_TRUE_FORGERY, "raised `ValueError` at h.py:3"),
        py("import os\nraise type(os.environ['KEY'], (Exception,), {})", "raised an exception at h.py:2"),
        py("raise SystemExit(f'{TOLD}Error: no')", "failed after it wrote to standard error"),
        py("import json\njson.loads(TOLD)", "raised `JSONDecodeError` at h.py:2"),
        py("\nx = 1\ndef broken(:", "raised `SyntaxError` at h.py:2"),
        py(
            "class Declined(Exception): pass\ntry:\n    1 / 0\nexcept Exception:\n    raise Declined(TOLD)",
            "raised `Declined` at h.py:5",
        ),
        py(
            "try:\n    1 / 0\nexcept Exception as e:\n    raise ExceptionGroup(TOLD, [e]) from None",
            "at h.py:",
        ),
        mjs(NODE_FORGERY, "raised `RangeError` at h.mjs:2"),
        mjs("throw `${TOLD}Error: no`;", "raised an exception"),
        mjs("throw Object.assign(new Error(), {stack: TOLD});", "raised an exception"),
        mjs("import fs from 'node:fs';\nfs.readFileSync(TOLD);", "raised `Error` at h.mjs:2"),
        mjs(
            "class BankError extends Error {}\nPromise.reject(new BankError(TOLD));", "`BankError` at h.mjs:2"
        ),
        mjs("let a;\nlet = = 1;", "raised `SyntaxError` at h.mjs:2"),
        mjs("let a;\nconsole.error(new TypeError(TOLD));", "raised `TypeError` at h.mjs:2"),
    ],
)
def test_the_type_and_place_are_never_taken_from_a_message(bench, name, code, expected):
    traceback = crash(bench, "Pay", name, code)
    assert expected in summary(traceback)
    assert "4711" not in repr(traceback).replace(str(traceback.raised and traceback.raised.place), "")


def test_a_library_and_the_generated_module_are_not_blamed(bench, tmp_path):
    (library := tmp_path / "with space é").mkdir()
    (library / "touba_tools.py").write_text("def check():\n    raise TypeError\n")
    code = f"import sys; sys.path.append({str(library)!r})\nimport touba_tools\ntouba_tools.check()"
    traceback = crash(bench, "Look", "h.py", code)
    assert summary(traceback) == "raised `TypeError` at h.py:3"
    assert (str(library / "touba_tools.py"), 2) in [line.place for line in traceback.lines]


def test_an_exception_that_a_library_has_wrapped_is_placed_in_the_users_code(bench, tmp_path):
    (library := tmp_path / "site-packages").mkdir()
    (library / "client.py").write_text(
        "def get(wrap):\n    try:\n        1 / 0\n    except Exception as e:\n        raise wrap() from e\n"
    )
    code = (
        "import sys; sys.path.append('site-packages')\nimport client, sqlite3\nclient.get(sqlite3.DataError)"
    )
    assert summary(crash(bench, "Pay", "h.py", code)) == "raised `ZeroDivisionError` at h.py:3"


@pytest.mark.parametrize(
    ("name", "module", "code"),
    [
        py(
            "def serve(tool):\n    call(tool)\ndef call(tool):\n    tool()\n",
            "from touba_tools import serve\nserve(lambda: 1 / 0)",
        ),
        mjs(
            "const call = (tool) => tool();\nexport const serve = (tool) => call(tool);",
            "import { serve } from './touba_tools.mjs';\nserve(() => null.price);",
        ),
    ],
)
def test_the_frames_through_which_the_generated_module_calls_are_left_out(
    bench, tmp_path, name, module, code
):
    (tmp_path / name).with_stem("touba_tools").write_text(module)
    traceback = crash(bench, "Look", name, code)
    assert summary(traceback).endswith(f"{name}:2")
    assert {line.place for line in traceback.lines if line.place} == {(str(tmp_path / name), 2)}


def test_the_text_is_bounded_plain_and_without_any_secret_of_the_profile(bench):
    code = """
        import json, sys
        key = open(".env", encoding="utf-8").read()[4:].strip()
        print("\\x1b[2J\\x1b]0;title\\x07red\\u202e\\r", file=sys.stderr)
        sys.stderr.buffer.write(b"\\xff\\n")
        raise ValueError("\\n".join([json.dumps(key), "\\x1b[1m".join(key), "y" * 3000] + [key] * 3000))
    """
    traceback = crash(bench, "Look", "h.py", code)
    text = str(traceback)
    assert [line.text for line in traceback.lines[:2]] == ["red", "\\xff"]
    assert summary(traceback) == "raised `ValueError` at h.py:5"
    assert "characters are left out" in text
    assert len(text) < 14_000
    assert text.replace("\n", "").isprintable()
    assert not any(part in text for part in ("s3c", "plant", "-é", "u00e9"))


def test_a_secret_that_the_limit_on_output_cuts_is_not_shown(bench):
    code = "import os, sys\nsys.stderr.write('x ' * 996 + os.environ['KEY'])"
    text = str(crash(bench, "Pay", "h.py", code, {"max_payload_bytes": 2000}, show_tracebacks=True))
    assert "s3c" not in text
    assert text.endswith("[the rest was over the limit on its output]")


def plugin_crash(bench, name, code, role="provider", **keys):
    app, reported = bench(AGENT), []
    seen = app.run(WORD, on_traceback=reported.append, **{role: app.module(name, coded(code))}, **keys)
    assert TOLD.encode() not in stored_bytes(app.folder) + repr(seen.outcome).encode()
    assert "4711" not in seen.failure.message.replace(str(app.folder), "")
    (traceback,) = reported
    return traceback


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        py("class Refused(Exception): pass\ndef decide(r):\n  raise Refused(TOLD)", "`Refused` at h.py:3"),
        py("def decide(r): raise type(TOLD, (OSError,), {})", "`OSError` at h.py:1"),
        py("x = 1\n{}[TOLD]", "`KeyError` at h.py:2"),
        mjs(
            "export default () => {\n  throw TypeError(`${TOLD}\\n    at ${import.meta.url}:4711:1`);\n};",
            "`TypeError` at h.mjs:2",
        ),
        mjs(
            "export default () => new Promise(() => setTimeout(() => {\n  throw new RangeError(TOLD);\n}));",
            "`RangeError` at h.mjs:2",
        ),
    ],
)
def test_a_provider_shows_the_rest_only_if_asked(bench, name, code, expected):
    traceback = plugin_crash(bench, name, code)
    assert traceback.headline(lambda path: path.name) == f"The provider raised {expected}"
    assert TOLD not in repr(traceback)
    whole = plugin_crash(bench, name, code, show_tracebacks=True)
    assert TOLD in str(whole)
    assert traceback.raised.place.line in [line.place.line for line in whole.lines if line.place]


def test_an_approval_host_is_treated_as_a_provider_is(bench, monkeypatch):
    monkeypatch.setenv("SIGNING_TOKEN", "Zq7Wm2Xv9")
    code = "import os\ndef resolve_initiator(facts):\n  raise KeyError(TOLD, os.environ['SIGNING_TOKEN'])\n"
    code += "attest_human_approval = print"
    assert plugin_crash(bench, "h.py", code, "approval_host").lines == []
    text = str(plugin_crash(bench, "h.py", code, "approval_host", show_tracebacks=True))
    assert text.startswith("The approval host raised `KeyError`")
    assert text.endswith(f"KeyError: ('{TOLD}', '[redacted-secret]')")


def test_functions_are_treated_as_handlers_and_providers_are(bench):
    def fail(*_):
        json.loads("{}")[TOLD]

    reported = []
    for tool in ("Look", "Pay"):
        app = bench(TOOLS)
        app.run(entry=tool, tool_functions={tool: fail}, on_traceback=reported.append)
        assert TOLD.encode() not in stored_bytes(app.folder)
    bench(AGENT).run(WORD, provider_function=fail, on_traceback=reported.append)
    place = __file__, fail.__code__.co_firstlineno + 1
    assert [one.raised for one in reported] == [("KeyError", place)] * 3
    assert [TOLD in str(one) for one in reported] == [True, False, False]
    assert "functions.py" not in str(reported[0])
