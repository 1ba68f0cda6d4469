"""Models that read the table."""
