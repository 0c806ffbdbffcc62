"""A handler's traceback goes to standard error, and into no output or file."""

import subprocess
import sys
from pathlib import Path

from tests.crashing import LINE, MESSAGE, plant_crash
from tests.lsp.bank import SECRET, Bank
from tests.stored import stored_bytes
from touba_core import api


def failing(bank, *arguments):
    """Returns standard error, once it is known that nothing else has the exception's message."""
    command = [Path(sys.executable).with_name("touba"), *arguments]
    command += ["--output", "json", "--trace-out", "trace.json", "--trace-store", "traces.sqlite"]
    done = subprocess.run(command, cwd=bank.root, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 1
    assert MESSAGE.encode() not in done.stdout + stored_bytes(bank.root)
    assert SECRET.encode() not in done.stderr
    return done.stderr.decode()


def run(bank, entry, *flags):
    files = ["src/bank.tb", "--manifest", "touba.manifest.json", "--secrets", "touba.secrets.dev.json"]
    return failing(bank, "run", *files, "--entry", entry, "--inputs-json", '{"cents": 1}', *flags)


def test_the_flag_shows_the_rest_for_one_command_only(tmp_path):
    plant_crash(bank := Bank(tmp_path / "bänk"))
    last = f"   | LookupError: {MESSAGE} [x](command:y) ## [error] [redacted-secret]\n"
    assert last in run(bank, "Quote")

    assert last in run(bank, "Send", "--run-id", "paying", "--show-tracebacks")
    withheld = failing(bank, "retry", "paying", "--write-outcome", "not_applied")
    assert f"traceback: The handler of `Send` raised `LookupError` at handler.py:{LINE}\n" in withheld
    assert (MESSAGE in withheld, "--show-tracebacks" in withheld) == (False, True)


def test_the_api_prints_nothing_and_gives_it_to_a_callback(tmp_path, capfd):
    def send(cents):
        raise LookupError(MESSAGE)

    bank, reported = Bank(tmp_path / "bank"), []
    files = {"manifest": bank.manifest, "secrets": bank.root / "touba.secrets.dev.json"}
    for is_asked in (False, True):
        keys = {"tools": {"Send": send}, "on_traceback": reported.append, "show_tracebacks": is_asked}
        failed = api.run(api.compile(bank.source), entry="Send", inputs={"cents": 1}, **files, **keys)
        assert MESSAGE not in repr(failed.outcome)
    assert [MESSAGE in str(one) for one in reported] == [False, True]
    assert capfd.readouterr() == ("", "")
