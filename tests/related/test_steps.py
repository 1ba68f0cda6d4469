"""What holds for every family, and for the views of side tables."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from related.museum import ALL_FAMILIES, ON_REQUEST, museum, source_of

from medalist import storage
from medalist.competition.schema import Rows
from medalist.features import steps
from medalist.modalities.side_tables import name_view
from medalist.modalities.table import view as build
from medalist.registry import offered


def families(table):
    return {origin.family for origin in table.number_origins + table.key_origins}


@pytest.fixture(scope="module", params=[None, "acquired"])
def built(request, tmp_path_factory):
    source = museum(2100, time=request.param, test=50, train_only=True, settings=ALL_FAMILIES)
    result, folder = build.build(source), tmp_path_factory.mktemp("table") / "state"
    storage.save(folder, result.state)
    return source, storage.load(folder, build.State), result.view


def test_every_family_finds_something_under_a_name_of_its_own(built):
    source, _, table = built
    # Lags need test rows, which these sources withhold.
    idle = {step.name for step in offered(steps.Step) if not step.families & families(table)} - {"lag", "cross"}
    assert idle == ({"period"} if source.folds.kind == "time" else set())
    assert len({origin.name for origin in table.number_origins}) == len(table.number_origins)


@pytest.mark.parametrize("chosen", [[2099], [7, 3, 2060, 3]])
def test_a_stored_state_gives_a_row_the_same_bits_in_any_company(built, chosen):
    source, state, table = built
    again = build.transform(state, Rows(source.rows.main[chosen], source.rows.sides))
    assert (again.number_origins, again.key_origins) == (table.number_origins, table.key_origins)
    assert_array_equal(again.numbers, table.numbers[chosen])
    assert_array_equal(again.codes, table.codes[chosen])


def test_rows_past_the_known_ones_inform_nothing(built):
    source, _, table = built
    main, known = source.rows.main, source.known_count
    sides = {
        name: side.filter(pl.col("id").is_in(main["id"][:known].implode())) if "id" in side else side
        for name, side in source.rows.sides.items()
    }
    assert_array_equal(build.build(source._replace(rows=Rows(main[:known], sides))).view.numbers, table.numbers[:known])


def test_blank_rows_and_empty_side_tables_are_read(built):
    source, state, table = built
    blank = Rows(source.rows.main.clear(2), {name: side.clear() for name, side in source.rows.sides.items()})
    numbers = build.transform(state, blank).numbers
    assert numbers.shape == (2, table.numbers.shape[1])
    assert not np.isinf(numbers).any()


def test_families_are_skipped_and_added_by_name():
    found = steps.build(museum(), skip={"colour"}, add=())[0]
    assert "side-names" in found
    assert not {"colour", *ON_REQUEST} & set(found)


def test_a_plain_table_gets_only_the_plain_steps():
    random = np.random.default_rng(0)
    states, _ = steps.build(source_of({"x": random.normal(size=99), "y": random.normal(size=99)}), (), ON_REQUEST)
    assert list(states) == ["columns", "total"]


def test_the_names_view_lists_what_rows_share():
    tags = {"id": list("aabbcd"), "tag": ["oil", "oak", "oil", "oak", "oil", "tin"]}
    source = source_of({"id": list("abcde")}, {"tags": tags})
    made = name_view.build(source)
    for view in (made.view, name_view.transform(made.state, source.rows)):
        a, b, c, d, e = (set(names) for names in np.split(view.listed, view.offsets[1:-1]))
        assert a == b > c > d == e
