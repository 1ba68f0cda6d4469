"""Features from the one-to-many tables."""
