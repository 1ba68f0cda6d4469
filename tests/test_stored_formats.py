"""A run folder of every format opens, and predicts as it did when it was made."""

import json
import pkgutil
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import cloudpickle
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from regions.made_up import pixel_dice

import medalist
from medalist.competition.new_rows import read_new_rows
from medalist.engine.folder.record import FORMAT, OLDEST_FORMAT
from medalist.engine.folder.store import RunFolder
from medalist.engine.predictor import StoredUnits
from medalist.features.view import ViewSpec
from medalist.registry import offered
from medalist.training.family import Family

FIXTURES = Path(__file__).with_name("fixtures")
DOWNLOADS = {name: name for name in ("mixed", "museum", "days", "series", "texts", "together", "photographs")}
DOWNLOADS |= {name: name for name in ("crowd", "sounds", "sensors", "spans", "masks")}
DOWNLOADS |= {"mlp": "photographs", "lenet": "photographs"}


@pytest.fixture(scope="module", params=range(OLDEST_FORMAT, FORMAT + 1))
def stored(request, tmp_path_factory):
    with tarfile.open(FIXTURES / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(home := tmp_path_factory.mktemp("stored"))
    return home


def skip_if_newer(run):
    if not run.exists():
        pytest.skip("the release that wrote this format could not make such a run")


@pytest.mark.parametrize("name", DOWNLOADS)
def test_stored_runs_open_report_and_predict_the_same(name, stored, monkeypatch):
    skip_if_newer(stored / name)
    # The text encoder is named by a relative path.
    monkeypatch.chdir(stored)
    run = medalist.load(stored / name / "run", trust=True)
    predicted = run.predict(stored / DOWNLOADS[name] / "download")
    submitted = pl.read_csv(run.submission, schema=predicted.schema)
    if name == "masks":
        # Another processor's rounding may move a pixel of an outline.
        assert pixel_dice(submitted["outline"], predicted["outline"]) > 0.97
    else:
        assert_frame_equal(predicted, submitted, abs_tol=5e-3)
    assert "drawing failed" not in run.write_report().read_text("utf-8")


@pytest.mark.parametrize("name", [name for name, download in DOWNLOADS.items() if name == download])
def test_every_stored_model_predicts_the_same_whether_or_not_the_blend_uses_it(name, stored, monkeypatch, tmp_path):
    skip_if_newer(stored / name)
    monkeypatch.chdir(stored)
    folder = RunFolder(stored / name / "run")
    reading, roster = folder.load_reading(), folder.load_record().roster
    units = {(member.name, member.contributions[-1].fold) for member in roster}
    rows, _ = read_new_rows(stored / name / "download", reading.schema, reading.layout, reading.sides, tmp_path)
    for unit, predictions in StoredUnits(folder, units, cpus=1).predict(rows, tmp_path / "views").items():
        # Networks compute in half precision where the processor has it.
        np.testing.assert_allclose(predictions, folder.load_result(*unit).test, atol=0.02, err_msg=str(unit))


def test_the_newest_fixture_holds_every_family_and_view(stored):
    folders = [RunFolder(path) for path in stored.glob("*/run")]
    recipes = [recipe for folder in folders for recipe in folder.load_recipes()]
    if folders[0].load_record().format == FORMAT:
        assert {recipe.family for recipe in recipes} == {family.name for family in offered(Family)}
        assert {view for recipe in recipes for view in recipe.views} == {spec.name for spec in offered(ViewSpec)}


def test_a_stored_run_resumes_with_its_work(stored, tmp_path):
    out = shutil.copytree(stored / "museum" / "run", tmp_path / "run")
    before = medalist.load(out).record
    options = {"metric": "f1", "folds": 2, "views": before.origin.options["views"], "fixed_plan": True, "quiet": True}
    after = medalist.run(stored / "museum" / "download", models="lightgbm,linear", out=out, **options).record
    assert after.format == FORMAT
    scores = [{model.name: model.cv for model in record.models} for record in (before, after)]
    assert scores[0]["lightgbm"] == scores[1]["lightgbm"]
    assert "linear" in scores[1]


def test_every_stored_type_resolves():
    """Annotations are evaluated late, so a field named after its type's module would fail only when it is loaded."""
    modules = [module.name for module in pkgutil.walk_packages(medalist.__path__, "medalist.")]
    code = f"""
import importlib, msgspec
def descendants(kind):
    return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]
for name in {[name for name in modules if not name.endswith("__main__")]}:
    importlib.import_module(name)
kinds = [kind for kind in descendants(msgspec.Struct) if kind.__module__.startswith("medalist")]
for kind in kinds:
    msgspec.json.Decoder(kind, dec_hook=print)
print(len(kinds))
"""
    # In a process of its own, which may hold torch and LightGBM together.
    assert int(subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, check=True).stdout) > 100


def test_functions_stored_by_another_python_are_refused_with_the_remedy(stored, tmp_path):
    out = shutil.copytree(stored / "days" / "run", tmp_path / "run")
    record = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps(record | {"origin": record["origin"] | {"python": "3.11"}}))
    (out / "own.pickle").write_bytes(cloudpickle.dumps((lambda rows: rows, None)))
    with pytest.raises(medalist.InputError, match="Repeat the call"):
        medalist.load(out, trust=True).predict(stored / "days" / "download")


def test_a_format_that_was_never_released_is_refused_with_its_remedy(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 1}')
    with pytest.raises(medalist.InputError, match="new folder"):
        medalist.load(tmp_path)
