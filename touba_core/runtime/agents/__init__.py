"""Agents: who may enter one, what it is told, and what becomes of its decisions."""
