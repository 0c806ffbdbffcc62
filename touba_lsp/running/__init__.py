"""The LSP side of runs: commands, lenses, prompts and diagnostics over `touba_core.runner.hosting`."""
