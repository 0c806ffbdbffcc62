"""The shape of one document.

Editors ask for symbols, folds and tokens after every keystroke. So those are functions of one chunk, with
positions that count from its start, and a caller can keep each result for as long as its chunk lives.
"""
