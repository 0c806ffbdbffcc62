"""The examples of `docs/guides/python-api.md`, as they are printed, in a copy of the complaints project."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

from tests.support import EXAMPLES

PAGE = (EXAMPLES.parent / "docs/guides/python-api.md").read_text(encoding="utf-8")
SCRIPT, SERVER = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
COMPLAINT = {"order_id": "1001", "complaint": "The teapot arrived broken."}


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(
        EXAMPLES / "complaints", tmp_path / "shop", ignore=shutil.ignore_patterns(".touba")
    )


@contextmanager
def serving(project):
    (project / "server.py").write_text(SERVER)
    command = [sys.executable, "server.py", "0"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as server:

        def request(path, body=None):
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET" if body is None else "POST", path, body and json.dumps(body))
                response = connection.getresponse()
                return response.status, None if response.status in (400, 404) else json.load(response)

        try:
            port = int(server.stdout.readline().split()[-1])
            yield request
        finally:
            server.terminate()


def test_the_first_example(project):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=project, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (SCRIPT.rpartition("# ")[2], "")


def test_the_server_takes_an_approval_after_a_restart(project):
    with serving(project) as request:
        status, started = request("/complaints", COMPLAINT)
        assert (status, started["reason"]) == (200, "human_approval_pending")
        assert request("/complaints", {"order_id": 7})[0] == 422
        assert request("/decisions", {"run": started["run"]})[0] == 400
    with serving(project) as request:
        _, [wait] = request("/waits")
        assert (wait["run"], [one["cents"] for one in wait["about"].values()]) == (started["run"], [4500])
        decision = wait | {"decision": "approved"}
        assert request("/decisions", decision)[1]["result"] == "We have refunded 4500 cents."
        assert (request("/waits"), request("/decisions", decision)[0]) == ((200, []), 422)
