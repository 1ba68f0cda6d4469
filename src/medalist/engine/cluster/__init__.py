"""Workers on a Ray cluster. Nothing imports this package unless a run names a cluster."""
