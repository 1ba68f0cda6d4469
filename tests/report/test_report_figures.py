"""The arithmetic behind the charts, at its edges."""

import re

import numpy as np
import pytest
from sklearn.decomposition import PCA

from medalist.modalities.pictures.thumbnail import thumbnail
from medalist.report.charts import draw
from medalist.report.facts.projection import principal_components
from medalist.report.figures import Axis, Plot, Series, histogram


def ticks(figure):
    return re.findall(r">([^<]+)</text>", draw(figure))


def test_principal_components_agree_with_scikit_learn():
    matrix = np.random.default_rng(0).normal(size=(300, 40)) * 0.8 ** np.arange(40) + 5
    places, explained = principal_components(matrix)
    reference = PCA(2).fit(matrix)
    np.testing.assert_allclose(np.abs(places), np.abs(reference.transform(matrix)), atol=1e-3)
    np.testing.assert_allclose(explained, reference.explained_variance_ratio_, atol=1e-4)


def test_a_logarithmic_axis_names_the_values_themselves():
    prices = np.log1p(np.geomspace(900, 60_000, 50))
    assert ticks(histogram(Axis("price", log_shift=1), prices))[-6:] == ["1k", "2k", "5k", "10k", "20k", "50k"]


@pytest.mark.parametrize("values", [[0, 0], [7], [1e30, 1e30], [-1e-9, 1e-9], [1e9, 1e9 + 1], [0, 1e300]])
def test_flat_and_extreme_values_are_drawn(values):
    values = np.array(values, np.float64)
    for figure in (histogram(Axis(""), values), Plot(Axis(""), Axis(""), [Series("", values, values, "path")])):
        assert ticks(figure)
        assert "nan" not in draw(figure)


def test_gaps_in_a_curve_are_skipped():
    steps = np.arange(3.0)
    series = [Series("", steps, np.array([1, np.nan, 2]), "path"), Series("", steps, np.full(3, np.nan))]
    assert draw(Plot(Axis(""), Axis(""), series)).count("<circle") == 2


def test_a_large_photograph_stays_small():
    noise = np.random.default_rng(0).integers(256, size=(600, 400, 3), dtype=np.uint8)
    assert len(thumbnail(noise)) < 20_000
