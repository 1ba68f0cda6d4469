"""Training steps on a GPU, which runs a small network far sooner than Python can launch its kernels.

So a step is recorded once for each shape of batch, as a CUDA graph, and then repeated in one launch. Only its work on
the device is repeated: a network's `forward` must not read values back, or draw by chance other than on the device.
"""

import sys
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from medalist.training.devices import best_device, to_device

Step = Callable[..., None]
"""Given the learning rate as a share of its peak, and then a batch's tensors."""

MOST_RECORDINGS = 48
RECORDABLE = (
    "torch.nn.",
    "medalist.",
    "transformers.activations",
    *(f"transformers.models.{name}." for name in ("bert", "dinov2", "resnet", "roberta", "xlm_roberta")),
)
"""The packages whose layers are known to keep to that rule."""


def on_device(step: Step, network: nn.Module, steady: bool = True) -> Step:
    """`step` of `network`, for tensors from anywhere. Where it is `steady`, its batches have few shapes."""
    if best_device().type != "cuda":
        return lambda rate, *tensors: step(rate, *map(to_device, tensors))
    is_known = all(type(layer).__module__.startswith(RECORDABLE) for layer in network.modules())
    return _CudaSteps(step, network, MOST_RECORDINGS if steady and is_known else 0)


class _CudaSteps:
    def __init__(self, step: Step, network: nn.Module, most_recordings: int) -> None:
        self._step, self._network, self._most_recordings = step, network, most_recordings
        self._rate = torch.zeros((), device=best_device())
        self._recordings: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        # Nothing that a step allocates outlives it, so all recordings can share their memory.
        self._memory = torch.cuda.graph_pool_handle()
        self._previous = torch.cuda.Event()

    def __call__(self, rate: float, *tensors: Tensor) -> None:
        shapes, given = tuple(tensor.shape for tensor in tensors), list(map(to_device, tensors))
        self._rate.fill_(rate)
        if shapes in self._recordings:
            graph, inputs = self._recordings[shapes]
            for own, tensor in zip(inputs, given, strict=True):
                own.copy_(tensor)
            graph.replay()
        elif len(self._recordings) < self._most_recordings:
            self._take_and_record(shapes, [tensor.clone() for tensor in given])
        else:
            self._step(self._rate, *given)
        # The next batch is made while this step runs. Any further ahead, the clock would misjudge the pace.
        self._previous.synchronize()
        self._previous.record()

    def _take_and_record(self, shapes: tuple[torch.Size, ...], inputs: list[Tensor]) -> None:
        """Recording runs nothing, and needs the libraries set up by a real step on the same stream."""
        graph, stream = torch.cuda.CUDAGraph(), _recording_stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step(self._rate, *inputs)
            try:
                with torch.cuda.graph(graph, self._memory, stream, capture_error_mode="thread_local"):
                    self._step(self._rate, *inputs)
                self._recordings[shapes] = graph, inputs
            except RuntimeError as error:
                print(f"medalist: training more slowly, as a step cannot be recorded: {error}", file=sys.stderr)
                self._network.zero_grad()
                self._most_recordings = 0


@cache
def _recording_stream() -> torch.cuda.Stream:
    """One for all, since cuBLAS keeps memory for each."""
    return torch.cuda.Stream()
