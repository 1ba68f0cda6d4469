from datetime import datetime

import numpy as np
import polars as pl
import pytest
from competition.downloads import halves, plain_rows, read, read_frames
from hypothesis import given, settings
from hypothesis import strategies as st

import medalist
from medalist.competition.new_rows import read_new_rows
from medalist.competition.options import LinkOption
from medalist.errors import InputError


def shop_tables():
    rng = np.random.default_rng(0)
    ids = np.array([f"order{row:04}" for row in range(400)])
    rows = plain_rows(
        400,
        id=ids,
        shop_id=rng.integers(1, 31, 400),
        year=rng.integers(1990, 2020, 400),
        rooms=rng.integers(1, 6, 400),
        name=[f"Thing number {row}" for row in range(400)],
        remark=[f"今日は{row}番目の天気がとても良いです" for row in range(400)],
        paint=[f"#{value:06x}" for value in rng.integers(0, 1 << 24, 400)],
        sold=[f"{day % 28 + 1}/02/2024" for day in range(400)],
    )
    return halves(rows) | {
        "shops": pl.DataFrame({"id": range(1, 31), "area": np.arange(30) + 0.5, "town": ["Ayr", "Ely", "Rye"] * 10}),
        "places": pl.DataFrame({"place": ["Ayr", "Ely", "Rye"], "height": [1.5, 2.5, 3.5]}),
        "order_tags": pl.DataFrame({"order": rng.choice(ids, 900), "tag_id": rng.integers(1, 9, 900)}),
        "tags": pl.DataFrame({"tag_id": range(1, 9), "title": [f"tag {row}" for row in range(1, 9)]}),
        "ranks": pl.DataFrame({"rank": range(1, 6), "name": ["Thing number 1", "b", "c", "d", "e"]}),
        "meanings": pl.DataFrame({"y": [0, 1], "meaning": ["kept", "returned"]}),
    }


def new_rows(competition, source, scratch):
    return read_new_rows(source, competition.schema, competition.layout, competition.stored_sides, scratch)


def test_phrases_that_are_new_in_test_are_text_and_keep_their_rows_together():
    rows = pl.DataFrame({"id": range(1000)})
    rows = rows.with_columns(
        query=pl.format(
            "on {}", (pl.col("id") // 10).cast(pl.String).str.replace_many(list("0123456789"), list("abcdefghij"))
        )
    )
    train = rows[:800].with_columns(y=pl.col("id") % 2)
    new, known = (medalist.inspect({"train": train, "test": test}) for test in (rows[800:], rows[:800:4]))
    assert (new.columns["query"], new.validation.column, known.columns["query"]) == ("text", "query", "category")


def test_kinds_and_links():
    competition = read_frames(shop_tables())
    kinds = competition.column_kinds()
    expected = {"id": "id", "shop_id": "category", "year": "number", "rooms": "number", "name": "text"}
    assert kinds.items() >= (expected | {"remark": "text", "paint": "colour", "sold": "datetime"}).items()
    assert {(link.table, link.to_table, *link.to_columns, link.many) for link in competition.schema.links} == {
        ("shops", "train", "shop_id", False),
        ("places", "shops", "town", False),
        ("order_tags", "train", "id", True),
        ("tags", "order_tags", "tag_id", False),
    }
    main, tags = competition.rows.main, competition.rows.sides["order_tags"]
    assert len(main) == 400
    assert main["height"].to_list() == [(int(shop) - 1) % 3 + 1.5 for shop in main["shop_id"]]
    assert (tags["title"] == "tag " + tags["tag_id"]).all()


@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000))
def test_shuffling_train_changes_no_role_kind_or_link(seed):
    tables = shop_tables()
    before = read_frames(tables)
    after = read_frames(tables | {"train": tables["train"].sample(fraction=1, shuffle=True, seed=seed)})
    assert (after.schema, after.task, after.layout) == (before.schema, before.task, before.layout)


def test_links_can_be_added_and_forbidden():
    told = LinkOption(table="ranks", columns=("rank",), to_columns=("rooms",))
    links = read_frames(shop_tables(), links=(told,), forbid_links=("shops",)).schema.links
    assert {link.table for link in links} == {"ranks", "order_tags", "tags"}


