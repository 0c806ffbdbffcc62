"""Tool calls: the checks before a call, the handler process that executes it, and the checks of its reply."""
