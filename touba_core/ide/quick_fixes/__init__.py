"""Quick fixes and the other code actions of a source. `actions.source_actions` is the way in."""
