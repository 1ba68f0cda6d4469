"""The plan for text: many quick models that err differently, for the stacker to combine."""

from typing import Any

import numpy as np
from msgspec import structs

from medalist.modalities.text.encoders import Prospect, prospect
from medalist.training.recipe import LARGE_ROWS, Claim, Offer, Recipe, Situation

CHARACTERS_A_SECOND = 80_000
"""With more text than this for each core-second, the n-gram models cannot all run every fold."""
NGRAM_BYTES_A_SECOND = 36_000
"""What a core gets through, with every n-gram model on every fold."""
MOST_WORDS_PAIRED, PAIRS_A_SECOND = 40, 100_000
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+"
MOST_COLUMNS_BESIDE = 4
"""With no more other columns than this, the text is taken to be what the task is about."""
LEADING_SHARE, FOLLOWING_SHARE = 0.85, 0.3
PAIR_WEIGHT, LEADING_WEIGHT, FOLLOWING_WEIGHT = 100.0, 35.0, 12.0
"""An encoder's part of the budget, and its claim, for a pair of texts, one that leads and one that does not."""
LEAST_ENCODER_SECONDS = 100
"""In core-seconds. With fewer, starting an encoder takes more than it gives."""
FEWEST_EPOCHS, EPOCHS_A_FOLD = 0.7, 1.5
MOST_THREADS = 8
MOST_PAIR_RATIO = 3

WEIGHTED: dict[str, Any] = {"ratio_power": 1.0, "rarity_power": 0.3}
PROBE = Recipe("linear-words", "linear", "words", {"longest": 2}, Claim(1.5), refit="beside", nested=True)


def offers(situation: Situation) -> list[Offer]:
    if not situation.schema.names("text"):
        return []
    plan = _ngram_recipes()
    if _affords_pairs(situation):
        plan.insert(2, _recipe("linear", "word-pairs", weight=3, ratio_power=0.5, rarity_power=0.3))
    if situation.named:
        plan.append(Recipe("bag", "bag", "content-words", claim=Claim(3), refit="never"))
    if situation.train_count > LARGE_ROWS and situation.text_bytes > CHARACTERS_A_SECOND * situation.core_seconds:
        plan = [recipe.claiming(folds=min(situation.cpus, situation.fold_count)) for recipe in plan]
    # Beside side tables the table is wide already.
    replaced = ("text",) if situation.schema.side_columns else ()
    offer = Offer(plan, [PROBE], replaces=replaced, finishes_early=True)
    return [_with_encoder(offer, found, situation) if (found := prospect(situation)) else offer]


def _ngram_recipes() -> list[Recipe]:
    """In order of what each adds for its cost. A model's errors matter more than its own score."""
    return [
        _recipe("naive-bayes", "words", weight=3),
        _recipe("linear", "words", "weighted", **WEIGHTED),
        _recipe("language-model", "words", "single", order=1),
        _recipe("language-model", "words", concentration=30.0, growth=0.3),
        _recipe("linear", "characters", "weighted", weight=3, **WEIGHTED),
        _recipe("language-model", "characters", growth=0.6),
        _recipe("linear", "characters", "short", weight=3, longest=3, cost=0.3, smoothing=1.0, **WEIGHTED),
        _recipe("ngram-network", "characters", "short", weight=2, longest=3),
        _recipe("linear", "words"),
        _recipe("linear", "skips", "weighted", spare=True, **WEIGHTED),
        _recipe("naive-bayes", "content-words", spare=True),
        _recipe("language-model", "characters", "short", spare=True, order=3, concentration=30.0),
        _recipe("naive-bayes", "stems", spare=True),
        _recipe("ngram-network", "stems", spare=True),
        _recipe("linear", "skeletons", "weighted", spare=True, **WEIGHTED),
        _recipe("linear", "characters", spare=True, cost=0.5),
        _recipe("naive-bayes", "skeletons", spare=True),
        _recipe("naive-bayes", "skips", spare=True),
    ]


