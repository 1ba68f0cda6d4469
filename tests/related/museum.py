"""Generated rows with side tables, as the views receive them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from medalist.competition.schema import Column, Link, Rows, Schema
from medalist.features import steps
from medalist.features.view import Source
from medalist.registry import offered
from medalist.validation.folds import Folds

ON_REQUEST = {step.name for step in offered(steps.Step) if step.on_request}
ALL_FAMILIES = {"add": list(ON_REQUEST)}


def link(table, column="id", host="train", host_column=None):
    key = (host_column or column,)
    return Link(table, (column,), host, key, True, 1.0, "", host, key)


def source_of(main, sides=None, links=None, kinds=None, time=None, test=0, train_only=False, settings=None):
    def typed(columns):
        return pl.DataFrame(columns).with_columns(pl.selectors.numeric().cast(pl.Float64))

    def described(frame):
        usual = {pl.Float64: "number", pl.String: "category", pl.Datetime: "datetime"}
        told = {"id": "id"} | (kinds or {})
        return tuple(Column(name, told.get(name, usual[kind.base_type()]), "") for name, kind in frame.schema.items())

    main, sides = typed(main), {name: typed(columns) for name, columns in (sides or {}).items()}
    side_columns = {name: described(frame) for name, frame in sides.items()}
    schema = Schema("train", described(main), tuple(links or map(link, sides)), side_columns)
    train = len(main) - test
    fold = np.arange(train) % 2
    folds = Folds(
        "time" if time else "kfold", time, "", fold, np.stack([fold != 0, fold != 1]), np.arange(train) % 5, ()
    )
    return Source(schema, Rows(main, sides), train, train if train_only else len(main), folds, settings or {}, 0, 1)


def values_of(step, source):
    features = step.build(source)[1]
    assert len({feature.name for feature in features}) == len(features)
    return {feature.name: feature.values for feature in features}


def day(number):
    return datetime(2020, 1, 1) + timedelta(days=int(number))


def museum(rows=600, **arguments):
    """Works with something for every family. Even rows take their tags from one half of them, odd from the other."""
    random, ids = np.random.default_rng(0), np.array([f"w{row}" for row in range(rows)])
    size, years = np.exp(random.normal(3, 1, rows)), random.integers(1600, 1640, rows)
    main = {
        "id": ids,
        "serial": random.permutation(10 * rows)[:rows],
        "maker": [f"maker {letter}" for letter in random.choice(list("abcdefghijklmnopqrst"), rows)],
        "made": [f"c. {year} - {year + random.integers(9)}" for year in years],
        "acquired": [day(number) for number in random.integers(4000, size=rows)],
        "frame": [f"h {random.integers(9, 99)}cm × w {random.integers(90, 999)}mm" for _ in ids],
        "size": size,
        "weight": pl.Series(np.where(random.random(rows) < 0.2, np.nan, size * random.uniform(2, 3, rows))).fill_nan(
            None
        ),
    }
    tagged, painted = random.integers(rows, size=5 * rows), random.permutation(np.arange(3 * rows) // 3)
    sides = {
        "tags": {"id": ids[tagged], "tag": [f"tag {2 * random.integers(60) + row % 2}" for row in tagged]},
        "palette": {
            "id": ids[painted],
            "hex": [f"#{colour:06X}" for colour in random.integers(1 << 24, size=len(painted))],
            "gloss": random.normal(size=len(painted)),
        },
        "loans": {
            "maker": random.choice(main["maker"], 200),
            "city": random.choice(["Delft", "Leiden", "Gouda", "Breda", "Sneek"], 200),
            "lent": [day(number) for number in random.integers(4000, size=200)],
        },
    }
    links = [link("tags"), link("palette"), link("loans", "maker")]
    return source_of(main, sides, links, {"hex": "colour", "frame": "text", "made": "text"}, **arguments)
