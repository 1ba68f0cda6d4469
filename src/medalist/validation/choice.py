"""The choice of folds: those that stand to their training rows as test does to train."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from medalist.competition.options import Options
from medalist.competition.reading import Competition
from medalist.errors import InputError
from medalist.files.names import find_name
from medalist.validation.copies import duplicate_groups
from medalist.validation.dealing import codes, deal, merge_groups
from medalist.validation.fold_file import read_fold_file
from medalist.validation.folds import COPIES_TOGETHER, PARTS, Folds
from medalist.validation.forecasts import asks_for_forecast, folds_in_time
from medalist.validation.groups import Grouping, find_grouping, group_codes
from medalist.validation.times import Timeline, find_timeline

FOLDS = 5
COSTLY_FOLDS = 10
"""Networks on pictures and their like run only the first fold or two, so each should leave most rows to train on."""
COSTLY_FOLD_ROWS, MOST_COSTLY_FOLDS = 20_000, 50


def choose_folds(competition: Competition, options: Options) -> Folds:
    _refuse_conflicts(options)
    wanted = options.folds if isinstance(options.folds, int) else None
    if not isinstance(options.folds, str) and (timeline := _timeline(competition, options)):
        return folds_in_time(competition, timeline, options, wanted)
    grouping = _grouping(competition, options)
    groups = grouping.groups if grouping else np.arange(competition.train_count)
    notes = []
    if (merged := _with_copies_together(groups, competition)) is not None:
        groups = merged
        notes.append(COPIES_TOGETHER)
    has_classes = bool(competition.task.heads[0].classes)
    if options.validation == "stratified" and not has_classes:
        notes.append("stratified by the target's deciles")
    has_strata = has_classes or competition.regions is not None
    stratified = options.validation == "stratified" or (has_strata and options.validation != "kfold")
    strata = _strata(competition) if stratified else np.zeros(len(groups), np.int64)
    kind: Literal["stratified", "kfold", "group"] = "group" if grouping else "stratified" if stratified else "kfold"
    rng = np.random.default_rng(options.seed)
    if isinstance(options.folds, str):
        path = Path(options.folds)
        fold, reason, notes = read_fold_file(path, competition), f"read from {path.name}", []
        # Folds that split a group are no group folds.
        if not grouping or len(np.unique(groups * (fold.max() + 2) + fold)) > groups.max() + 1:
            kind, grouping = "kfold", None
    else:
        costly_folds = min(max(competition.train_count // COSTLY_FOLD_ROWS, COSTLY_FOLDS), MOST_COSTLY_FOLDS)
        wanted = wanted or (costly_folds if competition.schema.special or competition.regions else FOLDS)
        if groups.max() + 1 < wanted:
            notes.append(f"{groups.max() + 1} folds, as there are no more {'groups' if grouping else 'rows'}")
        fold = codes(deal(groups, strata, min(wanted, int(groups.max()) + 1), rng))
        default = "nothing sets test apart from train" if competition.has_real_test else "there is no test to mirror"
        reason = grouping.reason if grouping else "as told" if options.validation else default
    trains = fold != np.arange(fold.max() + 1)[:, None]
    parts = deal(groups, codes(fold * (strata.max() + 1) + strata), PARTS, rng)
    return Folds(kind, grouping.column if grouping else None, "; ".join([reason, *notes]), fold, trains, parts, ())


def _refuse_conflicts(options: Options) -> None:
    asked = {
        "--validation": options.validation,
        "--group": options.group and "group",
        "--time-column": options.time_column and "time",
    }
    if forecast_flag := asks_for_forecast(options):
        asked[forecast_flag] = "time"
    if len(set(filter(None, asked.values()))) > 1:
        wishes = " and ".join(f"{flag} asks for {kind}" for flag, kind in asked.items() if kind)
        raise InputError(f"The kind of folds is told twice: {wishes}. Give one of them.")


def _with_copies_together(groups: np.ndarray, competition: Competition) -> np.ndarray | None:
    """None where that would change nothing, or chain so many groups into one that little is left to split."""
    if (duplicates := duplicate_groups(competition)) is None:
        return None
    merged, largest = merge_groups(groups, duplicates), max(len(groups) / 10, int(np.bincount(groups).max()))
    return merged if merged.max() < groups.max() and np.bincount(merged).max() <= largest else None


def _timeline(competition: Competition, options: Options) -> Timeline | None:
    if options.validation not in (None, "time") or options.group:
        return None
    names = competition.schema.names("datetime", "number", "category", "id")
    told = options.time_column and find_name(options.time_column, names, "--time-column", "the columns that test has")
    melting = competition.schema.reshaping.melting
    timeline = find_timeline(competition, told)
    if timeline is None and melting and melting.time in names:
        timeline = find_timeline(competition, melting.time)
        return timeline and replace(timeline, reason="train has a column for each period")
    if timeline is None and (option := "--validation time" if options.validation else asks_for_forecast(options)):
        dates = competition.schema.names("datetime")
        if len(dates) != 1:
            raise InputError(f"{option}: cannot tell which column holds the time. Name it with --time-column.")
        return find_timeline(competition, dates[0])
    return timeline


def _grouping(competition: Competition, options: Options) -> Grouping | None:
    if options.group:
        columns = competition.rows.main[: competition.train_count].to_dict() | competition.train_extras.to_dict()
        name = find_name(options.group, list(columns), "--group", "train")
        groups = group_codes(columns[name])
        if groups.max() == 0:
            raise InputError(f"--group: {name!r} has one value in every training row. Name another column.")
        return Grouping(name, groups, "as told")
    grouping = find_grouping(competition) if options.validation in (None, "group") else None
    if grouping is None and options.validation == "group":
        raise InputError("--validation group: cannot tell which column holds the groups. Name it with --group.")
    return grouping


def _strata(competition: Competition) -> np.ndarray:
    targets = competition.targets
    if not competition.task.heads[0].classes:
        return np.searchsorted(np.nanquantile(targets[:, 0], np.linspace(0.1, 0.9, 9)), targets[:, 0])
    if targets.shape[1] == 1:
        return codes(targets[:, 0])
    # A blank counts as a class of its own.
    targets = np.nan_to_num(targets + 1)
    # With several heads, a row goes by the rarest of its classes.
    classes = codes((targets + np.arange(targets.shape[1]) * (targets.max() + 1)).ravel()).reshape(targets.shape)
    rarest = np.bincount(classes.ravel())[classes].argmin(1)
    return codes(classes[np.arange(len(classes)), rarest])
