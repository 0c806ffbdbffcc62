"""Executes AIR under a manifest, and records a trace and a journal. `runs` is the entry point."""
