"""The rules on each kind of declaration."""
