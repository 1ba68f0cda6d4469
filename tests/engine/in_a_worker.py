"""Calls that load LightGBM, and so need a process without torch."""

import time
from unittest import mock

from medalist import storage
from medalist.engine.execution.units import carry_out
from medalist.training import checkpoints


def train(order, killed_after=""):
    """Whether it finished. It stops, as if killed, once it has saved the checkpoint of that name."""

    def save(folder, value, save=storage.save):
        save(folder, value)
        if folder.name == killed_after:
            raise KeyboardInterrupt

    with mock.patch.object(storage, "save", save), mock.patch.object(checkpoints, "MOST_SAVING_SHARE", 0.5):
        try:
            carry_out(order, time.perf_counter())
        except KeyboardInterrupt:
            return False
    return True


def margins_both_ways(parameters, matrix, labels, new):
    import lightgbm

    from medalist.modalities.table.models.trees import read_trees

    booster = lightgbm.train(parameters | {"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(matrix, labels), 9)
    return read_trees(booster.model_to_string()).margins(new).squeeze(), booster.predict(new, raw_score=True)
