"""These tests are written for Windows. Elsewhere each file is one test, which runs it under Wine."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest


# Each test in the file has its own limit.
@pytest.mark.timeout(1800)
@pytest.mark.skipif(sys.platform != "linux", reason="Wine is used only on Linux")
def _under_wine(request: pytest.FixtureRequest) -> None:
    from tests.windows import wine

    if not wine.is_installed():
        missing = pytest.fail if os.environ.get("TOUBA_REQUIRE_EDITORS") else pytest.skip
        missing("Wine is not set up; run `python -m tests.windows.install`")
    if wine.pytest(wine.windows_path(request.path)):
        pytest.fail("It failed under Wine, as its output shows.", pytrace=False)


class _WindowsFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield pytest.Function.from_parent(self, name="under_wine", callobj=_under_wine)


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.File | None:
    return None if sys.platform == "win32" else _WindowsFile.from_parent(parent, path=module_path)
