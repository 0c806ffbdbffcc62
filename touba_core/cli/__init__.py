"""The `touba` command."""
