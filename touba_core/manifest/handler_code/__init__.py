"""Generates the module that handlers import, and the stubs of handlers, in Python and JavaScript."""
