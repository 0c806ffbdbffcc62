"""Finding things: references, highlights, types, callers and symbols."""
