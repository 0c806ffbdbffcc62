"""`touba explain`, which shows the manual in a terminal."""