def test_a_key_over_two_columns():
    grid = pl.DataFrame({"store": ["north", "south"] * 30, "week": np.arange(60) // 2})
    tables = halves(plain_rows(120).hstack(pl.concat([grid, grid])))
    main = read_frames(tables | {"weather": grid.with_columns(rain=pl.col("week") + 0.5)}).rows.main
    assert (main["rain"] == main["week"].cast(pl.Float64) + 0.5).all()


def test_integer_codes_are_categories():
    rng = np.random.default_rng(0)
    codes = {name: rng.integers(3000, 400_000, 80)[rng.zipf(1.5, 2000) % 80] for name in ("role", "team")}
    kinds = read_frames(halves(plain_rows(2000, area=rng.integers(3000, 20_000, 2000), **codes))).column_kinds()
    assert (kinds["role"], kinds["team"], kinds["area"]) == ("category", "category", "number")


def test_a_new_row_is_read_alone_as_it_was_among_the_others(tmp_path):
    tables = shop_tables()
    competition = read_frames(tables)
    for row in range(4):
        rows, sheet = new_rows(competition, tables["test"][row], tmp_path)
        assert rows.main.equals(competition.rows.main[competition.train_count + row])
        assert rows.sides["order_tags"].equals(competition.rows.sides["order_tags"].filter(order=sheet.ids.item()))
    assert rows.main["sold"][0] == datetime(2024, 2, 16)
    with pytest.raises(InputError, match="lacks the columns year"):
        new_rows(competition, tables["test"].drop("year"), tmp_path)


def test_a_folder_of_new_rows_brings_its_own_side_tables(tmp_path):
    tables = shop_tables()
    tables["test"].write_csv(tmp_path / "test.csv")
    tables["places"].with_columns(height=9).write_csv(tmp_path / "places.csv")
    competition = read_frames(tables)
    assert set(new_rows(competition, tmp_path, tmp_path)[0].main["height"]) == {9}
    assert set(new_rows(competition, tmp_path / "test.csv", tmp_path)[0].main["height"]) == {1.5, 2.5, 3.5}


@pytest.mark.parametrize("layout", ["grey", "interleaved", "planar"])
def test_pixel_columns_are_found_by_their_values(tmp_path, layout):
    coarse = np.random.default_rng(0).integers(0, 256, (120, 4, 4, 1 if layout == "grey" else 3))
    pictures = coarse.repeat(3, 1).repeat(3, 2)
    flat = (pictures.transpose(0, 3, 1, 2) if layout == "planar" else pictures).reshape(120, -1)
    tables = halves(plain_rows().hstack(pl.DataFrame(flat, schema=[f"v{n}" for n in range(flat.shape[1])])))
    competition = read(tmp_path, {f"{name}.csv": frame for name, frame in tables.items()})
    column = next(column for column in competition.schema.columns if column.kind == "pixel")
    assert np.array_equal(competition.rows.main[column.name].to_numpy()[0].reshape(column.shape), pictures[0])
    assert competition.column_kinds()["v5"] == "pixel"
    assert new_rows(competition, tables["test"][0], tmp_path)[0].main.equals(competition.rows.main[90])


def test_a_square_number_of_counts_is_no_picture():
    counts = pl.DataFrame(np.random.default_rng(0).poisson(3, (120, 64)), schema=[f"f{n}" for n in range(64)])
    assert read_frames(halves(plain_rows().hstack(counts))).column_kinds()["f3"] == "number"


def test_images_in_class_folders(tmp_path):
    files = {f"train/{name}/{row}.png": b"" for name in ("cat", "dog") for row in range(3)}
    files |= {"test/1.png": b"", "test/2.png": b"", "sample_submission.csv": "id,label\n2,cat\n1,cat\n"}
    competition = read(tmp_path, files)
    assert competition.targets[:, 0].tolist() == [0, 0, 0, 1, 1, 1]
    assert competition.rows.main["image"][6 + int(competition.sheet.test_rows[0])] == str(
        tmp_path / "download/test/2.png"
    )
    assert new_rows(competition, tmp_path / "download", tmp_path)[0].main.equals(competition.rows.main[6:])


@pytest.mark.parametrize("suffix", ["", ".jpg"])
def test_images_named_by_the_id_stay_inside_the_download(tmp_path, suffix):
    (tmp_path / "outside.jpg").write_bytes(b"")
    names = [f"{name}{suffix}" for name in ("a", "b", "c", "../outside")]
    files = {f"images/{name}.jpg": b"" for name in "abcd"}
    files |= {
        "train.csv": pl.DataFrame({"id": names, "y": [0, 1, 0, 1]}),
        "sample_submission.csv": f"id,y\nd{suffix},0\n",
    }
    competition = read(tmp_path, files)
    paths = competition.rows.main[competition.schema.attached[0]]
    assert paths.to_list() == [str(tmp_path / f"download/images/{name}.jpg") for name in "abcd"]


def test_ids_that_start_again_in_test_keep_their_own_side_rows(tmp_path):
    tables = {"train": plain_rows(40), "test": plain_rows(20).drop("y")}
    tables["train_items"] = pl.DataFrame({"id": np.arange(80) // 2, "price": 1.5})
    tables["test_items"] = pl.DataFrame({"id": np.arange(40) // 2, "price": 2.5})
    competition = read_frames(tables)
    for rows, expected in (
        (competition.rows, [3.0] * 40 + [5.0] * 20),
        (new_rows(competition, tables["test"], tmp_path)[0], [5.0] * 20),
    ):
        totals = dict(rows.sides["train_items"].group_by("id").sum().rows())
        assert [totals[key] for key in rows.main["id"]] == expected


def test_side_rows_of_new_rows_are_found_however_their_key_is_spelt(tmp_path):
    items = pl.DataFrame({"id": [f"{row // 2}.000" for row in range(240)], "price": 1.5})
    tables = halves(plain_rows()) | {"items": items}
    rows, _ = new_rows(read_frames(tables), tables["test"][0], tmp_path)
    assert len(rows.sides["items"].filter(id="3")) == 2
