"""Worker processes, and what they do for each order."""
