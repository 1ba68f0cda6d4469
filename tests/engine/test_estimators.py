from sklearn.utils.estimator_checks import parametrize_with_checks

from medalist import MedalistClassifier, MedalistRegressor

PLAN = {"models": "kernel", "folds": 2, "cpus": 1, "fixed_plan": True}


@parametrize_with_checks([MedalistClassifier(**PLAN), MedalistRegressor(**PLAN)])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)
