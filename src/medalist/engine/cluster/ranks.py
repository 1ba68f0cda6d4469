"""One process of a data-parallel unit. Every rank runs the same unit, and so takes the same decisions."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import ray
import torch
from torch import distributed, nn

from medalist.engine.cluster.node_agent import Delivery, Supplies
from medalist.engine.execution import units
from medalist.engine.execution.orders import Reply, Train
from medalist.training import torch_loop
from medalist.training.pretrained.loading import copies_of


class Ranks(torch_loop.Team):
    """The processes of torch's default group."""

    def __init__(self) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()

    def own_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.rank :: self.size] if len(rows) >= 2 * self.size else rows

    def average_gradients(self, network: nn.Module) -> None:
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in trained]
        # One message for all, since a small network's time goes to latency.
        total = torch.cat([gradient.flatten() for gradient in gradients]) / self.size
        distributed.all_reduce(total)
        means = total.split([gradient.numel() for gradient in gradients])
        for parameter, gradient, mean in zip(trained, gradients, means, strict=True):
            parameter.grad = gradient.copy_(mean.view(gradient.shape))

    def agree(self, value: float) -> float:
        distributed.broadcast(message := torch.tensor([value], dtype=torch.float64), 0)
        return message.item()

    def all_say(self, truth: bool) -> bool:
        distributed.all_reduce(denials := torch.tensor([not truth], dtype=torch.int64))
        return not denials.item()


def train_rank(order: Train, supplies: Supplies, agents: dict[str, Any], leader: Any) -> Delivery | None:
    """The first rank alone predicts test, and delivers."""
    agent = agents[ray.get_runtime_context().get_node_id()]
    order = ray.get(agent.stock.remote(order, supplies))
    torch_loop.team = team = Ranks()
    received = team.agree(time.perf_counter() - ray.get(leader.elapsed.remote()))
    with copies_of(Path(order.folder)):
        units.train(order, received, now=lambda: team.agree(time.perf_counter()), stores=team.rank == 0)
    return ray.get(agent.collect.remote(order, Reply())) if team.rank == 0 else None
