"""A map of some training rows on their first two principal components, coloured by target."""

from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.report.figures import Axis, Plot, Series
from medalist.report.stored import StoredRun, sample
from medalist.report.wording import cell, number, percent

MAPPED_ROWS = 600
MOST_FEATURES = 800
SAMPLED_CHARACTERS = 300
COLOURS, SHADES = 10, 5


class Map(NamedTuple):
    source: str
    rows: int
    some_classes: bool
    """The classes outnumber the colours, so only rows of the commonest are mapped."""
    target: str
    plot: Plot


def projection(run: StoredRun) -> Map | None:
    head = int(np.nansum(run.problem.targets, 0).argmax()) if run.task.is_multi_label else 0
    classes, truth = run.task.heads[head].classes, run.problem.targets[:, head]
    rows = np.flatnonzero(~np.isnan(truth))
    if len(classes) > COLOURS:
        commonest = np.argsort(-np.bincount(truth[rows].astype(np.int64)), kind="stable")[:COLOURS]
        rows = rows[np.isin(truth, commonest)]
    rows = rows[sample(len(rows), MAPPED_ROWS)]
    source, matrix = _features(run, rows)
    if min(matrix.shape) < 2 or not np.ptp(matrix, axis=0).any():
        return None
    places, explained = principal_components(matrix)
    series = [
        Series(name, places[inside, 0], places[inside, 1], "dots", colour)
        for name, colour, inside in _groups(classes, truth[rows])
    ]
    x, y = (Axis(f"component {at + 1} ({percent(share)} of variance)") for at, share in enumerate(explained))
    return Map(source, len(rows), len(classes) > COLOURS, run.task.heads[head].name, Plot(x, y, series))


def principal_components(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place on the first two, and their shares of the variance. A full SVD would take ten times as long."""
    centred = (matrix - matrix.mean(0)).astype(np.float32)
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], 10), np.float32)
    for _ in range(6):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    left, sizes, _ = np.linalg.svd(centred @ basis, full_matrices=False)
    return left[:, :2] * sizes[:2], sizes[:2] ** 2 / np.square(centred).sum()


def _features(run: StoredRun, rows: np.ndarray) -> tuple[str, np.ndarray]:
    if run.pictures is not None:
        return run.pictures.mapped(rows)
    texts = [values for column, values in run.columns.items() if column.kind == "text"]
    if texts and len(texts) >= len(run.schema.names("number", "category", "datetime")):
        cells = [values.gather(rows).fill_null("").str.slice(0, SAMPLED_CHARACTERS).to_list() for values in texts[:3]]
        return "words and characters", _term_weights(
            pl.Series([" ".join(row).lower() for row in zip(*cells, strict=True)])
        )
    if run.table is not None:
        return "features", _standardised(run.table.numbers[rows][:, run.table.numbers_outside(())[:MOST_FEATURES]])
    numbers = [values.gather(rows).to_numpy() for column, values in run.columns.items() if column.kind == "number"]
    return "numbers", _standardised(np.array(numbers).reshape(len(numbers), len(rows)).T)


def _standardised(numbers: np.ndarray) -> np.ndarray:
    present = np.isfinite(numbers)
    values = np.where(present, numbers, 0).astype(np.float64)
    centred = (values - values.sum(0) / present.sum(0).clip(1)) * present
    # Clipped, so that a few outliers do not take a component for themselves.
    return (centred / centred.std(0).clip(1e-30)).clip(-3, 3)


def _term_weights(texts: pl.Series) -> np.ndarray:
    """TF-IDF of the commonest words and characters."""
    blocks = []
    for terms in (texts.str.extract_all(r"\w+"), texts.str.split("")):
        held = pl.DataFrame({"term": terms.list.unique()}).with_row_index("row").explode("term").drop_nulls()
        common = held["term"].value_counts().sort("count", "term", descending=True).head(MOST_FEATURES // 2)
        held = held.join(common.with_row_index("place"), on="term")
        blocks.append(np.zeros((len(texts), len(common)), np.float32))
        blocks[-1][held["row"], held["place"]] = np.log(len(texts) / held["count"].to_numpy())
    weights = np.hstack(blocks)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-9)


def _groups(classes: tuple[str, ...], truth: np.ndarray) -> list[tuple[str, str, np.ndarray]]:
    """A name, a colour and a mask of rows for each: the classes, or bands of a number."""
    if classes:
        # Few classes keep the colours that they have in the chart of the target.
        labels = range(len(classes)) if len(classes) <= COLOURS else np.unique(truth).astype(np.int64)
        return [(cell(classes[label], 24), f"c{at}", truth == label) for at, label in enumerate(labels)]
    band = np.searchsorted(np.quantile(truth, np.arange(1, SHADES) / SHADES), truth)
    masks = {at: band == at for at in np.unique(band)}
    return [(f"up to {number(truth[inside].max(), 3)}", f"q{at}", inside) for at, inside in masks.items()]
