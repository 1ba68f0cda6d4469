"""From out-of-fold predictions to answers."""
