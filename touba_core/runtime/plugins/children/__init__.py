"""The programs that load a module in its own process. They import nothing of ours."""
