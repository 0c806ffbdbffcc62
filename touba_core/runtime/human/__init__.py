"""What a run shows to people, and what it waits on them for."""
