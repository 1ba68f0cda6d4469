"""Findings about the data: shift between train and test, and leaks."""
