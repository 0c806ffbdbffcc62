"""Replaces a name with what it stands for: a constant's or a `bind`'s value, or a callable's body."""
