"""Which pretrained encoder reads a column of pictures, and whether it earns its time."""

import math
from typing import NamedTuple

from medalist.competition.schema import Column
from medalist.training.pretrained.choice import Encoder
from medalist.training.pretrained.speed import encoding_power
from medalist.training.recipe import Situation

FAMILIES = {"frozen-encoder", "frozen-kernel", "second-look", "backbone"}
RESNET = Encoder("microsoft/resnet-18", "pictures", 47, "Apache-2.0")
LADDER = {
    Encoder("facebook/dinov2-large", "pictures", 1218, "Apache-2.0"): (1.5, 420),
    Encoder("facebook/dinov2-base", "pictures", 346, "Apache-2.0"): (0.43, 420),
    Encoder("facebook/dinov2-small", "pictures", 88, "Apache-2.0"): (0.11, 105),
    RESNET: (0.025, 0),
}
"""With the seconds that one core takes for a picture of `USUAL_SIDE`, and the side that the budget must cover for it to
be chosen. A large encoder also needs time to be tuned, and DINOv2 sees little in a very small picture."""
SECONDS_A_MEGABYTE = 0.00125
"""For an encoder that is not among those."""
LEAST_SECONDS = 25
"""In less, starting an encoder would take much of the run."""
USUAL_SIDE, LEAST_USEFUL_SIDE = 224, 84
MOST_SHARE = 0.7
"""Of the budget, what encoding may take."""
LARGEST_INK_SIDE = 48
"""Grey pictures up to this size are digits, characters or icons, on which a network from nothing does better."""
SAMPLED_FILES = 12


class Prospect(NamedTuple):
    name: str
    reading: float
    """The part of the budget that every picture would take, at the usual side."""

    def side_within(self, share: float) -> float:
        return USUAL_SIDE * math.sqrt(share / max(self.reading, 1e-9))

    @property
    def least_share(self) -> float:
        return self.reading * (LEAST_USEFUL_SIDE / USUAL_SIDE) ** 2

    @property
    def is_affordable(self) -> bool:
        return self.least_share <= MOST_SHARE


def is_asked_for(situation: Situation) -> bool:
    return situation.pretrained.insists_on("pictures") or not FAMILIES.isdisjoint(situation.named)


def prospect(situation: Situation, column: Column) -> Prospect | None:
    """None if there is to be no encoder."""
    pictures = (situation.train_count + situation.test_count) * len(situation.schema.special)
    named = next((each for each in situation.pretrained.named if each.reads == "pictures"), None)
    rungs = (
        {named: (LADDER[named][0] if named in LADDER else named.megabytes * SECONDS_A_MEGABYTE, 0)} if named else LADDER
    )
    for encoder, (seconds, least_side) in rungs.items():
        found = Prospect(encoder.name, pictures * seconds / max(encoding_power(situation), 1e-9))
        if found.side_within(MOST_SHARE) >= least_side and situation.pretrained.choose("pictures", encoder.name):
            has_time = situation.seconds >= LEAST_SECONDS and found.is_affordable
            return found if is_asked_for(situation) or (has_time and _holds_photographs(situation, column)) else None
    return None


def _holds_photographs(situation: Situation, column: Column) -> bool:
    shape: tuple[int, ...] | None = column.shape
    if column.kind == "image" and situation.sample is not None:
        from medalist.modalities.pictures.image_files import typical_shape

        shape = typical_shape(situation.sample[column.name].drop_nulls().head(SAMPLED_FILES).to_list(), {})
    return bool(shape and (shape[2] > 1 or max(shape) > LARGEST_INK_SIDE))
