"""The plan for spans: a quick booster on the words, then a tuned encoder with the rest of the time."""

from medalist.modalities.spans import ENGLISH, MULTILINGUAL
from medalist.training.fields import MOST_THREADS, whole_machine_claim
from medalist.training.recipe import Claim, Offer, Recipe, Situation

CORE_SECONDS_A_CHARACTER, FEWEST_CORE_SECONDS = 3e-4, 40
"""What one fold of the encoder can use well."""
BOOSTER_WEIGHT = 0.12
LEAST_PLAIN_LETTERS = 0.99
"""Of an English text's characters, this share is ASCII."""


def offers(situation: Situation) -> list[Offer]:
    form = situation.schema.regions
    assert form and situation.sample is not None
    texts = situation.sample[form.column].fill_null("")
    characters = float(texts.str.len_chars().sum())
    is_english = texts.str.count_matches(r"[\p{L}&&[:^ascii:]]").sum() <= (1 - LEAST_PLAIN_LETTERS) * characters
    encoder = situation.pretrained.choose("text", (ENGLISH if is_english else MULTILINGUAL).name)
    booster = Recipe("span-booster", "span-booster", "span-tokens", claim=Claim(), refit="never")
    if encoder is None or "span-encoder" not in (situation.named or ["span-encoder"]):
        return [Offer([booster], [booster])]
    characters *= situation.train_count / len(texts)
    wanted = max(CORE_SECONDS_A_CHARACTER * characters, FEWEST_CORE_SECONDS)
    # Its small batches gain less from a second thread than the blend does from a second fold.
    claim = whole_machine_claim(situation, wanted, min(max(situation.cpus // 2, 1), MOST_THREADS))
    plan = [
        booster.claiming(weight=BOOSTER_WEIGHT, folds=claim.folds),
        Recipe("span-encoder", "span-encoder", "span-tokens", claim=claim, refit="never"),
    ]
    return [Offer(plan, plan, encoders={"span-encoder": encoder})]
