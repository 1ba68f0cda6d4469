"""Workers on a Ray cluster's nodes, which share no files with this machine."""

import math
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ray
from msgspec import structs

from medalist import storage
from medalist.engine.cluster import transfer as parcels
from medalist.engine.cluster.node_agent import Delivery, Supplies
from medalist.engine.cluster.nodes import POLLING_SECONDS, Lost, Nodes, among
from medalist.engine.cluster.reservations import Demand, Reservations
from medalist.engine.cluster.team_leader import TeamLeader
from medalist.engine.execution.orders import BuildView, Fetch, Order, Reply, Train
from medalist.engine.execution.processes import HUNG
from medalist.engine.execution.workers import LocalWorkers, Workers
from medalist.errors import InputError
from medalist.planning.machines import Machine, fitted, gpu_hosts
from medalist.training.checkpoints import saved_in

TEAM_START_SECONDS = 120.0
"""Added to the patience with a data-parallel unit, whose processes are all new."""


class ClusterWorkers(Workers):
    """Views are built by `home`, since only this machine has the files that rows name. It also stands in for a
    cluster that has lost every node.
    """

    def __init__(self, home: LocalWorkers) -> None:
        super().__init__()
        self._home, self._home_cores = home, threading.Semaphore(home.cpus)
        self._nodes, self._stopped = Nodes(), False
        self._reservations = Reservations(self._nodes)
        self._shipped: dict[Path, Any] = {}
        self._shipping = threading.Lock()
        if not self._nodes.live:
            self.close()
            raise InputError("--cluster: no node offers a core. Start one with ray start --address ADDRESS.")

    @property
    def machines(self) -> list[Machine]:
        return [node.machine for node in self._nodes.live.values()] or self._home.machines

    def carry_out(self, order: Order, patience: float) -> Reply:
        try:
            self._nodes.check()
            if isinstance(order, Fetch | BuildView) or not self._nodes.live:
                return self._at_home(order, patience)
            if isinstance(order, Train) and order.recipe.claim.ranks > 1:
                delivery = self._as_team(order, patience)
            else:
                delivery = self._on_one_node(order, patience)
        except Lost as lost:
            return Reply(str(lost), lost=True)
        if self.log and delivery.log:
            with self.log.open("ab") as log:
                log.write(delivery.log)
        if isinstance(order, Train) and not delivery.reply.error:
            for parcel, path in zip(delivery.parcels, parcels.outputs(order), strict=True):
                parcels.unpack(parcel, path)
            storage.discard(parcels.checkpoints(order))
        return delivery.reply

    def run_all(self, orders: Iterable[Order]) -> None:
        """With no deadline, an order could wait for ever on a busy cluster."""
        self._home.run_all(orders)

    def close(self) -> None:
        super().close()
        self._reservations.release_idle()
        self._shipped.clear()

    def _stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            self._nodes.close()
            self._home.close()

    def _at_home(self, order: Order, patience: float) -> Reply:
        if isinstance(order, BuildView):
            order = structs.replace(order, threads=self._home.cpus)
        else:
            self._check_fit(order, self._home.machines)
        with self._home_cores:
            self._nodes.check()
            self._home.log = self.log
            return self._home.carry_out(order, patience)

    def _on_one_node(self, order: Order, patience: float) -> Delivery:
        asked, supplies = time.monotonic(), self._ship(order)
        with self._reservations.taken(self._demand(order)) as reservation:
            agent, node_id = self._nodes.agent(reservation.node_id), reservation.node_id
            saved = parcels.pack_checkpoints(order) if isinstance(order, Train) else {}
            order = order.delayed(time.monotonic() - asked)
            call = agent.carry_out.remote(order, supplies, patience, reservation.gpu, saved)
            # Checkpoints are brought home, since the node's files end with the node or the run.
            while isinstance(order, Train) and not self._nodes.has_answered(
                call, node_id, order.checkpoint_seconds / 2
            ):
                held = [path.name for path in saved_in(parcels.checkpoints(order))]
                if saved := self._nodes.answer(agent.checkpoints.remote(order, held), node_id):
                    parcels.unpack_checkpoints(saved, order)
            return self._nodes.answer(call, node_id)

    def _as_team(self, order: Train, patience: float) -> Delivery:
        asked, supplies = time.monotonic(), self._ship(order)
        agents = {node_id: node.agent for node_id, node in self._nodes.remaining().items()}
        resources = self._demand(order).resources

        def awaited(call: Any) -> Any:
            while not ray.wait([call], timeout=POLLING_SECONDS)[0]:
                self._nodes.check(agents)
                self._reservations.release_idle()
                if time.monotonic() > asked + patience + TEAM_START_SECONDS:
                    raise TimeoutError
            return ray.get(call)

        here = among([ray.get_runtime_context().get_node_id()])
        leader: Any = ray.remote(TeamLeader).options(num_cpus=0, max_concurrency=2, label_selector=here).remote()
        try:
            awaited(leader.__ray_ready__.remote())
            return awaited(leader.lead.remote(order.delayed(time.monotonic() - asked), supplies, resources, agents))
        except TimeoutError:
            return Delivery(HUNG, [], b"")
        except ray.exceptions.RayError as error:
            # Only the nodes' own answers tell a lost node from a failed model.
            for node_id, agent in agents.items():
                self._nodes.answer(agent.__ray_ready__.remote(), node_id)
            return Delivery(Reply(str(error).strip().splitlines()[-1]), [], f"{error}\n".encode())
        finally:
            ray.kill(leader)

    def _demand(self, order: Order) -> Demand:
        """Of each of the order's processes."""
        machines, ranks = self.machines, order.recipe.claim.ranks
        self._check_fit(order, machines)
        hosts, cores = gpu_hosts(order.recipe, machines), max(order.cores // ranks, 1)
        # A unit too large for any node still gets a try, alone on the largest.
        memories = [machine.memory for machine in hosts or machines if machine.cpus >= cores]
        most_memory = max(memories) if ranks == 1 else min(memories) / math.ceil(ranks / len(memories))
        size = parcels.size_of(parcels.inputs(order)) if isinstance(order, Train) else 0
        return Demand.of(cores, 1 if hosts else 0, size, most_memory)

    def _check_fit(self, order: Order, machines: list[Machine]) -> None:
        if isinstance(order, Train) and fitted(order.recipe, machines) != order.recipe:
            raise Lost("the cluster has changed")

    def _ship(self, order: Order) -> Supplies:
        """Each stored value enters the object store once."""
        if not isinstance(order, Train):
            return {}
        with self._shipping:
            for path in (paths := parcels.inputs(order)):
                if path not in self._shipped:
                    self._shipped[path] = ray.put(parcels.pack(path))
            return {path.relative_to(order.folder).as_posix(): self._shipped[path] for path in paths}
