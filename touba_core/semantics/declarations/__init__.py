"""Checks each kind of declaration."""
