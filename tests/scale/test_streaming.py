"""Networks that train on the rows of train that are not held."""

import time
import zipfile
from contextlib import contextmanager
from itertools import islice

import numpy as np
import polars as pl
import pytest

import medalist
from medalist import storage
from medalist.api.inspection import understood
from medalist.competition.roles import sources
from medalist.competition.share import choice, streamable
from medalist.engine.cluster import transfer
from medalist.engine.execution.jobs import job_for
from medalist.engine.execution.orders import Train
from medalist.engine.execution.units import carry_out
from medalist.engine.folder import summary
from medalist.engine.folder.own_code import OwnCode
from medalist.engine.folder.record import REFIT
from medalist.engine.folder.store import RunFolder, replace_value
from medalist.engine.session import Session
from medalist.files.kinds import ColumnKind
from medalist.registry import offered
from medalist.training.clock import Clock
from medalist.training.coverage import Coverage, Tally
from medalist.training.draws import draws
from medalist.training.recipe import Recipe
from medalist.training.stream import Stream

ROWS, WORDS = 3000, ("down", "flat", "slant")
SMALL_NETWORK = {"epochs": 1, "width": 8, "steps": 16, "mirror": False, "test_views": 1}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(sources, "SMALL_COST", 30_000)
    monkeypatch.setattr(choice, "FEWEST_ROWS", 500)
    monkeypatch.setattr(choice, "_SURVEYED_ROWS", 500)
    monkeypatch.setattr(streamable, "BLOCK_COST", 50_000)


def drawings(numbers=None, **columns):
    """Sorted by class. A line that shows the class, and a dot that tells each drawing from every other."""
    numbers = np.arange(ROWS) if numbers is None else numbers
    kinds = numbers * len(WORDS) // ROWS
    lines = ("[[0, 0], [0, 255]]", "[[0, 255], [0, 0]]", "[[0, 255], [0, 255]]")
    cells = [f"[{lines[kind]}, [[{at % 60}], [{at // 60}]]]" for at, kind in zip(numbers, kinds, strict=True)]
    return pl.DataFrame({"id": np.arange(len(cells)), "drawing": cells, "word": np.array(WORDS)[kinds]} | columns)


def write(folder, files):
    for name, frame in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        getattr(frame, f"write_{path.suffix[1:].replace('jsonl', 'ndjson')}")(path)
    return folder


def with_test(train, **files):
    test = train[::50].drop("word").with_columns(pl.col("id") + 10 * ROWS, pl.col("drawing").str.replace("255", "254"))
    return {"train.csv": train, "test.csv": test} | files


@contextmanager
def session_of(download, **flags):
    with understood(download, None, flags, allowance=0) as read:
        yield Session(download, read.options, *read.split(), OwnCode())


def one_pass(session, fold=0, column="drawing", steps=1000, saved=None):
    """The cell, target and weight of each row that a pass over the stream trains on; and the coverage."""
    rest, problem = session.competition.rest, session.problem

    def read(rows):
        return rows[column], rows[column].is_null().to_numpy()

    stream = Stream(rest, column, read, problem.task, problem.space)
    if saved and saved.exists():
        stream.tally.restore(storage.load(saved, Tally))
    job = job_for(problem, Recipe("", "", ""), fold, session.rows.main[column], None, Clock(1))
    job, seen = job.__replace__(stream=stream), []
    for draw in islice(draws(job, 32, 1, None, np.inf), steps):
        if draw.note:
            draw.note()
        seen.append({"cell": draw.view[draw.rows], "y": draw.targets[draw.rows, 0], "weight": draw.weight[draw.rows]})
        seen[-1]["held"] = draw.view is job.view
        if draw.steps_left <= 1:
            break
    if saved:
        replace_value(saved, stream.tally)
    return pl.concat(map(pl.DataFrame, seen), how="vertical_relaxed"), stream.tally.coverage


def validated(session):
    return session.rows.main[np.flatnonzero(session.folds.fold == 0)]


