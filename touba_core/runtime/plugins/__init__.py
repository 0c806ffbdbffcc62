"""Providers and approval hosts that a run loads: a user's module, or the built-in provider for models."""
