"""Made-up downloads of series."""

import numpy as np
import polars as pl

from medalist.api.inspection import understood
from medalist.engine.folder.own_code import OwnCode
from medalist.engine.session import Session
from medalist.features.view import Source
from medalist.modalities.series import view


def stamps(count, unit="D", every=1, first="2019-01-07"):
    return (np.datetime64(first, unit) + every * np.arange(count)).astype("datetime64[us]")


def long_rows(times, values, **columns):
    """`values` are (times, series). A column is given for each series, or like `values`."""
    columns = columns or {"shop": [f"shop {at}" for at in range(values.shape[1])]}
    cells = {name: np.broadcast_to(column, values.shape).ravel() for name, column in columns.items()}
    rows = pl.DataFrame({"date": np.repeat(times, values.shape[1]), **cells, "y": values.ravel()})
    return rows.with_columns(step=pl.col("date").rank("dense").cast(pl.Int64) - 1)


def download(rows, horizon, gap=0, targets=("y",)):
    """The last `horizon` times are test's, and `answers` holds their targets."""
    back = pl.col("step").max() - pl.col("step")
    rows = rows.with_row_index("id")
    train, test = rows.filter(back >= horizon + gap).drop("step"), rows.filter(back < horizon).drop("step")
    sample = test.select("id", *(pl.lit(train[name][0]).alias(name) for name in targets))
    return {"train": train, "test": test.drop(targets), "sample_submission": sample}, test.select(targets)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def weekly_sales(days=140, shops=6):
    """Each shop has its size, and all grow and follow the week. The noise is 1."""
    day = np.arange(days)[:, None]
    return np.arange(2, 2 + shops) * (20 + 0.05 * day) * (1 + 0.3 * (day % 7 > 4)) + noise(days, shops)


def session_of(tables, **options):
    with understood(tables, None, {"metric": "rmse"} | options) as read:
        return Session(None, read.options, *read.split(), OwnCode())


def built_view(session):
    rows, count = session.rows, session.competition.train_count
    return view.build(Source(session.schema, rows, count, len(rows.main), session.folds, {}, 0, 1))
