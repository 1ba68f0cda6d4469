"""The plans for each kind of data, put together."""

from typing import Any

from msgspec import structs

from medalist.engine.plans import pictures, related, tabular, text
from medalist.engine.plans.recipe import Recipe, Situation
from medalist.errors import InputError
from medalist.models.catalogue import FAMILIES, find_family


def make_plan(situation: Situation, settings: dict[str, dict[str, Any]], own: list[Recipe]) -> list[Recipe]:
    """`settings` are the user's, by family, and `own` the recipes of their estimators."""
    known = sorted({family.name for family in FAMILIES})
    for option, names in (("--models", situation.named), ("settings", settings)):
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"{option}: there is no model {unknown[0]!r}. Choose from {', '.join(known)}.")
    plan = _combined(situation)
    if taken := {recipe.name for recipe in own} & {recipe.name for recipe in plan}:
        raise InputError(f"estimators: {min(taken)!r} is the name of a built-in model. Choose another.")
    plan = plan[:1] + own + plan[1:]
    for name in situation.named:
        if not (kin := [recipe for recipe in plan if recipe.family == name]):
            raise InputError(f"--models: {name} reads nothing in this data. See `medalist models` for what each reads.")
        if all(recipe.spare for recipe in kin):
            plan[plan.index(kin[0])] = structs.replace(kin[0], spare=False)
    if not plan:
        raise InputError("No column that train and test share can be learned from. See `medalist inspect` for why.")
    for recipe in plan:
        if not (family := find_family(recipe.family, recipe.view)).installed:
            raise InputError(
                f"{family.name} needs {family.needs[-1]}. In medalist's folder, run: pip install '.[pretrained]'"
            )
    present = {recipe.name for recipe in plan}
    return [
        structs.replace(
            recipe,
            settings=recipe.settings | settings.get(recipe.family, {}),
            inputs=tuple(name for name in recipe.inputs if name in present),
        )
        for recipe in plan
    ]


def _combined(situation: Situation) -> list[Recipe]:
    table, words, drawn = tabular.recipes(situation), text.recipes(situation), pictures.recipes(situation)
    if situation.named:
        return related.extend([each for each in drawn + words + table if each.family in situation.named], situation)
    if drawn:
        # The columns beside a picture seldom say much, so they get one quick model and no more.
        quick = [recipe for recipe in table + words if recipe.family == "linear"][:1]
        return [structs.replace(recipe, share=0.02, folds=2, refit="never", spare=False) for recipe in quick] + drawn
    if words and text.text_dominates(situation):
        return words + [structs.replace(recipe, spare=True, share=0.3) for recipe in table if recipe.name == "lightgbm"]
    return related.extend(table[:2] + words + table[2:], situation)
