"""What a project's files say of an MCP tool: its binding, its import record, and how its values convert."""
