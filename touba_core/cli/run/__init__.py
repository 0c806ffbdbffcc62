"""`touba run`, `resume`, `retry` and `runs`: flags in, and terminal output out, around the Python API."""
