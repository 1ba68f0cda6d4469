"""How the test rows differ from the training rows, and what to do about it."""

from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.schema import Schema
from medalist.diagnostics.finding import Finding
from medalist.features.plain_text import plain_features
from medalist.features.table import FeatureTable, Origin
from medalist.features.view import Source
from medalist.files.names import listing
from medalist.metrics import scores
from medalist.validation.folds import Folds
from medalist.validation.times import times_of

FEWEST_TEST_ROWS = 100
SAMPLED_ROWS = 50_000
BINS = 32
SMALLEST_GAP = 0.2
"""The share of rows that would have to move for train and test to agree on a column, past which it is shifted."""
SMALLEST_AUC = 0.65
MOST_SHIFTED = 8
FEWEST_EFFECTIVE_ROWS = 1000
FEWEST_COMPARED_ROWS = 20
STRANGE_SHARE, DRIFTING_SHARE = 0.6, 0.2
"""Of a column's later values, lying outside its earlier ones."""
OPENING_PARTS, OPENING_MARGIN = 20, 0.25
"""A number goes on from train if in the first of so many parts of test it is within this share of train's range."""


class Shift(NamedTuple):
    weight: np.ndarray
    """For each training row, how much it resembles the test rows."""
    findings: list[Finding]


def judge_columns(table: FeatureTable, source: Source) -> tuple[FeatureTable, list[Finding]]:
    """Leave out the numbers whose test values mostly lie where train has next to none.

    Under time folds a number that drifts stays, and is marked: the folds drift too, so they show what it is worth.
    """
    folds, count, origins = source.folds, source.train_count, table.number_origins
    train, test = table.numbers[:count], table.numbers[count : source.known_count]
    strange, drifts = _strange(train, test), np.zeros(len(origins), bool)
    if folds.kind == "time":
        drifts = _outside(train[folds.trains[0]], train[folds.fold == 0]) > DRIFTING_SHARE
        if len(test) and (times := source.rows.main.get_column(folds.column or "", default=None)) is not None:
            order = times_of(times)[count:].argsort()
            earliest = test[order[: 1 + len(order) // OPENING_PARTS]]
            drifts |= (_outside(train, test) > DRIFTING_SHARE) & (_outside(train, earliest, OPENING_MARGIN) < 0.5)
        # Days of the month that train never has are no drift: no model can learn what they mean.
        drifts &= ~_is_withheld(train, test) & [origin.family not in {"date", "cycle"} for origin in origins]
        strange &= ~drifts & [not _tells_time(origin, folds) for origin in origins]
    strangers = list(compress(origins, strange))
    columns = dict.fromkeys(origin.name for origin in strangers if origin.family == "plain")
    # What derives from a stranger is as strange.
    strangers += [origin for origin in origins + table.key_origins if columns.keys() & origin.sources]
    finding = Finding(
        "shift",
        f"Left out, because the test values are unlike what train has seen: {listing(columns)}.",
        "Check whether train and test record these in different ways, and make them agree to use them.",
    )
    left_out = table.left_out | {origin.name for origin in strangers}
    drifting = frozenset(origin.name for origin in compress(origins, drifts))
    return structs.replace(table, left_out=left_out, drifting=drifting), [finding] if columns else []


def find_shift(schema: Schema, frame: pl.DataFrame, train_count: int) -> Shift:
    """Train a classifier to tell test rows from training rows; its odds are the weights.

    It is additive over binned columns, so it names what differs and cannot memorise groups of rows.
    """
    no_shift = Shift(np.ones(train_count), [])
    if len(frame) - train_count < FEWEST_TEST_ROWS or train_count < FEWEST_EFFECTIVE_ROWS:
        return no_shift
    sample = np.concatenate([_thinned(np.arange(train_count)), _thinned(np.arange(train_count, len(frame)))])
    is_test = sample >= train_count
    columns = _columns(schema, frame)
    # Strangers are left out of the models, and no weighting could bridge their gap.
    sampled = np.array([values[sample] for values in columns.values()], np.float32).reshape(-1, len(sample)).T
    columns = dict(compress(columns.items(), ~_strange(sampled[~is_test], sampled[is_test])))
    edges = {name: _edges(values[sample]) for name, values in columns.items()}
    bins = {name: np.searchsorted(edges[name], values[sample]) for name, values in columns.items()}
    gaps = {name: _gap(binned, is_test) for name, binned in bins.items()}
    shifted = [name for name in sorted(gaps, key=gaps.__getitem__, reverse=True) if gaps[name] > SMALLEST_GAP]
    if not (shifted := shifted[:MOST_SHIFTED]):
        return no_shift
    effects, margins = _additive_classifier([bins[name] for name in shifted], is_test)
    auc = scores.auc(is_test, np.column_stack([-margins, margins]), np.ones(len(sample)))
    if auc < SMALLEST_AUC:
        return no_shift
    log_odds = sum(
        effect[np.searchsorted(edges[name], columns[name][:train_count])]
        for name, effect in zip(shifted, effects, strict=True)
    )
    finding = Finding(
        "shift",
        f"Test rows differ from training rows (a classifier's AUC is {auc:.2f}) in: {listing(shifted)}.",
        "Validation, blending and calibration are weighted toward test-like rows; trust `cv` over the plain figure.",
    )
    return Shift(_tempered(np.asarray(log_odds)), [finding])


def _strange(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """For each column, whether test mostly lies outside train or withholds it."""
    if len(test) < FEWEST_COMPARED_ROWS:
        return np.zeros(train.shape[1], bool)
    return (_outside(train, test) + _blanked(train, test) > STRANGE_SHARE) | _is_withheld(train, test)


def _outside(train: np.ndarray, test: np.ndarray, margin: float = 0) -> np.ndarray:
    """For each column, the share of test beyond train's 1st and 99th percentiles by `margin` of their distance."""
    train, test = _thinned(train), _thinned(test)
    ordered, present, columns = np.sort(train, axis=0), (~np.isnan(train)).sum(0), range(train.shape[1])
    low, high = (ordered[(edge * (present - 1).clip(0)).round().astype(int), columns] for edge in (0.01, 0.99))
    return ((test < low - margin * (high - low)) | (test > high + margin * (high - low))).mean(0)


def _blanked(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """For each column that train nearly always has, the share of test that lacks it."""
    return np.isnan(_thinned(test)).mean(0) * (np.isnan(_thinned(train)).mean(0) < 0.02)


def _is_withheld(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """For each column, whether test is mostly blank, or one placeholder, where train is finely varied."""
    if len(test) < FEWEST_COMPARED_ROWS:
        return np.zeros(train.shape[1], bool)
    train, test = _thinned(train), _thinned(test)
    usual = np.sort(test, axis=0)[len(test) // 2]
    withheld = ((test == usual).mean(0) > 0.9) & ((train == usual).mean(0) < 0.3)
    withheld[withheld] = (np.diff(np.sort(train[:, withheld], axis=0), axis=0) > 0).sum(0) > BINS
    return withheld | (_blanked(train, test) > STRANGE_SHARE)


def _tells_time(origin: Origin, folds: Folds) -> bool:
    # Test may well be one day, but days of the month that train never has are as strange as any other values.
    return origin.sources == (folds.column,) and not origin.name.endswith("(day)")


def _columns(schema: Schema, frame: pl.DataFrame) -> dict[str, np.ndarray]:
    columns = {name: frame[name].to_numpy() for name in schema.names("number")}
    for name in schema.names("category"):
        if frame[name].n_unique() <= BINS:
            columns[name] = frame[name].rank("dense").cast(pl.Float32).to_numpy()
    for name in schema.names("text"):
        columns[f"the length of {name}"] = plain_features(frame, [name])[:, 0]
    return columns


def _edges(values: np.ndarray) -> np.ndarray:
    """Bins of equal size. The infinite edge gives missing values, which sort last, a bin of their own."""
    ordered = np.sort(values[~np.isnan(values)])
    return np.append(np.unique(ordered[:: 1 + len(ordered) // BINS]), np.inf)


def _gap(bins: np.ndarray, is_test: np.ndarray) -> float:
    """Total variation, less what chance gives samples of these sizes."""
    train, test = (np.bincount(bins[side], minlength=BINS + 2) / side.sum() for side in (~is_test, is_test))
    chance = np.sqrt(train * (1 / is_test.sum() + 1 / (~is_test).sum())).sum() * 0.4
    return np.abs(train - test).sum() / 2 - chance


def _additive_classifier(bins: list[np.ndarray], is_test: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    effects = [np.zeros(BINS + 2) for _ in bins]
    margins = np.full(len(is_test), np.log(is_test.sum() / (~is_test).sum()))
    for _ in range(8):
        for effect, binned in zip(effects, bins, strict=True):
            chance = 1 / (1 + np.exp(-margins))
            pull = np.bincount(binned, is_test - chance, len(effect)) - effect
            step = (pull / (np.bincount(binned, chance * (1 - chance), len(effect)) + 1)).clip(-1, 1)
            effect += step
            margins += step[binned]
    return effects, margins


def _tempered(log_odds: np.ndarray) -> np.ndarray:
    """The odds, flattened until they leave enough rows' worth of evidence to blend on."""
    for power in np.linspace(1, 0, 21):
        weight = np.exp(power * (log_odds - log_odds.max()))
        if weight.sum() ** 2 / (weight @ weight) >= FEWEST_EFFECTIVE_ROWS:
            break
    return weight / weight.mean()


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // SAMPLED_ROWS]
