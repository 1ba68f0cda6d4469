"""How the plan for a table follows its size and its budget."""

from typing import Any

import polars as pl
from msgspec import structs

from medalist.features.table import USUALLY_SKIPPED
from medalist.training.recipe import LARGE_ROWS, Claim, Recipe, Situation

CELLS_A_SECOND = 250_000
"""Roughly how many cells a core can boost to convergence in a second, for each tree a round."""
LEAST_DENSITY = 0.15
"""Boosters pass over zeros, but never for nothing."""
MID_ROWS = 15_000
FEW_BOOSTS, WHOLE_FOLD_BOOSTS, AMPLE_BOOSTS = 5, 20, 60
"""With fewer, a table of many rows gets no refits; with more, all its folds; and with more still, every model."""
LONG_CORE_SECONDS, VERY_LONG_CORE_SECONDS = 900, 10_000
NEIGHBOURS = "neighbours"
FEWEST_NEIGHBOURLY_NUMBERS = 10
SECONDS_A_PAIR, SECONDS_A_PRODUCT = 1e-9, 3e-11
NEIGHBOURS_SHARE, NEIGHBOURS_SHARE_FOR_CLASSES = 0.01, 0.08
"""Of the budget. Boosters grow a tree for each of several classes, where one search for neighbours serves them all."""
MOST_THREADS = 8
QUICK_FOREST: dict[str, Any] = {"trees": 80, "leaf_rows": 2, "feature_fraction": 0.2}
BESIDE_NEIGHBOURS: dict[str, Any] = {"leaves": 24, "bins": 63}
"""Their columns already say much of what fine splits would find."""
FOR_MOST_ROWS = {"lightgbm", "lightgbm-leafy", "network"}


def boosts(situation: Situation, columns: int) -> float:
    """How many boosters the budget could train to convergence on all rows."""
    trees = sum(count if count > 2 else 1 for count in situation.task.class_counts)
    numbers = situation.schema.names("number")
    zeros = 0.0
    if numbers and situation.sample is not None and situation.train_count >= MID_ROWS:
        filled = pl.DataFrame([situation.sample[name] for name in numbers]).to_numpy() != 0
        zeros = len(numbers) * (1 - max(float(filled.mean()), LEAST_DENSITY))
    return situation.core_seconds * CELLS_A_SECOND / (situation.train_count * (10 + columns - zeros) * trees)


