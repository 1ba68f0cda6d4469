"""Each column's kind, and its typed values."""
