import signal
import sys
from contextlib import chdir
from subprocess import CompletedProcess

import pytest
from click.testing import CliRunner

from tests.cli.shop import Shop
from touba_core.cli.main import main


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    monkeypatch.delenv("TOUBA_MODEL", raising=False)


@pytest.fixture
def installed(tmp_path):
    """Its commands are processes of the installed `touba`."""
    return Shop(tmp_path)


@pytest.fixture
def shop(tmp_path):
    """Its commands run in this process, which is quick enough for tables. Handlers are still real."""
    names = {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}
    handlers = {number: signal.getsignal(number) for number in signal.Signals if number.name in names}
    recursion_limit = sys.getrecursionlimit()
    yield Shop(tmp_path, _in_this_process)
    sys.setrecursionlimit(recursion_limit)
    for number, handler in handlers.items():
        signal.signal(number, handler)


def _in_this_process(*arguments, cwd, **variables):
    with chdir(cwd):
        done = CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False, prog_name="touba")
    return CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)
