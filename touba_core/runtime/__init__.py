"""Executes AIR under a manifest, and leaves a trace. `runs` is the way in."""
