"""Files, buffers and module lookup, as an immutable snapshot. All caching is in this package."""
