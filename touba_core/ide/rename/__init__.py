"""Rename: the edits, the checks that may refuse them, and the old names left in the host's code."""
