"""Imports the tools of an MCP server into a project."""
