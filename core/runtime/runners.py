"""One batch through a network that is tuned for its device."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from core.networks.network import Network, Outputs
from core.runtime.allocator import keep_freed_memory
from core.runtime.device import Device
from core.runtime.onednn import fuse_convolutions

Arrays = dict[str, np.ndarray]


class Runner:
    batch_values = 1_300_000
    """Input values in a half-precision batch. On a CPU, larger ones fall out of the cache."""

    def __init__(self, network: Network, device: Device) -> None:
        self._device = device
        self._network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
        self._network.fold()
        if device.type == "cpu" and device.dtype == torch.float32:
            self._network.spare_arithmetic()
        self._network.to(device.type)
        for module in self._network.modules():
            if isinstance(module, nn.Conv2d):
                module.to(device.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            elif isinstance(module, nn.Conv3d | nn.Linear):
                module.to(device.dtype)
        if device.type == "cpu":
            keep_freed_memory()
            fuse_convolutions(self._network)

    @torch.inference_mode()
    def __call__(self, batch: np.ndarray) -> Arrays:
        outputs = self._forward(torch.from_numpy(batch).to(self._device.type))
        return {name: tensor.cpu().numpy() for name, tensor in outputs.items()}

    def _forward(self, batch: Tensor) -> Outputs:
        with self._device.autocast():
            return {name: tensor.float() for name, tensor in self._network(batch).items()}


class GraphRunner(Runner):
    """Replays a CUDA graph, fed from pinned memory: these networks are bound by kernel launches."""

    batch_values = 20_000_000

    def __init__(self, network: Network, device: Device) -> None:
        super().__init__(network, device)
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Tensor, Tensor, Outputs]]
        self._graphs = {}

    @torch.inference_mode()
    def __call__(self, batch: np.ndarray) -> Arrays:
        count = len(batch)
        # A graph has one shape, so round up: a few graphs then serve every batch size.
        shape = (1 << (count - 1).bit_length(), *batch.shape[1:])
        source = torch.from_numpy(batch)
        if shape not in self._graphs:
            self._graphs[shape] = self._capture(torch.zeros(shape, dtype=source.dtype))
        graph, pinned, inputs, outputs = self._graphs[shape]
        pinned[:count].copy_(source)
        inputs.copy_(pinned, non_blocking=True)
        graph.replay()
        return {name: tensor[:count].cpu().numpy() for name, tensor in outputs.items()}

    def _capture(self, blank: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor, Outputs]:
        inputs, graph, stream = blank.cuda(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._forward(inputs)  # Libraries choose kernels and allocate on first use.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = self._forward(inputs)
        return graph, blank.pin_memory(), inputs, outputs


def runner_for(network: Network, device: Device) -> Runner:
    return (GraphRunner if device.type == "cuda" else Runner)(network, device)
