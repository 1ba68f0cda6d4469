"""Each row, side tables included, written as one sequence of tokens."""

VIEWS = {"sentence": f"{__name__}.building:full", "brief-sentence": f"{__name__}.building:brief"}
