"""Models that read the table view."""

from medalist.models.family import Family

FAMILIES = (
    Family("lightgbm", ("table",), f"{__name__}.lightgbm", "trees", False, ("lightgbm",), "leaf-wise boosted trees"),
    Family("catboost", ("table",), f"{__name__}.catboost", "trees", False, ("catboost",), "symmetric boosted trees"),
    Family("linear", ("table",), f"{__name__}.linear", "trees", False, ("sklearn",), "ridge or logistic regression"),
    Family("kernel", ("table",), f"{__name__}.kernel", "trees", False, ("numba",), "kernel ridge regression"),
    Family(
        "forest", ("table", "images", "strokes"), f"{__name__}.forest", "trees", False, ("sklearn",), "a random forest"
    ),
    Family(
        "discriminant", ("table",), f"{__name__}.discriminant", "trees", False, (), "a centre for each of many classes"
    ),
    Family("own", ("table",), f"{__name__}.own", "trees", False, ("sklearn",), "your own scikit-learn estimators"),
    Family("network", ("table",), f"{__name__}.network", "torch", True, ("torch",), "a tabular neural network"),
)
