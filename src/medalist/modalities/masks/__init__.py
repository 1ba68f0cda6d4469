"""Masks: the answer is some of a picture's pixels, once or for each class."""

from medalist.features.view import ViewSpec
from medalist.metrics.regions import AnswerKind
from medalist.training.family import NETWORK, Family
from medalist.training.recipe import Planner

OFFERS = (
    AnswerKind(
        "mask",
        ("dice", "iou-precision", "jaccard"),
        "mask-pictures",
        f"{__name__}.cells",
        arrange=f"{__name__}.layouts:arrange",
    ),
    Planner(f"{__name__}.recipes:offers", regions="mask"),
    ViewSpec("mask-pictures", f"{__name__}.view"),
    Family(
        name="unet",
        views=("mask-pictures",),
        module=f"{__name__}.unet",
        about="A U-Net that draws masks, on a pretrained ResNet where one may be used",
        regions=True,
        **NETWORK,
    ),
)
