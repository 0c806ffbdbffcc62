"""Approvals, `ask` and `show`: what a run shows to people, and how it waits for their answers."""
