import pytest

from tests.runtime.bench import SECRET, Bench

# Some of these tests wait for the disk over a thousand times.
_SECONDS = 900


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.timeout(_SECONDS))


@pytest.fixture
def bench(tmp_path):
    yield lambda source: Bench(tmp_path, source)
    for path in (tmp_path / ".touba").rglob("*"):
        assert not path.is_file() or SECRET[:-1].encode() not in path.read_bytes(), path
