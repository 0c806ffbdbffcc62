"""The host's JSON files: their formats, and how they compare with a program. It never reads source text."""
