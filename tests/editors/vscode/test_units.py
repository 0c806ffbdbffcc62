import subprocess

from tests.editors.tools import REPOSITORY, tool


def test_the_extensions_own_tests_pass():
    done = subprocess.run(
        [tool("npm"), "test"], cwd=REPOSITORY / "vscode-extension", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
