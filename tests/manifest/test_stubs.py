"""The generated module and the stubs, run as real processes with no SDK and an empty environment."""

import ast
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import write_files
from touba_core.manifest.handler_code.interface import RESERVED
from touba_core.project.workspace import Workspace
from touba_core.runner.handler_code import stub_files, write_generated

PROGRAM = r"""
    # file: src/app.tb
    module app

    import tool Ship from lib.post

    enum Speed
        slow
        title
        class
        inProgress
        _x_

    type Receipt
        number is Text format "digits" length 4..9
        cents is Int min 5
        speed is Speed
        paid is Boolean
        note is Optional of Text
        days are List of Date length 1..3

    type Path
        class is Text
        class_ is Int
        self is Float
        str is Text
        list are List of Optional of Speed
        datetime is Date
        __proto__ is Boolean
        twice is Optional of Optional of Int
        children are List of Path

    type Error
        signed is Approval

    tool Charge
        description "Ends */ \"\"\" a comment\nimport sys; sys.exit(3) $table ${x}"
        takes cents as Int
        gives Receipt
        requires secret_read
        secrets KEY

    tool Echo
        takes from as Path, call as Text, default as Date
        gives Path

    tool Audit
        gives Error
    # file: src/lib/post.tb
    module lib.post

    type Receipt
        code is Text

    tool Ship
        gives Receipt
    """
TOOLS = ("tool:app/Charge", "tool:app/Echo", "tool:app/Audit", "tool:lib.post/Ship")
REQUEST = {
    "protocol": "touba-tool-handler-v1",
    "operation": "invoke",
    "tool_ref": "tool:app/Charge",
    "arguments": {"cents": 7},
}
EFFECT = {"effect_id": "e", "request_digest": "d"}
WRITE = EFFECT | {"attempt_index": 2}
SAMPLE = {
    "number": "0000",
    "cents": 5,
    "speed": "slow",
    "paid": False,
    "note": {"present": False},
    "days": ["1970-01-01"],
}
SUFFIXES = {"python": ".handler.py", "javascript": ".handler.mjs"}
NODE = shutil.which("node")
TSC = Path(__file__).parents[2] / "vscode-extension/node_modules/typescript/bin/tsc"


def require(is_installed, what):
    if not is_installed and not os.environ.get("TOUBA_REQUIRE_EDITORS"):
        pytest.skip(f"{what} is not installed.")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stubs") / "é shop"
    write_files(folder, PROGRAM)
    for suffix in SUFFIXES.values():
        stubs = {ref: folder / f"handlers/app/{ref.rpartition('/')[2].lower()}{suffix}" for ref in TOOLS}
        write_generated(stub_files(Workspace().snapshot, folder, stubs))
    return folder


class Handler:
    """A stub, or a copy of it with changes."""

    def __init__(self, root, language, name="charge"):
        self.language, self.root = language, root
        self.path = root / f"handlers/app/{name}{SUFFIXES[language]}"

    def changed(self, python, javascript):
        """Each argument is a pattern with its replacement."""
        pattern, text = python if self.language == "python" else javascript
        other = Handler(self.root, self.language, "changed")
        source, count = re.subn(pattern, text, self.path.read_text("utf-8"), count=1, flags=re.DOTALL)
        assert count
        other.path.write_text(source, "utf-8")
        return other

    def doing(self, python, javascript):
        """A finished handler that runs this before it returns the sample."""
        imports = "HandlerError, NotApplied, "
        return (
            self.changed(("    # ", f"    {python}\n    # "), ("  // ", f"  {javascript}\n  // "))
            .changed((", stub=True\\)", ")"), (", { stub: true }", ""))
            .changed(("touba_tools import ", rf"\g<0>{imports}"), ("import { ", rf"\g<0>{imports}"))
        )

    def run(self, streams=None, **changes):
        return subprocess.run(
            [sys.executable, "-B", "-S", self.path] if self.language == "python" else [NODE, self.path],
            input=json.dumps(REQUEST | changes) + "\n",
            cwd="/",
            env={"KEY": "hush-hush"},
            encoding="utf-8",
            **(streams or {"capture_output": True}),
        )

    def __call__(self, **changes):
        done = self.run(**changes)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, **changes):
        reply = self(effect=WRITE, **changes)
        return reply["error"]["code"], reply["effect_receipt"]["outcome"]


@pytest.fixture(params=list(SUFFIXES))
def call(request, root):
    require(request.param == "python" or NODE, "Node")
    return Handler(root, request.param)


def test_a_stub_gives_a_value_of_the_tools_type(call):
    assert call() == {"ok": True, "value": SAMPLE}


