"""Which pretrained encoder reads a column of pictures, and whether it earns its time."""

import math
from typing import NamedTuple

from medalist.competition.schema import Column
from medalist.training.pretrained.choice import Encoder
from medalist.training.pretrained.speed import encoding_power
from medalist.training.recipe import Situation

FAMILIES = {"frozen-encoder", "frozen-kernel", "second-look", "backbone"}
LADDER = {
    Encoder("facebook/dinov2-small", "pictures", 88, "Apache-2.0"): 0.11,
    Encoder("facebook/dinov2-base", "pictures", 346, "Apache-2.0"): 0.4,
    Encoder("facebook/dinov2-large", "pictures", 1218, "Apache-2.0"): 1.4,
}
"""With the seconds that one core takes for a picture of `USUAL_SIDE`."""
USUAL_SIDE, LEAST_USEFUL_SIDE = 224, 84
MOST_SHARE, AMPLE_SHARE = 0.7, 0.2
"""Of the budget: what encoding may take at the least useful side, and what a larger encoder may take at the usual."""
LARGEST_INK_SIDE = 48
"""Grey pictures up to this size are digits, characters or icons, on which a network from nothing does better."""
SAMPLED_FILES = 12


class Prospect(NamedTuple):
    name: str
    reading: float
    """The part of the budget that every picture would take, at the usual side."""

    def side_within(self, share: float) -> float:
        return USUAL_SIDE * math.sqrt(share / self.reading)


def is_asked_for(situation: Situation) -> bool:
    return situation.pretrained.insists_on("pictures") or not FAMILIES.isdisjoint(situation.named)


def prospect(situation: Situation, column: Column) -> Prospect | None:
    """None if there is to be no encoder."""
    pictures = (situation.train_count + situation.test_count) * len(situation.schema.special)
    for place, (encoder, seconds) in reversed(list(enumerate(LADDER.items()))):
        reading = pictures * seconds / max(encoding_power(situation), 1e-9)
        if (not place or reading <= AMPLE_SHARE) and (name := situation.pretrained.choose("pictures", encoder.name)):
            found = Prospect(name, reading)
            is_worthwhile = found.side_within(MOST_SHARE) >= LEAST_USEFUL_SIDE and _holds_photographs(situation, column)
            return found if is_worthwhile or is_asked_for(situation) else None
    return None


def _holds_photographs(situation: Situation, column: Column) -> bool:
    shape: tuple[int, ...] | None = column.shape
    if column.kind == "image" and situation.sample is not None:
        from medalist.modalities.pictures.image_files import typical_shape

        shape = typical_shape(situation.sample[column.name].drop_nulls().head(SAMPLED_FILES).to_list(), {})
    return bool(shape and (shape[2] > 1 or max(shape) > LARGEST_INK_SIDE))
