"""Series in odd layouts become ordinary rows, and go back to the sample's shape."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from competition.downloads import read

import medalist
from medalist.competition.history import read_history
from medalist.competition.new_rows import read_new_rows
from medalist.competition.submission.check import check_submission
from medalist.competition.submission.sheet import submission_bytes, submission_frame
from medalist.errors import InputError
from medalist.metrics.task import Answers

SHOPS = ["big_north", "south", "east_x_1"]
FIRST = date(2021, 1, 1)


def day(step, form="%Y-%m-%d"):
    return (FIRST + timedelta(step)).strftime(form)


def level(shop, step):
    return 1000.5 * (1 + SHOPS.index(shop)) + step


def wide(name, steps, blank=False):
    cells = {name(step): [0.0 if blank else level(shop, step) for shop in SHOPS] for step in steps}
    return pl.DataFrame({"shop": SHOPS} | cells)


def long(steps):
    rows = [(shop, day(step), level(shop, step)) for shop in SHOPS for step in steps]
    return pl.DataFrame(rows, ["shop", "visit_date", "y"], orient="row")


def joined(steps, spell):
    return pl.DataFrame({"id": [spell(shop, step) for step in steps for shop in SHOPS], "y": 0})


def truth(rows):
    """What each typed row's answer is, by its series and its time."""
    time = next(rows[name] for name in ("date", "visit_date", "day", "step") if name in rows)
    steps = (time - datetime(2021, 1, 1)).dt.total_days() if time.dtype == pl.Datetime else time - 1
    return np.array([level(shop, step) for shop, step in zip(rows["shop"], steps, strict=True)])


def submitted(competition, rows, sheet):
    values = sheet.pool(truth(rows)[:, None])
    return submission_frame(competition.layout, sheet, competition.task, Answers(values, values))


def own_submission(tmp_path, competition):
    """The true answers, as a file that `check` accepts."""
    assert np.array_equal(competition.targets[:, 0], truth(competition.rows.main[: competition.train_count]))
    frame = submitted(competition, competition.rows.main[competition.train_count :], competition.sheet)
    (path := tmp_path / "submission.csv").write_bytes(submission_bytes(competition.layout, frame))
    assert check_submission(path, competition) == []
    return frame


def newer(tmp_path, competition, files):
    """The submission and the history for a later download."""
    (folder := tmp_path / "newer").mkdir()
    for name, frame in files.items():
        frame.write_csv(folder / name)
    schema, sides = competition.schema, competition.stored_sides
    rows, sheet = read_new_rows(folder, schema, competition.layout, sides, tmp_path)
    history = read_history(folder, schema, competition.task, sides, tmp_path)
    if history:
        assert history.rows.main.schema == competition.rows.main.schema
        assert np.array_equal(history.targets[:, 0], truth(history.rows.main))
    return submitted(competition, rows.main, sheet), history


def counter(step):
    return f"d_{step + 1}"


@pytest.mark.parametrize(
    "name, ahead",
    [
        (day, False),
        (day, True),
        (lambda step: day(step, "%d/%m/%Y"), False),
        (lambda step: day(step, "%m/%d/%y"), False),
        (lambda step: day(step, "sales_%Y%m%d"), False),
        (counter, False),
        (counter, True),
        (lambda step: f"V{step + 1}", True),
    ],
)
def test_a_column_for_each_day(tmp_path, name, ahead):
    def files(end):
        asked = (lambda step: f"F{step - end + 1}") if ahead else name
        train = wide(name, range(end)).with_columns(
            pl.Series(name(0), [None, 2001.0, 3001.5]), size=pl.Series([*"aba"])
        )
        answers = wide(asked, range(end, end + 4)).reverse()
        return {"train.csv": train, "sample_submission.csv": answers.with_columns(pl.exclude("shop") * 0)}, answers

    competition = read(tmp_path, files(31)[0], metric="mae")
    assert competition.train_count == 3 * 31 - 1
    assert competition.rows.main["size"][-12:].to_list() == [*"aaaabbbbaaaa"]
    assert own_submission(tmp_path, competition).equals(files(31)[1])
    frame, history = newer(tmp_path, competition, files(40)[0])
    assert frame.equals(files(40)[1])
    assert len(history.targets) == 3 * 40 - 1


