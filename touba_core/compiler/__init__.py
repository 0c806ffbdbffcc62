"""Turns the checker's facts into AIR. It decides nothing: it is only given programs without errors."""
