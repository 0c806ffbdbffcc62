import codecs
import os

import pytest

from touba_core.project.atomic_writes import FileChangedError, rewrite_text
from touba_core.project.disk import DiskEntry


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_a_rewrite_keeps_the_byte_order_mark_and_the_permissions(tmp_path, mark):
    (path := tmp_path / "a.tb").write_bytes(mark + "# é\r\n".encode())
    path.chmod(0o640)
    rewrite_text(path, DiskEntry(path).text, "# è\r\n")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (mark + "# è\r\n".encode(), 0o640)


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_file_that_is_no_longer_as_it_was_read_is_left(tmp_path, is_linked):
    (path := tmp_path / "a.tb").write_text("theirs")
    if is_linked:
        os.link(path, tmp_path / "b.tb")
    with pytest.raises(FileChangedError):
        rewrite_text(path, "read", "ours")
    assert {file.read_text() for file in tmp_path.iterdir()} == {"theirs"}
