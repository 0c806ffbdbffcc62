"""The rules on `do` blocks: locals, expressions, statements and calls."""
