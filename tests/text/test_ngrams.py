from collections import Counter

import numpy as np
import pytest

from medalist import storage
from medalist.competition.schema import Rows
from medalist.modalities.text.views import cleaning, ngrams, tokens
from medalist.modalities.text.views.ngram_views import characters, content_words, words


def listed(view, row):
    return set(view.listed[view.offsets[row] : view.offsets[row + 1]].tolist())


def pieces(tokenise, text):
    return tokenise([text]).symbols[1:-1].tolist()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("least_count", [1, 2])
def test_rows_share_exactly_the_ngrams_that_their_texts_share(write, monkeypatch, threads, least_count):
    monkeypatch.setattr(ngrams, "LISTED_CHUNK", 500)
    texts = [*write(300)[0], ""]
    marked = [tokens.START + text + tokens.END for text in texts]
    found = [[text[at : at + n] for n in (1, 2, 3, 4) for at in range(len(text) - n + 1)] for text in marked]
    counts = Counter(gram for grams in found for gram in grams)
    expected = [{gram for gram in grams if counts[gram] >= least_count or len(gram) == 1} for grams in found]
    _, view = ngrams.learn(tokens.characters(texts), len(texts), ngrams.NgramShape(6, 4, least_count), threads)
    assert np.diff(view.offsets).tolist() == [len(grams) for grams in expected]
    assert [len(listed(view, 0) & listed(view, row)) for row in range(len(texts))] == [
        len(expected[0] & grams) for grams in expected
    ]


def test_commoner_ngrams_and_parts_come_first(write, source_of):
    view = characters.build(source_of({"text": write(100)[0]})).view
    ids = np.arange(1, len(view.order))
    assert (np.diff(view.prevalence) <= 0).all()
    for parts in (view.shorter[ids], view.context[ids]):
        assert (parts < ids).all() and (view.order[parts] == view.order[ids] - 1).all()


def test_a_stored_state_gives_a_row_the_same_ngrams_alone(write, source_of, tmp_path):
    source = source_of({"title": [*write(99)[0], None], "body": [None] * 50 + write(50)[0]}, test=20)
    built = words.build(source)
    storage.save(tmp_path / "state", built.state)
    state = storage.load(tmp_path / "state", words.State)
    for row in (0, 70, 99):
        assert listed(words.transform(state, Rows(source.rows.main[row])), 0) == listed(built.view, row)
    assert words.transform(state, Rows(source.rows.main.clear())).offsets.tolist() == [0]


def test_train_only_learns_nothing_from_test_rows(source_of):
    one, other = (
        words.build(source_of({"text": ["a b c", "b c d", test]}, test=1, train_only=True))
        for test in ("b c", "x y x y")
    )
    assert np.array_equal(one.state.vocabulary.counts, other.state.vocabulary.counts)
    assert one.view.unlabelled == (2, 2)


def test_the_rarest_ngrams_go_when_there_are_too_many(write, monkeypatch):
    monkeypatch.setattr(ngrams, "MOST_PER_ORDER", 50)
    _, view = ngrams.learn(tokens.characters(write(200)[0]), 200, ngrams.NgramShape(3, 3))
    assert 0 < np.bincount(view.order)[2] <= 50


def test_words_are_split_in_scripts_with_and_without_spaces():
    assert pieces(tokens.words, "Well,  well! 東京へ😀") == [
        pieces(tokens.words, piece)[0] for piece in ("Well", ",", "well", "!", "東", "京", "へ", "😀")
    ]
    assert len(pieces(tokens.words, "서울에서 naïve हिन्दी")) == 3
    assert len(set(pieces(tokens.words, "Well well stop pots"))) == 4


def test_stems_skeletons_and_skips():
    assert pieces(tokens.stems, "walking 서울에서") == pieces(tokens.stems, "walkies 서울은")
    assert pieces(tokens.skeletons, "Holmes was walking") == pieces(tokens.skeletons, "Watson was running")
    assert pieces(tokens.skeletons, "he was") != pieces(tokens.skeletons, "he has")
    assert pieces(tokens.alternate_words, "a b c d e") == pieces(tokens.words, "a c e b d")


def test_word_pairs_heed_neither_order_nor_repeats_nor_other_texts():
    symbols, starts = tokens.word_pairs(
        ["salt egg rice", "", "rice salt rice egg", "salt egg", "egg rice", "rice salt"]
    )
    first, _, again, *halves = (set(row) for row in np.split(symbols, starts[1:-1]))
    assert first == again == set().union(*halves)
    assert all(len(half - set().union(*(other for other in halves if other is not half))) == 1 for half in halves)


@pytest.mark.parametrize(
    ("settings", "cleaned"),
    [
        ({}, "The cat, the Hat."),
        ({"lowercase": True}, "the cat, the hat."),
        ({"strip_punctuation": True}, "The cat the Hat "),
        ({"stop_words": True}, "cat, Hat."),
        ({"stop_words": ["cat"]}, "The , the Hat."),
    ],
)
def test_cleaning_settings(source_of, settings, cleaned):
    source = source_of({"text": ["The cat, the Hat."]}, **settings)
    assert words.build(source).state.cleaner.texts(source.rows.main) == [cleaned]


def test_content_words_ignore_case_punctuation_and_stop_words(source_of):
    view = content_words.build(source_of({"text": ["The cat, the Hat.", "hat cat"]})).view
    assert listed(view, 0) == listed(view, 1)


def test_only_the_longest_texts_are_cut_to_fit(source_of, monkeypatch):
    monkeypatch.setattr(cleaning, "MOST_CHARACTERS", 1000)
    lengths = np.diff(characters.build(source_of({"text": ["short", "long " * 100_000]})).view.starts) - 2
    assert lengths[0] == 5 and 500 < lengths[1] < 1000
