"""Execution graphs and the map of a program, as plain data for a view to lay out.

`flow`, `program_map` and `declarations` read AIR, so only `drawn` imports them, and only when it is asked.
"""
