"""Calls the tools of MCP servers. Only `connection`, `stdio` and `http` import the extra `mcp`."""
