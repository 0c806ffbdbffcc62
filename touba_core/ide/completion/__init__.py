"""What may be written at the cursor. `complete.completions` is the way in, and `item` holds what it gives."""
