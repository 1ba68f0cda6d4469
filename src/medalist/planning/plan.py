"""The kinds of data's offers, put together.

Beside one another, each kind is first tried cheaply. The time then goes to those that earn it, and the table's models
read what the others know.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from medalist.errors import InputError
from medalist.features.view import split_view_name
from medalist.planning.mixing import Appraisal, Trial, fed, is_reader, mixed
from medalist.registry import imported, offered
from medalist.training.family import Family, family_of
from medalist.training.recipe import Offer, Planner, Recipe, Situation


@dataclass(frozen=True)
class Needs:
    """What the offers ask for beside their recipes; see `Offer`."""

    encoders: dict[str, str] = field(default_factory=dict)
    view_shares: dict[str, float] = field(default_factory=dict)
    asked: frozenset[str] = frozenset()
    """The encoders that the user chose, which the run may not go on without."""


@dataclass(frozen=True)
class Plan:
    recipes: list[Recipe]
    """All that may run, in order of priority."""
    trial: Trial | None = None
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The user's, by family."""
    lead: Offer | None = None
    """It waits for no trial."""
    needs: Needs = Needs()

    @property
    def encoder_names(self) -> list[str]:
        parts = (part for recipe in self.recipes for part in (*recipe.views, recipe.family))
        return list(dict.fromkeys(filter(None, map(self.needs.encoders.get, parts))))

    @property
    def probes(self) -> list[str]:
        return [recipe.name for recipe in self.recipes if self.trial and recipe.name in self.trial.probes]

    @property
    def opening(self) -> list[Recipe]:
        """What runs before any result is in."""
        if not self.trial:
            return self._as_told(self.recipes)
        probes = [self.trial.briefly(each) for each in self.recipes if each.name in self.trial.probes]
        return self._as_told([*filter(self._leads, self.recipes), *probes])

    @property
    def held_weight(self) -> float:
        """The claim on the time of what waits for the trial."""
        waiting = [each for each in self._tried if self.trial and each.name not in self.trial.probes]
        return sum(recipe.claim.weight for recipe in self._as_told(waiting) if not recipe.claim.spare)

    def sequel(self, appraisals: dict[str, Appraisal]) -> list[Recipe]:
        """What runs after the opening, given how its recipes did."""
        return self._as_told(self.trial.outcome(self._tried, appraisals)) if self.trial else []

    @property
    def _tried(self) -> list[Recipe]:
        return [recipe for recipe in self.recipes if not self._leads(recipe)]

    def _leads(self, recipe: Recipe) -> bool:
        return self.lead is not None and any(recipe.name == each.name for each in self.lead.recipes)

    def _encoder_of(self, recipe: Recipe) -> dict[str, str]:
        name = self.needs.encoders.get(recipe.family)
        return {family_of(recipe).encoder_setting: name} if name else {}

    def _as_told(self, recipes: list[Recipe]) -> list[Recipe]:
        present = {recipe.name for recipe in self.recipes}
        kept = (self.lead and self.lead.others_keep) or 1
        return [
            structs.replace(
                recipe if self._leads(recipe) else recipe.claiming(weight=kept * recipe.claim.weight),
                settings=recipe.settings | self.settings.get(recipe.family, {}) | self._encoder_of(recipe),
                inputs=tuple(name for name in recipe.inputs if name in present),
            )
            for recipe in recipes
        ]


