"""The training loop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from core.errors import CancelledError, CapsightError
from core.networks.network import Network
from core.progress import Progress
from core.runtime.allocator import keep_freed_memory
from core.runtime.device import Device
from core.training.checkpoints import Checkpoints

Settings = Mapping[str, Any]
WARM_UP_SHARE = 0.05
STEPS_BEFORE_CAPTURE = 3


class Lesson(ABC):
    """Training rows on the device, and what a network is to learn from them.

    Neither method may read a value back from the device: on CUDA both run inside a graph.
    """

    def __init__(self, data: Mapping[str, Tensor], settings: Settings) -> None:
        self.data = data
        self.settings = settings

    @abstractmethod
    def batch(self) -> tuple[Tensor, ...]:
        """Fresh augmented inputs and their targets."""

    @abstractmethod
    def loss(self, network: Any, *batch: Tensor) -> Tensor: ...

    def memory(self) -> dict[str, Tensor]:
        """What it changes in place as it goes, which a checkpoint must keep."""
        return {}


class _Learner:
    def __init__(self, network: Network, lesson: Lesson, device: Device) -> None:
        self._network, self._lesson, self._device = network, lesson, device
        network.to(device.type).train()
        for module in network.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.to(memory_format=torch.channels_last)
        self._parameters = [one for one in network.parameters() if one.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [one for one in self._parameters if one.ndim > 1]},
            {"params": [one for one in self._parameters if one.ndim <= 1], "weight_decay": 0},
        ]
        self._optimiser = torch.optim.AdamW(
            groups,
            lr=torch.zeros((), device=device.type),  # A tensor, so that a graph sees it change.
            weight_decay=lesson.settings["weight_decay"],
            fused=True,
            capturable=device.type == "cuda",
        )
        for one in self._parameters:  # Made now, so that a checkpoint has somewhere to go.
            self._optimiser.state[one] = {
                "step": torch.zeros((), device=device.type),
                "exp_avg": torch.zeros_like(one),
                "exp_avg_sq": torch.zeros_like(one),
            }

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, not copies."""
        moments = {
            f"optimiser.{number}.{name}": tensor
            for number, one in enumerate(self._parameters)
            for name, tensor in self._optimiser.state[one].items()
        }
        memory = {f"lesson.{name}": tensor for name, tensor in self._lesson.memory().items()}
        return {**self._network.state_dict(), **moments, **memory}

    def pace(self, share: float) -> None:
        """Set the rate for this share of the run: a short rise, then a cosine to zero."""
        scale = min(1, share / WARM_UP_SHARE) * (1 + math.cos(math.pi * share)) / 2
        for group in self._optimiser.param_groups:
            group["lr"].fill_(self._lesson.settings["learning_rate"] * scale)

    def step(self) -> None:
        with torch.no_grad():
            batch = self._lesson.batch()
        self._optimiser.zero_grad()
        with self._device.autocast():
            loss = self._lesson.loss(self._network, *batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, 2.0)
        self._optimiser.step()


def fit(
    pupils: Sequence[tuple[Network, Lesson]],
    steps: int,
    device: Device,
    progress: Progress,
    checkpoints: Checkpoints | None = None,
    run: str = "",
) -> None:
    """Train the networks side by side with AdamW, and leave them on the CPU.

    `run` names this training among the `checkpoints`.
    """
    device = _without_float16(device)
    keep_freed_memory()
    learners = [_Learner(network, lesson, device) for network, lesson in pupils]
    advances = [learner.step for learner in learners]
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
        advances = [_as_one_graph(advances)]

    def state() -> dict[str, Tensor]:
        named = enumerate(learner.state() for learner in learners)
        own = {f"{number}.{name}": one for number, some in named for name, one in some.items()}
        return own | _random_state(device)

    done = 0
    if checkpoints and (done := checkpoints.resume(run, resumed := state(), steps)):
        _set_random_state(device, resumed)
    for step in range(done, steps):
        for learner in learners:
            learner.pace((step + 0.5) / steps)
        for advance in advances:
            advance()
        try:
            progress.step(step + 1, steps)
        except CancelledError:
            if checkpoints:
                checkpoints.save(state(), step + 1)
            raise
        if checkpoints and (checkpoints.is_due or step + 1 == steps):
            checkpoints.save(state(), step + 1)
    for network, _ in pupils:
        network.zero_grad()
        network.cpu().eval()
        if not all(parameter.isfinite().all() for parameter in network.parameters()):
            raise CapsightError("Training diverged. Lower it with --set learning_rate=NUMBER.")


def _random_state(device: Device) -> dict[str, Tensor]:
    state = {"random.cpu": torch.get_rng_state()}
    if device.type != "cpu":
        state["random.device"] = torch.get_device_module(device.type).get_rng_state()
    return state


def _set_random_state(device: Device, state: Mapping[str, Tensor]) -> None:
    torch.set_rng_state(state["random.cpu"])
    if device.type != "cpu":
        torch.get_device_module(device.type).set_rng_state(state["random.device"])


def _without_float16(device: Device) -> Device:
    """Its gradients underflow unless they are scaled; bfloat16's do not."""
    if device.dtype != torch.float16:
        return device
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return Device(device.type, device.name, torch.bfloat16 if native else torch.float32)


def _as_one_graph(steps: Sequence[Callable[[], None]]) -> Callable[[], None]:
    """One small network cannot fill a GPU, so each becomes a parallel branch of one graph."""
    streams = [torch.cuda.Stream() for _ in steps]

    def side_by_side() -> None:
        trunk = torch.cuda.current_stream()
        for stream, step in zip(streams, steps, strict=True):
            stream.wait_stream(trunk)
            with torch.cuda.stream(stream):
                step()
        for stream in streams:
            trunk.wait_stream(stream)

    for _ in range(STEPS_BEFORE_CAPTURE):
        side_by_side()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        side_by_side()
    return graph.replay
