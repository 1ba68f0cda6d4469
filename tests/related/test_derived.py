import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from related.museum import day, museum, source_of, values_of

from medalist.modalities.side_tables.features import cross_tabs
from medalist.modalities.table.features import imputed, measures, neighbourhoods, periods, ranks, ratios, spans

NAN = np.nan


def test_labelled_measures_come_in_one_unit():
    sizes = ["h 66.5cm × w 537mm", "w 2 m × h 1,5 m", "H 1,200mm", None]
    found = values_of(measures, source_of({"size": sizes}))
    assert_allclose(found["size (h in cm)"], [66.5, 150, 120, NAN])
    assert_allclose(found["size (w in cm)"], [53.7, 200, NAN, NAN])
    assert_allclose(found["size (area)"], [66.5 * 53.7, 30_000, NAN, NAN])


def test_a_last_unit_serves_the_numbers_before_it():
    found = values_of(measures, source_of({"box": ["10 x 20 x 5 cm, 2kg", "1x2x3 in, 500 g"]}))
    assert_allclose([found[f"box (#{place} in cm)"] for place in "123"], [[10, 2.54], [20, 5.08], [5, 7.62]], 1e-6)
    assert_allclose(found["box (#1 in g)"], [2000, 500])


def test_words_that_open_like_units_are_no_measures():
    assert not values_of(measures, source_of({"title": ["12 monkeys", "3 girls", "7 lives"]}))


def test_year_ranges_and_ages():
    made = ["c. 1660 - 1685", "1701", "1650-1652", "unknown", "1500mm, 1720"]
    found = values_of(spans, source_of({"made": made, "born": [1630, 1680, 1600, 1700, 1690]}))
    assert_array_equal(found["made (first year)"], [1660, 1701, 1650, NAN, 1720])
    assert_array_equal(found["made (vague year)"], [1, 0, 0, 0, 0])
    assert_array_equal(found["years from made (first year) to made (last year)"], [25, 0, 2, NAN, 0])
    assert_array_equal(found["years from born to made (first year)"], [30, 21, 50, NAN, 30])


def test_durations_between_dates():
    found = values_of(spans, source_of({"start": [day(0), day(10)], "end": [day(365), day(740)]}))
    assert_allclose(found["years from start to end"], [1, 2], atol=0.01)


@pytest.mark.parametrize("time", [None, "year"])
def test_rank_within_a_group(time):
    main = {"maker": list("abcdefghijkl") * 4, "year": np.repeat([1950, 1900, 1910, 1910], 12)}
    found = values_of(ranks, source_of(main, time=time))
    assert_array_equal(found["rank by year in maker"][::12], [3, 0, 1, 1])
    assert_array_equal(found["years since previous by year in maker"][::12], [40, NAN, 10, 10])
    assert ("years to last by year in maker" in found) == (time is None)


def test_missing_numbers_follow_their_partners():
    source = museum()
    filled, main = values_of(imputed, source)["weight (filled)"], source.rows.main
    missing = main["weight"].is_null().to_numpy()
    assert np.corrcoef(filled[missing], np.log(main["size"].to_numpy()[missing]))[0, 1] > 0.98


def test_only_amounts_that_rise_together_are_divided():
    source = museum()
    found, main = values_of(ratios, source), source.rows.main
    assert list(found) == ["log size / weight"]
    assert_allclose(found["log size / weight"], np.log((main["size"] / main["weight"]).to_numpy()), 1e-5)


def test_sides_given_together_are_multiplied():
    height, width = ([None if row % 3 == 0 else row + extra for row in range(60)] for extra in (1, 5))
    assert values_of(ratios, source_of({"h": height, "w": width}))["log h × w"][1] == pytest.approx(np.log(12))


def test_amounts_are_compared_within_their_year():
    random, years = np.random.default_rng(0), np.repeat(np.arange(1990, 2000), 100)
    own = random.normal(size=len(years))
    main = {"year": years, "price": np.exp(own + years - 1985), "shop": random.choice(list("abcdef"), len(years))}
    gap, key = periods.build(source_of(main))[1]
    assert np.corrcoef(gap.values, own)[0, 1] > 0.98
    assert len(np.unique(key.codes)) == 60
    assert not periods.build(source_of(main, time="year"))[1]


def test_close_serial_numbers_share_a_key():
    serials = np.random.default_rng(0).permutation(3200)
    (key,) = neighbourhoods.build(source_of({"serial": serials, "price": serials / 7}))[1]
    assert (np.diff(key.codes[serials.argsort()]) > 0).sum() == 200


def test_makers_with_like_materials_lie_together():
    ids, maker = [str(row) for row in range(480)], np.arange(480) % 12
    materials = {"id": ids, "name": [f"m{row // 12 % 4 + 4 * (row % 2)}" for row in range(480)]}
    source = source_of({"id": ids, "maker": [f"maker {at}" for at in maker]}, {"materials": materials})
    first = values_of(cross_tabs, source)["maker by materials.name: component 1"]
    assert_allclose(first, first[0] * (1 - 2 * (maker % 2)), 1e-5)
    assert abs(first[0]) > 0.5


def test_a_run_of_digits_too_long_for_a_number_is_no_measure():
    found = values_of(measures, source_of({"size": ["2cm × 3cm", f"{'9' * 320}cm × {'9' * 320}cm"]}))
    assert_allclose(found["size (aspect)"], [2 / 3, NAN])
