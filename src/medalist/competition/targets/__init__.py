"""What is predicted, and by which metric."""
