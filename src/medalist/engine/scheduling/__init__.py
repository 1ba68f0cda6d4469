"""What runs next, and for how long."""
