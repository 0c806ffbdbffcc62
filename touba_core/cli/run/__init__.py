"""`touba run` and `touba resume`."""
