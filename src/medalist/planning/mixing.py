"""Several kinds of data in one plan: a cheap trial of each, and what follows from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import structs

from medalist.features.table import USUALLY_SKIPPED
from medalist.training.family import family_of
from medalist.training.recipe import Offer, Recipe, Situation

TOTAL_WEIGHT = 12.0
"""What the offers divide. It is about that of the table's own plan, against which extras and estimators are weighed."""
PROBE_STRETCH = 1.5
"""A probe that is rushed says little, so it gets more than its part of an even division."""
TRIAL_ROWS = 1500
"""A probe first runs only as many folds as validate this many rows."""
LEAST_FINISHED_WEIGHT = 0.1
"""With this weight in the trial's blend, it then runs the others."""
SKILLED_MERIT, UNSKILLED_MERIT = 0.15, 0.02
"""Added to a kind's weight in the trial's blend, since its later models may do far better than its probe."""
LEAST_PLANNED_SHARE = 0.2
"""A kind that earns less of the time runs only on what the others leave."""
UNSKILLED_SPARE = 0.4
"""And one that learned nothing at all takes this much less of that."""


class Appraisal(NamedTuple):
    """How a probe did, on the rows that all of them have validated."""

    loss: float
    skilled: bool
    """It clearly beats the best constant answer."""
    weight: float
    """In a blend of the probes."""


@dataclass(frozen=True)
class Trial:
    offers: list[Offer]
    """Each with its probes, which its other recipes no longer hold."""
    fold_count: int
    trial_folds: int

    @property
    def probes(self) -> dict[str, Recipe]:
        return {probe.name: probe for offer in self.offers for probe in offer.probes}

    def briefly(self, probe: Recipe) -> Recipe:
        """On the trial's folds, with the time for those."""
        folds = probe.claim.folds or self.fold_count
        if folds <= self.trial_folds:
            return probe
        return probe.claiming(folds=self.trial_folds, weight=probe.claim.weight * self.trial_folds / folds)

    def outcome(self, recipes: list[Recipe], appraisals: dict[str, Appraisal]) -> list[Recipe]:
        """The probes that are worth their other folds; then the other `recipes`, each with the time that its kind has
        earned, and the readers fed."""
        done = {name: probe for name, probe in self.probes.items() if name in appraisals}
        sources = [probe for name, probe in done.items() if probe.nested and appraisals[name].skilled]
        # The table's probes differ only in the embeddings that they read.
        hosts = sorted(filter(is_reader, done.values()), key=lambda probe: appraisals[probe.name].loss)
        embeddings = hosts[0].embeddings if hosts and appraisals[hosts[0].name].skilled else _embeddings(self.offers)
        rivals = [offer for offer in self.offers if offer.recipes]
        found = [_credited([probe for probe in offer.probes if probe.name in done], appraisals) for offer in rivals]
        merits = [sum(each.weight for each in own) + _floor(own) for own in found]
        later = {recipe.name: recipe for recipe in recipes if recipe.name not in self.probes}
        for offer, merit, own in zip(rivals, merits, found, strict=True):
            share = merit / sum(merits)
            for recipe in (each for each in offer.recipes if each.name in later):
                if share >= LEAST_PLANNED_SHARE:
                    claimed = _within(later[recipe.name], offer.recipes, share, recipe.claim.weight)
                else:
                    doubt = 1 if any(each.skilled for each in own) else UNSKILLED_SPARE
                    claimed = later[recipe.name].claiming(spare=True, weight=doubt * recipe.claim.weight)
                later[recipe.name] = fed(claimed, self.offers, sources, embeddings) if is_reader(recipe) else claimed
        useful = {name for name in done if appraisals[name].weight >= LEAST_FINISHED_WEIGHT}
        useful |= {source.name for source in sources}
        return [recipe for recipe in recipes if recipe.name in useful] + list(later.values())


def mixed(offers: list[Offer], situation: Situation) -> tuple[list[Recipe], Trial]:
    """The probes, then all the other recipes with the time divided evenly until the trial says more."""
    embeddings, separated = _embeddings(offers), []
    for offer in offers:
        probes = offer.probes
        if first := next(filter(is_reader, offer.recipes), None):
            # A target may need two kinds of data together, and then neither shows anything alone.
            together = structs.replace(first, name=f"{first.name}-together", embeddings=embeddings)
            probes = [*probes, first, together] if probes and embeddings else probes or [together]
        probes = list({probe.name: probe.claiming(spare=False) for probe in probes}.values())
        rest = [recipe for recipe in offer.recipes if recipe.name not in {probe.name for probe in probes}]
        rest = [
            structs.replace(each, embeddings=embeddings) if family_of(each).weighs_embeddings else each for each in rest
        ]
        separated.append(structs.replace(offer, probes=probes, recipes=rest))
    even = 1 / max(sum(bool(offer.recipes) for offer in separated), 1)
    probes = [
        _within(probe, offer.probes + offer.recipes, PROBE_STRETCH * even) if offer.recipes else probe
        for offer in separated
        for probe in offer.probes
    ]
    in_turn = sorted(separated, key=lambda offer: not offer.finishes_early)
    rest = [_within(recipe, offer.recipes, even) for offer in in_turn for recipe in offer.recipes]
    folds = math.ceil(TRIAL_ROWS * situation.fold_count / situation.train_count)
    return probes + rest, Trial(separated, situation.fold_count, min(max(folds, situation.cpus), situation.fold_count))


def is_reader(recipe: Recipe) -> bool:
    return family_of(recipe).reads_other_kinds


def fed(reader: Recipe, offers: list[Offer], sources: list[Recipe], embeddings: tuple[str, ...]) -> Recipe:
    """`reader` with the predictions of `sources` and the vectors of `embeddings` as further columns."""
    names, settings = tuple(source.name for source in sources), reader.settings
    feeding = [offer for offer in offers if any(probe.name in names for probe in offer.probes)]
    if replaced := [family for offer in feeding for family in offer.replaces]:
        settings = settings | {"skip": (*settings.get("skip", USUALLY_SKIPPED), *replaced)}
    return structs.replace(reader, settings=settings, inputs=reader.inputs + names, embeddings=embeddings)


def _embeddings(offers: list[Offer]) -> tuple[str, ...]:
    return tuple(view for offer in offers for view in offer.embeddings)


def _credited(probes: list[Recipe], appraisals: dict[str, Appraisal]) -> list[Appraisal]:
    """A probe that reads other kinds' embeddings may owe them all its skill, unless it beats those kinds' own."""
    best = min(appraisals.values(), key=lambda each: each.loss, default=None)
    has_own_skill = any(appraisals[probe.name].skilled for probe in probes if not probe.embeddings)
    return [
        appraisals[each.name]
        for each in probes
        if has_own_skill or not each.embeddings or appraisals[each.name] is best
    ]


def _floor(appraisals: list[Appraisal]) -> float:
    return SKILLED_MERIT if any(each.skilled for each in appraisals) else UNSKILLED_MERIT


def _within(recipe: Recipe, kin: list[Recipe], share: float, weight: float | None = None) -> Recipe:
    """With its part of `share` of the time, which its `kin` divide by their weights."""
    total = sum(each.claim.weight for each in kin if not each.claim.spare)
    weight = recipe.claim.weight if weight is None else weight
    return recipe if recipe.claim.spare or not total else recipe.claiming(weight=TOTAL_WEIGHT * share * weight / total)
