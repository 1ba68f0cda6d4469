"""The settings of the table's models that are worth trying on spare time."""

from medalist.training.family import Ranges

FEATURES: Ranges = {
    "skip": (("cycle",), ("cross", "aggregate"), ("cross", "cycle", "level"), ("cross", "cycle", "level", "aggregate")),
    "smoothing": (1.5, 5.0, 20.0),
}
BOOSTING = FEATURES | {
    "learning_rate": (0.015, 0.025, 0.04),
    "feature_fraction": (0.1, 0.2, 0.35, 0.7),
    "formulas": (0, 10, 40),
    "follow_metric": (True, False),
}
RANGES: dict[str, Ranges] = {
    "lightgbm": BOOSTING
    | {
        "leaves": (4, 8, 15, 31, 63, 127),
        "leaf_rows": (2, 5, 12, 30, 60),
        "row_fraction": (0.5, 0.8, 1.0),
        "l2": (0.0, 1.0, 10.0),
        "bins": (31, 127, 511),
        "extra_trees": (True, False),
    },
    # CatBoost holds a histogram for each leaf of each column, so depth and bins multiply its memory.
    "catboost": BOOSTING | {"depth": (2, 3, 4, 5, 6, 7), "l2": (0.5, 3.0, 15.0), "bins": (24, 64, 128)},
    "kernel": FEATURES
    | {"shape": ("laplace", "matern", "manhattan"), "width": (0.7, 1.5, 3.0, 8.0), "passes": (2, 3, 5)},
    "network": FEATURES
    | {
        "width": (64, 128, 256),
        "depth": (1, 2, 3, 4),
        "members": (4, 8),
        "ramps": (0, 4, 12, 24),
        "frequencies": (0, 0, 4, 8),
        "frequency_scale": (0.2, 0.5, 1.5),
        "dropout": (0.0, 0.1, 0.2, 0.35),
        "epochs": (150,),
        "learning_rate": (0.002, 0.004, 0.008),
        "weight_decay": (0.02, 0.1, 0.4),
    },
}
