"""Side tables, and the keys that tie them to the main table."""
