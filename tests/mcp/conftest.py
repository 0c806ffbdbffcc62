import pytest

from tests.mcp.local import LocalServer


@pytest.fixture
def stdio_server(tmp_path_factory):
    return LocalServer(tmp_path_factory.mktemp("mcp") / "stdio")


@pytest.fixture
def http_server(tmp_path_factory):
    server = LocalServer(tmp_path_factory.mktemp("mcp") / "http", is_http=True)
    yield server
    server.stop()


@pytest.fixture(params=["stdio", "http"])
def any_server(request):
    return request.getfixturevalue(f"{request.param}_server")
