"""The scheduler on a fake clock, with workers that only pretend to train."""

import math
import shutil
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from contests import binary_contest
from msgspec import structs

from medalist import storage
from medalist.api.inspection import understood
from medalist.competition.schema import Column, Schema
from medalist.engine.execution.orders import BuildView, Fetch, Order, Reply, Train
from medalist.engine.execution.workers import Outcome
from medalist.engine.folder.own_code import OwnCode
from medalist.engine.folder.record import Contribution, Member, UnitResult, ViewNotes
from medalist.engine.folder.store import RunFolder
from medalist.engine.scheduling.follow_ups import FollowUps
from medalist.engine.scheduling.progress import Progress
from medalist.engine.scheduling.scheduler import Scheduler
from medalist.engine.scheduling.work_queue import WorkQueue
from medalist.engine.session import Session
from medalist.planning.machines import Machine
from medalist.planning.plan import Needs, Plan, make_plan
from medalist.planning.variations import tuned_settings
from medalist.training.recipe import Claim, Recipe, Situation

HOUR = 3600


class Turn(NamedTuple):
    order: Order
    began: float
    ended: float
    reply: Reply


class PretendWorkers:
    """A unit takes its recipe's `seconds`, or else all of its slice."""

    def __init__(self, problem, machine, seconds, budget):
        self.budget = budget
        self.problem, self.machines, self.seconds = problem, [machine], seconds
        self.now, self.busy, self.turns = 0.0, [], []

    @property
    def running(self):
        return [turn.order for turn in self.busy]

    def submit(self, order, patience=math.inf):
        seconds = self.seconds.get(order.recipe.name, order.seconds) if isinstance(order, Train) else 1
        seconds = self.seconds.get(order.encoder, 1) if isinstance(order, Fetch) else seconds
        reply = Reply("it hung" if seconds > patience else "cut off" if seconds < 0 else None)
        seconds = abs(seconds)
        self.busy.append(Turn(order, self.now, self.now + min(seconds, patience), reply))

    def wait(self, seconds):
        turn = min(self.busy, key=lambda turn: turn.ended, default=None)
        # Far from the deadline, ticks in which nothing ends are skipped.
        seconds = max(seconds, (self.budget - self.now) / 400)
        if turn is None or turn.ended > self.now + seconds:
            self.now += seconds
            return None
        self.busy.remove(turn)
        self.now = turn.ended
        self.store(turn)
        return Outcome(turn.order, turn.reply)

    def store(self, turn):
        order, problem = turn.order, self.problem
        if isinstance(order, BuildView):
            folder = RunFolder(Path(order.folder))
            storage.save(folder.cached(order.view), [])
            storage.save(folder.view_notes(order.view), ViewNotes(None, []))
        elif isinstance(order, Train) and not turn.reply.error:
            self.turns.append(turn)
            valid = (
                0.2
                + 0.6 * np.eye(2, dtype=np.float32)[problem.targets[problem.folds.fold == order.fold, 0].astype(int)]
            )
            test, seconds = np.full((problem.test_count, 2), 0.5, np.float32), turn.ended - turn.began
            result = UnitResult(valid, test, None, {}, [], {}, order.seconds, seconds, 1, {}, np.empty(0))
            folder = RunFolder(Path(order.folder))
            folder.weights(order.recipe.name, order.fold).mkdir(parents=True, exist_ok=True)
            storage.save(folder.result(order.recipe.name, order.fold), result)

    def wake(self):
        pass

    def close(self):
        self.busy.clear()


def at_once(call):
    future = Future()
    future.set_result(call())
    return future


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    download = binary_contest(tmp_path_factory.mktemp("contest") / "download", rows=100).folder
    with understood(download, None, {"metric": "logloss", "folds": 4}) as read:
        return Session(None, read.options, *read.split(), OwnCode())


@pytest.fixture
def schedule(session, tmp_path):
    def schedule(recipes, machine, seconds=None, fixed=True, budget=HOUR, all_folds=False, continues=False):
        folder, workers = RunFolder(tmp_path / "run"), PretendWorkers(session.problem, machine, seconds or {}, budget)
        needs = Needs({"photos": "encoder"})
        with session.opened(folder, 0, machine.cpus) as publisher:
            queue = WorkQueue(folder, session.problem, [machine], (), lambda: workers.now, needs, all_folds)
            queue.extend(recipes)
            if continues:
                queue.finish_folds(budget)
            parts = FollowUps(queue, budget, {}, False, fixed), workers, session.blender(folder, session.problem.weight)
            progress = Progress(budget, quiet=True)
            Scheduler(Plan(recipes), queue, *parts, publisher, progress, 1, lambda: workers.now, at_once).run(budget)
        return workers, queue, publisher.record

    return schedule


def trees(name, **claim):
    return Recipe(name, "lightgbm", "table", {"name": name}, Claim(**claim), refit="never")


def core_seconds(workers, name):
    return sum((turn.ended - turn.began) * turn.order.cores for turn in workers.turns if turn.order.recipe.name == name)


def most_at_once(turns):
    return max(sum(other.began <= turn.began < other.ended for other in turns) for turn in turns)


