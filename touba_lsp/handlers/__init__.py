"""One function for each LSP method. Each translates, calls the core, and translates back."""
