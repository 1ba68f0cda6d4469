"""The pretrained path, on a tiny encoder that is made here, so that nothing is downloaded."""

import numpy as np
import pytest

from medalist import storage
from medalist.errors import InputError
from medalist.modalities.text.models import frozen_encoder, tuned_encoder
from medalist.modalities.text.views import embeddings, encoder, raw_text

transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def folder(write, tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(write(500)[0]).split()))]
    (path / "vocab.txt").write_text("\n".join(words))
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=48, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
    )
    transformers.BertModel(config).save_pretrained(path)
    return str(path)


def test_frozen_and_tuned_encoders_learn(write, source_of, job_of, folder):
    texts, labels = write(500)
    frozen_view = embeddings.build(source_of({"text": texts}, pretrained=folder)).view
    tuned_view = raw_text.build(source_of({"text": texts})).view
    for family, view, settings in (
        (frozen_encoder, frozen_view, frozen_encoder.Settings()),
        (tuned_encoder, tuned_view, tuned_encoder.Settings(folder, epochs=6)),
    ):
        weights = family.fit(job_of(view, labels, 3), settings).weights
        assert (family.predict(weights, view, np.arange(400, 500)).argmax(1) == labels[400:]).mean() > 0.6


def test_a_pair_is_embedded_with_the_gap_between_its_texts(write, source_of, folder):
    one, other = write(2)[0]
    vectors = embeddings.build(
        source_of({"a": [one, one, None], "b": [one, other, None]}, pretrained=folder)
    ).view.vectors
    same, different, _ = vectors[:, 48:96].max(1)
    assert same < 0.01 < different and np.isfinite(vectors).all()


def test_a_stored_state_embeds_as_the_built_one_did(write, source_of, folder, tmp_path):
    source = source_of({"text": write(3)[0]}, pretrained=folder, lowercase=True)
    built = embeddings.build(source)
    storage.save(tmp_path / "state", built.state)
    again = embeddings.transform(storage.load(tmp_path / "state", embeddings.State), source.rows)
    np.testing.assert_array_equal(again.vectors, built.view.vectors)


def test_the_default_suits_the_language(source_of):
    views = [raw_text.build(source_of({"text": [text]})).view for text in ("The end of it", "서울에서 만나요")]
    assert [encoder.choose_model("", view.english) for view in views] == [
        encoder.ENGLISH_MODEL,
        encoder.MULTILINGUAL_MODEL,
    ]


def test_a_folder_without_a_model_is_explained(tmp_path):
    with pytest.raises(InputError, match="--pretrained: cannot load"):
        encoder.Encoder(str(tmp_path))