def test_months_count_on_by_the_calendar(tmp_path):
    train = wide(lambda step: date(2020, step + 1, 1).strftime("%b-%y"), range(12))
    files = {"train.csv": train, "sample_submission.csv": wide(lambda step: f"F{step + 1}", range(3), blank=True)}
    dates = read(tmp_path, files, metric="mae").rows.main["date"]
    assert dates[-3:].to_list() == [datetime(2021, month, 1) for month in (1, 2, 3)]


def test_a_calendar_dates_counters_of_a_file_not_called_train(tmp_path):
    calendar = pl.DataFrame([(day(at), counter(at), at % 7) for at in range(60)], ["date", "d", "event"], orient="row")
    sample = wide(lambda step: f"F{step - 29}", range(30, 34))
    files = {"sales.csv": wide(counter, range(30)), "calendar.csv": calendar, "sample_submission.csv": sample}
    competition = read(tmp_path, files, metric="mae")
    assert own_submission(tmp_path, competition).equals(sample)
    assert competition.rows.main["event"][-4:].to_list() == [2, 3, 4, 5]


@pytest.mark.parametrize("layout", ["id", "columns", "test file"])
def test_a_wide_train_with_a_long_sample(tmp_path, layout):
    asked = long(range(30, 34))
    files = {"train.csv": wide(day, range(30)), "sample_submission.csv": asked.with_columns(y=0)}
    if layout == "id":
        files["sample_submission.csv"] = asked.select(shop=pl.format("{}_{}", "shop", "visit_date"), y=0)
    if layout == "test file":
        files["test.csv"] = asked.drop("y").with_row_index("id")
        files["sample_submission.csv"] = files["test.csv"].select("id", y=0)
    competition = read(tmp_path, files, metric="mae")
    assert own_submission(tmp_path, competition)["y"].equals(asked["y"])
    assert newer(tmp_path, competition, files)[0]["y"].equals(asked["y"])


def test_a_stored_run_of_a_wide_download_predicts_later_days(tmp_path):
    calendar = pl.DataFrame({"date": map(day, range(90)), "d": map(counter, range(90))})
    for name, end in {"first": 60, "later": 70}.items():
        (tmp_path / name).mkdir()
        calendar.write_csv(tmp_path / name / "calendar.csv")
        wide(counter, range(end)).with_columns(size=pl.Series([*"aba"])).write_csv(tmp_path / name / "train.csv")
        wide(counter, range(end, end + 5), blank=True).write_csv(tmp_path / name / "sample_submission.csv")
    done = medalist.run(tmp_path / "first", metric="mae", out=tmp_path / "out", models="linear", fixed_plan=True)
    assert medalist.check(done.submission, tmp_path / "first") == []
    later = medalist.load(tmp_path / "out").predict(tmp_path / "later", tmp_path / "later.csv")
    assert medalist.check(tmp_path / "later.csv", tmp_path / "later") == []
    assert later[counter(74)].to_list() == pytest.approx([level(shop, 74) for shop in SHOPS], rel=0.1)


def test_check_names_the_period_of_a_bad_cell(tmp_path):
    sample = wide(day, range(30, 34))
    competition = read(tmp_path, {"train.csv": wide(day, range(30)), "sample_submission.csv": sample}, metric="mae")
    sample.with_columns(pl.Series(day(31), [1, None, 1])).write_csv(path := tmp_path / "bad.csv")
    assert check_submission(path, competition)[0].startswith(f"Row 2: {day(31)}")
    sample.drop(day(33)).write_csv(path)
    assert "The columns are" in check_submission(path, competition)[0]


@pytest.mark.parametrize("one_file", [False, True])
def test_numbered_features_stay_features(tmp_path, one_file):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.random((80, 12)), [f"t{at + 1}" for at in range(12)]).with_row_index("id")
    rows = rows.with_columns(kind=pl.Series([f"Class_{at % 3 + 1}" if at < 60 else None for at in range(80)]))
    files = {"train.csv": rows} if one_file else {"train.csv": rows[:60], "test.csv": rows[60:].drop("kind")}
    files["sample_submission.csv"] = rows[60:].select("id", Class_1=0.2, Class_2=0.4, Class_3=0.4)
    competition = read(tmp_path, files)
    assert (competition.train_count, competition.target_names) == (60, ("kind",))


