"""Checkpoints for CatBoost, which has no loop to step through: it writes snapshots, and a thread saves them."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from catboost import CatBoost
from msgspec import Struct

from medalist.storage import NativeFile
from medalist.training.checkpoints import Checkpoints

SNAPSHOTS_A_CHECKPOINT = 3


class _Saved(Struct, frozen=True):
    file: NativeFile
    """A snapshot or, once it is finished, the model."""
    rounds: int


def model_file(model: CatBoost) -> NativeFile:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder) / "model.cbm"))
        return NativeFile(".cbm", Path(path).read_bytes())


def fit_resumably(
    checkpoints: Checkpoints, parameters: dict[str, Any], seconds_a_round: float, *pools: Any, **options: Any
) -> CatBoost:
    """`pools` and `options` are the arguments of `CatBoost.fit`."""
    rounds, resumed = parameters["iterations"], checkpoints.begin(_Saved)
    if resumed and resumed.finished:
        model = CatBoost().load_model(blob=resumed.state.file.content)
    elif resumed or rounds * seconds_a_round > checkpoints.seconds:
        if resumed:
            rounds = max(resumed.state.rounds - int(resumed.skipped_seconds / seconds_a_round), 1)
        with tempfile.TemporaryDirectory() as folder:
            snapshot, seconds = Path(folder) / "snapshot", checkpoints.seconds / SNAPSHOTS_A_CHECKPOINT
            if resumed:
                snapshot.write_bytes(resumed.state.file.content)

            def offer() -> None:
                if snapshot.exists():
                    checkpoints.offer(lambda: _Saved(NativeFile(".snapshot", snapshot.read_bytes()), rounds))

            files = {"allow_writing_files": True, "train_dir": folder, "snapshot_file": str(snapshot)}
            model = CatBoost(parameters | files | {"iterations": rounds})
            with _repeating(offer, seconds):
                model.fit(*pools, **options, save_snapshot=True, snapshot_interval=int(seconds))
    else:
        model = CatBoost(parameters).fit(*pools, **options)
    checkpoints.end(lambda: _Saved(model_file(model), rounds))
    return model


@contextmanager
def _repeating(call: Callable[[], None], seconds: float) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            call()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            ended.set()
        repeating.result()
