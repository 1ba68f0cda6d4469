"""Each row, side tables included, written as one sequence of tokens."""

VIEWS = {"sentence": f"{__name__}.full", "brief-sentence": f"{__name__}.brief"}
