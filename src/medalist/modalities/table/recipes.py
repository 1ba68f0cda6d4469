"""The plan for the table view: cheap, diverse models first."""

from typing import Any

from medalist.competition.schema import Kind
from medalist.metrics.task import total_width
from medalist.modalities.table import sizes
from medalist.modalities.table.sizes import table_recipe
from medalist.training.recipe import LARGE_ROWS, Claim, Offer, Recipe, Situation

TABLE_KINDS: tuple[Kind, ...] = ("number", "category", "datetime", "text", "colour")

MANY_CLASSES = 30
"""From here on, a centre for each class leads the plan."""
COUNTLESS_CLASSES = 500
"""From here on, a model that passes over every row's probabilities many times may be out of reach."""
ITERATED_CELLS_A_SECOND = 50_000
"""How many probabilities such a model can learn for each core-second of the budget."""
JUDGED_CELLS_A_SECOND = 300_000
"""How many of a model's out-of-fold probabilities the blends can go over, for each second of the budget."""

CROSSED: dict[str, Any] = {"skip": ("cycle",)}
LEAN: dict[str, Any] = {"skip": ("cross", "cycle", "level", "aggregate", "text", "drifting")}
BOOSTED: dict[str, Any] = {"leaves": 15, "learning_rate": 0.04, "feature_fraction": 0.3, "formulas": 30}
EXTRA_TREES: dict[str, Any] = {"extra_trees": True, "leaf_rows": 5, "feature_fraction": 0.25, "learning_rate": 0.025}
DEEP: dict[str, Any] = {"leaves": 127, "leaf_rows": 30, "feature_fraction": 0.2, "learning_rate": 0.02}
SHALLOW: dict[str, Any] = CROSSED | {"depth": 4, "follow_metric": False}
WAVES: dict[str, Any] = {"ramps": 0, "frequencies": 4, "members": 2, "width": 128}
FOREST: dict[str, Any] = {"extra_trees": True, "leaf_rows": 3, "trees": 120, "feature_fraction": 0.3}


def offers(situation: Situation) -> list[Offer]:
    schema, plan = situation.schema, recipes(situation)
    texts = schema.names("text")
    if schema.attached or "joint-kernel" in situation.named:
        plan.insert(1, Recipe("joint-kernel", "joint-kernel", "table", claim=Claim(3), refit="only"))
    # Of several texts, the table holds how alike they are.
    if len(schema.names(*TABLE_KINDS)) > len(texts[:1]) or schema.side_columns:
        return [Offer(plan, probes=plan[:1], view_shares={sizes.NEIGHBOURS: sizes.NEIGHBOURS_SHARE_FOR_CLASSES})]
    summarised = [recipe.claiming(weight=0.3, spare=True) for recipe in plan if texts and recipe.name == "lightgbm"]
    return [Offer(plan, extras=summarised)] if texts or not situation.named else []


def recipes(situation: Situation) -> list[Recipe]:
    schema = situation.schema
    categorical = len(schema.names("category")) > 4 * len(schema.names("number"))
    plan = _for_categories() if categorical else _for_numbers()
    plan = _within_reach(plan, situation, categorical)
    if max(situation.task.class_counts) >= MANY_CLASSES or "discriminant" in situation.named:
        return _for_many_classes(plan, situation)
    return plan


def _for_many_classes(plan: list[Recipe], situation: Situation) -> list[Recipe]:
    """A class has few rows to spare, so the model that predicts test is fitted on all of them."""
    cells = situation.train_count * total_width(situation.task.class_counts)
    affordable = int(situation.fold_count * situation.seconds * JUDGED_CELLS_A_SECOND / cells)
    folds = None if affordable >= situation.fold_count else max(affordable, 1)
    lead = Recipe("discriminant", "discriminant", "table", claim=Claim(0.5, folds=folds), refit="only")
    crowded = cells > ITERATED_CELLS_A_SECOND * situation.core_seconds
    if crowded and max(situation.task.class_counts) >= COUNTLESS_CLASSES and not situation.named:
        # A network learns by batches, and so can stop at any time.
        plan = [recipe.claiming(folds=folds) for recipe in plan if recipe.name == "network" and affordable]
    return [lead, *plan]


def _for_numbers() -> list[Recipe]:
    """In order of what each adds to the blend of those before it, for its time."""
    return [
        table_recipe("lightgbm", BOOSTED, 1.3),
        table_recipe("linear", {}, 0.5),
        table_recipe("kernel", {}, 0.7),
        table_recipe("kernel-manhattan", {"shape": "manhattan", "width": 2.0}, 0.8),
        table_recipe("catboost-shallow", SHALLOW | {"formulas": 20}, 1.5),
        table_recipe("network", {}, 1.3),
        table_recipe("catboost", {"formulas": 20}, 1.6),
        table_recipe("lightgbm-extra", EXTRA_TREES | LEAN, 1.2),
        table_recipe("kernel-smooth", {"shape": "matern", "width": 1.5}, 0.6),
        table_recipe("network-waves", WAVES, 1.0),
        table_recipe("lightgbm-deep", DEEP | {"follow_metric": False}, spare=True),
        table_recipe("lightgbm-wide", EXTRA_TREES | CROSSED | {"leaves": 63}, spare=True),
        table_recipe("forest", FOREST, 0.5, spare=True),
    ]


def _for_categories() -> list[Recipe]:
    """Crossed keys are most of what a table of categories has to give, and mostly noise beside many numbers."""
    return [
        table_recipe("lightgbm", BOOSTED | {"formulas": 0}, 0.6),
        table_recipe("linear", {"skip": ("aggregate", "count")}, 0.6),
        table_recipe("catboost", CROSSED, 2),
        table_recipe("lightgbm-extra", EXTRA_TREES | CROSSED, 1.6),
        table_recipe("catboost-shallow", SHALLOW, 1.2),
        table_recipe("network", CROSSED, 1.2),
        table_recipe("kernel", CROSSED, 0.7, spare=True),
        table_recipe("lightgbm-wide", EXTRA_TREES | LEAN | {"leaves": 63}, spare=True),
        table_recipe("forest", FOREST | CROSSED, 0.5, spare=True),
        table_recipe("lightgbm-deep", DEEP | {"follow_metric": False}, spare=True),
    ]


def _within_reach(plan: list[Recipe], situation: Situation, categorical: bool) -> list[Recipe]:
    """Where the budget cannot carry every model, a few that converge beat many that do not."""
    boosts = sizes.boosts(situation, len(situation.schema.names(*TABLE_KINDS)))
    if total_width(situation.task.class_counts) > 12 and boosts < 60 and not situation.named:
        # Boosters grow a tree for each class; the others learn all of a target's classes at once.
        return [recipe for recipe in plan if recipe.family not in {"lightgbm", "catboost"}]
    is_large = situation.train_count > LARGE_ROWS and boosts <= sizes.FEW_BOOSTS
    if is_large or (situation.train_count >= sizes.MID_ROWS and not categorical):
        plan = sizes.for_many_rows(plan, situation, boosts)
    elif boosts <= 25:
        folds = None if boosts > 15 else min(situation.cpus, situation.fold_count)
        first = {"lightgbm", "catboost" if categorical else "network", *situation.named}
        plan = [recipe.claiming(folds=folds, spare=recipe.name not in first) for recipe in plan]
    return sizes.grown(plan, situation, boosts)
