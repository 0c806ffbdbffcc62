"""Editor features, each a function from a snapshot and an offset to plain data. They know no protocol."""
