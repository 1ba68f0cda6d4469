"""From each way in which hosts ship a signal to an array of (channels, steps)."""
