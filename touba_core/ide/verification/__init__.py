"""`touba verify` in an editor: its results, which a child process of the server computes, and their fixes."""
