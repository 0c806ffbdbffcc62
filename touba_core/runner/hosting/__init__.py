"""Runs programs in child processes for a long-lived front end, such as the language server."""
