"""The models that read a signal itself. Those of the table read its summary."""
