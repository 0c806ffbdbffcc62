"""Everything about Touba that does not depend on an editor or a protocol."""

__version__ = "0.1.0"
