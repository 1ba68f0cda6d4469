"""AdamW and Muon in functional form: torch's optimiser classes import the compiler, a second of every budget."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

# One step each of an iteration that draws every singular value toward 1 (Jordan et al., "Muon", 2024).
NEWTON_SCHULZ = ((3.4445, -4.7750, 2.0315),) * 3


@dataclass(frozen=True)
class Muon:
    """Orthogonalised momentum on weights held at a fixed norm, so only for layers that a normalisation follows."""

    prefix: str
    """Of the names of its matrices and kernels."""
    rate: float
    """The size of a step at the schedule's peak, relative to the weight's."""
    momentum: float = 0.85


class Optimiser:
    def __init__(
        self,
        network: nn.Module,
        rate: float,
        weight_decay: float,
        rate_scales: dict[str, float],
        muon: Muon | None = None,
        bfloat16: bool = False,
    ) -> None:
        self._rate, self._muon = rate, muon
        self._muon_precision = torch.bfloat16 if bfloat16 else torch.float32
        self._momenta: dict[nn.Parameter, Tensor] = {}
        self._groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in network.named_parameters():
            if muon and name.startswith(muon.prefix) and parameter.ndim > 1:
                self._momenta[parameter] = torch.zeros_like(parameter)
            elif parameter.requires_grad:
                scale = next((scale for key, scale in rate_scales.items() if key in name), 1.0)
                decay = weight_decay if parameter.ndim > 1 else 0.0
                self._groups.setdefault((scale, decay), []).append(parameter)
        trained = [parameter for group in self._groups.values() for parameter in group]
        self._means = {parameter: torch.zeros_like(parameter) for parameter in trained}
        self._squares = {parameter: torch.zeros_like(parameter) for parameter in trained}
        self._steps = {parameter: torch.zeros((), device=parameter.device) for parameter in trained}

    @property
    def tensors(self) -> list[Tensor]:
        """All that a step changes, the network's trained parameters included."""
        moments = (self._momenta, self._means, self._squares, self._steps)
        return [*self._momenta, *self._means, *(tensor for each in moments for tensor in each.values())]

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """Apply the gradients at `pace` times the peak rates, then clear them."""
        if self._muon:
            self._muon_step(self._muon.rate * pace, self._muon.momentum)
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
                lr=self._rate * pace * scale,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
            for parameter in gradients:
                parameter.grad = None

    def _muon_step(self, rate: float, momentum: float) -> None:
        for parameter, velocity in self._momenta.items():
            if parameter.grad is None:
                continue
            velocity.lerp_(parameter.grad, 1 - momentum)
            direction = parameter.grad.lerp_(velocity, momentum)
            # The order of a matrix's columns is immaterial here, so channels-last kernels flatten without a copy.
            weight, direction = parameter.movedim(1, -1), direction.movedim(1, -1)
            update = _orthogonalised(direction.flatten(1), self._muon_precision)
            parameter.mul_(min(update.shape) ** 0.5 / parameter.norm())
            weight.sub_(update.reshape(weight.shape).float(), alpha=rate)
            parameter.grad = None


def _orthogonalised(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T, dtype).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    for a, b, c in NEWTON_SCHULZ:
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
