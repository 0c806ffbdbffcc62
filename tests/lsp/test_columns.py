import pytest
from lsprotocol import types

from touba_core.syntax.source_file import PlainFile
from touba_lsp.columns import Columns


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 7), ("utf-16", 4), ("utf-32", 3)])
def test_a_position_on_a_long_line_does_not_cost_the_line(encoding, width):
    class Counting(Columns):
        measured = 0

        def width(self, text):
            self.measured += len(text)
            return super().width(text)

    file, columns = PlainFile("é\n" + "aé😀" * 200_000), Counting(encoding)
    for count in range(0, 200_001, 1000):
        offset, position = 2 + 3 * count, types.Position(1, width * count)
        assert columns.position(file, offset) == position
    assert columns.measured < 2 * len(file.text)
    assert columns.offset(file, types.Position(1, width * 150_000)) == 450_002
