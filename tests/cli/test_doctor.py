"""`touba doctor`, on the sample with one thing broken at a time."""

import json
import shutil
from contextlib import chdir

import pytest
from click.testing import CliRunner

from touba_core.cli.main import main
from touba_core.runner.new_project import init_project

PAY = ("touba.manifest.json", "bindings", "tool:shop.complaints/PayRefund")
KEY = ("touba.secrets.dev.json", "secrets", "PAYMENTS_KEY")
HANDLER = "handlers/shop/complaints/pay_refund.handler.py"
SOURCE = "src/shop/complaints.tb"
SETTINGS = "touba.settings.json"


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "PAYMENTS_KEY"):
        monkeypatch.delenv(name, raising=False)
    init_project(folder := tmp_path.resolve() / "my pröject", None, with_sample=True)
    # A run may use an agent with one capability and no provider, and this saves a process for each test.
    put(folder, (SETTINGS, "provider"), None)
    return folder


def touba(folder, *arguments):
    with chdir(folder):
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "pretend-payments-key" not in done.output
    return done


def findings(folder, status="failed"):
    done = touba(folder, "doctor", "--json")
    report = json.loads(done.stdout)
    assert done.exit_code == (not report["ok"]) == any(one["status"] == "failed" for one in report["checks"])
    assert all(one["remedy"] for one in report["checks"] if one["status"] in ("failed", "warning"))
    return [
        f"{one['name']}: {one['message']} {one['remedy']}"
        for one in report["checks"]
        if one["status"] == status
    ]


def put(root, place, value):
    """Sets a member of a JSON file, or with None removes it."""
    name, *steps, last = place
    document = parent = json.loads((root / name).read_text())
    for step in steps:
        parent = parent[step]
    if value is None:
        del parent[last]
    else:
        parent[last] = value
    (root / name).write_text(json.dumps(document))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_the_sample_passes_from_any_of_its_folders_and_no_handler_starts(root):
    put(root, (SETTINGS, "provider"), "provider.py")
    (root / HANDLER).write_text("open('started', 'w')\n")
    before = set(root.rglob("*"))
    done = touba(root / "src/shop", "doctor")
    assert (done.exit_code, set(root.rglob("*"))) == (0, before)
    assert {line.split()[1] for line in done.stdout.splitlines() if line.startswith("ok")} == {
        *("installation", "project", "entry", "source", "settings", "manifest"),
        *("handler", "secret", "provider", "state"),
    }


def test_outside_a_project_it_passes_and_in_an_empty_one_it_asks_for_a_source(tmp_path):
    assert "`touba init`" in findings(tmp_path, "skipped")[0]
    assert (findings(tmp_path), list(tmp_path.iterdir())) == ([], [])
    touba(tmp_path, "init")
    (failure,) = findings(tmp_path)
    assert "`touba new module" in failure


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (
            ("touba.project.json", "entry"),
            "strategy:shop.complaints/Setle",
            "entry: The project has no entry",
        ),
        (("touba.project.json", "sdk"), "x", "project: "),
        ((SETTINGS, "limit"), 1, "settings: "),
        ((SETTINGS, "provider"), "absent.py", "absent.py is not a file"),
        ((SETTINGS, "approval_host"), "provider.py", "`attest_human_approval`"),
        ((SETTINGS, "model"), "openai:gpt", "needs `OPENAI_API_KEY`"),
        ((SETTINGS, "agent_models"), {"agent:shop.complaints/Adviser": "openai:gpt"}, "`OPENAI_API_KEY`"),
        (PAY, None, "has no binding, so a call to it fails. Run `touba bind`."),
        ((*PAY, "grants"), [], "requires `secret_read`"),
        ((*PAY, "timeout_ms"), "soon", "timeout_ms"),
        (("touba.manifest.json", "run_limits"), {"max_tool_calls": 99}, "never raise it"),
        ((*PAY, "approval_policy"), {"role": "finance"}, "Name its module as `approval_host`"),
        ((*PAY, "sandbox"), {"required": True}, "requires a sandbox"),
        ((*PAY, "handler", "cwd"), "gone", "starts in `gone`"),
        ((*PAY, "handler", "command"), "no-such-python", "not on the PATH"),
        ((*PAY, "handler", "command"), "pretend-payments-key", "`[redacted-secret]`"),
        ((*PAY, "handler", "command"), ".venv/bin/python", "`python3 -m venv .venv`"),
        ((*PAY, "handler", "command"), HANDLER, "chmod +x"),
        ((*PAY, "handler", "args"), ["gone.py"], "needs `gone.py`"),
        (KEY, None, "`touba bind`"),
        (KEY, {"source": "env", "name": "PAYMENTS_KEY"}, "Export `PAYMENTS_KEY`"),
        (KEY, {"source": "env", "name": "pretend-payments-key"}, "Check its `name`"),
        ((*KEY, "path"), ".env", "Add a line `PAYMENTS_KEY=…` to `.env`"),
        ((*KEY, "status"), "revoked", "is revoked"),
        ((*KEY, "source"), "touba_store", "pretend.env cannot be read at line 1"),
    ],
)
def test_one_fault_is_one_failure(root, place, value, words):
    put(root, place, value)
    (failure,) = findings(root)
    assert words in failure