def test_a_stub_never_claims_a_write_or_answers_for_another_tool(call):
    reply = call(effect=WRITE)
    assert (reply["ok"], reply["effect_receipt"]) == (False, EFFECT | {"outcome": "not_applied"})
    assert call(tool_ref="tool:app/Other")["error"]["code"] == "InvalidToolRef"


def test_a_function_that_returns_has_made_its_write(call):
    done = call.doing(
        'call.receipt_ref = f"{call.effect_id} {call.attempt} {len(call.secrets.KEY)}"',
        "call.receiptRef = `${call.effectId} ${call.attempt} ${call.secrets.KEY.length}`;",
    ).changed(("def handle", "async def handle"), ("  // ", "  await new Promise(setImmediate);\n  // "))
    receipt = EFFECT | {"outcome": "applied", "receipt_ref": "e 2 9"}
    assert done(effect=WRITE) == {"ok": True, "value": SAMPLE, "effect_receipt": receipt}
    assert done()["error"]["code"] == "EffectContractMissing"


def test_only_the_handler_can_say_that_a_write_was_not_made(call):
    declining = call.doing(
        'raise NotApplied("Refused", f"Not {call.secrets.KEY}.")',
        'throw new NotApplied("Refused", `Not ${call.secrets.KEY}.`);',
    )
    assert declining(effect=WRITE) == {
        "ok": False,
        "error": {"code": "Refused", "message": "Not [redacted-secret]."},
        "effect_receipt": EFFECT | {"outcome": "not_applied"},
    }
    failing = call.doing('raise HandlerError("Lost", "")', 'throw new HandlerError("Lost", "");')
    assert failing.refusal() == ("Lost", "unknown")
    assert call.doing("return None", "return;").refusal() == ("InvalidToolResult", "unknown")
    crashed = call.doing("1 / 0", "null.x;").run(effect=WRITE)
    assert (crashed.returncode, "effect_receipt" in crashed.stdout) == (1, False)
    assert "changed.handler" in crashed.stderr


@pytest.mark.parametrize(
    ("python", "javascript", "words"),
    [
        (("cents=5", "cents=True"), ("cents: 5", "cents: true"), "`value.cents` must be of type `Int`"),
        (("cents=5", "cents=2**53"), ("cents: 5", "cents: 2n ** 53n"), "`value.cents` is outside the range"),
        (("Speed.SLOW", '"hush"'), ('"slow"', '"hush"'), "`value.speed` is not one of the members"),
        (("datetime.date\\(.*?\\)", '"2100-02-29"'), ("1970-01-01", "2100-02-29"), "`value.days[0]` must be"),
        (("datetime.date", "datetime.datetime"), ('"1970-01-01"', "new Date()"), "`value.days[0]` must be"),
    ],
)
def test_a_result_of_the_wrong_type_names_the_field(call, python, javascript, words):
    message = call.changed(python, javascript)()["error"]["message"]
    assert words in message
    assert "hush" not in message


def test_a_refusal_that_comes_after_the_write_was_named_is_not_certain(call):
    late = call.doing(
        'call.receipt_ref = "p-1"; raise NotApplied("NoMail", "")',
        'call.receiptRef = "p-1"; throw new NotApplied("NoMail", "");',
    )
    assert late(effect=WRITE)["effect_receipt"] == EFFECT | {"outcome": "unknown", "receipt_ref": "p-1"}
    stated = call.doing(
        'call.receipt_ref = "p-1"; raise HandlerError("No", "", outcome="not_applied")',
        'call.receiptRef = "p-1"; throw new HandlerError("No", "", { outcome: "not_applied" });',
    )
    assert stated.refusal() == ("No", "not_applied")


def test_a_write_that_fails_after_the_reply_voids_it(call):
    late = call.doing(
        "import threading as t; t.Thread(target=lambda: (t.main_thread().join(), 1 / 0)).start()",
        "new Promise(setImmediate).then(() => null.x);",
    ).run(effect=WRITE)
    assert (late.returncode, "changed.handler" in late.stderr) == (1, True)


def asynchronous(root, statements):
    handler = Handler(root, "python").doing(statements, "")
    helper = "import asyncio\nasync def fail(): 1 / 0\nasync def handle"
    return handler.changed(("def handle", helper), None)


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("fail()", "was never awaited"),
        ("asyncio.create_task(fail()); await asyncio.sleep(0)", "ZeroDivision"),
    ],
)
def test_a_write_that_was_not_awaited_is_not_taken_as_made(root, statements, words):
    done = asynchronous(root, statements).run(effect=WRITE)
    assert (done.returncode, words in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "statements",
    [
        "task = asyncio.create_task(asyncio.sleep(99))",
        "task = asyncio.create_task(fail())",
        "task = asyncio.create_task(asyncio.sleep(99)); raise NotApplied('Slow', '')",
    ],
)
def test_a_task_that_outlives_the_function_leaves_the_write_unknown(root, statements):
    assert asynchronous(root, statements).refusal() == ("WorkUnfinished", "unknown")


