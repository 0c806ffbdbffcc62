"""The hosts that a run can be given: the modules of the user, and the built-in provider for models."""
