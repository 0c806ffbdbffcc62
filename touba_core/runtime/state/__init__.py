"""What outlives a process: the journals of runs, and the events that triggers have accepted."""
