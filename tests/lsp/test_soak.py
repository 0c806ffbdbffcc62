"""A short soak, and the proof that one can fail. `python -m tests.lsp.soak` runs a long one."""

import pytest

from tests.lsp.connection import server_with
from tests.lsp.soak.soaking import soak

BLIND_TO_THE_DISK = """
from touba_core.project.disk import Disk
Disk.without = lambda self, paths: self
"""
BROKEN_POSITIONS = """
from touba_lsp.documents import View
View.at = None
"""


@pytest.mark.timeout(300)
def test_random_work_ends_with_the_diagnostics_of_a_fresh_server(tmp_path):
    codes = soak(tmp_path, seed=1, steps=200)
    # Servers that all show nothing would agree too.
    assert len(codes) >= 3


def test_a_stale_diagnostic_fails_the_soak(tmp_path):
    with pytest.raises(AssertionError, match="differs from a fresh one"):
        soak(tmp_path, seed=1, steps=400, server=server_with(BLIND_TO_THE_DISK), patience=1)


def test_an_internal_error_fails_the_soak(tmp_path):
    with pytest.raises(AssertionError, match="Internal error"):
        soak(tmp_path, seed=1, steps=400, server=server_with(BROKEN_POSITIONS))
