import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from related.museum import day, link, museum, source_of, values_of

from medalist.features.linked import routes
from medalist.modalities.side_tables.features import amounts, names, peers, statistics, topics, vectors
from medalist.modalities.table.features import colour_spaces, colours

NAN = np.nan


def test_numbers_are_summarised_for_each_row():
    sales = {"id": ["b", "a", "b", "z", None, "b"], "price": [1, 5, 3, 9, 9, None]}
    found = values_of(statistics, source_of({"id": ["a", "b", "c", None, "b"]}, {"sales": sales}))
    assert_array_equal(found["sales: rows"], [1, 3, 0, 0, 3])
    assert_array_equal(found["sales.price: mean"], [5, 2, NAN, NAN, 2])
    assert_array_equal(found["sales.price: spread"], [0, 1, NAN, NAN, 1])
    assert_array_equal(found["sales.price: most"], [5, 3, NAN, NAN, 3])


def test_each_common_name_has_its_total_and_numbered_names_are_read_as_numbers():
    ids = [f"r{row}" for row in range(60)]
    faults = ["fault 7"] * 61 + [f"fault {20 + row % 12}" for row in range(60)]
    log = {"id": [*ids, "r0", *ids], "fault": faults, "volume": [2] * 60 + [5] + [100] * 60}
    found = values_of(amounts, source_of({"id": [*ids, "silent"]}, {"log": log}))
    assert_array_equal(found["log.fault: volume of fault 7"][[0, 1, 60]], [7, 2, 0])
    assert_array_equal(found["log.fault: most number"][[0, 1, 60]], [20, 21, NAN])
    assert "log.fault: volume of fault 20" not in found


@pytest.mark.parametrize("whole", [1, 100])
def test_a_column_of_shares_weights_the_others(whole):
    parts = {"id": list("aabb"), "x": [10, 20, 0, 8], "y": np.array([0.9, 0.1, 0.5, 0.5]) * whole}
    found = values_of(statistics, source_of({"id": list("ab")}, {"parts": parts}))
    assert_allclose(found["parts.x: mean"], [11, 4])
    assert found["parts.y: entropy"][1] == pytest.approx(np.log(2))


def test_rows_two_hops_away_arrive_once():
    sides = {"credits": {"id": list("aaab"), "who": list("pqqq")}, "prizes": {"name": list("pqq"), "sum": [1, 2, 4]}}
    links = [link("prizes", "name", "credits", "who"), link("credits")]
    found = values_of(statistics, source_of({"id": list("abc")}, sides, links))
    assert_array_equal(found["prizes.sum: total"], [7, 6, 0])


def dated_orders(**arguments):
    main = {"id": list("aaab"), "when": [day(5), day(1), day(3), day(9)]}
    orders = {"id": list("aaab"), "placed": [day(4), day(2), day(3), day(10)], "sum": [100, 1, 10, 7]}
    return source_of(main, {"orders": orders}, **arguments)


def test_later_side_rows_do_not_reach_a_row_where_validation_is_by_time():
    assert_array_equal(values_of(statistics, dated_orders())["orders.sum: total"], [111, 111, 111, 7])
    found = values_of(statistics, dated_orders(time="when"))
    assert_array_equal(found["orders.sum: total"], [111, 0, 11, 0])
    assert_array_equal(found["orders.sum: latest"], [100, NAN, 10, NAN])
    assert_array_equal(found["orders.placed: last"], [-1, NAN, 0, NAN])


def test_a_long_history_is_counted_whole_and_read_from_its_end(monkeypatch):
    monkeypatch.setattr(routes, "MOST_DATED_MEMBERS", 0)
    monkeypatch.setattr(routes, "SHORTEST_WINDOW", 2)
    found = values_of(statistics, dated_orders(time="when"))
    assert (found["orders: rows"][0], found["orders.sum: total"][0]) == (3, 110)


def test_a_later_order_holds_back_its_items():
    sides = {
        "orders": {"id": list("aa"), "order": list("xy"), "placed": [day(1), day(400)]},
        "items": {"order": list("xxy"), "price": [1, 2, 4]},
    }
    links = [link("orders"), link("items", "order", "orders")]
    for when in ([day(2), day(401)], [2020, 2021]):
        source = source_of({"id": list("aa"), "when": when}, sides, links, time="when")
        assert_array_equal(values_of(statistics, source)["items.price: total"], [3, 7])


