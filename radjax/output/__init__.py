"""Output utilities: atomic file writes, progress bars, and escaping of user-supplied text."""