def test_time_is_divided_by_weight_and_what_one_leaves_goes_to_the_rest(schedule):
    recipes = [trees("quick", weight=4), trees("light"), trees("heavy", weight=3)]
    workers, _, record = schedule(recipes, Machine(2, 0), {"quick": 1})
    assert core_seconds(workers, "light") == pytest.approx(2 * HOUR / 4, rel=0.02)
    assert core_seconds(workers, "heavy") == pytest.approx(2 * HOUR * 3 / 4, rel=0.02)
    assert len(record.models) == 3 and workers.now <= HOUR


def test_a_spare_recipe_runs_only_on_what_is_left(schedule):
    workers, queue, _ = schedule([trees("spare", spare=True), trees("planned")], Machine(2, 0))
    assert not core_seconds(workers, "spare") and queue.starved() == []


def test_a_unit_that_hangs_is_stopped_and_the_rest_run(schedule):
    recipes = [trees("hangs", weight=0.1), trees("sound")]
    _, queue, record = schedule(recipes, Machine(1, 0), {"hangs": math.inf, "sound": 5})
    assert list(queue.failures) == ["hangs"] and [model.name for model in record.models] == ["sound"]


def test_what_the_deadline_cuts_off_is_named(schedule):
    workers, queue, record = schedule([trees("slow")], Machine(1, 0), {"slow": 1000})
    assert (queue.starved(), record.cv_folds) == (["slow"], 3) and workers.now < 1.03 * HOUR


def test_a_costly_model_counts_with_the_folds_that_ended_in_time(schedule):
    _, _, record = schedule([trees("quick"), trees("costly", folds=2)], Machine(1, 0), {"quick": 1, "costly": 2000})
    assert {model.name: model.folds for model in record.models} == {"quick": 4, "costly": 1}


def test_boosters_run_beside_a_network_on_the_gpu(schedule):
    network = Recipe("cnn", "cnn", "images", claim=Claim(threads=32), refit="never")
    workers, _, _ = schedule([network, *(trees(f"trees {at}", threads=7) for at in range(2))], Machine(32, 1))
    on_gpu = [turn for turn in workers.turns if turn.order.recipe.name == "cnn"]
    assert (most_at_once(on_gpu), most_at_once(workers.turns)) == (1, 5)
    # Each has its own lane's whole hour.
    assert sum(turn.ended - turn.began for turn in on_gpu) == pytest.approx(HOUR, rel=0.02)
    assert core_seconds(workers, "trees 0") + core_seconds(workers, "trees 1") == pytest.approx(28 * HOUR, rel=0.02)


ON_ENCODER = Recipe("frozen", "frozen-kernel", "photos", refit="never")


def test_spare_models_wait_for_a_quick_fetch_and_run_beside_a_slow_one(schedule, tmp_path):
    recipes, seconds = [ON_ENCODER, trees("spare", spare=True, weight=2)], {"frozen": 5}
    workers, _, _ = schedule(recipes, Machine(2, 0), seconds | {"encoder": 3})
    assert workers.turns[0].order.recipe.name == "frozen"
    shutil.rmtree(tmp_path / "run")
    workers, _, record = schedule(recipes, Machine(2, 0), seconds | {"encoder": 600})
    assert workers.turns[0].began < 20 and {model.name for model in record.models} == {"frozen", "spare"}


def test_a_fetch_that_fails_or_never_ends_costs_only_its_own_models(schedule, tmp_path):
    reader = Recipe("reader", "lightgbm", "table", embeddings=("photos",), refit="never")
    _, queue, record = schedule([ON_ENCODER, reader], Machine(2, 0), {"encoder": -5})
    assert queue.failures == {"frozen": "cut off"} and [model.family for model in record.models] == ["lightgbm"]
    shutil.rmtree(tmp_path / "run")
    workers, queue, record = schedule([ON_ENCODER, trees("trees")], Machine(2, 0), {"encoder": 10 * HOUR})
    assert queue.starved() == ["frozen"] and record.models and workers.now < 1.03 * HOUR


def test_memory_limits_what_runs_at_once(schedule):
    workers, _, record = schedule([trees("large", memory=4e9)], Machine(8, 0, memory=9e9), {"large": 10})
    assert most_at_once(workers.turns) == 2 and record.cv_folds == 4


def test_a_night_on_a_large_machine_is_spent_on_every_fold_slower_boosters_and_a_second_layer(schedule, session):
    columns = tuple(Column(f"c{at}", "number", "") for at in range(40))
    situation = Situation(Schema("train", columns), session.problem.task, 300_000, 100_000, 4, 8 * HOUR, 32)
    plan, brief = (make_plan(structs.replace(situation, seconds=each), {}, []).recipes for each in (8 * HOUR, 10))
    workers, queue, record = schedule(plan, Machine(32, 0), budget=8 * HOUR, fixed=False)
    assert all(queue.planned(recipe.name).validated_folds == 4 for recipe in plan if not recipe.claim.spare)
    assert sum((turn.ended - turn.began) * turn.order.cores for turn in workers.turns) > 0.8 * 32 * 8 * HOUR
    assert record.cv_folds == 4 and workers.now < 1.03 * 8 * HOUR and queue.starved() == []
    assert plan[0].settings["learning_rate"] <= brief[0].settings["learning_rate"] / 4
    assert any(recipe.inputs for recipe in plan) and not any(recipe.inputs for recipe in brief)