def test_a_task_that_was_cancelled_or_is_no_part_of_a_write_does_no_harm(root):
    closed = asynchronous(root, "asyncio.create_task(asyncio.sleep(99)).cancel()")
    assert closed(effect=WRITE)["effect_receipt"]["outcome"] == "applied"
    assert asynchronous(root, "task = asyncio.create_task(asyncio.sleep(99))")()["ok"]


@pytest.mark.parametrize(
    ("pattern", "lost"),
    [
        ("{ from: { str, list: [first] = [1, 2] }, /* a, b */ 'call': c = f(x, y), ...rest }", None),
        ("{ from: { str, kind } }", "kind"),
        ("{ call: c = ',', // It's the day.\n day }", "day"),
        ("{ day, ...rest }", "day"),
    ],
)
def test_any_pattern_of_a_javascript_function_is_checked_before_it_runs(root, pattern, lost):
    require(NODE, "Node")
    path = {"class": "", "class_": 0, "self": 0, "str": "", "list": [], "datetime": "2024-02-29"}
    path |= {"__proto__": True, "twice": {"present": False}, "children": []}
    request = {"tool_ref": "tool:app/Echo", "arguments": {"from": path, "call": "", "default": "2024-02-29"}}
    echo = Handler(root, "javascript", "echo").doing("", "").changed(None, (r"\(\{ from.*?\}", f"({pattern}"))
    reply = echo(effect=WRITE, **request)
    assert reply["effect_receipt"]["outcome"] == ("not_applied" if lost else "applied")
    assert not lost or f"reads `{lost}`" in reply["error"]["message"]


def test_every_kind_of_value_goes_in_and_comes_back(call):
    absent = {"present": False}
    leaf = {"class": "é😀\ud800", "class_": 2**53 - 1, "self": 1.5, "str": "", "datetime": "0001-02-03"}
    members = [absent, *({"present": True, "value": one} for one in ("title", "class", "inProgress", "_x_"))]
    leaf |= {"list": members, "__proto__": True, "twice": absent, "children": []}
    twice = [{"present": True, "value": inner} for inner in (absent, {"present": True, "value": 0})]
    path = leaf | {"children": [leaf | {"twice": one} for one in twice]}
    echo = Handler(call.root, call.language, "echo").changed(
        ("    # ", "    assert from_.datetime < default and call_ == 'c'\n    return from_\n    # "),
        ("  // ", "  if (from.datetime < default_ && call_ === 'c') return from;\n  // "),
    )
    arguments = {"from": path, "call": "c", "default": "2024-02-29"}
    assert echo(tool_ref="tool:app/Echo", arguments=arguments) == {"ok": True, "value": path}


def noisy(call):
    return call.doing(
        'print("a", flush=True); import os; os.write(1, b"b"); os.system("echo c")',
        'console.log("a"); (await import("node:fs")).writeSync(1, "b");'
        '(await import("node:child_process")).execSync("echo c", { stdio: "inherit" });',
    ).changed(("^", 'print("early")\n'), ("\nCharge", '\nconsole.log("early");\nCharge'))


def test_nothing_that_is_printed_spoils_the_reply(call):
    done = noisy(call).run()
    assert (json.loads(done.stdout)["value"], done.stderr) == (SAMPLE, "early\na\nbc\n")


def test_the_reply_is_whole_for_a_host_that_gives_sockets_as_node_does(call):
    (ours, theirs), (errors, their_errors) = socket.socketpair(), socket.socketpair()
    with ours, errors:
        with theirs, their_errors:
            assert noisy(call).run({"stdout": theirs, "stderr": their_errors}).returncode == 0
        with ours.makefile("rb") as output:
            assert json.load(output)["value"] == SAMPLE


def test_code_that_is_out_of_date_refuses_before_it_runs(call):
    done = call.doing("pass", "")
    for changes in ({"arguments": {"pence": 7}}, {"arguments": {"cents": 0.5}}, {"secret_handles": []}):
        assert done.refusal(**changes) == ("GeneratedCodeOutdated", "not_applied")
    renamed = done.changed(("cents: int", "pence: int"), ("{ cents }", "{ pence }"))
    assert renamed.refusal() == ("HandlerOutdated", "not_applied")


