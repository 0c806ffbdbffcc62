from contextlib import ExitStack

import pytest

from tests.editors.tools import tool
from tests.editors.vscode import code_server
from tests.editors.vscode.window import THEMES, Window, browser_page

_SECONDS = 900
_FAILED = pytest.StashKey[bool]()


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.timeout(_SECONDS))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    item.stash[_FAILED] = item.stash.get(_FAILED, False) or report.failed
    return report


@pytest.fixture(scope="session")
def vsix(tmp_path_factory):
    return code_server.build_vsix(tmp_path_factory.mktemp("vsix"))


@pytest.fixture(scope="session")
def extensions(request, tmp_path_factory):
    tool("code-server")
    folder = tmp_path_factory.mktemp("extensions")
    code_server.install(request.getfixturevalue("vsix"), folder)
    return folder


@pytest.fixture
def page():
    with browser_page() as opened:
        yield opened


@pytest.fixture
def vscode(request, extensions, page, tmp_path_factory):
    """Opens a window on a folder. A test that fails leaves a screenshot and VS Code's logs."""
    home = tmp_path_factory.mktemp("vscode")
    with ExitStack() as stack:

        def window(folder, *, theme="dark", settings=None, extensions=extensions, **options):
            settings = {"workbench.colorTheme": THEMES[theme]} | (settings or {})
            address = stack.enter_context(code_server.serving(home, extensions, settings=settings, **options))
            return Window(page, address, folder)

        yield window
        if request.node.stash.get(_FAILED, False):
            page.screenshot(path=home / "failure.png")
            print(f"The last screen is {home / 'failure.png'}, and the logs are in {home / 'data/logs'}.")
