"""Limits on the size and the depth of a source file."""

# These three are the language's own.
MAX_TREE_DEPTH = 256
MAX_NODES = 100_000
MAX_INDENTATION_LEVELS = 63

# The language sets no limit on length. A file of MAX_NODES ordinary nodes is about a tenth of this.
MAX_CHARACTERS = 4_000_000
# Blank lines and comments are not nodes, but each costs time and memory.
MAX_LINES = 200_000
