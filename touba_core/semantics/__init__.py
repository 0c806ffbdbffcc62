"""What names and expressions mean, and which rules they break. It reads no file and keeps no cache."""
