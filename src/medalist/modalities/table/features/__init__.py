"""The steps that make columns of the table from the main rows."""
