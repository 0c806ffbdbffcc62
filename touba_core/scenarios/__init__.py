"""Recorded runs as tests."""
