import pytest

from medalist.competition.schema import Column, Schema
from medalist.engine.plans.pictures import recipes
from medalist.engine.plans.recipe import Situation
from medalist.metrics.task import Head, Task


def plan(*kinds, cpus=2, rows=5000, **options):
    schema = Schema("train", tuple(Column(kind, kind, "") for kind in kinds))
    return recipes(Situation(schema, Task((Head("y"),), "rmse"), rows, 100, 10, 60, cpus, **options))


def families(*kinds, **options):
    return {recipe.family for recipe in plan(*kinds, **options)}


def test_the_default_models_follow_the_data():
    assert families("number", "text") == set()
    assert families("image") == {"hog", "cnn"}
    assert families("strokes") == {"hog", "sequence", "cnn"}
    assert families("pixel", rows=10**6) == {"cnn"}


def test_baselines_and_the_backbone_run_only_when_asked_for():
    assert families("pixel", named=("lenet", "forest")) - families("pixel") == {"lenet", "forest"}
    assert families("pixel", pretrained="") - families("pixel") == {"backbone"}
    assert plan("pixel", pretrained="a/b")[0].settings == {"model": "a/b"}


def test_two_kinds_of_picture_get_recipes_with_different_names():
    assert len({recipe.name for recipe in plan("image", "strokes")}) == 5


@pytest.mark.parametrize("cpus", [1, 2, 3, 8, 32])
def test_the_network_fills_the_cores_in_one_turn(cpus):
    cnn = plan("pixel", cpus=cpus)[-1]
    assert (cnn.folds + (cnn.refit == "beside")) * cnn.threads == cpus
