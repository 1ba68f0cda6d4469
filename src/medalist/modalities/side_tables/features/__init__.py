"""The steps that make columns of the table from side rows."""