def test_common_names_are_marked_and_rare_ones_counted():
    ids = [str(row) for row in range(30)]
    tags = {"id": [*ids[:20], "0", "0", "29"], "tag": ["oil"] * 21 + ["gold", "lead"]}
    found = values_of(names, source_of({"id": ids}, {"tags": tags}))
    assert_array_equal(found["tags.tag: has oil"], np.arange(30) < 20)
    assert_array_equal(found["tags.tag: distinct"][[0, 1, 25, 29]], [2, 1, 0, 1])
    assert_array_equal(found["tags.tag: rare"][[0, 1, 29]], [1, 0, 1])
    assert found["tags.tag: most frequency"][0] == pytest.approx(np.log(20))


def test_long_side_texts_are_read_by_word():
    ids = [str(row) for row in range(20)]
    reviews = {"id": ids, "body": [f"{'Superb' if row % 2 else 'Dull'} {'and so on ' * 6}{row}" for row in range(20)]}
    found = values_of(names, source_of({"id": ids}, {"reviews": reviews}))
    assert_array_equal(found["reviews.body: has superb"], np.arange(20) % 2)


@pytest.mark.parametrize("step", [topics, vectors])
def test_names_that_go_together_share_a_direction(step):
    axes = np.column_stack([values for name, values in values_of(step, museum()).items() if name.startswith("tags")])
    side = np.arange(len(axes)) % 2 * 2 - 1
    assert (np.sign(axes @ np.linalg.lstsq(axes, side)[0]) == side).mean() > 0.95


def test_peers_tell_what_a_missing_number_would_be():
    ids, budget = [str(row) for row in range(1000)], [row % 200 if row >= 200 else None for row in range(1000)]
    firms = {"id": ids, "firm": [f"firm {row % 200}" for row in range(1000)]}
    found = values_of(peers, source_of({"id": ids, "budget": budget}, {"firms": firms}))
    assert (np.diff(found["budget of rows that share firms.firm: mean"][:200]) > 0).all()


def test_lab_matches_the_published_values():
    expected = [[53.24, 80.09, 67.2], [100, 0, 0], [0, 0, 0]]
    assert_allclose(colour_spaces.lab(np.array([0xFF0000, 0xFFFFFF, 0])), expected, atol=0.05)


def test_hex_codes_and_channels_give_the_same_palette():
    main, shared = {"id": list("abc")}, {"id": list("aabb"), "part": [0.75, 0.25, 0.4, 0.6]}
    written = shared | {"hex": [" #F00", "0000ff", "#000000", "#FFFFFF"]}
    bytes_ = shared | {"p": [255, 0, 0, 255], "q": [0, 0, 0, 255], "s": [0, 255, 0, 255]}
    first = values_of(colours, source_of(main, {"paint": written}, kinds={"hex": "colour"}))
    second = values_of(colours, source_of(main, {"paint": bytes_}))
    assert_array_equal(list(first.values()), list(second.values()))
    assert_allclose(first["paint.hex: mean red"], [0.75, 0.6, NAN])
    assert_allclose(first["paint.hex: dominant L"], [53.24, 100, NAN], atol=0.05)
    assert_allclose(sum(values for name, values in first.items() if "cluster" in name), [1, 1, NAN])


def test_names_settle_the_order_of_channels():
    found = values_of(colours, source_of({"blue": [255, 0], "green": [0, 255], "red": [0, 255]}))
    assert_array_equal(found["red/green/blue: red"], [0, 1])


@pytest.mark.parametrize("spell", [lambda at: at, lambda at: at.timestamp(), lambda at: int(f"{at:%Y%m%d}")])
@pytest.mark.parametrize("side_is_spelt", [False, True])
def test_later_side_rows_are_held_back_when_one_table_writes_its_times_as_numbers(spell, side_is_spelt):
    when, logged = [day(20), day(401), day(500)], [day(1), day(400)]
    when, logged = (when, list(map(spell, logged))) if side_is_spelt else (list(map(spell, when)), logged)
    sides = {"orders": {"id": list("aa"), "logged": logged, "sum": [1, 2]}}
    source = source_of({"id": list("aaa"), "when": when}, sides, time="when")
    assert_array_equal(values_of(statistics, source)["orders.sum: total"], [1, 3, 3])