def make_plan(situation: Situation, settings: dict[str, dict[str, Any]], own: list[Recipe]) -> Plan:
    """`settings` are the user's, by family, and `own` the recipes of their estimators."""
    known = sorted({family.name for family in offered(Family)})
    for option, names in (("--models", situation.named), ("settings", settings)):
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"{option}: there is no model {unknown[0]!r}. Choose from {', '.join(known)}.")
    form = situation.schema.regions
    planners = [planner for planner in offered(Planner) if planner.regions == (form and form.kind)]
    offers = [offer for planner in planners for offer in imported(planner.offers)(situation)]
    plan = Plan(_named(offers, situation.named)) if situation.named else _unasked(offers, situation)
    if taken := {recipe.name for recipe in own} & {recipe.name for recipe in plan.recipes}:
        raise InputError(f"estimators: {min(taken)!r} is the name of a built-in model. Choose another.")
    recipes = plan.recipes[:1] + own + plan.recipes[1:]
    for name in situation.named:
        if not (kin := [recipe for recipe in recipes if recipe.family == name]):
            cause = " without a pretrained model" * bool(
                situation.pretrained.wish is False or situation.pretrained.out_of_reach
            )
            raise InputError(f"--models: {name} reads nothing in this data{cause}. See `medalist models`.")
        if all(recipe.claim.spare for recipe in kin):
            recipes[recipes.index(kin[0])] = kin[0].claiming(spare=False)
    if not recipes:
        raise InputError("No column that train and test share can be learned from. See `medalist inspect` for why.")
    for family in map(family_of, recipes):
        if not family.installed:
            raise InputError(f"{family.name} needs {family.needs[-1]}. Install it.")
    return replace(plan, recipes=recipes, settings=settings, needs=_needs(offers, situation, settings))


def _needs(offers: list[Offer], situation: Situation, settings: dict[str, dict[str, Any]]) -> Needs:
    keys = {family.name: family.encoder_setting for family in offered(Family)}

    def told(part: str) -> str | None:
        if part in keys:
            return settings.get(part, {}).get(keys[part])
        return situation.view_settings.get(split_view_name(part)[0], {}).get("pretrained")

    encoders = {part: told(part) or name for offer in offers for part, name in offer.encoders.items()}
    asked = {*filter(None, map(told, encoders)), *(encoder.name for encoder in situation.pretrained.named)}
    return Needs(
        encoders, {view: each for offer in offers for view, each in offer.view_shares.items()}, frozenset(asked)
    )


def _unasked(offers: list[Offer], situation: Situation) -> Plan:
    def affordable(recipes: list[Recipe]) -> list[Recipe]:
        return [recipe for recipe in recipes if family_of(recipe).affordable(situation)]

    offers = [structs.replace(offer, recipes=affordable(offer.recipes)) for offer in offers]
    if lead := next((offer for offer in offers if offer.others_keep is not None), None):
        rest = _unasked([offer for offer in offers if offer is not lead and lead.others_keep], situation)
        return replace(rest, recipes=lead.recipes + rest.recipes, lead=lead)
    extras = affordable([recipe for offer in offers for recipe in offer.extras])
    present = [offer for offer in offers if offer.probes]
    if len(present) < 2:
        return Plan([recipe for offer in present for recipe in offer.recipes] + extras)
    recipes, trial = mixed([offer for offer in offers if offer.probes or offer.recipes], situation)
    taken = {recipe.name for recipe in recipes}
    return Plan(recipes + [recipe for recipe in extras if recipe.name not in taken], trial)


def _named(offers: list[Offer], named: tuple[str, ...]) -> list[Recipe]:
    """With no trial: the first model starts at once, and the table's later ones read the nested probes among them."""

    def chosen(recipes: list[Recipe]) -> list[Recipe]:
        return [recipe for recipe in recipes if recipe.family in named]

    ordered = sorted(offers, key=lambda offer: offer.others_keep is not None)[::-1]
    recipes = chosen([recipe for offer in ordered for recipe in offer.recipes])
    sources = chosen([probe for offer in offers for probe in offer.probes if probe.nested])
    rest = [recipe for recipe in recipes if recipe.name not in {source.name for source in sources}]
    hosts = [recipe for offer in offers if offer.probes for recipe in offer.recipes]
    if sources and any(is_reader(recipe) and recipe in hosts and not recipe.claim.spare for recipe in rest[1:]):
        recipes = [
            rest[0],
            *sources,
            *(fed(each, offers, sources, ()) if is_reader(each) else each for each in rest[1:]),
        ]
    taken = {recipe.name for recipe in recipes}
    return recipes + [extra for offer in offers for extra in chosen(offer.extras) if extra.name not in taken]
