"""What fine-tuning does alike for every encoder."""

import numpy as np
from torch import nn

from medalist.training.devices import on_cpu
from medalist.training.torch_loop import export_tensors, import_tensors


def layers_of(model: nn.Module) -> nn.ModuleList | nn.Sequential:
    """The stack that holds most of its weights."""
    stacks = [each for each in model.modules() if isinstance(each, nn.ModuleList | nn.Sequential)]
    return max(stacks, key=lambda stack: sum(each.numel() for each in stack.parameters()), default=nn.ModuleList())


def freeze_below(model: nn.Module, share: float) -> None:
    """Leave the lower `share` of its layers, and all before them, as they are: gradients then stop there."""
    if (layers := layers_of(model)) and (count := int(share * len(layers))):
        first_tuned = next(layers[count].parameters())
        for parameter in model.parameters():
            if parameter is first_tuned:
                return
            parameter.requires_grad_(False)


def drop_dropout_on_a_cpu(model: nn.Module) -> None:
    """There, drawing its masks costs a good part of a step, and there is seldom time to overfit."""
    for layer in model.modules():
        if isinstance(layer, nn.Dropout) and on_cpu():
            layer.p = 0


def export_tuned(network: nn.Module) -> dict[str, np.ndarray]:
    """What training may have changed. The rest comes from the pretrained model again."""
    frozen = {name for name, each in network.named_parameters(remove_duplicate=False) if not each.requires_grad}
    weights = dict(network.named_parameters())
    return {
        name: array.astype(np.float16) if name in weights else array
        for name, array in export_tensors(network).items()
        if name not in frozen
    }


def import_tuned(network: nn.Module, tensors: dict[str, np.ndarray]) -> None:
    import_tensors(network, export_tensors(network) | tensors)
