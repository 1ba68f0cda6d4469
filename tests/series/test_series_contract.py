"""What every forecaster must do. Each runs in a worker, as in a run."""

import time

import numpy as np
import polars as pl
import pytest
from msgspec import structs
from series.panels import download, long_rows, noise, session_of, stamps, weekly_sales

import medalist
from medalist.engine.execution.orders import BuildView, Train
from medalist.engine.execution.workers import LocalWorkers
from medalist.engine.folder.record import REFIT
from medalist.engine.folder.store import RunFolder
from medalist.modalities.series import OFFERS
from medalist.training.family import Family
from medalist.training.recipe import Recipe

ROWS = long_rows(stamps(500), weekly_sales(500))


@pytest.fixture(scope="module")
def workers():
    pool = LocalWorkers(1)
    yield pool
    pool.close()


@pytest.fixture(scope="module")
def folders(workers, tmp_path_factory):
    """A run, and one whose targets are changed after the origin of fold 1, those of its gap included."""
    tables, _ = download(ROWS, 14, gap=2)
    later = pl.Series(~session_of(tables).folds.trains[1])
    changed = tables["train"].with_columns(y=pl.when(later).then(-7 * pl.col("y").reverse()).otherwise("y"))
    folders = [RunFolder(tmp_path_factory.mktemp("series") / "run") for _ in range(2)]
    for folder, train in zip(folders, (tables["train"], changed), strict=True):
        with session_of(tables | {"train": train}).opened(folder, time.monotonic(), 1):
            workers.run_all([BuildView(Recipe("any", "last-value", "series"), "series", str(folder.path), 1)])
    return folders


@pytest.mark.parametrize(
    "family", [part for part in OFFERS if isinstance(part, Family)], ids=lambda family: family.name
)
def test_targets_after_the_origin_change_no_prediction(family, folders, workers):
    recipe = Recipe(family.name, family.name, "series", {"epochs": 2} if family.runtime == "torch" else {})
    first = Train(recipe, str(folders[0].path), 1, 20, 1000, True)
    again = structs.replace(first, folder=str(folders[1].path), replay_from=first.folder)
    workers.run_all([first, again, structs.replace(first, fold=REFIT)])
    original, changed = (folder.load_result(family.name, 1) for folder in folders)
    np.testing.assert_array_equal(original.valid, changed.valid)
    np.testing.assert_array_equal(original.test, changed.test)
    assert np.corrcoef(folders[0].load_result(family.name, REFIT).test[:, 0], ROWS["y"][-84:])[0, 1] > 0.9


def test_a_run_forecasts_two_targets_and_later_any_row(tmp_path):
    tables, answers = download(ROWS.with_columns(z=500 - pl.col("y")), 14, targets=("y", "z"))
    run = medalist.run(tables, metric="mae", out=tmp_path, models=["factors"], fixed_plan=True, time=15)
    submitted = pl.read_csv(run.submission)
    assert abs(submitted.select("y", "z").to_numpy() - answers.to_numpy()).mean() < 1.8
    np.testing.assert_allclose(run.predict(tables["test"][-2:]).select("y", "z"), submitted[-2:, 1:], rtol=1e-4)
    dates = pl.Series(stamps(601)[[600, 100, 0, 490, 490]]).scatter(4, None)
    odd = tables["test"][:5].with_columns(date=dates, shop=pl.Series(["shop 2"] * 3 + ["new", "shop 2"]))
    assert run.predict(odd)["y"].is_between(60, 300).all()


def test_classes_are_forecast(tmp_path):
    labels = np.array(["calm", "busy", "shut"])[(np.arange(100)[:, None] % 7 + np.arange(6)) % 3]
    tables, answers = download(long_rows(stamps(100), labels), 7)
    run = medalist.run(tables, metric="accuracy", out=tmp_path, models=["smoothing"], fixed_plan=True, time=15)
    assert pl.read_csv(run.submission)["y"].equals(answers["y"])


def test_predict_starts_from_the_newer_history_of_a_folder_and_the_report_draws_the_series(tmp_path):
    walks = long_rows(stamps(130), 100 + 3 * noise(130, 6).cumsum(0) + 50 * (np.arange(130)[:, None] > 110))
    for name, rows in (("old", walks.filter(pl.col("step") < 100)), ("new", walks)):
        tables, answers = download(rows, 3)
        (tmp_path / name).mkdir()
        for stem, table in tables.items():
            table.write_csv(tmp_path / name / f"{stem}.csv")
    options = {"models": ["last-value", "smoothing"], "fixed_plan": True, "time": 30}
    run = medalist.run(tmp_path / "old", metric="rmse", out=tmp_path / "run", **options)
    np.testing.assert_allclose(run.predict(tmp_path / "old")["y"], pl.read_csv(run.submission)["y"], rtol=1e-5)
    assert (run.predict(tmp_path / "new")["y"] - answers["y"]).abs().mean() < 8
    assert (run.predict(tmp_path / "new" / "test.csv")["y"] - answers["y"]).abs().mean() > 30
    assert ", last-value " in str(run)
    page = run.write_report().read_text("utf-8")
    assert all(title in page for title in ("Folds in time", "Error by date", "Error by step", "Forecast: shop shop"))
    assert "drawing failed" not in page
