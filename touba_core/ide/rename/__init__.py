"""Renaming: the edits, and the reasons to refuse them."""
