"""The statistical models, which need no worker of their own."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from msgspec import structs
from series.panels import built_view, download, long_rows, noise, session_of, stamps, weekly_sales

from medalist.engine.execution.jobs import job_for
from medalist.engine.folder.record import REFIT
from medalist.modalities.series.rows import Observed
from medalist.modalities.series.view import transform
from medalist.training.clock import Clock
from medalist.training.family import family_of
from medalist.training.fitting import fit_model, predict_models
from medalist.training.recipe import Recipe


def fitted(name, tables, metric="rmse", **settings):
    """The view, and a function from a view to the forecast of the test rows."""
    session = session_of(tables, metric=metric)
    view, family, problem = built_view(session).view, family_of(Recipe(name, name, "series")), session.problem
    job = job_for(problem, Recipe(name, name, "series"), REFIT, view, None, Clock(5))
    models = fit_model(family, replace(job, score=None), family.load().Settings(**settings)).weights
    test = len(problem.targets) + np.arange(problem.test_count)
    return view, lambda view: problem.space.original(predict_models(family, models, view, test)[:, 0], 0)


def error(name, rows, horizon, **settings):
    tables, answers = download(rows, horizon)
    view, forecast = fitted(name, tables, **settings)
    return abs(forecast(view) - answers["y"].to_numpy()).mean()


@pytest.mark.parametrize("metric", ["rmse", "rmsle", "smape", "mae"])
def test_the_floors_repeat_the_past_exactly(metric):
    values = weekly_sales().round() ** 3 * (np.arange(140) % 7 > 0)[:, None]
    tables, _ = download(long_rows(stamps(140), values), 10)
    for name, days in (("last-value", [129] * 10), ("seasonal-naive", 123 + np.arange(10) % 7)):
        view, forecast = fitted(name, tables, metric)
        np.testing.assert_allclose(forecast(view), values[days].ravel(), rtol=1e-4, atol=2)


@pytest.mark.parametrize("metric", ["rmse", "smape"])
def test_factors_carry_growth_and_the_week(metric):
    assert error("factors", long_rows(stamps(140), weekly_sales()), 28, metric=metric, multiplicative=True) < 1.1


@pytest.mark.parametrize("name", ["smoothing", "factors"])
@pytest.mark.parametrize(
    ("times", "period"), [(stamps(120, "M"), 12), (stamps(400, "h"), 24), (np.arange(150), 11)], ids=["mo", "h", "n"]
)
def test_a_trend_and_a_season_below_zero(name, times, period):
    step = np.arange(len(times))[:, None]
    values = np.arange(-4, 4) * (5 + 0.1 * step) + 8 * np.sin(2 * np.pi * step / period) + noise(len(times), 8)
    assert error(name, long_rows(times, values), 12) < 1.05


def test_a_random_walk_is_forecast_from_its_last_value():
    rows = long_rows(stamps(200), noise(200, 100).cumsum(0))
    assert error("factors", rows, 3) < 1.05 * error("last-value", rows, 3)


def test_last_year_is_denoised_across_series():
    year = np.random.default_rng(1).uniform(50, 150, (12, 1))
    rows = long_rows(stamps(36, "M"), np.tile(year, (3, 1)) + 15 * noise(36, 80))
    assert error("last-year", rows, 12) < 0.9 * error("seasonal-naive", rows, 12)


def test_a_new_series_borrows_from_its_keys():
    store, item = np.arange(12) // 4, np.arange(12) % 4
    rows = long_rows(stamps(60), 10.0 * (1 + store) * (1 + item) + 0.1 * noise(60, 12), store=store, item=item)
    tables, _ = download(rows.filter((pl.col("y") < 110) | (pl.col("step") >= 55)), 5)
    view, forecast = fitted("factors", tables, multiplicative=True)
    assert forecast(view)[-1] == pytest.approx(120, rel=0.1)


def test_series_that_end_at_different_times_are_each_forecast_from_their_own():
    rows = long_rows(stamps(140), weekly_sales())
    rows = rows.with_columns(pl.col("date") + pl.duration(weeks=30 * pl.col("shop").str.tail(1).cast(int)))
    assert error("smoothing", rows, 14, multiplicative=True) < 1.2


@pytest.mark.parametrize("metric", ["rmse", "rmsle"])
def test_newer_history_moves_the_origin(metric):
    view, forecast = fitted("last-value", download(long_rows(stamps(140), weekly_sales()), 3)[0], metric)
    newer = Observed(view.series[-18:-12], view.steps[-18:-12], np.arange(500.0, 506)[:, None])
    np.testing.assert_allclose(forecast(structs.replace(view, newer=newer))[6:], [*range(500, 506)] * 2, rtol=1e-4)


def test_holidays_follow_the_country():
    rows = long_rows(stamps(400), noise(400, 2), country=["France", "Finland"])
    view = built_view(session_of(download(rows, 7)[0])).view
    on_the_day = (view.covariates["country (days to a holiday)"] == 0).reshape(400, 2)
    days = stamps(400).astype("datetime64[D]").astype(str).tolist()
    assert on_the_day[[days.index("2019-07-14"), days.index("2019-12-06")]].tolist() == [[True, False], [False, True]]


def test_a_holiday_counts_on_dates_past_the_runs_own_test():
    holiday = np.random.default_rng(0).random(230)[:, None] < 0.1
    rows = long_rows(stamps(230), 100 + 200 * holiday + noise(230, 3), shop=list("abc"), holiday=holiday.astype(int))
    tables, _ = download(rows.filter(pl.col("step") < 200), 30)
    later, answers = download(rows, 30)
    state = built_view(session_of(tables)).state
    _, forecast = fitted("factors", tables, multiplicative=True)
    moved = session_of(tables | {"test": later["test"], "sample_submission": later["sample_submission"]})
    assert answers["y"].max() > 290
    np.testing.assert_allclose(forecast(transform(state, moved.rows)), answers["y"], rtol=0.25)
