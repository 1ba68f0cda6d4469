"""Each row, side tables included, written as one sequence of tokens, and the network that reads it."""
