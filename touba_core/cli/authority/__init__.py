"""`touba authority`."""
