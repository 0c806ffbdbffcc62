"""Stepping through a run."""
