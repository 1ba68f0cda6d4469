"""The plan for the table view: cheap, diverse models first."""

from typing import Any

from msgspec import structs

from medalist.competition.schema import Kind
from medalist.engine.plans.capacity import LARGE_ROWS
from medalist.engine.plans.recipe import Recipe, Situation
from medalist.metrics.task import total_width

TABLE_KINDS: tuple[Kind, ...] = ("number", "category", "datetime", "text", "colour")
MOST_KERNEL_ROWS = 7000
CELLS_A_SECOND = 250_000
"""Roughly how many cells a core can boost to convergence in a second, for each tree a round."""

LARGE_SHARES = {"lightgbm": 2.0, "network": 1.0, "lightgbm-deep": 1.0}
"""The models for a table that is large for its budget. Each is slow even to start, so there are few."""

CROSSED: dict[str, Any] = {"skip": ("cycle",)}
LEAN: dict[str, Any] = {"skip": ("cross", "cycle", "level", "aggregate", "text")}
EXTRA_TREES: dict[str, Any] = {
    "extra_trees": True,
    "leaves": 31,
    "leaf_rows": 5,
    "feature_fraction": 0.25,
    "learning_rate": 0.025,
}


def recipes(situation: Situation) -> list[Recipe]:
    schema = situation.schema
    if not (schema.names(*TABLE_KINDS) or schema.side_columns):
        return []
    categorical = len(schema.names("category")) > 4 * len(schema.names("number"))
    # Crossed keys are most of what a table of categories has to give, and mostly noise beside many numbers.
    usual, other = (CROSSED, LEAN) if categorical else (LEAN, CROSSED)
    shallow = {**CROSSED, "depth": 4, "follow_metric": False}
    deep = {"leaves": 127, "leaf_rows": 30, "feature_fraction": 0.2, "learning_rate": 0.02, "follow_metric": False}
    plan = [
        Recipe("lightgbm", "lightgbm", "table", {"leaves": 15, "learning_rate": 0.04, "feature_fraction": 0.3}),
        Recipe("linear", "linear", "table", {"skip": ("aggregate", "count")} if categorical else {}, share=0.7),
        Recipe("kernel", "kernel", "table", share=1.5),
        Recipe("lightgbm-extra", "lightgbm", "table", EXTRA_TREES | usual, share=2),
        Recipe("catboost", "catboost", "table", CROSSED if categorical else {}, share=2),
        Recipe("network-short", "network", "table", {"epochs": 12, "dropout": 0.25, "frequencies": 0}, share=0.7),
        Recipe("catboost-shallow", "catboost", "table", shallow, share=1.2),
        Recipe("network", "network", "table", share=1.5),
        Recipe("kernel-smooth", "kernel", "table", {"shape": "matern", "width": 1.5, "passes": 2}, spare=True),
        Recipe("lightgbm-wide", "lightgbm", "table", EXTRA_TREES | other | {"leaves": 63}, spare=True),
        Recipe(
            "forest",
            "forest",
            "table",
            {"extra_trees": True, "leaf_rows": 3, "trees": 120, "feature_fraction": 0.3},
            0.5,
            spare=True,
        ),
        Recipe("network-long", "network", "table", {"epochs": 80, "depth": 3, "dropout": 0.15}, spare=True),
        Recipe("lightgbm-deep", "lightgbm", "table", deep, spare=True),
    ]
    if situation.train_count > MOST_KERNEL_ROWS and "kernel" not in situation.named:
        plan = [recipe for recipe in plan if recipe.family != "kernel"]
    if situation.named:
        plan = [recipe for recipe in plan if recipe.family in situation.named]
    return _within_reach(plan, situation)


def _within_reach(plan: list[Recipe], situation: Situation) -> list[Recipe]:
    """Where the budget cannot carry every model, a few that converge beat many that do not."""
    trees = sum(count if count > 2 else 1 for count in situation.task.class_counts)
    cells = situation.train_count * (10 + len(situation.schema.names(*TABLE_KINDS)))
    boosts = situation.seconds * situation.cpus * CELLS_A_SECOND / (cells * trees)
    if total_width(situation.task.class_counts) > 12 and boosts < 60 and not situation.named:
        # Boosters grow a tree for each class; the others learn all classes at once.
        return [recipe for recipe in plan if recipe.family not in {"lightgbm", "catboost"}]
    if boosts > 25:
        return plan
    folds = None if boosts > 15 else min(situation.cpus, situation.fold_count)
    if situation.train_count > LARGE_ROWS and boosts <= 15:
        return [_for_many_rows(recipe, folds) for recipe in plan if situation.named or recipe.name in LARGE_SHARES]
    first = {"lightgbm", "network", *situation.named}
    return [structs.replace(recipe, folds=folds, spare=recipe.name not in first) for recipe in plan]


def _for_many_rows(recipe: Recipe, folds: int | None) -> Recipe:
    settings = recipe.settings | ({"leaves": 63} if recipe.name == "lightgbm" else {})
    share = LARGE_SHARES.get(recipe.name, recipe.share)
    return structs.replace(recipe, settings=settings, share=share, folds=folds, refit="never")
