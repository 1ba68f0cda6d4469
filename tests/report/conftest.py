"""One short run of each kind, shared by the report's tests, and a reader for their pages."""

import json
import shutil
from functools import cache
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import polars as pl
import pytest
from contests import table, write_contest

import medalist
from medalist.engine.folder.store import RunFolder
from medalist.report.page import write_report

FEATURES, SIGNAL = table(400)
GRADES = np.digitize(SIGNAL, [-1, 1])


def markup(folder):
    """Markup and template syntax wherever a user can put them."""
    classes = np.array(["<img src=a.png onerror=alert(1)>", "소설 {{7*7}}", "</svg>日本語"])[GRADES]
    notes = [f"<script>alert({row})</script> 오늘 날씨가 맑고 바람이 분다 number {row}" for row in range(400)]
    features = FEATURES.with_columns(note=pl.Series(notes)).rename({"size": "<b>크기</b>", "age": "a:b[0]"})
    write_contest(folder, features, {"<i>kind": classes}, {"<i>kind": classes[0]})
    ids = FEATURES["id"].gather(np.arange(800) % 400)
    pl.DataFrame({"id": ids, "spent": np.arange(800) % 7 + 0.5}).write_csv(folder / "visits.csv")
    return {
        "metric": "accuracy",
        "models": "lightgbm",
        "train_only": True,
        "settings": {"lightgbm": {"learning_rate": 0.4}},
    }


def series(folder):
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 2, 3), eager=True)
    sales = np.exp(SIGNAL / 2 + 6)
    sales[290] *= 500
    write_contest(folder, FEATURES.with_columns(day=days), {"sales": sales, "returns": np.exp(FEATURES["age"])})
    return {"metric": "rmsle"}


def years(folder):
    write_contest(folder, FEATURES, {"year": SIGNAL / 4 + 2000})
    return {"metric": "rmse"}


def labels(folder):
    write_contest(folder, FEATURES, {"big": (FEATURES["size"] > 0.5).cast(int), "good": (SIGNAL > 0).astype(int)})
    return {"metric": "auc"}


def grades_without_test(folder):
    folder.mkdir()
    FEATURES.with_columns(grade=GRADES + 3).write_csv(folder / "train.csv")
    return {"metric": "qwk", "target": "grade"}


def pixels(folder):
    random = np.random.default_rng(0)
    line = random.integers(3, size=120)
    pictures = random.integers(60, size=(120, 16, 16))
    pictures[np.arange(120), 5 * line + 2] = 255
    columns = pl.DataFrame(pictures.reshape(120, -1), schema=[f"pixel{at}" for at in range(256)])
    write_contest(folder, FEATURES[:120].select("id").hstack(columns), {"line": line})
    return {"metric": "accuracy", "models": "hog"}


def doodles(folder):
    random = np.random.default_rng(0)
    word = np.arange(1200) % 150
    strokes = random.integers(256, size=(150, 2, 4))[word] + random.normal(0, 25, (1200, 2, 4))
    drawings = [json.dumps([stroke]) for stroke in strokes.clip(0, 255).astype(int).tolist()]
    features = table(1200)[0].select("id", drawing=pl.Series(drawings))
    write_contest(folder, features, {"word": [f"word{at}" for at in word]}, {"word": "word0 word1 word2"})
    return {"metric": "map@3", "models": "hog"}


CONTESTS = {write.__name__: write for write in (markup, series, years, labels, grades_without_test, pixels, doodles)}


class Page(HTMLParser):
    """A written report as a tree of elements."""

    def __init__(self, path):
        super().__init__()
        self.path, self._tree = path, TreeBuilder()
        self.feed(path.read_text(encoding="utf-8"))
        self.root = self._tree.close()
        self.text = self.words(self.root.find("body"))
        self.cards = {self.words(card.find("h3")): card for card in self.root.iter("section")}

    def handle_starttag(self, tag, attrs):
        self._tree.start(tag, dict(attrs))
        if tag in {"meta", "link", "img", "br"}:
            self._tree.end(tag)

    def handle_endtag(self, tag):
        self._tree.end(tag)

    def handle_data(self, data):
        self._tree.data(data)

    @staticmethod
    def words(element):
        return " ".join(" ".join(element.itertext()).split())

    def card(self, title):
        (found,) = (card for name, card in self.cards.items() if name.startswith(title))
        return found

    def rows(self, title):
        """The cells of a card's table, below its head."""
        return [[self.words(cell) for cell in row] for row in self.card(title).findall(".//table/tr")]


@pytest.fixture(scope="session")
def run_of(tmp_path_factory):
    @cache
    def run(name):
        home = tmp_path_factory.mktemp(name)
        options = {"models": "linear", "folds": 2, "cpus": 1, "quiet": True} | CONTESTS[name](home / "download")
        return RunFolder(medalist.run(home / "download", time=120, out=home / "run", **options).path)

    return run


@pytest.fixture(scope="session")
def page_of():
    def read(folder, **options):
        page = Page(write_report(folder, **options))
        assert "drawing failed" not in page.text
        return page

    return read


@pytest.fixture
def copy_of(run_of, tmp_path):
    """A run folder that the test may change."""
    return lambda name, to="copy": RunFolder(shutil.copytree(run_of(name).path, tmp_path / to))


@pytest.fixture(scope="session")
def every_run(run_of):
    return [run_of(name) for name in CONTESTS]
