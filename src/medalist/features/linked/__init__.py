"""The side rows that belong to each main row."""
