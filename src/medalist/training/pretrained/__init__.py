"""Pretrained encoders: which a run may use, fetching them, and loading them in a worker."""
