"""The debug adapter: the Debug Adapter Protocol over `touba_core.debug`."""