@pytest.mark.parametrize(
    "spell",
    [
        lambda shop, step: f"{shop}_{day(step)}",
        lambda shop, step: f"{day(step, '%Y%m%d')}-{shop}",
        lambda shop, step: f"{shop} X {day(step, '%Y_%m_%d')}",
        lambda shop, step: f"{shop}|{day(step, '%d%b%Y')}",
    ],
)
def test_ids_that_hold_the_series_and_the_date(tmp_path, spell):
    bookings = long(range(20, 60)).sample(200, with_replacement=True, seed=0)
    files = {
        "visits.csv": long(range(45)).with_columns(customers=pl.col("y") * 2),
        "bookings.csv": bookings.select("shop", booked_for="visit_date", seats=pl.int_range(200) % 5),
        "days.csv": pl.DataFrame({"calendar_date": map(day, range(90)), "holiday": np.arange(90) % 7}),
        "shops.csv": pl.DataFrame({"shop": SHOPS, "area": [3.5, 1.5, 2.5]}),
        "sample_submission.csv": joined(range(45, 50), spell),
    }
    competition = read(tmp_path, files, metric="mae")
    kinds = competition.column_kinds()
    assert (kinds["customers"], kinds["holiday"], kinds["area"]) == ("ignored", "number", "number")
    assert competition.rows.main["holiday"][-1] == 49 % 7
    assert own_submission(tmp_path, competition)["y"].to_list() == [level(s, at) for at in range(45, 50) for s in SHOPS]
    later = joined(range(70, 72), spell)
    frame, history = newer(tmp_path, competition, {"sample_submission.csv": later})
    assert frame["id"].equals(later["id"]) and frame["y"][-1] == level(SHOPS[-1], 71) and history is None


def test_several_keys_and_a_table_of_events_with_the_answers_name(tmp_path):
    rows = pl.DataFrame({"item": range(1, 9)}).join(pl.DataFrame({"store": [1, 2, 3]}), how="cross")
    rows = rows.join(pl.DataFrame({"date": map(day, range(24))}), how="cross").with_columns(y=pl.int_range(pl.len()))
    train, test = rows.filter(pl.col("date") < day(20)), rows.filter(pl.col("date") >= day(20))
    sample = test.select(id=pl.format("{}_{}_{}", "store", "date", "item"), y=0)
    files = {"daily.csv": train, "orders.csv": pl.concat([train, train]), "sample_submission.csv": sample}
    competition = read(tmp_path, files, metric="mae")
    made = competition.rows.main[competition.train_count :].select("item", "store").cast(pl.Int64)
    assert competition.train_count == len(train) and made.equals(test.select("item", "store"))
    new = pl.DataFrame({"store": [2], "item": [7], "date": [day(40)]})
    _, sheet = read_new_rows(new, competition.schema, competition.layout, {}, tmp_path)
    assert sheet.ids.item() == f"2_{day(40)}_7"
    with pytest.raises(InputError, match="is not made of"):
        read_new_rows(pl.DataFrame({"id": ["2"], "y": [0]}), competition.schema, competition.layout, {}, tmp_path)


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_sample_with_series_and_dates_in_columns(tmp_path, is_wide):
    def files(end):
        asked = wide(day, range(end, end + 3)) if is_wide else long(range(end, end + 3)).select(pl.nth(1, 0, 2))
        return {"history.csv": long(range(end)), "sample_submission.csv": asked}

    competition = read(tmp_path, files(30), metric="mae")
    assert own_submission(tmp_path, competition).equals(files(30)["sample_submission.csv"])
    frame, history = newer(tmp_path, competition, files(40))
    assert frame.equals(files(40)["sample_submission.csv"]) and len(history.targets) == 120


def test_covariates_in_the_sample_are_no_targets(tmp_path):
    rows = long(range(34)).select(pl.nth(0, 1), price=np.random.default_rng(0).random(102), y="y", z=pl.col("y") + 1)
    later = pl.col("visit_date") >= day(30)
    files = {"train.csv": rows.filter(~later), "sample_submission.csv": rows.filter(later).with_columns(y=0, z=0)}
    competition = read(tmp_path, files, metric="mae")
    assert (competition.target_names, competition.column_kinds()["price"]) == (("y", "z"), "number")


