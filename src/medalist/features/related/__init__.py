"""Features from the one-to-many tables."""

VIEWS = {"names": f"{__name__}.name_view"}
