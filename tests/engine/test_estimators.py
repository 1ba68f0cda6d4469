import re

import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

from medalist import MedalistClassifier, MedalistRegressor

PLAN = {"models": "kernel", "folds": 2, "cpus": 1, "fixed_plan": True}
ON_TARGETS = re.compile("regress|supervised|requires_y")


def name_of(check):
    return check.func.__name__


# The two share all but their targets, so the regressor takes only the checks that are about those.
ALL_CHECKS = [
    *estimator_checks_generator(MedalistClassifier(**PLAN)),
    *(each for each in estimator_checks_generator(MedalistRegressor(**PLAN)) if ON_TARGETS.search(name_of(each[1]))),
]
# Of a check that is repeated with other arguments, the last is the hardest.
CHECKS = list({(type(estimator), name_of(check)): (estimator, check) for estimator, check in ALL_CHECKS}.values())


@pytest.mark.parametrize(("estimator", "check"), CHECKS, ids=[name_of(check) for _, check in CHECKS])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)
