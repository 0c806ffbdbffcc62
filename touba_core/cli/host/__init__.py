"""`touba manifest generate` and `touba handler stub`."""
