"""The debugger's core: breakpoints, steps, replays and forks of a run. It knows nothing of DAP."""
