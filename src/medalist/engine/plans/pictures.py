"""The plan for pixel columns, image files and drawings."""

from typing import Any, Literal

from msgspec import structs

from medalist.engine.plans.recipe import Recipe, Situation

BASELINES = ("mlp", "lenet", "forest")
MOST_SVM_ROWS = 100_000
"""The SVM learns from a sample of larger data, and then falls too far behind the networks to help them."""
SVM_ROWS_A_SECOND = 6000
"""With more rows for each second of the budget, describing them would take the networks' time."""
MOST_THREADS = 4
"""Beyond this, more networks gain more than faster ones."""


def recipes(situation: Situation) -> list[Recipe]:
    columns = {"images": situation.schema.names("pixel", "image"), "strokes": situation.schema.names("strokes")}
    views = [view for view, names in columns.items() if names]
    return [recipe for view in views for recipe in _for_view(situation, view, "" if len(views) == 1 else f"-{view}")]


def _for_view(situation: Situation, view: str, suffix: str) -> list[Recipe]:
    threads = min(max(situation.cpus // 2, 1), MOST_THREADS)
    folds = min(max(situation.cpus // threads - 1, 1), situation.fold_count)

    def recipe(family: str, share: float, **settings: Any) -> Recipe:
        # On one core, a refit would halve the time of a fold that already has most of the rows.
        refit: Literal["beside", "never"] = "beside" if situation.cpus > 1 else "never"
        return Recipe(family + suffix, family, view, settings, share, folds, refit, threads)

    plan = [recipe("cnn", 1.0)]
    if view == "strokes":
        plan.insert(0, recipe("sequence", 0.5))
    is_quick = situation.train_count + situation.test_count <= SVM_ROWS_A_SECOND * situation.seconds
    if "hog" in situation.named or (situation.train_count <= MOST_SVM_ROWS and is_quick):
        plan.insert(0, structs.replace(recipe("hog", 0.25), threads=1))
    if situation.pretrained is not None or "backbone" in situation.named:
        plan.insert(0, recipe("backbone", 3.0, **({"model": situation.pretrained} if situation.pretrained else {})))
    return [*(recipe(family, 0.5) for family in BASELINES if family in situation.named), *plan]
