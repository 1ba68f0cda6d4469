from dataclasses import replace

import numpy as np
import pytest

from medalist.errors import InputError
from medalist.modalities.pictures import images

timm = pytest.importorskip("timm")
backbone = pytest.importorskip("medalist.modalities.pictures.models.backbone")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny untrained network, laid out as a download."""
    from timm.models._hub import save_for_hf

    path = tmp_path_factory.mktemp("model")
    save_for_hf(timm.create_model("test_resnet"), path, safe_serialization=True)
    return str(path)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_backbone_learns_and_only_fine_tuning_changes_it(folder, fine_tune, job_of):
    random = np.random.default_rng(0)
    colours = random.integers(3, size=160)
    pixels = random.integers(100, size=(160, 16, 16, 3)) + 150 * np.eye(3)[colours, None, None]
    # As on a run's first fold, a learning curve is wanted.
    job = replace(job_of(images.View(pixels.astype(np.uint8)), colours, (3,)), score=lambda *_: 0.0)
    weights = backbone.fit(job, backbone.Settings(model=folder, side=32, epochs=10, fine_tune=fine_tune)).weights
    assert (backbone.predict(weights, job.view, job.valid).argmax(1) == colours[job.valid]).mean() > 0.9
    stored = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).state_dict()
    assert all(np.array_equal(weights.tensors[f"encoder.{name}"], stored[name]) for name in stored) != fine_tune


def test_a_folder_without_a_model_is_named(tmp_path, job_of):
    job = job_of(images.View(np.zeros((5, 8, 8, 1), np.uint8)), np.zeros(5), (2,))
    with pytest.raises(InputError, match="--pretrained"):
        backbone.fit(job, backbone.Settings(model=str(tmp_path)))
