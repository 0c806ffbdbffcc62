"""Decides when each file is checked, and gets its diagnostics to the client."""
