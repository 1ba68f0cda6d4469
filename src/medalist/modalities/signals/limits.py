"""The largest signals that are read. Where most files are larger, all are refused; a few longer ones are cut."""

SECONDS = 600
READINGS = 10_000_000
"""Of one row, over all its channels."""
CHANNELS = 256
