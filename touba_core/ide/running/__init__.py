"""What an editor needs around a run. Nothing here starts one."""
