"""The nodes that a run can use, as they come and go."""

import math
import threading
import time
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, NamedTuple

import ray

from medalist.engine.cluster.node_agent import NodeAgent
from medalist.planning.machines import Machine

NODE_LABEL = "ray.io/node-id"
LOOKING_SECONDS = 1.0
POLLING_SECONDS = 0.1
CLOSING_SECONDS = 0.3


class Lost(Exception):
    """The order cannot go on where it was, through no fault of its own."""


class Node(NamedTuple):
    address: str
    machine: Machine
    agent: Any


def among(node_ids: Iterable[str]) -> dict[str, str]:
    """A label selector."""
    return {NODE_LABEL: f"in({','.join(node_ids)})"}


class Nodes:
    def __init__(self) -> None:
        self.live: dict[str, Node] = {}
        """By Ray's id. Replaced and never changed, so any thread may read it."""
        self._seen: dict[str, Node] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._look()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def remaining(self) -> dict[str, Node]:
        """For an order that needs a node. The last may have gone while its inputs were being packed."""
        if not (live := self.live):
            raise Lost("every node was lost")
        return live

    def check(self, node_ids: Iterable[str] = ()) -> None:
        """Raise `Lost` if the run has ended or one of these nodes has gone."""
        if self._closed.is_set():
            raise Lost("the run has ended")
        if gone := [self._seen[node_id].address for node_id in node_ids if node_id not in self.live]:
            raise Lost(f"node {gone[0]} was lost")

    def agent(self, node_id: str) -> Any:
        return self._seen[node_id].agent

    def has_answered(self, reference: Any, node_id: str, seconds: float) -> bool:
        given_up = time.monotonic() + seconds
        while not ray.wait([reference], timeout=POLLING_SECONDS)[0]:
            self.check([node_id])
            if time.monotonic() > given_up:
                return False
        return True

    def answer(self, reference: Any, node_id: str) -> Any:
        """Wait for a call to a node. One that fails to answer gets no more work, though Ray may still list it."""
        self.has_answered(reference, node_id, math.inf)
        try:
            return ray.get(reference)
        except ray.exceptions.RayError as error:
            self._give_up({node_id})
            reason = str(error).strip().splitlines()[-1][:200]
            raise Lost(f"node {self._seen[node_id].address} was lost: {reason}") from error

    def close(self) -> None:
        self._closed.set()
        self._watcher.join(CLOSING_SECONDS)
        closings = [node.agent.close.remote() for node in self.live.values()]
        ray.wait(closings, num_returns=len(closings), timeout=CLOSING_SECONDS)
        for node in self._seen.values():
            ray.kill(node.agent)

    def _watch(self) -> None:
        while not self._closed.wait(LOOKING_SECONDS):
            self._look()

    def _look(self) -> None:
        offers = {
            node["NodeID"]: node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        }
        self._give_up(self.live.keys() - offers.keys())
        for node_id in offers.keys() - self._seen.keys():
            has = offers[node_id]["Resources"]
            machine = Machine(int(has["CPU"]), int(has.get("GPU", 0)), has.get("memory", 0))
            # It holds no resources itself: each unit reserves its own.
            actor = ray.remote(NodeAgent).options(
                num_cpus=0, max_concurrency=machine.cpus + 2, label_selector=among([node_id])
            )
            node = Node(offers[node_id]["NodeManagerAddress"], machine, actor.remote(machine.cpus, version("medalist")))
            with self._lock:
                self._seen[node_id], self.live = node, self.live | {node_id: node}

    def _give_up(self, node_ids: set[str]) -> None:
        with self._lock:
            self.live = {node_id: node for node_id, node in self.live.items() if node_id not in node_ids}
