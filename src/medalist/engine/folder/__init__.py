"""The run folder: what it stores, and whose it is."""
