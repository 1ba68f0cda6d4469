"""From a download to a `Competition`, and from answers back to a submission."""
