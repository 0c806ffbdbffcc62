"""A project that cannot be written to, and a disk that is full. No write is made off the record."""

import json

import pytest

from tests.limits.capped import needs_caps, server, touba
from tests.lsp.bank import Bank

pytestmark = needs_caps

HOST = ("--manifest", "touba.manifest.json", "--secrets", "touba.secrets.dev.json")
TWICE = ("run", "src/bank.tb", *HOST, "--entry", "Twice", "--run-id", "two", "--output", "json")
READS_THE_REQUEST = "request = json.load(sys.stdin)\n"
FILLS_THE_DISK = "import resource\nresource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (0, 0))\n"


@pytest.fixture
def bank(tmp_path):
    made = Bank(tmp_path / "bank")
    # A handler can then log its call whatever becomes of the folder.
    (made.root / "calls.log").touch()
    return made


@pytest.fixture
def read_only(bank):
    paths = [bank.root, bank.source.parent, bank.source]
    for path in paths:
        path.chmod(0o555)
    yield bank
    for path in paths:
        path.chmod(0o755)


def reason(*arguments, cwd, **caps):
    return json.loads(touba(*arguments, cwd=cwd, **caps).stdout)["reason"]


def run_in_the_editor(bank, **caps):
    with server(**caps) as editor:
        editor.start(bank.root)
        asked = {"uri": bank.source.as_uri(), "entry": "Twice"}
        reply = editor.ask("workspace/executeCommand", {"command": "touba.run", "arguments": [asked]})
        assert editor.ask("textDocument/codeLens", {"textDocument": {"uri": asked["uri"]}})["result"]
        assert (editor.faults, editor.log) == ([], "")
    return reply["result"]["outcome"]["reason"]


def test_a_read_only_project_is_checked_but_not_changed(read_only):
    assert touba("check", ".", cwd=read_only.root).returncode == 0
    refused = touba("compile", "src/bank.tb", "--out", "bank.air.json", cwd=read_only.root)
    assert (refused.returncode, "Permission denied" in refused.stderr) == (2, True)


def test_a_read_only_project_makes_no_write(read_only):
    assert reason(*TWICE, cwd=read_only.root) == "EffectJournalWriteFailed"
    assert (run_in_the_editor(read_only), read_only.calls) == ("EffectJournalWriteFailed", [])


def test_a_state_folder_that_cannot_be_entered_is_a_refusal_and_no_crash(bank):
    (bank.root / ".touba").mkdir(mode=0)
    try:
        assert reason(*TWICE, cwd=bank.root) == "EffectJournalWriteFailed"
        assert "No run `two`" in touba("resume", "two", "--project", ".", cwd=bank.root).stderr
        assert (run_in_the_editor(bank), bank.calls) == ("EffectJournalWriteFailed", [])
    finally:
        (bank.root / ".touba").chmod(0o700)


def test_a_run_that_a_full_disk_refuses_can_be_started_again(bank, monkeypatch):
    # Python would otherwise leave its caches cut short.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    for room in (0, 5000):
        assert reason(*TWICE, cwd=bank.root, file_bytes=room) == "EffectJournalWriteFailed"
    assert (run_in_the_editor(bank, file_bytes=5000), bank.calls) == ("EffectJournalWriteFailed", [])
    assert reason(*TWICE, cwd=bank.root) == "completed"
    assert (bank.root / ".touba/state/runs/.gitignore").read_text() == "*\n"


def test_a_write_during_which_the_disk_fills_is_the_last_and_is_not_repeated(bank, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    handler = bank.root / "handler.py"
    # The runtime records the handler's process before it sends the request. A disk that filled any
    # earlier could refuse that record, and then there would be no write.
    handler.write_text(handler.read_text().replace(READS_THE_REQUEST, READS_THE_REQUEST + FILLS_THE_DISK))
    assert (reason(*TWICE, cwd=bank.root), bank.calls) == ("EffectJournalWriteFailed", [("Send", 1)])
    assert reason("resume", "two", "--output", "json", cwd=bank.root) == "EffectOutcomeUnknown"
    assert bank.calls == [("Send", 1)]
