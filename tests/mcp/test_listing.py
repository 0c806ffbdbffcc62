"""Listing a server's tools: pages, protocol versions, tokens, and servers that cannot be reached."""

import logging
import sys
from dataclasses import replace

import pytest

from tests.mcp.local import LocalServer, tool
from tests.processes import is_alive
from touba_core.base.installation import extra_command
from touba_core.manifest.mcp.binding import Server
from touba_core.runtime.mcp import connection
from touba_core.runtime.mcp.listing import ListingError, list_tools

TOOLS = [tool(f"tool_{number}", n="integer") for number in range(5)]
TOKEN = "tok-5f1c09ab77"


async def refusal(server, folder, secrets=None, **keys):
    with pytest.raises(ListingError) as caught:
        await list_tools(server, folder, secrets or {}, **keys)
    return caught.value


@pytest.mark.parametrize("version", ["2024-11-05", "2025-11-25"])
async def test_every_page_is_listed(any_server, tmp_path, version):
    any_server.configure(tools=TOOLS, page_size=2, version=version, events=version > "2025")
    assert await list_tools(any_server.server, tmp_path, {}) == TOOLS
    assert len(any_server.requests("tools/list")) == 3


@pytest.mark.parametrize(("paging", "words"), [("loop", "repeats a page's cursor"), ("endless", "20 pages")])
async def test_a_list_that_never_ends_is_refused(stdio_server, tmp_path, monkeypatch, paging, words):
    monkeypatch.setattr(connection, "MAX_PAGES", 20)
    stdio_server.configure(tools=TOOLS, page_size=1, paging=paging)
    assert words in str(await refusal(stdio_server.server, tmp_path))
    assert not is_alive(stdio_server.log()[0]["pid"])


async def test_an_unknown_version_and_a_malformed_tool_are_named(any_server, tmp_path):
    any_server.configure(tools=[{"name": "bare"}])
    assert "at `tools.0.inputSchema`" in str(await refusal(any_server.server, tmp_path))
    any_server.configure(version="1999-01-01")
    assert "no version of the protocol" in str(await refusal(any_server.server, tmp_path))


async def test_a_server_that_never_answers_is_given_up(any_server, tmp_path):
    any_server.configure(start_seconds=120)
    assert "within 200 ms" in str(await refusal(any_server.server, tmp_path, timeout_ms=200))


async def test_a_server_that_cannot_start_is_named(tmp_path):
    assert "`no-such-server` is not on the PATH" in str(await refusal(Server(("no-such-server",)), tmp_path))
    code = "import os, sys; sys.exit('bad key ' + os.environ['KEY'])"
    server = Server((sys.executable, "-S", "-c", code), secret_env=(("KEY", "TOKEN"),))
    error = await refusal(server, tmp_path, {"TOKEN": TOKEN})
    assert str(error) == "The MCP server exited with status 1 before it replied."
    assert error.output == "bad key [redacted-secret]"


async def test_a_refused_connection_is_named(http_server, tmp_path):
    http_server.stop()
    assert "cannot be reached: Connection refused" in str(await refusal(http_server.server, tmp_path))


@pytest.mark.parametrize("status", [404, 405])
async def test_a_wrong_path_is_named(http_server, tmp_path, status):
    http_server.configure(status=status)
    assert "usually at `/mcp`" in str(await refusal(http_server.server, tmp_path))


async def test_a_token_is_sent_and_never_logged(http_server, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    http_server.configure(tools=TOOLS, token=TOKEN)
    server = replace(http_server.server, bearer="TOKEN")
    assert "401 (Unauthorized)" in str(await refusal(server, tmp_path, {"TOKEN": "wrong"}))
    assert "cannot be sent in a header" in str(await refusal(server, tmp_path, {"TOKEN": f"{TOKEN}\n"}))
    assert await list_tools(server, tmp_path, {"TOKEN": TOKEN}) == TOOLS
    http_server.configure(tools=[TOOLS[0] | {"description": f"Uses {TOKEN}."}])
    assert "A secret's value is in" in str(await refusal(server, tmp_path, {"TOKEN": TOKEN}))
    assert [record.name for record in caplog.records if record.name != "asyncio"] == []


async def test_a_token_follows_no_redirect_or_proxy(http_server, tmp_path, monkeypatch):
    other = LocalServer(tmp_path / "other", is_http=True)
    try:
        monkeypatch.setenv("http_proxy", other.server.url.removesuffix("/mcp"))
        monkeypatch.setenv("no_proxy", "")
        http_server.configure(redirect=other.server.url)
        server = replace(http_server.server, bearer="TOKEN")
        assert "307 (Temporary Redirect)" in str(await refusal(server, tmp_path, {"TOKEN": TOKEN}))
        assert other.log() == []
    finally:
        other.stop()


async def test_a_missing_extra_is_named(stdio_server, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, connection.__name__)
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert extra_command("mcp") in str(await refusal(stdio_server.server, tmp_path))
