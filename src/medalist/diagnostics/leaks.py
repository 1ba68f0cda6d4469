"""Signs that the target can be had without learning it."""

import numpy as np
import polars as pl

from medalist.competition.reading import Competition
from medalist.diagnostics.finding import Finding
from medalist.features.table import FIRST_LEVEL
from medalist.features.target_means import learn_target_means, target_signals
from medalist.files.names import listing
from medalist.validation.copies import row_hashes
from medalist.validation.folds import PARTS, Folds

SAMPLED_ROWS = 4000
FEWEST_ROWS = 50
BINS = 40
GIVEAWAY = 0.95
"""The share of the target's variance that one column must explain, on other rows than it was averaged on."""
TREND = 0.2


def find_leaks(competition: Competition, folds: Folds) -> list[Finding]:
    own = np.flatnonzero(competition.train_ids.to_series().is_not_null().to_numpy())
    # Where targets are blank in places, those that go with the fullest one speak for all.
    filled = np.isfinite(competition.targets[own])
    complete = filled[:, filled.sum(0).argmax()]
    own, heads = own[complete], np.flatnonzero(filled[complete].all(0))
    if len(own) < FEWEST_ROWS:
        return []
    if competition.regions:
        return _duplicate_findings(competition, folds)
    rows, main = own[:: 1 + len(own) // SAMPLED_ROWS], competition.rows.main
    targets = competition.targets[rows][:, heads]
    class_counts = tuple(competition.task.class_counts[head] for head in heads)
    for values, classes in zip(targets.T, class_counts, strict=True):
        # Ranks, so that a few huge values do not decide.
        values[:] = values if classes else np.unique(values, return_inverse=True)[1]
    signals = target_signals(targets, class_counts)
    names = competition.schema.names("number", "category", "datetime")
    explained = _explained([main[name][rows] for name in names], signals)
    findings = []
    if giveaways := [name for name, share in zip(names, explained, strict=True) if share > GIVEAWAY]:
        message = f"The target all but follows from one column alone: {listing(giveaways)}."
        advice = "If that is only known after the fact, or the rules forbid it, leave it out with --ignore."
        findings.append(Finding("leak", message, advice))
    # Pictures come a folder to a class, and a series follows its order by nature.
    if folds.kind != "time" and not competition.schema.special:
        findings += _order_findings(competition, rows, signals)
    return findings + _duplicate_findings(competition, folds)


def _order_findings(competition: Competition, rows: np.ndarray, signals: np.ndarray) -> list[Finding]:
    orders = {"the order of the rows": pl.Series(rows)}
    for name in competition.schema.names("id"):
        if not (serial := competition.rows.main[name][rows].cast(pl.Float64, strict=False)).has_nulls():
            orders[f"the id {name}"] = serial
    explained = _explained(list(orders.values()), signals)
    if not (followed := [name for name, share in zip(orders, explained, strict=True) if share > TREND]):
        return []
    advice = "No model reads that, so `cv` is not flattered. If the order stands for time, use --time-column."
    return [Finding("leak", f"The target follows {' and '.join(followed)}.", advice)]


def _duplicate_findings(competition: Competition, folds: Folds) -> list[Finding]:
    hashes, count = row_hashes(competition), len(folds.fold)
    _, groups, sizes = np.unique(hashes[:count], return_inverse=True, return_counts=True)
    if len(sizes) < 0.2 * count:
        # In a table of a few small categories, equal rows are chance and not copies.
        return []
    findings = []
    copied = pl.Series(hashes[count:]).is_in(pl.Series(hashes[:count]).implode()).sum()
    if competition.has_real_test and copied > 0.01 * competition.test_count:
        message = f"{copied:,} test rows have the same features as a training row."
        findings.append(
            Finding("duplicates", message, "Their answers are partly given away; read the contest's rules.")
        )
    split = sum(np.isin(groups[folds.fold == fold], groups[folds.trains[fold]]).sum() for fold in range(len(folds)))
    if split > 0.01 * count:
        advice = "That flatters `cv` unless test repeats train as often. To keep copies together, use --group."
        findings.append(Finding("duplicates", f"{split:,} validation rows have a copy in another fold.", advice))
    elif (repeated := (sizes[groups] > 1).sum()) > 0.01 * count:
        advice = "Copies share a fold, so they do not flatter `cv`."
        findings.append(Finding("duplicates", f"{repeated:,} training rows have the same features as another.", advice))
    return findings


def _explained(columns: list[pl.Series], signals: np.ndarray) -> np.ndarray:
    """For each column, the share of the signals' variance that its out-of-fold target means explain."""
    if not columns:
        return np.empty(0)
    codes, count = np.column_stack([_codes(column) for column in columns]), len(signals)
    levels, parts = (codes.max(0) + 1).tolist(), np.arange(count) % PARTS
    _, encoded = learn_target_means(codes, levels, signals, np.ones(count), parts, smoothing=0.01)
    centred = signals - signals.mean(0)
    errors = encoded.reshape(count, len(columns), -1) - centred[:, None]
    return 1 - np.square(errors).sum((0, 2)) / max(np.square(centred).sum(), 1e-12)


def _codes(column: pl.Series) -> np.ndarray:
    ranks, bins = column.rank("dense").cast(pl.Int64).fill_null(0).to_numpy(), min(BINS, len(column) // 8)
    if column.dtype != pl.String and ranks.max() > 4 * bins:
        ranks = -(-ranks * bins // ranks.max())
    return ranks + FIRST_LEVEL