@pytest.mark.parametrize("layout", ["csv", "jsonl", "parquet", "class files", "shards"])
def test_a_pass_is_every_row_but_the_validated_ones_in_mixed_order(tmp_path, layout):
    train = drawings()
    files = {
        "class files": {f"train/{word}.csv": rows.drop("word") for (word,), rows in train.group_by("word")},
        "shards": {"train/part0.csv": train[:700], "train/part1.csv": train[700:].select("word", "id", "drawing")},
    }.get(layout, {f"train.{layout}": train})
    with session_of(write(tmp_path, files | {"test.csv": with_test(train)["test.csv"]})) as session:
        (seen, coverage), (_, whole) = one_pass(session), one_pass(session, REFIT)
    assert session.competition.train_count < ROWS / 4 and session.competition.rest.block_count > 2
    expected = train.filter(~pl.col("drawing").is_in(validated(session)["drawing"].implode()))
    assert {(cell, WORDS[int(y)]) for cell, y in seen["cell", "y"].rows()} == set(expected["drawing", "word"].rows())
    assert coverage == Coverage(ROWS, len(expected), passed=True)
    assert whole == Coverage(ROWS, ROWS, passed=True)
    assert seen.filter(~pl.col("held"))["y"][:32].n_unique() == len(WORDS)


def test_a_stream_goes_on_from_its_stored_tally(tmp_path):
    with session_of(write(tmp_path / "download", with_test(drawings()))) as session:
        parts = [one_pass(session, REFIT, steps=steps, saved=tmp_path / "tally") for steps in (50, 1000)]
        whole, coverage = one_pass(session, REFIT)
    assert parts[0][1].rows == parts[0][0]["cell"].n_unique() < ROWS and parts[1][1] == coverage
    assert pl.concat([seen for seen, _ in parts]).filter(~pl.col("held")).equals(whole.filter(~pl.col("held")))


def test_copies_and_groups_of_validated_rows_are_withheld(tmp_path):
    numbers, users = np.tile(np.arange(0, ROWS, 2), 2), np.random.default_rng(0).integers(100, size=ROWS)
    train = drawings(numbers, user=[f"u{user}" for user in users])
    with session_of(write(tmp_path, with_test(train)), group="user") as session:
        streamed = one_pass(session)[0].filter(~pl.col("held"))
    kin = [pl.col(name).is_in(validated(session)[name].implode()) for name in ("user", "drawing")]
    assert set(streamed["cell"]) == set(train.filter(~pl.any_horizontal(kin))["drawing"])
    assert set(streamed["cell"]) != set(train.filter(~kin[1])["drawing"])


def test_test_rows_in_trains_file_are_withheld(tmp_path):
    is_test = pl.col("id") % 10 == 0
    rows = drawings().with_columns(word=pl.when(is_test).then(pl.lit("flat")).otherwise("word"), is_test=is_test)
    with session_of(write(tmp_path, {"data.csv": rows}), target="word") as session:
        assert set(one_pass(session, REFIT)[0]["cell"]) == set(rows.filter(~is_test)["drawing"])


def test_streamed_rows_keep_their_weights_and_lose_unknown_labels(tmp_path):
    train = drawings(w=np.arange(ROWS) % 2 * 2 + 1.0)
    with session_of(download := write(tmp_path, with_test(train)), weight="w") as session:
        unheld = train.filter(~pl.col("drawing").is_in(session.rows.main["drawing"].implode()), word="flat")["id"]
        words = train["word"].scatter(unheld[:3], ["FLAT", "flag", None])
        write(download, {"train.csv": train.with_columns(words)})
        seen, coverage = one_pass(session, REFIT)
    assert (coverage.rows, coverage.unusable) == (ROWS - 2, 2)
    seen = seen.join(train, left_on="cell", right_on="drawing")
    assert seen["weight"].to_numpy() == pytest.approx(seen["w"].to_numpy() / 2, rel=0.1)
    assert (np.array(WORDS)[seen["y"].cast(int)] == seen["word"].to_numpy()).all()


