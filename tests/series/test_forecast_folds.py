import numpy as np
import polars as pl
import pytest
from series.panels import download, long_rows, noise, session_of, stamps, weekly_sales

import medalist


def decided(tables, **options):
    return {each.subject: each.value for each in medalist.inspect(tables, metric="rmse", **options).decisions}


def shops(times, horizon=6, gap=0):
    return download(long_rows(times, noise(len(times), 4)), horizon, gap)[0]


def test_numbered_keys_are_found_beside_covariates_that_vary_more():
    random, at = np.random.default_rng(0), np.arange(60)
    columns = {"visits": random.integers(40, size=(50, 60)), "offer": random.integers(2, size=(50, 60))}
    rows = long_rows(stamps(50), noise(50, 60), **columns, store=at // 10, item=at % 10, region=at // 30)
    found = decided(download(rows, 7)[0])
    assert set(found["series"].split(", ")) == {"store", "item"}
    assert found["known ahead"] == "visits, offer, region"


@pytest.mark.parametrize("fault", ["late", "missing", "repeated", "doubled", "new"])
def test_untidy_series_are_still_series(fault):
    rows, step, shop = long_rows(stamps(80), noise(80, 30), shop=np.arange(30)), pl.col("step"), pl.col("shop")
    rows = {
        "late": rows.filter(step >= 2 * shop),
        "missing": rows.filter(noise(len(rows)) < 0.3),
        "repeated": pl.concat([rows, rows[::9].with_columns(y=pl.col("y") + 1)]),
        "doubled": pl.concat([rows, rows.with_columns(y=pl.col("y") + 1)]),
        "new": rows.filter((shop < 20) | (step >= 73)),
    }[fault]
    found = decided(download(rows, 7)[0])
    assert (found["series"], found["frequency"], found["horizon"]) == ("shop", "1d", "7 steps")


def test_many_short_series():
    found = decided(download(long_rows(stamps(6, every=7), noise(6, 9000), customer=np.arange(9000)), 1)[0])
    assert (found["series"], found["frequency"], found["horizon"]) == ("customer", "1w", "1 step")


@pytest.mark.parametrize(
    ("times", "frequency"),
    [
        (stamps(60, "m", 15), "15m"),
        (stamps(60, "h"), "1h"),
        (stamps(60, every=28), "4w"),
        (stamps(60, "M"), "1mo"),
        (stamps(60, "M") - np.timedelta64(1, "D"), "1mo"),
        (stamps(60, "M", 3), "1q"),
        (stamps(60, "Y"), "1y"),
        (100 + 5 * np.arange(60), "5"),
    ],
)
def test_the_step(times, frequency):
    found = decided(shops(times, gap=2))
    assert (found["frequency"], found["horizon"], found["gap"]) == (frequency, "6 steps", "2 steps")


def test_a_weekend_without_trade_is_no_gap():
    days = stamps(84)[np.arange(84) % 7 < 5]
    found = decided(shops(days, horizon=5))
    assert (found["frequency"], found["horizon"], found["gap"]) == ("1d", "7 steps", "0 steps")


@pytest.mark.parametrize("unit", ["D", "s"])
def test_transactions_are_no_series(unit):
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(100 * 86_400, size=4000)).astype("datetime64[s]")
    times = seconds.astype(f"datetime64[{unit}]").astype("datetime64[us]")
    columns = {"customer": random.integers(900, size=(4000, 1)), "till": random.integers(3, size=(4000, 1))}
    tables = download(long_rows(times, noise(4000, 1), **columns), 10 if unit == "D" else 400)[0]
    folds = session_of(tables).folds
    assert (folds.kind, folds.forecast) == ("time", None)
    with pytest.raises(medalist.InputError, match="--horizon: the rows are not series"):
        session_of(tables, horizon=3)


def test_each_fold_forecasts_the_horizon_after_the_gap_and_at_the_time_of_year_of_test():
    tables = shops(stamps(1200), horizon=30, gap=5)
    folds, days = session_of(tables).folds, tables["train"]["date"].to_numpy().astype("datetime64[D]").astype(int)
    starts = []
    for fold, trains in enumerate(folds.trains):
        validated = np.unique(days[folds.fold == fold])
        assert (validated - days[trains].max()).tolist() == list(range(6, 36))
        starts.append(days.max() + 6 - validated[0])
    assert starts == [35, 65, 95, 364, 728]


def test_a_fold_keeps_a_little_over_a_year_where_that_costs_little_of_the_horizon():
    folds = session_of(shops(stamps(130, every=7), horizon=39)).folds
    assert (folds.trains.sum(1).tolist(), (folds.fold == 0).sum()) == ([4 * 57], 4 * 34)


def test_options_override_each_guess():
    rows = long_rows(stamps(120), noise(120, 4), shop=list("aabb"), till=list("xyxy"))
    found = decided(download(rows, 7)[0], series="shop", frequency="1w", horizon=2, gap=1, folds=2)
    assert [found[name] for name in ("series", "frequency", "horizon", "gap")] == ["shop", "1w", "2 steps", "1 step"]
    assert found["validation"] == "2 time folds by date"


def test_a_horizon_makes_a_forecast_of_a_file_with_no_test():
    assert decided({"train": shops(stamps(60))["train"]}, target="y", horizon=4)["series"] == "shop"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequency": "often"}, "--frequency: cannot read"),
        ({"series": "shpo"}, "--series: there is no 'shpo'"),
        ({"gap": 0, "validation": "kfold"}, "--gap asks for time"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(medalist.InputError, match=message):
        decided(shops(stamps(60)), **options)


def test_stamps_that_jitter_keep_their_step():
    jitter = np.random.default_rng(0).integers(7200, size=140).astype("timedelta64[s]")
    assert decided(download(long_rows(stamps(140) + jitter, weekly_sales()), 14)[0])["frequency"] == "1d"
