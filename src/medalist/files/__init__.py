"""From bytes to tables of text. It knows no competition."""