def test_optuna_climbs_toward_the_settings_that_did_well():
    choices = {"leaves": (4, 8, 15, 31), "skip": (("cross",), ("cycle",)), "l2": (0.0, 1.0)}
    trials = [
        ({"leaves": leaves, "skip": skip}, abs(leaves - 15))
        for leaves in choices["leaves"] * 3
        for skip in choices["skip"]
    ]
    tried = [tuned_settings(choices, trials, seed) for seed in range(5)]
    assert sum(each["leaves"] == 15 for each in tried) >= 4 and all(each.keys() == choices.keys() for each in tried)


def test_follow_ups_that_gain_nothing_end_the_run_early(schedule):
    seconds = {name: 1 for number in range(99) for name in (f"lightgbm-{number}", f"first+{number}")} | {"first": 1}
    workers, queue, _ = schedule([trees("first")], Machine(2, 0), seconds, fixed=False)
    assert len(queue.entries) > 6 and workers.now < HOUR / 2


def test_a_continued_run_finishes_the_blends_folds_before_anything_new(schedule):
    costly, machine = trees("costly", folds=2), Machine(1, 0)
    schedule([costly], machine, {"costly": 100})
    workers, _, record = schedule([trees("new"), costly], machine, {"costly": 100, "new": 5}, continues=True)
    units = [(turn.order.recipe.name, turn.order.fold) for turn in workers.turns]
    assert units[:3] == [("costly", 2), ("costly", 3), ("new", 0)] and record.cv_folds == 4


def test_a_continued_run_takes_only_the_folds_that_its_time_covers_at_their_earlier_pace(schedule):
    schedule([trees("costly", folds=1)], Machine(1, 0), {"costly": 1500})
    workers, _, record = schedule([], Machine(1, 0), {"costly": 1500}, continues=True)
    assert [turn.order.fold for turn in workers.turns] == [1, 2] and record.cv_folds == 3


def test_an_earlier_model_stays_in_the_blend_while_it_runs_more_folds(schedule):
    schedule([trees("costly", folds=2)], Machine(1, 0), {"costly": 100})
    _, _, record = schedule([trees("quick"), trees("costly")], Machine(1, 0), {"quick": 1, "costly": 2 * HOUR})
    assert {model.name: model.folds for model in record.models} == {"quick": 4, "costly": 2}


def test_all_folds_lets_only_models_that_ran_them_all_into_the_blend(schedule):
    recipes, seconds = [trees("quick", folds=1), trees("costly", folds=2)], {"quick": 1, "costly": 1500}
    _, queue, record = schedule(recipes, Machine(1, 0), seconds, all_folds=True)
    assert {model.name: model.folds for model in record.models} == {"quick": 4} and queue.starved() == ["costly"]


def test_a_model_whose_weights_were_dropped_is_trained_again_if_the_blend_wants_it(schedule, tmp_path):
    recipes, seconds = [trees("first")], {"first": 1, "first~2": 1}
    schedule(recipes, Machine(1, 0), seconds)
    for weights in tmp_path.glob("run/models/first/*/weights"):
        weights.rmdir()
    _, _, record = schedule(recipes, Machine(1, 0), seconds)
    assert [model.name for model in record.models] == ["first~2"]
    workers, _, record = schedule(recipes, Machine(1, 0), seconds)
    assert [model.name for model in record.models] == ["first~2"] and not workers.turns


def test_a_model_on_fewer_folds_is_blended_with_the_others_blend(session, tmp_path):
    folder, problem, random = RunFolder(tmp_path / "run"), session.problem, np.random.default_rng(0)
    truth, roster, count = problem.targets[:, 0], [], len(problem.targets)
    for name, folds, noise in (("a", 4, 3), ("b", 4, 3), ("costly", 2, 1.5)):
        chance = 1 / (1 + np.exp(2 - 4 * truth + random.normal(0, noise, count)))
        predictions = np.column_stack([1 - chance, chance]).astype(np.float32)
        for fold in range(folds):
            valid, test = predictions[problem.folds.fold == fold], predictions[: problem.test_count]
            storage.save(folder.result(name, fold), UnitResult(valid, test, None, {}, [], {}, 1, 1, 1, {}, np.empty(0)))
        roster.append(Member((Recipe(name, "lightgbm", ""),), folds, (Contribution(name, 0, 1),)))
    blender = session.blender(folder, problem.weight)
    cheap, whole = blender.blend(roster[:2]), blender.blend(roster)
    *others, costly = (model.weight for model in whole.models)
    assert whole.estimate.cv_folds == 2 and costly > 0.5
    assert others == pytest.approx([(1 - costly) * model.weight for model in cheap.models])
    first = truth[: problem.test_count]
    errors = [np.abs(each.ensemble.test[:, 1] - first).mean() for each in (whole, cheap)]
    assert errors[0] < errors[1]
