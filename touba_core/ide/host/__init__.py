"""Editor features for the host's JSON files, such as manifests, whose refs tie them to the sources."""
