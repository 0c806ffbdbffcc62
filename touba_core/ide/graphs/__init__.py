"""Execution graphs and the map of a program, as plain data for a view to lay out.

Only `drawing` is free of AIR, and so cheap to import.
"""
