"""Scenarios in a project: checks, prepares and generates them. `touba_core.scenarios` plays them."""
