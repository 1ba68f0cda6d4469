"""Each unit reserves cores, a GPU and memory from Ray, which so chooses its node and keeps other jobs off them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import ray
from ray.util.placement_group import PlacementGroup, placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from medalist.engine.cluster.nodes import POLLING_SECONDS, Nodes, among

LEAST_MEMORY = 1 << 29
COPIES_OF_A_VIEW = 3
"""What a model holds besides the mapped view: its fold's rows, and its own form of them."""


class Demand(NamedTuple):
    cpus: int
    gpus: int
    memory: float

    @classmethod
    def of(cls, cpus: int, gpus: int, input_bytes: int, most_memory: float) -> Demand:
        # Rounded, so that most units can take over the reservation of the one before.
        memory = max(1 << (COPIES_OF_A_VIEW * input_bytes).bit_length(), LEAST_MEMORY)
        return cls(cpus, gpus, min(memory, int(most_memory)))

    @property
    def resources(self) -> dict[str, float]:
        return {name: amount for name, amount in zip(("CPU", "GPU", "memory"), self, strict=True) if amount}


class Reservation(NamedTuple):
    demand: Demand
    group: PlacementGroup
    node_id: str
    gpu: str | None


class Reservations:
    """A reservation is kept between units, since asking Ray for a new one leaves a core idle."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self._lock = nodes, threading.Lock()
        self._idle: list[Reservation] = []

    @contextmanager
    def taken(self, demand: Demand) -> Iterator[Reservation]:
        reservation = self._reuse(demand) or self._reserve(demand)
        try:
            yield reservation
        except BaseException:
            remove_placement_group(reservation.group)
            raise
        with self._lock:
            self._idle.append(reservation)

    def release_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for reservation in idle:
            remove_placement_group(reservation.group)

    def _reuse(self, demand: Demand) -> Reservation | None:
        with self._lock:
            for reservation in self._idle:
                if reservation.demand == demand and reservation.node_id in self._nodes.live:
                    self._idle.remove(reservation)
                    return reservation
        return None

    def _reserve(self, demand: Demand) -> Reservation:
        self.release_idle()
        node_ids = list(self._nodes.remaining())
        group = placement_group([demand.resources], bundle_label_selector=[among(node_ids)])
        try:
            while not group.wait(POLLING_SECONDS):
                self._nodes.check(node_ids)
                self.release_idle()
            node_id = placement_group_table(group)["bundles_to_node_id"][0]
            return Reservation(demand, group, node_id, self._gpu_of(group, node_id) if demand.gpus else None)
        except BaseException:
            remove_placement_group(group)
            raise

    def _gpu_of(self, group: PlacementGroup, node_id: str) -> str:
        """Ray names a reservation's device only to a task that runs in it."""
        task = ray.remote(_visible_gpu).options(
            num_cpus=0, num_gpus=1, scheduling_strategy=PlacementGroupSchedulingStrategy(group)
        )
        return self._nodes.answer(task.remote(), node_id)


def _visible_gpu() -> str:
    return os.environ["CUDA_VISIBLE_DEVICES"]
