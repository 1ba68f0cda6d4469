"""From typed columns to the views that models read."""
