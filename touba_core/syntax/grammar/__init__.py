"""One function for each production. The caller chooses it by the first token."""
