"""What is planned for each kind of data, alone and beside others."""

import msgspec
import polars as pl
import pytest

from medalist.competition.schema import Column, Schema
from medalist.metrics.task import Head, Task
from medalist.planning.mixing import Appraisal
from medalist.planning.plan import make_plan
from medalist.training.family import family_of
from medalist.training.pretrained.choice import Pretrained
from medalist.training.recipe import Situation

NAMES = {"tags": (Column("tag", "category", ""),)}
OPT_IN = {"bag", "lenet", "mlp"}


def plan(*kinds, sides=None, rows=2000, seconds=60, cpus=2, shape=(), **more):
    columns = tuple(Column(f"c{at}", kind, "", shape) for at, kind in enumerate(kinds))
    schema, task = Schema("train", columns, side_columns=sides or {}), Task((Head("y", ("a", "b")),), "logloss")
    more = {"pretrained": Pretrained(wish=False)} | more
    return make_plan(Situation(schema, task, rows, 100, 10, seconds, cpus, **more), {}, [])


def families(*kinds, **options):
    return {recipe.family for recipe in plan(*kinds, **options).recipes}


def after_trial(planned, **weights):
    """The probes named by `weights` have skill, and the others none."""
    weights = {name.replace("_", "-"): weight for name, weight in weights.items()}
    found = {
        name: Appraisal(1 - weights.get(name, 0), name in weights, weights.get(name, 0)) for name in planned.probes
    }
    return {recipe.name: recipe for recipe in planned.sequel(found)}


def test_one_kind_of_data_has_its_own_models_and_no_trial():
    assert families("image") == {"hog", "cnn"}
    assert families("strokes") == {"hog", "sequence", "cnn"}
    assert families("pixel", rows=10**6) == {"cnn"}
    assert {"lightgbm", "catboost", "kernel", "network"} < families("number")
    assert {"naive-bayes", "language-model", "ngram-network"} < families("id", "text")
    assert not any(plan(kind).trial for kind in ("image", "strokes", "number", "text"))


def test_baselines_run_only_when_asked_for():
    assert not OPT_IN & families("text", "pixel", "number")
    assert families("pixel", named=("lenet", "forest")) == {"lenet", "forest"}


def encoders(*kinds, text="It was the end of the day", **options):
    sample = pl.DataFrame({"c0": [text] * 9})
    options = {
        "pretrained": Pretrained(),
        "sample": sample,
        "text_bytes": len(text) * options.get("rows", 2000),
    } | options
    return plan(*kinds, **options).encoder_names


def test_an_encoder_is_planned_only_where_it_can_earn_its_time():
    assert encoders("text", seconds=300) and encoders("pixel", shape=(32, 32, 3), seconds=300)
    assert not encoders("text", seconds=20) and not encoders("text", seconds=300, rows=10**6)
    assert not encoders("text", text="ACGTTGCAACGTTGCAACGT", seconds=300)
    assert not encoders("pixel", shape=(28, 28, 1), seconds=3600) and not encoders("strokes", seconds=3600)
    assert not encoders("pixel", shape=(32, 32, 3), rows=10**6)
    assert encoders("strokes", pretrained=Pretrained(wish=True))


def test_the_encoder_suits_the_language_and_the_hardware():
    assert "multilingual" in encoders("text", text="서울에서 만나요", seconds=300)[0]
    many = {"rows": 20_000, "seconds": 1200}
    assert "MiniLM" in encoders("text", **many)[0] and "mpnet" in encoders("text", **many, gpus=1)[0]
    assert encoders("pixel", shape=(32, 32, 3), **many) == ["facebook/dinov2-small"]
    assert encoders("pixel", shape=(32, 32, 3), rows=20_000, seconds=200) == ["microsoft/resnet-18"]
    assert encoders("pixel", shape=(32, 32, 3), **many, gpus=1) == ["facebook/dinov2-base"]


@pytest.mark.parametrize("family", ["naive-bayes", "linear", "language-model", "ngram-network"])
def test_a_named_text_family_is_planned_with_settings_that_it_knows(family):
    for recipe in plan("text", named=(family,)).recipes:
        assert recipe.family == family
        msgspec.convert(recipe.settings, family_of(recipe).load().Settings)


