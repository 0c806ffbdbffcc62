"""The formatter. It changes only blanks and line breaks, so it cannot lose code or comments."""
