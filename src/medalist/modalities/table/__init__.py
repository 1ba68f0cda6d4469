"""Numbers, categories and dates, and the models that read the table in which all kinds of data meet."""

from typing import Any

from medalist.features.steps import Step
from medalist.features.table import TABLE, VALUE
from medalist.features.view import ViewSpec
from medalist.modalities.table.ranges import RANGES
from medalist.training.family import NETWORK, Family
from medalist.training.recipe import Planner, Situation

MOST_KERNEL_ROWS, MOST_JOINT_KERNEL_ROWS = 50_000, 20_000
FEATURES_A_COLUMN, FEATURES_A_SIDE_COLUMN = 3, 10


def _family(name: str, about: str, copies: int = 7, **traits: Any) -> Family:
    """A unit holds `copies` of its rows of the table."""

    def memory(situation: Situation, view: str) -> float:
        schema = situation.schema
        sides = sum(map(len, schema.side_columns.values()))
        features = FEATURES_A_COLUMN * len(schema.columns) + FEATURES_A_SIDE_COLUMN * sides
        return 4 * situation.train_count * features * copies

    traits.setdefault("prunable", True)
    return Family(
        name=name,
        views=(TABLE,),
        module=f"{__name__}.models.{name}",
        about=about,
        memory=memory,
        ranges=RANGES.get(name, {}),
        **traits,
    )


def _step(name: str, module: str, *makes: str, on_request: bool = False) -> Step:
    return Step(name, f"{__name__}.features.{module}", makes, on_request)


OFFERS = (
    Planner(f"{__name__}.recipes:offers"),
    ViewSpec(TABLE, f"{__name__}.view", view_type="medalist.features.table:FeatureTable"),
    ViewSpec("neighbours", f"{__name__}.neighbours", view_type="medalist.features.table:Neighbours"),
    _step("columns", "columns", "plain", "date", "cycle", "part", "level"),
    _step("cross", "crosses"),
    _step("colour", "colours"),
    _step("measure", "measures"),
    _step("span", "spans"),
    _step("rank", "ranks"),
    _step("ratio", "ratios", on_request=True),
    _step("period", "periods", on_request=True),
    _step("neighbourhood", "neighbourhoods", on_request=True),
    _step("imputed", "imputed"),
    _step("groups", "groups", "count", "cross", "aggregate"),
    _step("value", "values", "count", VALUE),
    _step("total", "totals"),
    _step("lag", "lags"),
    _family("lightgbm", "Leaf-wise boosted trees", copies=4, reads_other_kinds=True),
    _family("catboost", "Symmetric boosted trees", copies=5, reads_other_kinds=True),
    _family("linear", "Ridge or logistic regression"),
    _family(
        "kernel",
        "Kernel ridge regression",
        reads_other_kinds=True,
        affordable=lambda situation: situation.train_count <= MOST_KERNEL_ROWS,
    ),
    Family(
        name="joint-kernel",
        views=(TABLE,),
        module=f"{__name__}.models.joint_kernel",
        about="Kernel ridge regression on categories, numbers and encoded texts and pictures together",
        joint=True,
        weighs_embeddings=True,
        affordable=lambda situation: situation.train_count <= MOST_JOINT_KERNEL_ROWS,
    ),
    _family("discriminant", "A centre for each of many classes", reads_other_kinds=True),
    _family("forest", "A random forest"),
    _family("own", "Your own scikit-learn estimators", prunable=False),
    _family("network", "A tabular neural network", reads_other_kinds=True, **NETWORK),
)
