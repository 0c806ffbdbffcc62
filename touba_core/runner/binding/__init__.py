"""Binds tools, for `touba bind` and the code action: finds what each lacks, then plans and writes files."""
