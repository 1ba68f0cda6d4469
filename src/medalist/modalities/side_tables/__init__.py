"""One-to-many tables: their summaries for the table, their names, and each row written as a sentence."""

from medalist.features.steps import Step
from medalist.features.view import ViewSpec
from medalist.modalities import text
from medalist.training.family import NETWORK, Family
from medalist.training.recipe import Planner

SENTENCE_ROWS_A_SECOND = 100
"""With more rows than this for each core-second, the sentence model learns too little."""

OFFERS = (
    Planner(f"{__name__}.recipes:offers"),
    ViewSpec("names", f"{__name__}.name_view"),
    ViewSpec("sentence", f"{__name__}.sentence.building:full"),
    ViewSpec("brief-sentence", f"{__name__}.sentence.building:brief"),
    Step("side-statistics", f"{__name__}.features.statistics"),
    Step("side-names", f"{__name__}.features.names"),
    Step("side-amounts", f"{__name__}.features.amounts"),
    Step("side-topics", f"{__name__}.features.topics", on_request=True),
    Step("side-peers", f"{__name__}.features.peers"),
    Step("side-vectors", f"{__name__}.features.vectors", on_request=True),
    Step("cross-tab", f"{__name__}.features.cross_tabs", on_request=True),
    Family(
        name="sentence",
        views=("sentence", "brief-sentence"),
        module=f"{__name__}.sentence.model",
        about="A bidirectional LSTM with attention, on each row written as a sentence",
        affordable=lambda situation: situation.train_count <= SENTENCE_ROWS_A_SECOND * situation.core_seconds,
        gpu_settings=lambda situation: {"batch_size": min(max(situation.train_count // 1000, 32), 256)},
        trains_as_team=True,
        attends=True,
        **NETWORK,
    ),
    Family(
        name="linear",
        views=("names",),
        module=f"{text.__name__}.models.linear",
        about="SVM or ridge regression on the names in side tables",
        joint=True,
    ),
)
