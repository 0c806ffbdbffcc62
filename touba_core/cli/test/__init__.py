"""`touba test`."""
