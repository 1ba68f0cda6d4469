import numpy as np
import pytest
from contests import WORDS, every_kind_of_data
from tiny_encoders import save_text_encoder

from medalist import storage
from medalist.modalities.text.models import tuned_encoder
from medalist.modalities.text.views import embeddings, raw_text
from medalist.training.pretrained import kernel_head, network_head

FEATURES, KINDS = every_kind_of_data(300)
STORIES = FEATURES["story"].to_list()


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_text_encoder(tmp_path_factory.mktemp("encoder"), ["north", "south"])


def accuracy(family, job, settings):
    weights = family.fit(job, settings).weights
    return (family.predict(weights, job.view, job.valid).argmax(1) == job.y[job.valid]).mean()


@pytest.mark.parametrize("architecture", ["bert", "t5"])
def test_frozen_and_tuned_encoders_learn(architecture, source_of, job_of, tmp_path):
    encoder = save_text_encoder(tmp_path, architecture=architecture)
    frozen = embeddings.build(source_of({"text": STORIES}, pretrained=encoder)).view
    assert accuracy(kernel_head, job_of(frozen, KINDS, 3), kernel_head.Settings()) > 0.9
    assert accuracy(network_head, job_of(frozen, KINDS, 3), network_head.Settings()) > 0.8
    raw = raw_text.build(source_of({"text": STORIES})).view
    assert accuracy(tuned_encoder, job_of(raw, KINDS, 3), tuned_encoder.Settings(encoder)) > 0.8


def test_a_pair_is_read_together(encoder, source_of, job_of):
    left, right = np.random.default_rng(0).choice([words[0] for words in WORDS], (2, 300))
    job = job_of(raw_text.build(source_of({"a": left, "b": right})).view, left == right, 2)
    assert accuracy(tuned_encoder, job, tuned_encoder.Settings(encoder, epochs=6)) > 0.9


def test_the_rows_categories_are_its_context(encoder, source_of, job_of):
    sides = np.random.default_rng(0).choice(["north", "south"], 300)
    view = raw_text.build(source_of({"text": ["river boat"] * 300, "side": sides}, {"side": "category"})).view
    assert accuracy(tuned_encoder, job_of(view, sides == "north", 2), tuned_encoder.Settings(encoder)) > 0.9


def test_the_end_of_a_long_document_counts(encoder, source_of):
    texts = ["river " * 1000 + ending * 200 for ending in ("stone ", "wheat ")]
    first, second = embeddings.build(source_of({"text": texts}, pretrained=encoder)).view.vectors
    assert np.abs(first - second).max() > 0.05


def test_with_no_time_only_the_start_of_each_text_is_embedded(encoder, source_of):
    source = source_of({"text": ["river " * 100] * 3}, pretrained=encoder)
    assert embeddings.build(source._replace(seconds=0)).state.most_tokens < 100


def test_a_pair_is_embedded_with_the_gap_between_its_texts(encoder, source_of):
    columns = {"a": ["river boat", "river boat", None], "b": ["river boat", "stone", None]}
    view = embeddings.build(source_of(columns, pretrained=encoder)).view
    same, different, _ = view.columns[:, 0]
    assert different < same == pytest.approx(1, abs=0.01) and np.isfinite(view.vectors).all()


def test_a_stored_state_embeds_a_row_alone_as_it_did_among_others(encoder, source_of, tmp_path):
    built = embeddings.build(source_of({"text": STORIES[:20]}, pretrained=encoder, lowercase=True))
    storage.save(tmp_path / "state", built.state)
    alone = embeddings.transform(
        storage.load(tmp_path / "state", embeddings.State), source_of({"text": STORIES[:1]}).rows
    )
    np.testing.assert_allclose(alone.vectors, built.view.vectors[:1], atol=0.03)