@pytest.mark.parametrize("cpus", [1, 2, 3, 8, 32])
def test_the_network_fills_the_cores_in_one_turn(cpus):
    cnn = plan("pixel", cpus=cpus).recipes[-1]
    assert (cnn.claim.folds + (cnn.refit == "beside")) * cnn.claim.threads == cpus


def test_every_picture_column_has_its_own_models_and_they_meet_in_the_table():
    recipes = plan("image", "image", "strokes").recipes
    assert len({recipe.name for recipe in recipes}) == len(recipes)
    assert {recipe.view for recipe in recipes if recipe.family == "cnn"} == {"images", "images.2", "strokes"}
    assert recipes[0].embeddings == ("image-summary", "image-summary.2", "stroke-summary")


def test_useless_pictures_get_only_spare_time_and_stay_out_of_the_table():
    later = after_trial(plan("number", "image"), lightgbm=0.9, lightgbm_together=0.1)
    assert later["cnn"].claim.spare and not later["catboost"].claim.spare
    assert not later["catboost"].inputs and not later["catboost"].embeddings


def test_a_useless_table_leaves_the_time_to_the_pictures():
    later = after_trial(plan("number", "image"), hog=0.95, lightgbm_together=0.05)
    assert [name for name, recipe in later.items() if not recipe.claim.spare] == ["hog", "cnn"]


def test_kinds_that_help_together_divide_the_time_and_feed_the_table():
    later = after_trial(plan("number", "text", "image"), lightgbm_together=0.4, hog=0.3, linear_words=0.3)
    assert not any(later[name].claim.spare for name in ("catboost", "cnn", "naive-bayes-words"))
    assert (later["catboost"].inputs, later["catboost"].embeddings) == (("linear-words", "hog"), ("image-summary",))


def test_ridges_on_names_and_words_stand_in_for_the_texts_summary():
    planned = plan("number", "text", sides=NAMES)
    assert (planned.opening[0].name, planned.opening[0].inputs) == ("lightgbm", ())
    catboost = after_trial(planned, lightgbm=0.8, linear_names=0.1, linear_words=0.1)["catboost"]
    assert catboost.inputs == ("linear-names", "linear-words") and "text" in catboost.settings["skip"]


def test_nothing_is_fed_without_side_names():
    planned = plan("number", sides={"parts": (Column("y", "number", ""),)})
    assert not planned.trial and not any(recipe.inputs or recipe.nested for recipe in planned.recipes)


def test_the_sentence_model_joins_unasked_only_with_side_tables_and_time():
    def spares(**options):
        return [recipe.claim.spare for recipe in plan("number", **options).recipes if recipe.family == "sentence"]

    assert (spares(sides=NAMES, seconds=180), spares(sides=NAMES)) == ([False], [True])
    assert not spares(sides=NAMES, rows=10**6) and not spares()


def test_the_sentence_model_alone_is_sized_by_the_budget():
    (long,), (short,) = (plan("number", named=("sentence",), seconds=seconds).recipes for seconds in (180, 45))
    assert (long.view, short.view, long.nested) == ("sentence", "brief-sentence", False)


def test_named_models_feed_the_boosters_named_with_them():
    recipes = plan("number", sides=NAMES, named=("sentence", "lightgbm", "catboost")).recipes
    assert [recipe.name for recipe in recipes if recipe.nested] == ["sentence"]
    assert {recipe.family for recipe in recipes if recipe.inputs == ("sentence",)} == {"lightgbm", "catboost"}
    recipes = plan("number", sides=NAMES, named=("linear", "catboost")).recipes
    assert {recipe.inputs for recipe in recipes if recipe.family == "catboost"} == {("linear-names",)}


@pytest.mark.parametrize(("seconds", "has_second_layer"), [(600, False), (6000, True)])
def test_a_first_layer_is_paid_for_only_where_the_second_will_run(seconds, has_second_layer):
    schema = Schema("train", tuple(Column(f"c{at}", "number", "") for at in range(20)))
    task = Task((Head("y", tuple("abcdef")),), "logloss")
    recipes = make_plan(Situation(schema, task, 50_000, 10_000, 5, seconds, 2), {}, []).recipes
    assert any(recipe.nested for recipe in recipes) == has_second_layer
    assert any(recipe.inputs and not recipe.claim.spare for recipe in recipes) == has_second_layer
