"""The host's JSON files: their shapes, and how they compare with AIR. It knows nothing of source text."""
