"""A whole kind of data in one module: dice, written as `<3 1 6>`."""

import numpy as np
import polars as pl
from markupsafe import Markup
from msgspec import Struct

from medalist.competition.schema import Column
from medalist.features.view import Built, ViewSpec
from medalist.files.kinds import ColumnKind
from medalist.training.family import Family
from medalist.training.job import Fit
from medalist.training.recipe import Offer, Planner, Recipe


def find(frame, told):
    names = [cells.name for cells in frame if cells.dtype == pl.String and cells.str.contains(r"^<[1-6 ]+>$").all()]
    return [Column(name, "dice", "throws of dice") for name in names]


class Settings(Struct):
    pass


class State(Struct):
    column: str


class View(Struct):
    counts: np.ndarray

    def markup(self, row):
        return Markup("<b class=dice>{} sixes</b>").format(int(self.counts[row, 5]))

    def mapped(self, rows):
        return "faces", self.counts[rows]


def build(source):
    state = State(source.schema.names("dice")[0])
    return Built(state, transform(state, source.rows))


def transform(state, rows):
    cells = rows.main[state.column]
    return View(np.column_stack([cells.str.count_matches(face) for face in "123456"]).astype(np.float32))


class Weights(Struct):
    worth: np.ndarray


def fit(job, settings):
    return Fit(Weights(np.linalg.lstsq(job.view.counts[job.train], job.y[job.train])[0]))


def predict(weights, view, rows):
    return view.counts[rows] @ weights.worth[:, None]


def offers(situation):
    recipe = Recipe("faces", "faces", "throws")
    return [Offer([recipe], probes=[recipe])] if situation.schema.names("dice") else []


OFFERS = (
    ColumnKind("dice", find=f"{__name__}:find"),
    ViewSpec("throws", __name__, shows_rows=True),
    Family(name="faces", views=("throws",), module=__name__, about="The worth of each face"),
    Planner(f"{__name__}:offers"),
)
