import gzip
import io
import zipfile
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from competition.downloads import halves, plain_rows, read, read_frames

from medalist.competition.options import Options, load_options
from medalist.competition.reading import read_competition
from medalist.competition.submission.sheet import submission_bytes
from medalist.errors import InputError
from medalist.files import limits

TRAIN = "id,price,day,town,y\n1,1234.5,2024-01-13,Köln,NA\n2,0.25,2024-02-01,Zürich,None\n3,,2024-03-02,Köln,NA\n"
TEST = "id,price,day,town\n4,7.5,2024-01-02,Köln\n"


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "train",
    [
        TRAIN,
        TRAIN.replace(",", ";").replace(".", ","),
        TRAIN.replace(",", "\t").encode("utf-16"),
        TRAIN.encode("cp1252"),
        TRAIN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        "Sales report,,,,\n\n" + TRAIN + ",,,,\n",
        TRAIN.replace("1234.5", '"$1,234.50"').replace(",,", ",N/A,"),
        TRAIN.replace("2024-01-13", "13/01/2024").replace("2024-02-01", "1/2/24").replace("2024-03-02", "2 Mar 2024"),
        "Sale,,,Place,\n" + TRAIN.replace("y\n", "y\n,$,,,\n") + "Total,1234.75,,,\n",
        TRAIN.replace("ö", "o\u0308").replace("0.25", "０．２５"),
        TRAIN.replace("price,day", " Price , DAY"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, train):
    competition = read(tmp_path, {"train.csv": train, "test.csv": TEST})
    assert competition.rows.main.rows() == [
        ("1", 1234.5, datetime(2024, 1, 13), "Köln"),
        ("2", 0.25, datetime(2024, 2, 1), "Zürich"),
        ("3", None, datetime(2024, 3, 2), "Köln"),
        ("4", 7.5, datetime(2024, 1, 2), "Köln"),
    ]
    assert competition.task.heads[0].classes == ("None", "NA")


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [("cp949", ["서울특별시 강남구", "경기도 수원시"]), ("cp932", ["埼玉県の川越市です", "東京都のアパート"])],
)
def test_east_asian_encodings(tmp_path, encoding, towns):
    train = plain_rows(40, town=towns * 20).write_csv().encode(encoding)
    assert read(tmp_path, {"train.csv": train}, target=("y",)).rows.main["town"][:2].to_list() == towns


def test_offsets_are_moved_to_the_commonest_one():
    times = ["2024-01-01T09:00:00+09:00", "2024-01-02 10:00+09:00", "2024-01-01T00:30:00Z", "2024-01-05"]
    assert read_frames({"train": plain_rows(4, at=times, y=[0, 1, 0, 1])}).rows.main["at"].to_list() == [
        datetime(2024, 1, 1, 9),
        datetime(2024, 1, 2, 10),
        datetime(2024, 1, 1, 9, 30),
        datetime(2024, 1, 5),
    ]


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ("day,y\n01/02/2024,0\n03/04/2024,1\n", "day_first"),
        ("size;y\n1,234;a\n5,678;b\n", "decimal_comma"),
        ("x,y\n1,a\n2,b,c\n3,a\n", "line 3: 3 cells"),
        ('x,y\n1,a\n2,"b\n3,a\n', "line 3"),
        ("x,z,y\n1,2,a\n2,3,b\n3,4", "line 4: the file stops"),
        ("", "empty"),
        ("x,y\n", "no rows"),
    ],
)
def test_doubt_and_damage_are_named(tmp_path, train, message):
    with pytest.raises(InputError, match=f"train.csv.*{message}"):
        read(tmp_path, {"train.csv": train})


def test_an_option_settles_the_order_of_day_and_month(tmp_path):
    competition = read(tmp_path, {"train.csv": "day,y\n01/02/2024,0\n03/04/2024,1\n"}, day_first=True)
    assert competition.rows.main["day"][0] == datetime(2024, 2, 1)


def test_odd_headers_and_cells(tmp_path):
    competition = read(tmp_path, {"train.csv": 'a,a,*,x[0],y\n1,1e300,5" nail,2,0\n2,inf,bolt,3,1\n'})
    assert competition.rows.main.columns == ["a", "a_2", "*_", "x[0]"]
    assert competition.rows.main.rows() == [(1, 1e300, '5" nail', 2), (2, None, "bolt", 3)]


@pytest.mark.parametrize("form", ["parquet", "jsonl", "xlsx", "csv.gz", "zip", "pandas"])
def test_every_format_gives_the_same_rows(tmp_path, form):
    frames = halves(plain_rows(code=[f"{row % 7:03}" for row in range(120)]))
    files = {}
    for name, frame in frames.items():
        buffer, text = io.BytesIO(), frame.write_csv().encode()
        if write := {"parquet": frame.write_parquet, "jsonl": frame.write_ndjson, "xlsx": frame.write_excel}.get(form):
            write(buffer)
        packed = {"csv.gz": gzip.compress(text), "zip": zipped({f"{name}.csv": text})}
        files[f"inner/{name}.{form}"] = packed.get(form, buffer.getvalue())
    if form == "pandas":
        competition = read_frames(
            {name: pd.DataFrame(frame.to_dict(as_series=False)) for name, frame in frames.items()}
        )
    else:
        competition = read(tmp_path, files)
    assert competition.rows.main.equals(read_frames(frames).rows.main)
    assert competition.rows.main["code"][1] == "001"


