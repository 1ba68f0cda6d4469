"""Drawings as lists of pen strokes. The picture models read them too, as maps of ink."""

from medalist.features.view import ViewSpec
from medalist.files.kinds import ColumnKind, Convention
from medalist.modalities import pictures
from medalist.training.family import NETWORK, Family
from medalist.training.recipe import Planner

MOST_HELD = 120e6
"""About 230,000 simplified drawings, which leave 20,000 to validate on."""

OFFERS = (
    ColumnKind("strokes", find=f"{__name__}.columns:find_strokes", streams=True, most_held=MOST_HELD),
    # As Quick, Draw! has it.
    Convention(lighter_versions={"raw": "simplified"}, target_names=("word",)),
    Planner(f"{__name__}.recipes:offers"),
    ViewSpec("strokes", f"{__name__}.view", shows_rows=True),
    ViewSpec("stroke-summary", f"{__name__}.summary:of_strokes", view_type="medalist.features.view:Embedding"),
    *pictures.families("strokes"),
    Family(
        name="sequence",
        views=("strokes",),
        module=f"{__name__}.sequence",
        about="1-D convolutions along the path of the pen",
        trains_as_team=True,
        streams=True,
        **NETWORK,
    ),
)
