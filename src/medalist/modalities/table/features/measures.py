"""Measures written inside strings, such as `h 66.5cm × w 537mm`, each in one unit."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature, as_floats
from medalist.features.moments import sample_of
from medalist.features.view import Source

UNITS = {
    "cm": {"mm": 0.1, "cm": 1, "m": 100, "km": 1e5, "in": 2.54, "inch": 2.54, "inches": 2.54, "ft": 30.48},
    "m²": {"m2": 1, "m²": 1, "㎡": 1, "sqm": 1, "sqft": 0.092903, "sq ft": 0.092903, "坪": 3.305785, "평": 3.305785},
    "g": {"mg": 1e-3, "g": 1, "gr": 1, "kg": 1e3, "oz": 28.3495, "lb": 453.592, "lbs": 453.592},
    "ml": {"ml": 1, "cc": 1, "cl": 10, "l": 1e3},
    "min": {"sec": 1 / 60, "min": 1, "mins": 1, "minutes": 1, "分": 1, "h": 60, "hr": 60, "hours": 60, "時間": 60},
    "MB": {"kb": 1 / 1024, "mb": 1, "gb": 1024, "tb": 1024**2},
}
BASES = {unit: base for base, units in UNITS.items() for unit in units}
FACTORS = {unit: float(factor) for units in UNITS.values() for unit, factor in units.items()}
NUMBER = r"[0-9]+(?:[.,][0-9]+)*"
UNIT = "|".join(sorted(BASES, key=lambda unit: -len(unit)))
# An ASCII boundary, which keeps the search fast. Units in other scripts need none.
ENDED_UNIT = "|".join(unit + r"(?-u:\b)" * unit.isascii() for unit in UNIT.split("|"))
MEASURE = rf"(?:(?<label>[a-z]+)[.:=]? ?)?(?<number>{NUMBER}) ?(?<unit>{ENDED_UNIT})"
SMALLEST_SHARE = 0.2
MOST_SLOTS = 6
LONGEST_NUMBER = 30
"""A longer run of digits is no measure, and could overflow."""


class Quantity(Struct, frozen=True):
    base: str
    label: str
    """The word before the number, or else its place among the string's measures of the same kind."""


State = dict[str, list[Quantity]]


def build(source: Source) -> tuple[State, list[Feature]]:
    state, sample = {}, sample_of(source)
    for name in source.schema.names("category", "text"):
        texts, enough = sample[name].str.to_lowercase(), SMALLEST_SHARE * sample[name].count()
        if texts.str.contains("[0-9]").sum() > enough and texts.str.contains(MEASURE).sum() > enough:
            state[name] = _learn_slots(_measures(texts), enough / 10)
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for name, slots in state.items():
        found, figures = _measures(rows.main[name]), {}
        for slot in slots:
            fits = (pl.col("base") == slot.base) & ((pl.col("label") == slot.label) | (pl.col("place") == slot.label))
            chosen = found.filter(fits).unique("row", keep="first")
            figures[f"{slot.label} in {slot.base}"] = values = np.full(len(rows.main), np.nan)
            values[chosen["row"].to_numpy()] = chosen["value"].to_numpy()
        lengths = [values for title, values in figures.items() if title.endswith(" cm")]
        if len(lengths) > 1:
            figures["area"] = lengths[0] * lengths[1]
            figures["aspect"] = lengths[0] / np.where(lengths[1] > 0, lengths[1], np.nan)
        features += [Feature(f"{name} ({title})", (name,), as_floats(pl.Series(v))) for title, v in figures.items()]
    return features


def _learn_slots(found: pl.DataFrame, fewest: float) -> list[Quantity]:
    slots = []
    for (base,), alike in found.sort("base").group_by("base", maintain_order=True):
        labels = alike["label"].drop_nulls()
        is_labelled = labels.value_counts(name="n")["n"].top_k(MOST_SLOTS).sum() > 0.8 * len(alike)
        counted = (labels if is_labelled else alike["place"]).alias("label").value_counts(name="n")
        common = counted.filter(pl.col("n") > fewest).sort("n", "label", descending=[True, False])
        slots += [Quantity(base, label) for label in common["label"][:MOST_SLOTS]]
    return slots


def _measures(texts: pl.Series) -> pl.DataFrame:
    """A line for each measure: its row, base unit, label, place and value."""
    text = pl.col("text").str.to_lowercase()
    for _ in range(2):
        # In `10 x 20 x 5 cm`, the last unit serves all.
        text = text.str.replace_all(rf"({NUMBER}) ?[x×*] ?({NUMBER}) ?({ENDED_UNIT})", "${1}${3} × ${2}${3}")
    found = pl.DataFrame({"text": texts}).select(text.str.extract_all(MEASURE)).with_row_index("row").explode("text")
    found = found.drop_nulls().with_columns(pl.col("text").str.extract_groups(MEASURE)).unnest("text")
    number = pl.col("number").str.replace_all(r",([0-9]{3})\b", "$1").str.replace(",", ".", literal=True)
    found = found.filter(pl.col("number").str.len_bytes() <= LONGEST_NUMBER)
    return found.with_columns(
        base=pl.col("unit").replace_strict(BASES, return_dtype=pl.String),
        value=number.cast(pl.Float64, strict=False) * pl.col("unit").replace_strict(FACTORS, return_dtype=pl.Float64),
    ).with_columns(place="#" + pl.col("row").cum_count().over("row", "base").cast(pl.String))
