"""Tool calls: the checks before a handler starts, its process, and the checks of its reply."""
