"""Runs programs for the editor. Only `runs`, `marks`, `settings` and `offers` are loaded at start-up."""
