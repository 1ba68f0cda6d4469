"""From finished units to a blend, its score and its files."""
