"""Completion in sources. `complete.completions` is the entry point, and `items` has its result types."""
