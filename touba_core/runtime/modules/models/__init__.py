"""The parts of the built-in provider. Those that import the optional libraries load only on demand."""
