"""Authority in the editor. It is worked out in a process of its own, so that typing never waits for it."""
