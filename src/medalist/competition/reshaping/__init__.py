"""Layouts of series, made into ordinary rows while reading."""
