import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from medalist.modalities.pictures import images
from medalist.modalities.pictures.models import cnn, hog, lenet, mlp
from medalist.modalities.pictures.models.mirror import mirroring_keeps_targets
from medalist.modalities.pictures.models.planes import warped_pictures
from medalist.modalities.pictures.models.warps import fixed_warps
from medalist.modalities.strokes import sequence
from medalist.modalities.strokes import view as strokes
from medalist.modalities.strokes.ink_maps import ORIENTATIONS, ink_maps
from medalist.modalities.strokes.parse import parse
from medalist.modalities.strokes.paths import warped_paths
from medalist.training.torch_optimiser import Muon, Optimiser

QUICK = {
    cnn: cnn.Settings(epochs=4, width=16, test_views=2),
    sequence: sequence.Settings(epochs=5, width=16, test_views=2),
    hog: hog.Settings(),
    mlp: mlp.Settings(epochs=3, batch_size=32),
    lenet: lenet.Settings(epochs=4, batch_size=32, learning_rate=0.003),
}


def fit_and_predict(family, job):
    return family.predict(family.fit(job, QUICK[family]).weights, job.view, job.valid)


def paths_of(*texts):
    return warped_paths(parse(texts)[0], fixed_warps(1, mirror=False).repeat(len(texts), 0))


@pytest.fixture(scope="module")
def digits():
    data = load_digits()
    return images.View((data.images[:600, ..., None] * 15).astype(np.uint8)), data.target[:600]


@pytest.fixture(scope="module")
def drawings(polygons):
    return strokes.View(parse(polygons[0])[0]), polygons[1]


@pytest.mark.parametrize("family", [cnn, hog, mlp, lenet])
def test_digits_are_learned(family, digits, job_of):
    job = job_of(*digits, (10,))
    assert (fit_and_predict(family, job).argmax(1) == job.y[job.valid]).mean() > 0.85


@pytest.mark.parametrize("family", [cnn, sequence, hog])
def test_a_class_and_a_number_are_learned_together_from_drawings(family, drawings, job_of):
    view, classes = drawings
    job = job_of(view, np.c_[classes, classes - 1], (3, 0))
    predictions = fit_and_predict(family, job)
    assert (predictions[:, :3].argmax(1) == classes[job.valid]).mean() > 0.9
    assert np.abs(predictions[:, 3] - job.targets[job.valid, 1]).mean() < 0.35


@pytest.mark.parametrize("family", [cnn, hog, lenet])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 70, 3), (45, 31, 3)])
def test_any_shape_trains_on_a_few_rows_with_no_time(family, shape, job_of):
    view = images.View(np.random.default_rng(0).integers(256, size=(4, *shape), dtype=np.uint8))
    assert fit_and_predict(family, job_of(view, [0, 1, 0, 1], (3,), readings=0)).sum() == pytest.approx(1)


@pytest.mark.parametrize("family", [cnn, sequence, hog])
def test_a_drawing_is_predicted_alike_alone_and_among_blanks_and_dots(family, drawings, polygons, job_of):
    weights = family.fit(job_of(*drawings, (3,), readings=40), QUICK[family]).weights
    view = strokes.View(parse(["[]", "[[[5], [5]]]", polygons[0][0], None])[0])
    together = family.predict(weights, view, np.arange(4))
    alone = np.concatenate([family.predict(weights, view, np.array([row])) for row in range(4)])
    assert together == pytest.approx(alone, abs=0.02)


def test_mirroring_is_found_from_the_data(digits, drawings, job_of):
    assert mirroring_keeps_targets(job_of(*drawings, (3,)))
    assert not mirroring_keeps_targets(job_of(*digits, (10,)))


def test_two_classes_that_mirror_each_other_forbid_mirroring_among_many_that_do_not(job_of):
    random = np.random.default_rng(0)
    patterns = random.integers(200, size=(10, 8, 8, 1))
    patterns[2:] = np.maximum(patterns[2:], patterns[2:, :, ::-1])
    patterns[1] = patterns[0, :, ::-1]
    classes = random.integers(10, size=400)
    view = images.View((patterns[classes] + random.integers(50, size=(400, 8, 8, 1))).astype(np.uint8))
    assert not mirroring_keeps_targets(job_of(view, classes, (10,)))


def test_the_first_test_view_is_the_picture_and_the_second_its_mirror(digits):
    plain, mirrored = warped_pictures(digits[0], np.array([7, 7]), fixed_warps(2, mirror=True), size=(8, 8))[
        :, 0
    ].numpy()
    assert plain == pytest.approx(digits[0].pixels[7, ..., 0] / 255, abs=1e-5)
    assert mirrored == pytest.approx(plain[:, ::-1], abs=1e-5)


def test_ink_maps_tell_orientation_and_direction():
    right, left, down = ink_maps(paths_of("[[[0,90],[9,9]]]", "[[[90,0],[9,9]]]", "[[[9,9],[0,90]]]"), 16).sum((1, 2))
    assert [maps[:ORIENTATIONS].argmax() for maps in (right, left, down)] == [0, 0, 2]
    assert right[ORIENTATIONS] == pytest.approx(-left[ORIENTATIONS]) and right[ORIENTATIONS] > 0


def test_the_sequence_sees_how_fast_the_pen_moved():
    quick, slow = sequence.resampled(paths_of("[[[0,90],[0,9],[0,50]]]", "[[[0,90],[0,9],[0,900]]]"), 8)
    assert (np.abs(quick - slow).max(0) > 0.01).sum() == 1


def test_more_time_buys_a_larger_network(job_of):
    view = images.View(np.zeros((4000, 40, 40, 1), np.uint8))
    short, long = (
        cnn.affordable_shape(job_of(view, np.zeros(4000), (2,), time), cnn.Settings()) for time in (50, 50_000)
    )
    assert long.width > short.width and long.size > short.size


def test_training_leaves_time_to_predict(digits, job_of):
    job = job_of(*digits, (10,), readings=60, rows_to_predict=640)
    weights = cnn.fit(job, cnn.Settings(width=8, batch_size=32)).weights
    # On this clock a batch takes one tick to predict, as to train.
    assert 0 <= job.clock.left() - len(weights.test_warps) * 640 / 32 < 20


def test_muon_steps_as_far_along_weak_directions_as_along_strong_ones():
    network = torch.nn.ModuleDict({"body": torch.nn.Linear(3, 3, bias=False)})
    torch.nn.init.eye_(network.body.weight)
    network.body.weight.grad = torch.diag(torch.tensor([1.0, 0.2, 0.05]))
    Optimiser(network, 0.0, 0.0, {}, Muon("body", 0.1)).step(1.0)
    assert (1 - network.body.weight.diag()).tolist() == pytest.approx([0.1] * 3, rel=0.35)
