"""AdamW through torch's functional form: its optimiser classes import the compiler, a second of every budget."""

import torch
from torch import nn
from torch.optim.adamw import adamw


class Optimiser:
    def __init__(self, network: nn.Module, weight_decay: float, rate_scales: dict[str, float]) -> None:
        self._groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in network.named_parameters():
            scale = next((scale for key, scale in rate_scales.items() if key in name), 1.0)
            decay = weight_decay if parameter.ndim > 1 else 0.0
            self._groups.setdefault((scale, decay), []).append(parameter)
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._means = {parameter: torch.zeros_like(parameter) for parameter in trained}
        self._squares = {parameter: torch.zeros_like(parameter) for parameter in trained}
        self._steps = {parameter: torch.zeros((), device=parameter.device) for parameter in trained}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients, then clear them."""
        for (scale, decay), group in self._groups.items():
            gradients = {parameter: parameter.grad for parameter in group if parameter.grad is not None}
            adamw(
                list(gradients),
                list(gradients.values()),
                [self._means[parameter] for parameter in gradients],
                [self._squares[parameter] for parameter in gradients],
                [],
                [self._steps[parameter] for parameter in gradients],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=rate * scale,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
            for parameter in gradients:
                parameter.grad = None