def test_pixel_columns_are_streamed(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(ROWS, 64))
    rows = pl.DataFrame(pixels, [f"pixel{at}" for at in range(64)]).with_columns(label=np.arange(ROWS) % 3)
    with session_of(write(tmp_path, {"train.csv": rows, "test.csv": rows[:50].drop("label") // 2})) as session:
        seen, coverage = one_pass(session, column="pixels")
    held_out = {tuple(row) for row in validated(session)["pixels"]}
    assert {tuple(row) for row in seen["cell"].to_list()} == set(map(tuple, pixels.tolist())) - held_out
    assert coverage.rows == ROWS - len(held_out)


@pytest.mark.parametrize("damage", ["a bad line", "no file"])
def test_what_cannot_be_read_is_passed_over_and_told(tmp_path, damage):
    with session_of(download := write(tmp_path, with_test(drawings()))) as session:
        path = download / "train.csv"
        path.write_text(path.read_text().replace("\n2000,", "\n2,0,,")) if damage == "a bad line" else path.unlink()
        seen, coverage = one_pass(session, REFIT)
    if damage == "a bad line":
        assert "line 2002" in coverage.fault and coverage.rows == seen["cell"].n_unique() == ROWS - 1
    else:
        assert "cannot be read" in coverage.fault and seen["held"].all()
    assert not coverage.passed


@pytest.mark.parametrize("case", ["time", "--share", "labels"])
def test_a_decision_says_why_the_rest_is_not_used(tmp_path, case):
    train = drawings(day=np.datetime64("2020-01-01") + np.arange(ROWS) % 300)
    files, flags = with_test(train), {"time": {"time_column": "day"}, "--share": {"share": 0.2}}.get(case, {})
    if case == "labels":
        files |= {"train.csv": train.drop("word"), "labels.csv": train["id", "word"]}
    with session_of(write(tmp_path, files), **flags) as session:
        [decision] = [each for each in session.competition.decisions if each.subject == "rest of train"]
    assert session.competition.rest is None and decision.value == "not used" and case in decision.reason


def test_a_run_on_an_archive_holds_little_trains_on_all_and_replays(tmp_path, monkeypatch):
    kinds = [each.__replace__(most_held=30_000) if each.streams else each for each in offered(ColumnKind)]
    monkeypatch.setattr(streamable, "offered", lambda _: kinds)
    train = drawings()
    with zipfile.ZipFile(download := tmp_path / "download.zip", "w") as archive:
        archive.writestr("test.csv", with_test(train)["test.csv"].write_csv())
        for (word,), rows in train.group_by("word"):
            archive.writestr(f"train/{word}.csv", rows.write_csv())
    options = {"models": "sequence", "settings": {"sequence": SMALL_NETWORK}, "fixed_plan": True, "cpus": 1}
    run = medalist.run(download, time=600, out=tmp_path / "run", metric="accuracy", report=False, quiet=True, **options)
    assert run.record.cv_rows < ROWS / 20 and run.cv > 0.9
    assert f"trained on: {ROWS - run.record.cv_rows:,} of {ROWS:,} rows (by sequence; " in str(run)
    folders = [RunFolder(each.path) for each in (run, medalist.replay(run.path, out=tmp_path / "again"))]
    np.testing.assert_array_equal(*(folder.load_result("sequence", 0).test for folder in folders))

    # A node gets only these, and what was unpacked is gone.
    order, node = Train(folders[0].load_recipes()[0], str(run.path), 1, 5, 100, False), RunFolder(tmp_path / "node")
    for path in transfer.inputs(order):
        transfer.unpack(transfer.pack(path), node.path / path.relative_to(run.path))
    carry_out(order.__replace__(folder=str(node.path)), time.perf_counter())
    model = run.record.models[0].__replace__(coverage=node.load_result("sequence", 1).coverage)
    assert "sequence trained on the share alone" in summary.rows_trained(run.record.__replace__(models=[model]))[0]
