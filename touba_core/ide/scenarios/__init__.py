"""Finds scenario files, and keeps the paths in them right when files move."""
