"""Parses text into a lossless tree, and reparses it after an edit. It does not resolve names."""
