"""`touba inspect`. It reports what the given files hold, and opens no other."""
