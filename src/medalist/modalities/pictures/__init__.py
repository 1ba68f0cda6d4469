"""Pixel columns and image files."""

from typing import Any

from medalist.features.view import ViewSpec
from medalist.files.kinds import ColumnKind
from medalist.modalities import table
from medalist.modalities.pictures.pretrained.choice import LADDER
from medalist.training.family import NETWORK, Family
from medalist.training.pretrained.heads import head_families
from medalist.training.recipe import Planner, Situation

MOST_SVM_ROWS = 100_000
"""The SVM learns from a sample of larger data, and then falls too far behind the networks to help them."""
SVM_ROWS_A_SECOND = 6000
"""With more rows for each second of the budget, describing them would take the networks' time."""


def _svm_is_quick(situation: Situation) -> bool:
    rows = situation.train_count + situation.test_count
    return situation.train_count <= MOST_SVM_ROWS and rows <= SVM_ROWS_A_SECOND * situation.seconds


def families(view: str) -> list[Family]:
    """For any view that is a `PictureView`."""

    def network(name: str, about: str, **traits: Any) -> Family:
        traits = NETWORK | traits
        return Family(name=name, views=(view,), module=f"{__name__}.models.{name}", about=about, **traits)

    return [
        network("cnn", "A residual convolutional network, sized to the time it has", trains_as_team=True, streams=True),
        network(
            "hog",
            "A least-squares SVM on histograms of oriented gradients",
            gpu=False,
            masks_blanks=False,
            affordable=_svm_is_quick,
        ),
        network("mlp", "The classic baseline: two hidden layers of 1,000 on raw pixels"),
        network("lenet", "The classic baseline: two 5x5 convolutions and 500 units, on 28 px"),
        Family(
            name="backbone",
            views=(view,),
            module=f"{__name__}.pretrained.backbone",
            about="A pretrained picture network, fine-tuned",
            trains_as_team=True,
            streams=True,
            encoder_setting="model",
            **NETWORK,
        ),
        Family(name="forest", views=(view,), module=f"{table.__name__}.models.forest", about="A random forest"),
    ]


OFFERS = (
    ColumnKind(
        "pixel",
        find=f"{__name__}.pixel_columns:find_pixels",
        pack=f"{__name__}.pixel_columns:pack_pixels",
        streams=True,
    ),
    ColumnKind("image", suffixes=(".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")),
    Planner(f"{__name__}.recipes:offers"),
    ViewSpec("images", f"{__name__}.images", shows_rows=True, names_files=True),
    ViewSpec("image-summary", f"{__name__}.summary:of_images", view_type="medalist.features.view:Embedding"),
    ViewSpec(
        "photos",
        f"{__name__}.pretrained.photos",
        f"{__name__}.pretrained.photo_view:Photos",
        shows_rows=True,
        names_files=True,
        encodes="pictures",
    ),
    *families("images"),
    *LADDER,
    *head_families("photos"),
    Family(
        name="second-look",
        views=("photos",),
        module=f"{__name__}.pretrained.second_look",
        about="A kernel on a pretrained encoder that looks closer at doubtful pictures",
        runtime="torch",
        gpu=True,
        joint=True,
        keeps_time=False,
    ),
)
