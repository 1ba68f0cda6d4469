"""The dense table that boosters, forests and tabular networks read."""
