"""Quick fixes and the other code actions of a source. `code_actions.source_actions` is the entry point."""
