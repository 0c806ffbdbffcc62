import subprocess

from benchmarks.client import Client
from tests.lsp.editor import SERVER


def test_a_refused_command_leaves_no_traceback(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(SERVER, **pipes) as server:
        client = Client(server.stdin, server.stdout)
        client.request("initialize", {"processId": None, "capabilities": {}})
        asked = {"command": "touba.run", "arguments": [{"uri": (tmp_path / "gone.tb").as_uri()}]}
        client.notify("workspace/executeCommand", asked, id="run")
        assert client._receive()["error"]["code"] == -32602
        client.request("shutdown", None)
        client.notify("exit", None)
        assert server.communicate()[1] == b""
