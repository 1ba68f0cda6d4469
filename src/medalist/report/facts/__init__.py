"""What the report says, as plain values. Nothing here knows HTML or the plotting library."""
