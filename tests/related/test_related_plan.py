from msgspec import structs
from related.museum import museum, source_of

from medalist.engine.plans.plan import make_plan
from medalist.engine.plans.recipe import Situation
from medalist.metrics.task import Head, Task

SITUATION = Situation(museum(50).schema, Task((Head("likes"),), "rmsle"), 3000, 1000, 5, 180, 2)


def plan_for(**changes):
    return make_plan(structs.replace(SITUATION, **changes), {}, [])


def test_ridges_on_names_and_words_feed_later_models():
    plan = plan_for()
    assert not plan[0].inputs
    assert len({recipe.name for recipe in plan}) == len(plan)
    fed = [recipe for recipe in plan if recipe.inputs]
    assert {recipe.inputs for recipe in fed} == {("linear-names", "linear-words")}
    for recipe in fed:
        assert {source.refit for source in plan if source.name in recipe.inputs} == {"beside"}
        assert set(recipe.inputs) <= {earlier.name for earlier in plan[: plan.index(recipe)] if earlier.nested}


def test_nothing_is_fed_without_side_names():
    schema = source_of({"id": ["a"], "x": [1]}, {"parts": {"id": ["a"], "y": [1]}}).schema
    assert not any(recipe.inputs or recipe.nested for recipe in plan_for(schema=schema))


def test_the_sentence_model_joins_unasked_only_with_side_tables_and_time():
    def spares(**changes):
        return [recipe.spare for recipe in plan_for(**changes) if recipe.family == "sentence"]

    assert (spares(), spares(seconds=45), spares(train_count=10**6)) == ([False], [True], [])
    assert not spares(schema=source_of({"x": [1]}).schema)


def test_a_named_booster_keeps_its_text_features():
    first = plan_for(named=("lightgbm",))[0]
    assert (first.inputs, "text" in first.settings.get("skip", ())) == ((), False)


def test_the_sentence_model_alone_is_sized_by_the_budget():
    (long,), (short,) = (plan_for(named=("sentence",), seconds=seconds) for seconds in (180, 45))
    assert (long.view, short.view, long.nested) == ("sentence", "brief-sentence", False)


def test_the_sentence_model_feeds_the_boosters_named_with_it():
    plan = plan_for(named=("sentence", "lightgbm", "catboost"))
    assert [recipe.name for recipe in plan if recipe.nested] == ["sentence"]
    assert {recipe.family for recipe in plan if recipe.inputs == ("sentence",)} == {"lightgbm", "catboost"}
