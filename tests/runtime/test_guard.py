"""What becomes of the handlers of a runtime that is killed outright."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack

import pytest

from tests.cli.command import SCRIPTS, touba
from tests.dap.client import PATIENCE_SECONDS, until
from tests.lsp.bank import MANIFEST, Bank
from tests.processes import descendants, is_alive
from touba_core.base.processes import ProcessTree
from touba_core.manifest.model import Binding
from touba_core.runtime.tools.process import HandlerGuard

HOST = ("--manifest", "touba.manifest.json", "--secrets", "touba.secrets.dev.json", "--run-id", "cut")
# Longer than any test waits, so that a handler which ends has not merely timed out.
LONG_MS = 300_000


def binding(tool, timeout_ms=LONG_MS):
    written = MANIFEST["bindings"][f"tool:bank/{tool}"] | {"timeout_ms": timeout_ms}
    return Binding.model_validate_json(json.dumps(written))


@pytest.fixture
def start():
    with ExitStack() as stack:

        def started(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
            stack.callback(process.kill)
            process.tree = ProcessTree(process.pid)
            return process

        yield started


@pytest.fixture
def bank(tmp_path):
    made = Bank(tmp_path)
    made.manifest.write_text(made.manifest.read_text().replace("60000", str(LONG_MS)))
    made.hold.touch()
    yield made
    made.hold.unlink(missing_ok=True)


def test_a_read_is_killed_at_once_and_a_write_at_its_timeout(start):
    guard = HandlerGuard()
    ended, write, read, late_write = (start("sleep", "300") for _ in range(4))
    guard.watch(ended.tree, binding("Quote"))
    guard.watch(write.tree, binding("Send"))
    guard.watch(read.tree, binding("Quote"))
    guard.watch(late_write.tree, binding("Send", timeout_ms=300))
    guard.forget(ended.tree)
    guard.detach()
    assert [one.wait(PATIENCE_SECONDS) for one in (read, late_write)] == [-signal.SIGKILL] * 2
    assert (ended.poll(), write.poll()) == (None, None)


def test_one_guard_serves_every_call_and_one_that_dies_is_replaced(start):
    def new_guards():
        return [
            pid
            for pid, line in descendants(os.getpid()).items()
            if "guard_process" in line and pid not in old
        ]

    guard, old = HandlerGuard(), descendants(os.getpid())
    earlier, handler = start("sleep", "300"), start("sleep", "300")
    guard.watch(earlier.tree, binding("Quote"))
    for _ in range(3):
        guard.watch(handler.tree, binding("Quote"))
        guard.forget(handler.tree)
    [first] = until(new_guards)
    os.kill(first, signal.SIGKILL)
    until(lambda: not is_alive(first))
    guard.watch(handler.tree, binding("Quote"))
    guard.detach()
    assert [one.wait(PATIENCE_SECONDS) for one in (earlier, handler)] == [-signal.SIGKILL] * 2


def test_nothing_outlives_a_run_whose_whole_group_is_killed(start, bank):
    entry = ("--entry", "Price", "--inputs-json", '{"cents": 4}')
    run = start(SCRIPTS / "touba", "run", bank.source, *HOST, *entry, cwd=bank.root)
    [[_, _, handler, _]] = until(lambda: bank.log)
    family = descendants(run.pid)
    assert handler in family
    os.killpg(run.pid, signal.SIGKILL)
    until(lambda: not any(map(is_alive, family)))


def test_a_write_whose_run_is_killed_is_unknown_and_never_repeated(start, bank):
    run = start(SCRIPTS / "touba", "run", bank.source, *HOST, "--entry", "Twice", cwd=bank.root)
    [[_, _, handler, _]] = until(lambda: bank.log)
    run.kill()
    run.wait()
    resumed = touba("resume", "cut", "--output", "json", cwd=bank.root)
    assert json.loads(resumed.stdout)["reason"] == "EffectOutcomeUnknown"
    assert (is_alive(handler), bank.calls) == (True, [("Send", 1)])
