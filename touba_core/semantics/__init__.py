"""The checker: name resolution, types and the language's rules. It reads no file and keeps no cache."""
