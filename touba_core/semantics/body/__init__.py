"""Checks `do` blocks: locals, expressions, statements and calls."""
