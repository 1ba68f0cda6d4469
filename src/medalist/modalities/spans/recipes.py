"""The plan for spans: a quick booster on the words, then a tuned encoder with the rest of the time."""

from medalist.modalities.text.encoders import ENGLISH, MULTILINGUAL
from medalist.modalities.text.views.style import is_english
from medalist.training.fields import MOST_THREADS, whole_machine_claim
from medalist.training.recipe import Claim, Offer, Recipe, Situation

CORE_SECONDS_A_CHARACTER, FEWEST_CORE_SECONDS = 3e-4, 40
"""What one fold of the encoder can use well."""
BOOSTER_WEIGHT = 0.18


def offers(situation: Situation) -> list[Offer]:
    form = situation.schema.regions
    assert form and situation.sample is not None
    smallest, *_ = ENGLISH if is_english(situation.sample, [form.column]) else MULTILINGUAL
    encoder = situation.pretrained.choose("text", smallest.encoder.name)
    booster = Recipe("span-booster", "span-booster", "span-tokens", claim=Claim(), refit="never")
    if encoder is None or "span-encoder" not in (situation.named or ["span-encoder"]):
        return [Offer([booster], [booster])]
    lengths = situation.sample[form.column].str.len_chars()
    characters = float(lengths.sum()) / len(lengths) * situation.train_count
    wanted = max(CORE_SECONDS_A_CHARACTER * characters, FEWEST_CORE_SECONDS)
    # Its small batches gain less from a second thread than the blend does from a second fold.
    claim = whole_machine_claim(situation, wanted, min(max(situation.cpus // 2, 1), MOST_THREADS))
    plan = [
        booster.claiming(weight=BOOSTER_WEIGHT, folds=claim.folds),
        Recipe("span-encoder", "span-encoder", "span-tokens", claim=claim, refit="never"),
    ]
    return [Offer(plan, plan, encoders={"span-encoder": encoder})]
