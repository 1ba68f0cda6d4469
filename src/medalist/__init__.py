"""A competition download in, a valid and strong submission out."""
