"""Authority in the editor. Nothing here imports AIR until typing has paused."""