def test_bare_ids_are_not_taken_for_a_counter(tmp_path):
    train = pl.DataFrame({"id": range(50), "time": np.arange(50) * 3, "y": np.arange(50) / 2})
    with pytest.raises(InputError, match="no test table"):
        read(tmp_path, {"train.csv": train, "sample_submission.csv": pl.DataFrame({"id": range(50, 70), "y": 0})})


WHEN = pl.col("when").dt


@pytest.mark.parametrize(
    "every, parts",
    [
        ("1w", {"Year": WHEN.iso_year(), "week_of_year": WHEN.week()}),
        ("1w", {"year": WHEN.year(), "month": WHEN.month(), "week": WHEN.week()}),
        ("1mo", {"year": WHEN.year(), "month": WHEN.strftime("%B")}),
        ("1q", {"yr": WHEN.year(), "quarter": pl.format("Q{}", WHEN.quarter())}),
        ("7h", {"year": WHEN.year(), "month": WHEN.month(), "day": WHEN.day(), "hour": WHEN.hour()}),
        ("1h", {"date": WHEN.strftime("%d %b %Y"), "hour": WHEN.hour()}),
        ("1h", {"date": WHEN.date(), "delivery_hour": WHEN.hour()}),
        ("1w", {"week": WHEN.strftime("%G%V")}),
        ("1w", {"yearweek": WHEN.strftime("%G%V")}),
        ("1q", {"quarter": WHEN.year() * 10 + WHEN.quarter()}),
        ("1mo", {"YrSold": WHEN.year(), "MoSold": WHEN.month()}),
    ],
)
def test_time_in_separate_columns(tmp_path, every, parts):
    when = pl.datetime_range(
        datetime(2018, 1, 1), datetime(2060 if every[1] in "wmq" else 2019, 1, 1), every, eager=True
    )
    rows = when[:150].to_frame("when").select(**parts, y=np.arange(150) / 2)
    files = {"train.csv": rows[:120], "test.csv": rows[120:140].drop("y")}
    competition = read(tmp_path, files, metric="mae")
    assert competition.rows.main["datetime"].equals(when[:140])
    assert medalist.inspect(tmp_path / "download").validation.column == "datetime"
    later, _ = read_new_rows(rows[140:].drop("y"), competition.schema, competition.layout, {}, tmp_path)
    assert later.main["datetime"].equals(when[140:150])
    history = read_history(tmp_path / "download", competition.schema, competition.task, {}, tmp_path)
    assert history.rows.main["datetime"].equals(when[:120])


@pytest.mark.parametrize("has_date", [False, True])
def test_no_time_is_made_beside_a_date_or_for_a_shuffled_test(tmp_path, has_date):
    when = pl.date_range(date(2010, 1, 1), date(2019, 12, 1), "1mo", eager=True).to_frame("when")
    rows = when.with_columns(year=WHEN.year(), month=WHEN.month(), y=np.arange(120) / 2)
    rows = rows if has_date else rows.drop("when").sample(fraction=1, shuffle=True, seed=0)
    assert "datetime" not in read(tmp_path, {"train.csv": rows[:100], "test.csv": rows[100:].drop("y")}).rows.main


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("asked", [["Rome"], ["Paris", "Rome"], ["Oslo", "Bern", "Paris", "Rome", "Riga"]])
def test_ids_keep_their_series_when_some_are_new_or_retired(tmp_path, is_wide, asked):
    train = (wide(day, range(30)) if is_wide else long(range(30))).with_columns(
        pl.col("shop").replace(SHOPS, ["Paris", "Rome", "Riga"])
    )
    sample = pl.DataFrame({"id": [f"{city}_{day(step)}" for step in (30, 31) for city in asked], "y": 0})
    competition = read(tmp_path, {"train.csv": train, "sample_submission.csv": sample}, metric="mae")
    assert competition.rows.main["shop"][competition.train_count :].to_list() == asked * 2


