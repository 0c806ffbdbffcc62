"""The Language Server Protocol on top of `touba_core`: URIs, column units and scheduling."""
