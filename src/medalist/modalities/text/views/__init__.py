"""Views of the text columns."""
