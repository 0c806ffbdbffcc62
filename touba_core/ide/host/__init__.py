"""Editor features on the host's JSON files, which qualified refs tie to the sources."""
