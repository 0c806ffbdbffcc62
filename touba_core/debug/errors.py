"""How the debugger says no."""


class DebugError(Exception):
    """What was asked cannot be done, and nothing has changed. The message is for the author."""