def for_many_rows(plan: list[Recipe], situation: Situation, affordable: float) -> list[Recipe]:
    """A few unlike models that converge, on two folds and all rows, beat many that do not."""
    near = (NEIGHBOURS,) if _can_search(situation) else ()
    has_classes = max(situation.task.class_counts) > 2
    leafy = {"leaves": 40, "leaf_rows": min(max(situation.train_count // 1200, 20), 200), "l2": 10.0, "bins": 255}
    leafy |= {"feature_fraction": 0.2, "row_fraction": 1.0, "learning_rate": 0.04}
    by_name = {recipe.name: recipe for recipe in plan}
    first = by_name["lightgbm"].settings | {"row_fraction": 1.0, "bins": 255, "l2": 5.0, "feature_fraction": 0.4}
    lean = {"skip": (*USUALLY_SKIPPED, "aggregate")}
    forest = structs.replace(by_name["forest"], settings=by_name["forest"].settings | lean | QUICK_FOREST)
    is_near_classes = bool(has_classes and near)
    own = [
        table_recipe("lightgbm", first, 1.0, spare=is_near_classes),
        table_recipe(
            "lightgbm-leafy", leafy | lean | (BESIDE_NEIGHBOURS if is_near_classes else {}), 1.6, embeddings=near
        ),
        *[forest.claiming(spare=False, weight=0.8)] * has_classes,
        table_recipe(
            "network",
            by_name["network"].settings | (lean | {"ramps": 0} if is_near_classes else {}),
            1.0,
            embeddings=near,
        ),
        table_recipe("lightgbm-values", leafy | {"skip": ("cycle",), "values": True}, 1.2, spare=has_classes),
    ]
    names = {recipe.name for recipe in own}
    others = [
        recipe.claiming(spare=recipe.claim.spare or (affordable < AMPLE_BOOSTS and recipe.name not in situation.named))
        for recipe in sorted(plan, key=lambda recipe: recipe.name != "catboost")
        if recipe.name not in names
    ]
    if affordable >= WHOLE_FOLD_BOOSTS:
        return own + others
    folds = min(situation.cpus, situation.fold_count)
    if affordable > FEW_BOOSTS or situation.train_count <= LARGE_ROWS:
        return [recipe.claiming(folds=folds) for recipe in own + others]
    # Each is slow even to start, so there are few, and they share out the cores that the folds leave.
    kept = [recipe for recipe in own if recipe.name in FOR_MOST_ROWS or recipe.family in situation.named]
    kept += others if situation.named else []
    threads = min(max(situation.cpus // (len(FOR_MOST_ROWS) * folds), 1), MOST_THREADS)
    return [structs.replace(recipe, refit="never").claiming(folds=folds, threads=threads) for recipe in kept]


def grown(plan: list[Recipe], situation: Situation, affordable: float) -> list[Recipe]:
    """With a long budget: slower boosters on more formulas, larger networks, and a second layer."""
    if situation.core_seconds < LONG_CORE_SECONDS or affordable < WHOLE_FOLD_BOOSTS:
        return plan
    growth = 4 if situation.core_seconds >= VERY_LONG_CORE_SECONDS else 2
    plan = [structs.replace(recipe, settings=recipe.settings | _larger(recipe, growth)) for recipe in plan]
    # A nested model is trained several times in each fold, and starves where the time is not ample.
    if not _is_plain_table(situation) or situation.named or affordable < AMPLE_BOOSTS:
        return plan
    first_layer = [
        structs.replace(recipe, name=f"{recipe.name}-nested", nested=True, refit="beside").claiming(spare=False)
        for recipe in plan
        if recipe.name in {"network", "forest"}
    ]
    lead = next((recipe for recipe in plan if recipe.family == "lightgbm" and not recipe.claim.spare), None)
    if lead is None:
        return plan
    inputs = tuple(recipe.name for recipe in first_layer)
    second = structs.replace(lead, name="lightgbm-second", inputs=inputs, embeddings=first_layer[0].embeddings)
    # Early, as the second layer cannot start until the first has ended.
    return [*plan[:2], *first_layer, second, *plan[2:]]


def _larger(recipe: Recipe, growth: int) -> dict[str, Any]:
    """A booster raises its rate again if its slice is too short for this one."""
    settings = recipe.settings
    if recipe.family in {"lightgbm", "catboost"}:
        rate, formulas = settings.get("learning_rate", 0.04), settings.get("formulas", 0)
        return {"learning_rate": rate / growth, "formulas": formulas * growth // 2}
    if recipe.family == "network":
        return {"members": settings.get("members", 4) * growth // 2, "width": 64 * growth + 64, "epochs": 150}
    return {"trees": 150 * growth} if recipe.family == "forest" else {}


def table_recipe(
    name: str, settings: dict[str, Any], weight: float = 1, spare: bool = False, embeddings: tuple[str, ...] = ()
) -> Recipe:
    return Recipe(name, name.partition("-")[0], "table", settings, Claim(weight, spare), embeddings=embeddings)


def _is_plain_table(situation: Situation) -> bool:
    schema = situation.schema
    return not (schema.special or schema.side_columns or schema.names("text") or situation.forecast)


def _can_search(situation: Situation) -> bool:
    numbers = len(situation.schema.names("number"))
    pairs = situation.train_count * (situation.train_count + situation.test_count)
    share = NEIGHBOURS_SHARE_FOR_CLASSES if max(situation.task.class_counts) > 2 else NEIGHBOURS_SHARE
    is_quick = pairs * (SECONDS_A_PAIR + SECONDS_A_PRODUCT * numbers) <= share * situation.core_seconds
    return is_quick and numbers >= FEWEST_NEIGHBOURLY_NUMBERS and _is_plain_table(situation)
