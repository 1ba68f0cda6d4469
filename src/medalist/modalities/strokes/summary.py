"""A column of drawings as a few numbers each, for the table."""

from medalist.modalities.pictures.summary import Summarised, SummaryView
from medalist.modalities.strokes import view

of_strokes = SummaryView(view, {}, Summarised[view.State])
