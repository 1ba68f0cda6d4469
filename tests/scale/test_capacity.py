"""Plans that fit the memory and the time, and predictions handled in chunks."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from medalist import storage
from medalist.competition.schema import Column, Schema
from medalist.competition.submission.sheet import Sheet
from medalist.metrics.scores import best_columns
from medalist.metrics.task import Head, Task
from medalist.planning.capacity import memory_limit, within_capacity
from medalist.planning.plan import make_plan
from medalist.training.recipe import Situation


def planned(rows, memory):
    schema = Schema("train", tuple(Column(f"x{at}", "number", "") for at in range(50)))
    situation = Situation(schema, Task((Head("y"),), "rmse"), rows, 1000, 5, seconds=180, cpus=2)
    plan, left_out = within_capacity(make_plan(situation, {}, []).recipes, situation, memory)
    return {recipe.name: recipe.claim for recipe in plan}, [decision.value for decision in left_out]


@pytest.mark.parametrize(
    "limits",
    [
        {"jobs/one/memory.max": "max", "jobs/memory.max": "300000000"},
        {"memory.max": "300000000"},
        {"memory/jobs/one/memory.limit_in_bytes": "300000000", "memory/memory.limit_in_bytes": str(2**62)},
    ],
)
def test_the_containers_limit_counts(tmp_path, limits):
    contents = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (contents | {"proc/self/cgroup": "0::/jobs/one\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert memory_limit(tmp_path) == 300_000_000


@pytest.mark.parametrize(("rows", "classes", "alone"), [(200_000, 340, True), (9000, 340, False), (200_000, 2, False)])
def test_many_drawings_of_many_classes_have_the_time_to_themselves(rows, classes, alone):
    schema = Schema("train", (Column("country", "category", ""), Column("drawing", "strokes", "")))
    task = Task((Head("word", tuple(map(str, range(classes)))),), "accuracy")
    plan = make_plan(Situation(schema, task, rows, 1000, 10, seconds=180, cpus=2), {}, [])
    assert ({recipe.view for recipe in plan.recipes} == {"strokes"}) == alone
    assert ([each.value for each in plan.lead.decisions] if plan.lead else []) == ["country"] * alone


def test_a_model_that_cannot_fit_is_left_out_and_one_that_barely_fits_runs_alone():
    plan, left_out = planned(600_000, 2.5e9)
    assert left_out == ["network"]
    assert plan["lightgbm"].threads == 2
    plan, left_out = planned(600_000, 16e9)
    assert (left_out, plan["lightgbm"].threads, plan["network"].folds) == ([], 1, 2)


def test_the_lightest_model_is_tried_whatever_the_limit():
    assert "lightgbm" in planned(600_000, 1e8)[0]


def test_a_large_table_gets_fewer_models():
    assert len(planned(600_000, 16e9)[0]) < len(planned(5000, 16e9)[0]) / 2


def test_parts_of_a_sheet_pool_as_the_whole_does(monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_CELLS", 6)
    sheet = Sheet(pl.DataFrame({"id": list("abcde")}), np.array([0, 0, 1, 2, 2, 2, 3, 4]), np.arange(8)[::-1])
    predictions = np.random.default_rng(0).random((8, 3))
    parts = [sheet.part(rows) for rows in storage.row_chunks(len(sheet), 3)]
    assert len(parts) == 3
    assert np.vstack([part.pool(predictions) for part in parts]) == pytest.approx(sheet.pool(predictions))
    assert pl.concat([part.ids for part in parts]).equals(sheet.ids)


def test_many_predictions_lie_in_a_file(monkeypatch):
    monkeypatch.setattr(storage, "SPILLED_BYTES", 100)
    predictions = storage.spilled_array(20, 3)
    predictions[5] = 1
    assert isinstance(predictions.base, np.memmap)
    assert predictions.sum() == 3


def test_the_best_columns_are_those_that_a_stable_sort_gives():
    scores = np.random.default_rng(0).integers(4, size=(50, 6))
    assert np.array_equal(best_columns(scores, 3), np.argsort(-scores, axis=1, kind="stable")[:, :3])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_limit_on_addresses_counts():
    code = "from medalist.planning.capacity import memory_limit; print(memory_limit())"
    limited = ["sh", "-c", 'ulimit -v 3000000; exec "$0" -c "$1"', sys.executable, code]
    assert int(subprocess.run(limited, stdout=subprocess.PIPE, check=True).stdout) < 3.1e9
