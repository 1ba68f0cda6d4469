"""How the test rows differ from the training rows, and what to do about it."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.names import listing
from medalist.competition.schema import Schema
from medalist.diagnostics.finding import Finding
from medalist.features.table.table import Origin, Table
from medalist.features.text.style import plain_features
from medalist.metrics import scores
from medalist.validation.folds import Folds

FEWEST_TEST_ROWS = 100
SAMPLED_ROWS = 50_000
BINS = 32
SMALLEST_GAP = 0.2
"""The share of rows that would have to move for train and test to agree on a column, past which it is shifted."""
SMALLEST_AUC = 0.65
MOST_SHIFTED = 8
FEWEST_EFFECTIVE_ROWS = 1000


class Shift(NamedTuple):
    weight: np.ndarray
    """For each training row, how much it resembles the test rows."""
    findings: list[Finding]


def leave_out_strangers(table: Table, train_count: int, folds: Folds) -> tuple[Table, list[Finding]]:
    """Leave out the numbers whose test values mostly lie where train has next to none, unless they tell the time."""
    strange = _strange(table.numbers, train_count)
    origins = [origin for origin, flag in zip(table.number_origins, strange, strict=True) if flag]
    if folds.kind == "time":
        origins = [origin for origin in origins if not _tells_time(origin, folds)]
    if not origins:
        return table, []
    # What derives from a stranger is as strange.
    columns = {origin.name for origin in origins if origin.family == "plain"}
    derived = [origin for origin in table.number_origins + table.key_origins if columns & set(origin.sources)]
    names = [origin.name for origin in origins if origin.name in columns or not columns & set(origin.sources)]
    finding = Finding(
        "shift",
        f"Left out, because the test values are unlike what train has seen: {listing(names)}.",
        "Check whether train and test record these in different ways, and make them agree to use them.",
    )
    return structs.replace(table, left_out=table.left_out | {origin.name for origin in origins + derived}), [finding]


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
    columns = {name: values for name, values in columns.items() if not _strange(values[:, None], train_count)[0]}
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


def _strange(numbers: np.ndarray, train_count: int) -> np.ndarray:
    """For each column, whether test mostly lies outside train, or is one placeholder where train is finely varied."""
    train, test = _thinned(numbers[:train_count]), _thinned(numbers[train_count:])
    if len(test) < 20:
        return np.zeros(numbers.shape[1], bool)
    ordered, present, columns = np.sort(train, axis=0), (~np.isnan(train)).sum(0), range(numbers.shape[1])
    low, high = (ordered[(edge * (present - 1).clip(0)).round().astype(int), columns] for edge in (0.01, 0.99))
    outside = (test < low) | (test > high) | (np.isnan(test) & (present > 0.98 * len(train)))
    usual = np.sort(test, axis=0)[len(test) // 2]
    is_placeholder = ((test == usual).mean(0) > 0.9) & ((train == usual).mean(0) < 0.3)
    return (outside.mean(0) > 0.6) | (is_placeholder & ((np.diff(ordered, axis=0) > 0).sum(0) > BINS))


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
