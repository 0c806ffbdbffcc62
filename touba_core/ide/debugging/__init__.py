"""What an editor needs around a debugger."""
