"""Agents: who may call one, what its provider is sent, and how its decisions are checked and run."""
