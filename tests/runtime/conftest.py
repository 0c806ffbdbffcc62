import pytest

from tests.runtime.bench import SECRET, Bench


@pytest.fixture
def bench(tmp_path):
    yield lambda source: Bench(tmp_path, source)
    for path in (tmp_path / ".touba").rglob("*"):
        assert not path.is_file() or SECRET[:-1].encode() not in path.read_bytes(), path
