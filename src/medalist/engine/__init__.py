"""From a plan and a deadline to a run folder."""