def test_a_name_that_is_gone_is_never_read_as_undefined(root):
    require(NODE, "Node")
    reading = Handler(root, "javascript").doing("", "args.pence;").changed(None, ("{ cents }", "args"))
    assert reading.refusal() == ("HandlerOutdated", "unknown")
    comparing = Handler(root, "javascript").doing("", "Speed.slow === Speed.slower;")
    assert comparing.changed(None, ("import { ", "import { Speed, ")).refusal()[0] == "HandlerOutdated"
    path = {"class": "", "class_": 0, "self": 0, "str": "", "list": [], "datetime": "2024-02-29"}
    path |= {"__proto__": True, "twice": {"present": False}, "children": []}
    request = {"tool_ref": "tool:app/Echo", "arguments": {"from": path, "call": "", "default": "2024-02-29"}}
    echo = Handler(root, "javascript", "echo")
    assert echo.doing("", "from.mine = from.str.length; from.mine;")(**request)["ok"]
    assert "reads `kind`" in echo.doing("", "from.kind;")(**request)["error"]["message"]


def test_a_python_handler_that_imports_a_renamed_name_has_made_no_write(root):
    outdated = Handler(root, "python").changed(("import Charge", "import Bill"), None)
    assert outdated.refusal() == ("HandlerOutdated", "not_applied")
    assert "cannot import name 'Bill'" in outdated()["error"]["message"]
    late = Handler(root, "python").doing("from touba_tools import Bill", "").run(effect=WRITE)
    assert (late.returncode, late.stdout) == (1, "")


def test_a_handler_that_never_serves_says_so(call):
    idle = call.changed(("Charge.serve", "dict(f=lambda *_, **__: 0)['f']"), ("Charge.serve", "String"))
    assert idle()["error"]["code"] == "HandlerNotServed"


def test_a_handlers_function_can_be_imported_and_called_by_a_test(root):
    script = (
        "import runpy, sys; found = runpy.run_path(sys.argv[1]); from touba_tools import Charge, to_json;"
        "print(to_json(found['handle'](Charge(), cents=1)))"
    )
    command = [sys.executable, "-B", "-c", script, Handler(root, "python").path]
    printed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    assert ast.literal_eval(printed) == SAMPLE | {"note": None}


def test_no_name_of_the_program_can_hide_one_that_the_module_uses():
    templates = Path(__file__).parents[2] / "touba_core/manifest/templates"
    python = re.sub(r"\$\w+", "", (templates / "touba_tools.py.txt").read_text())
    used = {node.id for node in ast.walk(ast.parse(python)) if isinstance(node, ast.Name)}
    for name in ("touba_tools.mjs.txt", "touba_tools.d.mts.txt"):
        code = re.sub(r"//.*|/\*.*\*/", "", (templates / name).read_text())
        used |= {
            *re.findall(r"(?<![\w.])\w+(?=\.\w|\(|<)", code),
            *re.findall(r"(?:extends|new) (\w+)", code),
        }
    assert {name for name in used if name[0].isupper()} <= RESERVED


def checked_copy(root, language, mistakes, tmp_path):
    """A copy of the untouched handlers, with a further one for each mistake."""
    for number, mistake in enumerate(mistakes):
        wrong = Handler(root, language).changed(mistake, mistake).path
        (tmp_path / "handlers/app").mkdir(parents=True, exist_ok=True)
        shutil.copy(wrong, tmp_path / f"handlers/app/wrong{number}{SUFFIXES[language]}")
    ignored = shutil.ignore_patterns("changed.*")
    shutil.copytree(root / "handlers", tmp_path / "handlers", ignore=ignored, dirs_exist_ok=True)
    return {f"wrong{number}" for number in range(len(mistakes))}


def test_strict_mypy_passes_the_stubs_and_catches_mistakes(root, tmp_path):
    pytest.importorskip("mypy")
    mistakes = [
        ("cents: int", "pence: int"),
        ("cents: int", "cents: str"),
        ("-> Receipt_app:.*?\n\n", '-> str:\n    return ""\n\n'),
        ("cents=5", 'cents="5"'),
        ("    # ", "    print(call.secrets.OTHER)\n    # "),
    ]
    wrong = checked_copy(root, "python", mistakes, tmp_path)
    for path in tmp_path.rglob("*.py"):
        ast.parse(path.read_text("utf-8"), feature_version=(3, 8))
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", os.devnull, "handlers"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert set(re.findall(r"(\w+)[\w.]*:\d+: error", report)) == wrong, report


def test_tsc_passes_the_stubs_and_catches_mistakes(root, tmp_path):
    require(NODE and TSC.exists(), "TypeScript")
    mistakes = [
        ("{ cents }", "{ pence }"),
        ("cents: 5", 'cents: "5"'),
        ('"slow"', '"slower"'),
        ("  // ", "  call.secrets.OTHER;\n  // "),
    ]
    wrong = checked_copy(root, "javascript", mistakes, tmp_path)
    options = ["--noEmit", "--strict", "--allowJs", "--module", "nodenext", "--lib", "es2022"]
    command = [NODE, TSC, *options, "--skipDefaultLibCheck", *tmp_path.rglob("*.handler.mjs")]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert set(re.findall(r"(\w+)[\w.]*\(\d+,\d+\): error", report)) == wrong, report
