"""What each family of features adds on one competition, by cross-validation with one quick LightGBM.

python benchmarks/ablation.py DOWNLOAD --metric rmsle
"""

import argparse
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

import numpy as np
from msgspec import structs

from medalist.competition.options import Options
from medalist.competition.reading import read_competition
from medalist.engine.execution.jobs import job_for
from medalist.engine.folder.record import Problem
from medalist.ensemble.rules import Rule, answer
from medalist.features.steps import Step
from medalist.features.table import FeatureTable
from medalist.features.view import Source
from medalist.metrics.registry import find_metric, score
from medalist.metrics.space import choose_space
from medalist.modalities.table.models.lightgbm import Settings
from medalist.modalities.table.view import build
from medalist.registry import offered
from medalist.training.clock import Clock
from medalist.training.family import family_of
from medalist.training.fitting import fit_model
from medalist.training.recipe import Recipe
from medalist.validation.choice import choose_folds

QUICK = Settings(learning_rate=0.07, leaves=16, leaf_rows=10, feature_fraction=0.3, bins=31, extra_trees=True)
SECONDS_A_FOLD = 60
STEPS = [step.name for step in offered(Step) if not step.makes and step.name not in {"cross", "total", "lag"}]
ONLY_ON_REQUEST = [step.name for step in offered(Step) if step.on_request]
SLOW = {"side-vectors"}
"""Added to the table of all the other families, where each of those is taken from it."""


def prepare(download: Path, metric: str) -> tuple[Problem, FeatureTable]:
    """The table with every family in it."""
    options = Options(metric=metric)
    with tempfile.TemporaryDirectory() as scratch:
        competition = read_competition(download, options, Path(scratch))
    folds, task, rows = choose_folds(competition, options), competition.task, competition.rows
    space = choose_space(task, competition.targets)
    problem = Problem(task, space, folds, competition.targets, competition.weight, competition.test_count, 0, False, {})
    settings = {"add": ONLY_ON_REQUEST}
    source = Source(competition.schema, rows, competition.train_count, len(rows.main), folds, settings, 0, 1)
    return problem, build(source).view


def fold_scores(problem: Problem, table: FeatureTable, skipped: Collection[str], seeds: int) -> np.ndarray:
    """(seeds, folds)"""
    settings = structs.replace(QUICK, skip=(*QUICK.skip, *skipped), most_features=table.numbers.shape[1])
    rules = [Rule(cuts=tuple(np.arange(len(head.classes) - 1) + 0.5)) for head in problem.task.heads]
    scores = np.empty((seeds, len(problem.folds)))
    for seed, fold in np.ndindex(scores.shape):
        recipe, clock = Recipe("", "lightgbm", "table", seed=seed), Clock(SECONDS_A_FOLD, now=time.process_time)
        job = job_for(problem, recipe, fold, table, None, clock)
        held_out = fit_model(family_of(recipe), job, settings).held_out
        answers = answer(held_out, problem.task, problem.space, rules)
        scores[seed, fold] = score(problem.task, problem.targets[job.valid], answers, problem.weight[job.valid])
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("download", type=Path)
    parser.add_argument("--metric", required=True)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    problem, table = prepare(arguments.download, arguments.metric)
    families = [
        origin.family for origin in table.number_origins + table.key_origins if origin.name not in table.left_out
    ]
    sign = 1 if find_metric(arguments.metric).higher_is_better else -1
    reference = fold_scores(problem, table, SLOW, arguments.seeds)
    print("| Family | Columns | Without | With | Gain |\n|---|--:|--:|--:|--:|")
    rows = {f"`{family}`": {family} for family in STEPS if family in families}
    rows |= {"all those on request": set(ONLY_ON_REQUEST) - SLOW, "all": set(STEPS) - SLOW}
    for title, chosen in rows.items():
        changed = fold_scores(problem, table, chosen ^ SLOW, arguments.seeds)
        without, with_it = (reference, changed) if chosen == SLOW else (changed, reference)
        gains = sign * (with_it - without).mean(0)
        gain = f"{gains.mean():+.4f} ± {gains.std(ddof=1) / np.sqrt(len(gains)):.4f}"
        columns = sum(family in chosen for family in families)
        print(f"| {title} | {columns} | {without.mean():.4f} | {with_it.mean():.4f} | {gain} |", flush=True)


if __name__ == "__main__":
    main()
