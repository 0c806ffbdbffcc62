"""Measurements of the real server over stdio. `docs/performance.md` has the method and the figures."""
