"""Which file is what, and what goes unused."""
