"""The part of a large train that is read."""