def test_the_remedy_for_a_secret_in_the_store_works(root):
    put(root, KEY, {"source": "touba_store", "name": "BANK", "path": ".touba/state/secrets.local.json"})
    (failure,) = findings(root)
    assert failure.endswith("Run `touba secret set BANK`.")
    run = touba(root, "run", "--inputs-json", '{"order_id": "1001", "complaint": "Broken."}')
    assert "Run `touba secret set BANK`." in run.stderr
    touba(root, "secret", "set", "BANK", "--value", "pretend-payments-key")
    assert findings(root) == []


def test_it_goes_on_after_a_failure(root):
    for name in ("touba.manifest.json", "pretend.env"):
        (root / name).unlink()
    shutil.rmtree(root / ".touba")
    (root / ".touba").touch()
    edit(root / SOURCE, "    uses QuoteRefund\n", "    uses QuoteRefund\n    uses PayRefund\n")
    assert [line.partition(":")[0] for line in findings(root)] == ["manifest", "secret", "model", "state"]


def test_an_error_in_the_source_is_given_with_its_line(root):
    edit(root / SOURCE, "cents is Int", "cents is Itn")
    (failure,) = findings(root)
    assert failure.startswith(f"source: {SOURCE}:")
    assert "`Itn`" in failure


def test_a_tool_that_the_entry_cannot_reach_needs_no_binding(root):
    with (root / SOURCE).open("a") as source:
        source.write("\ntool Spare\n    gives Text\n")
    assert findings(root) == []
    assert "always calls `QuoteRefund`" in " ".join(findings(root, "warning"))


def test_loose_sources_under_the_src_of_a_home_folder_that_is_a_project_get_a_remedy(tmp_path, monkeypatch):
    (tmp_path / "touba.rules.json").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "src/myproj").mkdir(parents=True)
    (folder / "main.tb").write_text("module main\n")
    (failure,) = findings(folder)
    assert "move the sources to `src`" in failure


def test_a_stub_is_a_warning_and_a_missing_generated_module_a_failure(root):
    for name in ("touba.manifest.json", HANDLER):
        (root / name).unlink()
    touba(root, "bind", "--read-only", "QuoteRefund", "--writes", "PayRefund", "--yes")
    assert findings(root) == []
    assert "`PayRefund` is still a stub" in " ".join(findings(root, "warning"))
    edit(root / HANDLER, ", stub=True)", ")")
    assert "`PayRefund` is still a stub" not in " ".join(findings(root, "warning"))
    (root / "handlers/touba_tools.py").unlink()
    assert findings(root) == [
        "generated code: `handlers/touba_tools.py` is missing. Run `touba check --fix`."
    ]
