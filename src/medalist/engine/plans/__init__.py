"""Which models to train for each kind of data, in order of priority."""
