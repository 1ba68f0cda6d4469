import numpy as np
import pytest
import torch
from PIL import Image
from tiny_encoders import save_picture_encoder, save_timm_network

from medalist.modalities.pictures import images
from medalist.modalities.pictures.models import cnn
from medalist.modalities.pictures.pretrained import backbone, photos, second_look
from medalist.modalities.pictures.pretrained.encoder import PictureEncoder
from medalist.training.pretrained import kernel_head

IMAGE = {"photo": "image"}
ENCODERS = {
    "dinov2": save_picture_encoder,
    "vit": lambda folder: save_picture_encoder(folder, "vit"),
    "resnet": lambda folder: save_picture_encoder(folder, "resnet"),
    "timm with model_args": lambda folder: save_timm_network(folder, channels=(8, 8, 16, 24), zero_init_last=False),
}


@pytest.fixture(scope="module")
def dinov2(tmp_path_factory):
    return save_picture_encoder(tmp_path_factory.mktemp("encoder"))


def accuracy(family, job, weights):
    return (family.predict(weights, job.view, job.valid).argmax(1) == job.y[job.valid]).mean()


@pytest.mark.parametrize("architecture", ENCODERS)
def test_an_encoder_learns_frozen_and_tuned(architecture, photographs, source_of, job_of, tmp_path):
    (paths, kinds), encoder = photographs, ENCODERS[architecture](tmp_path)
    job = job_of(photos.build(source_of({"photo": paths}, IMAGE, pretrained=encoder, side=70)).view, kinds, 3)
    assert accuracy(kernel_head, job, kernel_head.fit(job, kernel_head.Settings()).weights) > 0.9
    job = job_of(images.build(source_of({"photo": paths}, IMAGE)).view, kinds, 3)
    settings = backbone.Settings(
        model=encoder, side=64, epochs=10, batch_size=16, fine_tune=True, test_views=1, mirror=False
    )
    weights = backbone.fit(job, settings).weights
    assert accuracy(backbone, job, weights) > 0.9


def test_a_backbone_that_is_not_tuned_stores_only_its_head(dinov2, photographs, source_of, job_of):
    job = job_of(images.build(source_of({"photo": photographs[0]}, IMAGE)).view, photographs[1], 3)
    weights = backbone.fit(job, backbone.Settings(model=dinov2, side=64, fine_tune=False)).weights
    assert accuracy(backbone, job, weights) > 0.9 and not any("encoder." in name for name in weights.tensors)


def test_inception_is_never_given_a_picture_too_small_for_it(tmp_path):
    encoder = save_timm_network(tmp_path, "inception_v3")
    network = PictureEncoder.frozen(encoder)
    assert network.blocks(torch.zeros(1, 3, *network.size_for((10, 20), 64)))[0].shape == (1, 2048)


def test_the_clock_decides_the_size_and_a_stored_state_keeps_it(dinov2, photographs, source_of):
    source = source_of({"photo": photographs[0][:30]}, IMAGE, pretrained=dinov2)
    hurried, unhurried = photos.build(source._replace(seconds=0)), photos.build(source)
    assert max(hurried.state.size) < 100 < 200 < min(unhurried.state.size)
    np.testing.assert_array_equal(
        photos.build(source._replace(stored=hurried.state)).view.vectors, hurried.view.vectors
    )


def test_only_doubtful_rows_get_a_second_look_and_a_damaged_file_is_marked(dinov2, photographs, source_of, job_of):
    paths, kinds = photographs
    built = photos.build(source_of({"photo": [*paths[:-1], __file__]}, IMAGE, pretrained=dinov2, side=70))
    assert np.flatnonzero(built.broken).tolist() == [len(paths) - 1]
    job = job_of(built.view, kinds, 3)
    weights = second_look.fit(job, second_look.Settings(share=0.25)).weights
    once, twice = (
        kernel_head.predict(weights.kernel, job.view, job.valid),
        second_look.predict(weights, job.view, job.valid),
    )
    assert (once != twice).any(1).mean() == pytest.approx(0.25, abs=0.05) and accuracy(second_look, job, weights) > 0.9


def test_pictures_keep_their_proportions(source_of, tmp_path):
    for name, size in {"a": (40, 40), "b": (40, 40), "wide": (80, 40)}.items():
        picture = Image.new("L", size, 200)
        picture.paste(0, (10, 10, 30, 30))
        picture.save(tmp_path / f"{name}.png")
    view = images.build(source_of({"photo": sorted(map(str, tmp_path.iterdir()))}, IMAGE)).view
    dark = view.pictures(np.array([2]))[0, ..., 0] < 100
    assert dark.any(0).sum() == dark.any(1).sum() == 10


def test_what_memory_cannot_hold_is_read_from_its_file(photographs, source_of, job_of, monkeypatch):
    monkeypatch.setattr(images, "MOST_BYTES", 1000)
    paths, kinds = photographs
    view = images.build(source_of({"photo": paths}, IMAGE)).view
    assert view.pixels.shape[1:3] == (32, 32) and view.pictures(np.arange(2), 224).shape[1:3] == (60, 60)
    job = job_of(view, kinds, 3)
    assert accuracy(cnn, job, cnn.fit(job, cnn.Settings(side=48, width=8, epochs=5, test_views=1)).weights) > 0.9
    view.files.paths[0] += ".moved"
    with pytest.raises(OSError, match="no longer"):
        view.pictures(np.arange(2), 224)
