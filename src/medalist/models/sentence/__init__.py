"""Models that read a row together with its side tables."""

from medalist.models.family import Family

FAMILIES = (
    Family(
        name="sentence",
        views=("sentence", "brief-sentence"),
        module=f"{__name__}.model",
        runtime="torch",
        joint=True,
        needs=("numba", "torch"),
        about="A bidirectional LSTM with attention, on each row written as a sentence",
    ),
    Family(
        name="linear",
        views=("names",),
        module="medalist.models.text.linear",
        runtime="trees",
        joint=True,
        needs=("numba",),
        about="SVM or ridge regression on the names in side tables",
    ),
)