def test_an_archive_stays_in_its_folder_and_within_its_limit(tmp_path, monkeypatch):
    archive = tmp_path / "contest.zip"
    archive.write_bytes(zipped({"../train.csv": TRAIN}))
    with pytest.raises(InputError, match="outside the archive"):
        read_competition(archive, Options(), tmp_path / "scratch")
    monkeypatch.setattr(limits, "ARCHIVE_ALLOWANCE", 0)
    archive.write_bytes(zipped({"train.csv": "0" * 5_000_000}))
    with pytest.raises(InputError, match="past the limit"):
        read_competition(archive, Options(), tmp_path / "scratch")


def test_labels_in_their_own_file_are_joined_by_key(tmp_path):
    rows = plain_rows()
    files = {
        "training_set_features.csv": rows[:90].drop("y"),
        "training_set_labels.csv": rows[:90].select("id", "y").reverse(),
        "test_set_features.csv": rows[90:].drop("y"),
    }
    assert read(tmp_path, files).targets[:, 0].tolist() == rows["y"][:90].to_list()


def test_class_files_and_the_simplified_pair(tmp_path):
    drawings = pl.DataFrame({"key_id": [1, 2, 3], "drawing": [f"[[[1, {end}], [3, 4]]]" for end in range(3)]})
    files = {f"train_{form}/{word}.csv": drawings for word in ("hot dog", "cat") for form in ("raw", "simplified")}
    files |= {"test_raw.csv": drawings, "test_simplified.csv": drawings}
    competition = read(tmp_path, files, rows_per_class=2)
    assert competition.task.heads[0].classes == ("cat", "hot dog")
    assert (competition.train_count, competition.column_kinds()["drawing"]) == (4, "strokes")
    assert not any("raw" in str(path.relative_to(tmp_path)) for path in competition.inputs)
    with pytest.raises(InputError, match=r"owl\.csv: the columns differ"):
        read(tmp_path, {"train_simplified/owl.csv": drawings.with_columns(extra=1)})


def test_flags_overlay_the_file_and_misspelt_keys_are_refused(tmp_path):
    (tmp_path / "medalist.toml").write_text('target = "y"\nseed = 3\nlinks = [{table = "shops", columns = "shop"}]')
    options = load_options(tmp_path, None, {"seed": 0, "metric": None, "folds": "4"})
    assert (options.target, options.seed, options.folds, options.links[0].columns) == (("y",), 0, 4, ("shop",))
    (tmp_path / "medalist.toml").write_text('tagret = "y"')
    with pytest.raises(InputError, match=r"tagret.*target"):
        load_options(tmp_path, None, {})


@pytest.mark.parametrize("row", ['7,"a, b",1', "7,a"])
def test_short_rows_are_reported(tmp_path, row):
    lines = ["id,name,y,size", *(f'{at},"b, c",{at % 2},{at % 3 or ""}' for at in range(6)), "", "8,c,0,1"]
    assert not [each for each in read(tmp_path, {"train.csv": "\n".join(lines)}).decisions if "short" in each.subject]
    decisions = read(tmp_path, {"train.csv": "\n".join([*lines[:3], row, *lines[3:]])}).decisions
    (short,) = [each for each in decisions if each.subject == "short rows"]
    assert (short.value, "'7'" in short.reason) == ("1 of train.csv", True)


@pytest.mark.parametrize("form", ["parquet", "ndjson"])
def test_boolean_labels_are_written_as_booleans(tmp_path, form):
    frames = halves(plain_rows().with_columns(pl.col("y") == 1))
    getattr(frames["test"].select("id", y=False), f"write_{form}")(sample := io.BytesIO())
    files = {f"{name}.csv": frame for name, frame in frames.items()} | {f"sample_submission.{form}": sample.getvalue()}
    layout = read(tmp_path, files).layout
    content = submission_bytes(layout, pl.DataFrame({"id": ["3", "7"], "y": layout.answers[0].labels}))
    assert getattr(pl, f"read_{form}")(io.BytesIO(content)).rows() == [(3, False), (7, True)]


@pytest.mark.parametrize("whole_zip", [False, True])
def test_raw_drawings_stay_packed_beside_simplified_ones(tmp_path, whole_zip):
    files = {"train_raw.zip": b"never opened", "train_simplified.zip": zipped({"train_simplified.csv": TRAIN})}
    competition = read(tmp_path, {"all.zip": zipped(files)} if whole_zip else files)
    assert ("not unpacked", "train_raw.zip") in [(each.subject, each.value) for each in competition.decisions]


def test_pandas_durations_are_seconds_as_polars_ones_are():
    train = pd.DataFrame({"wait": pd.to_timedelta(["90s", None, "1 day", "2s"]), "y": [0, 1, 0, 1]})
    assert read_frames({"train": train}).rows.main["wait"].to_list() == [90, None, 86400, 2]


@pytest.mark.parametrize("name", ["self", "value", "column", "variable", "cell", "row", "label", "literal"])
def test_a_column_may_have_a_name_that_the_code_uses(name):
    rows = plain_rows().with_columns(pl.format("${}", "id").alias(name))
    tags = pl.DataFrame({"id": range(120), name: ["new", "used"] * 60})
    main = read_frames(halves(rows) | {"tags": tags}).rows.main
    assert main.select(name, f"tags.{name}")[:2].rows() == [(0, "new"), (1, "used")]
