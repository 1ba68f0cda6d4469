"""The submission's layout, and writing and checking one."""
