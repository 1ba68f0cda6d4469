import numpy as np
import polars as pl
import pytest

from medalist import storage
from medalist.competition.schema import Rows
from medalist.features.plain_text import plain_features
from medalist.modalities.text.views import summary
from medalist.modalities.text.views.style import is_english, language_features, style_features


def by_name(features):
    return {feature.name: feature.values for feature in features}


def test_style_statistics():
    values = by_name(style_features(pl.Series("t", ["AB cd, 12!", "東京です", None])))
    assert values["t: length"].tolist() == [10, 4, 0]
    assert values["t: share of capitals"][0] == pytest.approx(0.2)
    assert values["t: share of Han"][1] == values["t: share of kana"][1] == 0.5
    assert np.isnan(values["t: share of digits"][2])


def test_languages():
    texts = ["The head of the firm", "Het portret van een man", "東京です"]
    values = by_name(language_features(pl.Series("t", texts)))
    assert values["t: looks English"].tolist() == [1, 0, 0] and values["t: looks Dutch"].tolist() == [0, 1, 0]
    assert [is_english(pl.DataFrame({"t": [text]}), ["t"]) for text in texts] == [True, False, False]


def test_plain_features_start_with_the_log_length():
    frame = pl.DataFrame({"a": ["abc", None], "b": [None, None]}, {"a": pl.String, "b": pl.String})
    assert plain_features(frame, ["a", "b"])[:, 0] == pytest.approx(np.log([4, 1]))
    assert plain_features(frame, []).shape == (2, 0)


@pytest.mark.parametrize("language", ["spaced", "Japanese"])
def test_topics_separate_subjects(write, source_of, language):
    texts, labels = write(300, 2, language)
    topics = np.column_stack([f.values for f in summary.build(source_of({"t": texts}))[1] if "topic" in f.name])
    assert max(abs(np.corrcoef(topic, labels)[0, 1]) for topic in topics.T) > 0.7


def test_pairs_and_missing_texts(write, source_of, tmp_path):
    texts = write(100)[0]
    source = source_of({"a": ["東京へ行く"] * 3 + texts, "b": ["東京へ行く", "京都へ行く", "雨", None, *texts[:-1]]})
    state, features = summary.build(source)
    values = by_name(features)
    same, alike, unlike, missing = values["a ~ b: cosine of characters"][:4]
    assert same == pytest.approx(1) and same > alike > unlike == 0 and np.isnan(missing)
    assert values["b: topic 1"][3] == values["b: topic 1"][4] != 0
    storage.save(tmp_path / "state", state)
    again = by_name(summary.transform(storage.load(tmp_path / "state", summary.State), Rows(source.rows.main[3])))
    assert list(again) == list(values)
    np.testing.assert_allclose([again[name][0] for name in values], [values[name][3] for name in values], atol=1e-6)


@pytest.mark.parametrize("texts", [[None, None], ["one", "two"], ["same"] * 5])
def test_texts_with_nothing_to_learn(source_of, texts):
    source = source_of({"a": texts, "b": texts})
    state, features = summary.build(source)
    assert len(summary.transform(state, source.rows)) == len(features)
    assert summary.transform(state, Rows(source.rows.main.clear())) is not None
