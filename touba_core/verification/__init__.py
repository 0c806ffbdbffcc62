"""Proves properties of every run of a program with an SMT solver, and finds runs that break them."""
