"""The plan for masks: one U-Net, on as many folds as the time can train well."""

from medalist.modalities.pictures.pretrained.choice import RESNET
from medalist.training.fields import whole_machine_claim
from medalist.training.recipe import Offer, Recipe, Situation

CORE_SECONDS_A_ROW, FEWEST_CORE_SECONDS = 0.5, 100
"""What one fold can use well."""


def offers(situation: Situation) -> list[Offer]:
    claim = whole_machine_claim(situation, max(CORE_SECONDS_A_ROW * situation.train_count, FEWEST_CORE_SECONDS))
    plan = [Recipe("unet", "unet", "mask-pictures", claim=claim, refit="never")]
    encoder = situation.pretrained.choose("pictures", RESNET.name)
    return [Offer(plan, plan, encoders={"unet": encoder} if encoder else {})]
