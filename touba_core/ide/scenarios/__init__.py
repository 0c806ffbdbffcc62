"""Scenarios against the sources as they are now: checks, names, completion, and the places of a verdict."""
