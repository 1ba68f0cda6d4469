"""A folder for each kind of data. See `medalist.registry`."""
