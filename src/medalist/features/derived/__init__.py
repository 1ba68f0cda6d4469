"""Features worked out from within the main table."""
