import msgspec
import pytest

from medalist.competition.schema import Column, Schema
from medalist.engine.plans.recipe import Situation
from medalist.engine.plans.text import recipes, text_dominates
from medalist.metrics.task import Head, Task
from medalist.models.text import FAMILIES

OPT_IN = {"bag", "frozen-encoder", "tuned-encoder"}


def situation(*kinds, **more):
    schema = Schema("train", tuple(Column(f"c{at}", kind, "") for at, kind in enumerate(kinds)))
    return Situation(schema, Task((Head("y", ("a", "b")),), "logloss"), 1000, 100, 5, 45, 2, **more)


def test_the_plan_grows_with_the_part_that_text_plays():
    alone, pair, beside = situation("id", "text"), situation("text", "text"), situation("text", *["number"] * 8)
    assert recipes(situation("number")) == []
    assert len(recipes(beside)) == 1 < len(recipes(alone)) == len(recipes(pair))
    assert [text_dominates(each) for each in (alone, pair, beside)] == [True, False, False]


def test_bag_and_encoders_are_opt_in():
    assert not OPT_IN & {recipe.family for recipe in recipes(situation("text"))}
    assert OPT_IN - {recipe.family for recipe in recipes(situation("text", pretrained=""))} == {"bag"}


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_a_named_family_is_planned_with_settings_that_it_knows(family):
    plan = [each for each in recipes(situation("text", named=(family.name,))) if each.family == family.name]
    assert plan
    for recipe in plan:
        assert recipe.view in family.views
        msgspec.convert(recipe.settings, family.load().Settings)
