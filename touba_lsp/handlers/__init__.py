"""One function for each LSP method and command. Each translates, calls the core, and translates back."""