@pytest.mark.parametrize("name", ["opening_hour", "peak_hour", "service_month"])
def test_a_covariate_named_after_a_unit_is_no_part_of_the_time(tmp_path, name):
    values = np.repeat([7, 8, 9], 40) if name == "opening_hour" else np.random.default_rng(0).integers(1, 13, 120)
    rows = long(range(40)).with_columns(pl.Series(name, values))
    later = rows["visit_date"] >= day(35)
    if name == "service_month":
        rows = rows.with_columns(model_year=np.tile(np.arange(1980, 2020), 3)).drop("visit_date")
    files = {"train.csv": rows.filter(~later), "test.csv": rows.filter(later).drop("y")}
    assert "datetime" not in read(tmp_path, files, metric="mae").rows.main


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%Y-%m-%d %H:%M:%S"])
def test_a_frame_of_datetimes_gets_ids_as_the_sample_spells_them(tmp_path, form):
    sample = joined(range(30, 33), lambda shop, step: f"{shop}_{day(step, form)}")
    competition = read(tmp_path, {"train.csv": long(range(30)), "sample_submission.csv": sample}, metric="mae")
    new = pl.DataFrame({"shop": ["south"], "visit_date": [datetime(2021, 2, 10)]})
    _, sheet = read_new_rows(new, competition.schema, competition.layout, {}, tmp_path)
    assert sheet.ids.item() == f"south_{day(40, form)}"


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize("train, test", [("train.csv", "future.csv"), ("history.csv", "upcoming.csv")])
def test_a_test_file_under_another_name_keeps_its_covariates(tmp_path, train, test, is_joined):
    def files(end):
        past, ahead = (
            long(steps).with_columns(price=pl.col("y") % 7 + 0.1) for steps in (range(end), range(end, end + 4))
        )
        ids = [pl.format("{}_{}", "shop", "visit_date").alias("id")] if is_joined else ["shop", "visit_date"]
        return {train: past, test: ahead.drop("y"), "sample_submission.csv": ahead.select(*ids, y=0)}

    competition = read(tmp_path, files(30), metric="mae")
    assert competition.column_kinds()["price"] == "number"
    assert own_submission(tmp_path, competition)["y"].equals(long(range(30, 34))["y"])
    assert newer(tmp_path, competition, files(40))[0]["y"].equals(long(range(40, 44))["y"])


@pytest.mark.parametrize("key", ["shop", "V1"])
def test_undated_rows_of_unequal_length_end_together(tmp_path, key):
    def files(end):
        rows = [[level(shop, at) for at in range(4 * late, end)] + [None] * 4 * late for late, shop in enumerate(SHOPS)]
        train = pl.DataFrame(rows, [f"V{at + 2}" for at in range(end)], orient="row")
        sample = wide(lambda step: f"F{step + 1}", range(3), blank=True)
        return {"train.csv": train.insert_column(0, pl.Series(key, SHOPS)), "sample_submission.csv": sample}

    competition = read(tmp_path, files(30), metric="mae")
    (folder := tmp_path / "newer").mkdir()
    for name, frame in files(40).items():
        frame.write_csv(folder / name)
    history = read_history(folder, competition.schema, competition.task, {}, tmp_path, most_rows=60)
    for rows, targets in ((competition.rows.main[:78], competition.targets), (history.rows.main, history.targets)):
        assert targets[:, 0].tolist() == [level(shop, step - 2) for shop, step in rows.select(key, "step").rows()]
    assert competition.rows.main["step"][78:].to_list() == [32, 33, 34] * 3


def test_ids_with_another_last_word_ask_for_the_next_horizon(tmp_path):
    def ending(frame, word):
        return frame.with_columns(pl.col("shop") + word)

    blank = wide(lambda step: f"F{step + 1}", range(4), blank=True)
    sample = pl.concat([ending(blank, "_public"), ending(blank, "_private")])
    train = wide(counter, range(30))
    competition = read(tmp_path, {"train.csv": ending(train, "_public"), "sample_submission.csv": sample}, metric="mae")
    rows = competition.rows.main[competition.train_count :]
    assert rows["shop"].str.ends_with("_public").all()
    frame = submitted(competition, rows.with_columns(pl.col("shop").str.strip_suffix("_public")), competition.sheet)
    assert frame["shop"].equals(sample["shop"])
    assert frame["F2"].to_list() == [level(shop, step) for step in (31, 35) for shop in SHOPS]
    later, sheet = read_new_rows(tmp_path / "download", competition.schema, competition.layout, {}, tmp_path)
    assert later.main.equals(rows) and sheet.ids.equals(competition.sheet.ids)
    found = medalist.inspect({"train": ending(train, "_private"), "sample_submission": sample}, metric="mae")
    assert any(each.guess and each.value.startswith("3 of those asked for are new") for each in found.decisions)