def _affords_pairs(situation: Situation) -> bool:
    """Pairs of words grow with the square of a text's length, and say most where it is a list or a title."""
    rows = situation.train_count + situation.test_count
    sample, columns = situation.sample, situation.schema.names("text")
    assert sample is not None
    words = sum(int(sample[name].str.count_matches(WORD).sum()) for name in columns) / len(sample)
    return words <= MOST_WORDS_PAIRED and rows * words**2 / 2 <= PAIRS_A_SECOND * situation.core_seconds


def _recipe(
    family: str, view: str, variant: str = "", weight: float = 1, spare: bool = False, **settings: Any
) -> Recipe:
    # Rare n-grams decide much, so one model that has seen every row beats the mean of the folds' models.
    name = "-".join(filter(None, (family, view, variant)))
    return Recipe(name, family, view, settings, Claim(weight, spare), refit="only")


def _with_encoder(offer: Offer, encoder: Prospect, situation: Situation) -> Offer:
    """N-grams keep the time that they need, as they alone hear an author's style. An encoder gets what is left."""
    schema = situation.schema
    is_pair = _compares_texts(situation)
    others = [column for column in schema.columns if column.kind not in {"text", "id", "ignored"}]
    leads = len(others) <= MOST_COLUMNS_BESIDE and not (schema.special or schema.side_columns)
    counting = 0 if is_pair else situation.text_bytes / NGRAM_BYTES_A_SECOND / situation.core_seconds
    room = LEADING_SHARE - counting if leads else FOLLOWING_SHARE
    epochs = (room - encoder.reading / 2) / encoder.epoch
    has_time = situation.core_seconds >= LEAST_ENCODER_SECONDS
    tunes = has_time and epochs >= FEWEST_EPOCHS
    embeds = has_time and encoder.reading < (room / 6 if tunes else room / 2)
    offer, added = structs.replace(offer, encoders=dict.fromkeys(("embeddings", "tuned-encoder"), encoder.name)), []
    if embeds or (encoder.asked and not tunes) or situation.named:
        added += [
            Recipe("frozen-kernel", "frozen-kernel", "embeddings", claim=Claim(1.5), refit="only"),
            Recipe("frozen-encoder", "frozen-encoder", "embeddings", claim=Claim(1.5), refit="never"),
        ]
        share = float(np.clip(3 * encoder.reading, room / 6, 0.5))
        offer = structs.replace(offer, embeddings=("embeddings",), view_shares={"embeddings": share})
    if tunes or encoder.asked:
        weight = (PAIR_WEIGHT if is_pair else LEADING_WEIGHT) if leads else FOLLOWING_WEIGHT
        added.append(_tuned(situation, epochs).claiming(weight=weight, spare=not tunes))
    if not leads:
        # The trial then says how much time they get.
        return structs.replace(offer, recipes=[*offer.recipes, *added])
    if tunes:
        # N-grams cannot compare two texts. Of one, those that would have run on spare time now go first.
        offer = structs.replace(offer, recipes=[each.claiming(spare=is_pair) for each in offer.recipes])
    return structs.replace(offer, extras=added)


def _compares_texts(situation: Situation) -> bool:
    """Two texts of like length are there to be compared, where a title and a body both speak of one thing."""
    assert situation.sample is not None
    *others, longest = sorted(
        int(situation.sample[name].str.len_bytes().sum()) for name in situation.schema.names("text")
    )
    return bool(others) and longest < MOST_PAIR_RATIO * others[-1]


def _tuned(situation: Situation, epochs: float) -> Recipe:
    """Folds come only with the time to train each well. The second comes early, as a second thread adds less."""
    fewest = min(2 if epochs > 2 * FEWEST_EPOCHS else 1, situation.gpus or situation.cpus)
    folds = int(np.clip(epochs / EPOCHS_A_FOLD, fewest, situation.fold_count))
    at_once = min(folds, situation.gpus or situation.cpus)
    threads = min(max(situation.cpus // at_once, 1), MOST_THREADS)
    whole_turns = folds if folds == situation.fold_count else folds // at_once * at_once
    return Recipe("tuned-encoder", "tuned-encoder", "raw-text", {}, Claim(folds=whole_turns, threads=threads), "never")
