"""The grammar, with one function for each production. In their docstrings, `_` is a required space."""
