"""Any number of inputs through a network, whatever the hardware does."""

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from core.errors import CapsightError
from core.networks.network import Network
from core.runtime.device import Device, choose_device
from core.runtime.runners import Arrays, Runner, runner_for

MAX_BATCH = 256


class Engine:
    """Batches shrink when memory runs out, and if the GPU fails the CPU finishes the work."""

    def __init__(
        self,
        network: Network,
        device: Device,
        on_gpu_failure: Callable[[Device, str], None] | None = None,
    ) -> None:
        self.reference = network
        """Untuned float32, for work too small to repay a trip to the device."""
        self.device = device
        self._on_gpu_failure = on_gpu_failure
        self._runner: Runner | None = None
        self._limit = MAX_BATCH
        self._lock = threading.Lock()

    def batch_size(self, item_shape: Sequence[int]) -> int:
        """How many such inputs make one efficient batch: a power of two."""
        values = self._runner.batch_values if self._runner else Runner.batch_values
        fitting = max(1, values * 2 // self.device.dtype.itemsize // math.prod(item_shape))
        return min(self._limit, 1 << (fitting.bit_length() - 1))

    def __call__(self, inputs: np.ndarray) -> Arrays:
        """float32 outputs, each with a row for every input."""
        parts: list[Arrays] = []
        done = 0
        with self._lock:
            while done < len(inputs):
                batch = inputs[done : done + self.batch_size(inputs.shape[1:])]
                try:
                    parts.append(self._run(np.ascontiguousarray(batch)))
                    done += len(batch)
                except (RuntimeError, MemoryError, FloatingPointError) as error:
                    self._recover(error, len(batch))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _run(self, batch: np.ndarray) -> Arrays:
        if self._runner is None:
            self._runner = runner_for(self.reference, self.device)
        outputs = self._runner(batch)
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise FloatingPointError("the network's output is not a number")
        return outputs

    def _recover(self, error: Exception, attempted: int) -> None:
        self._runner = None  # Frees what it holds on the device.
        cause = str(error).partition("\n")[0] or type(error).__name__
        if attempted > 1 and (isinstance(error, MemoryError) or " memory" in cause):
            self._limit = 1 << ((attempted - 1).bit_length() - 1)
        elif self.device.type == "cpu":
            raise CapsightError(f"The model could not run: {cause}") from error
        else:
            self.device, self._limit = choose_device("cpu"), MAX_BATCH
            if self._on_gpu_failure:
                notice = f"The GPU failed, so the CPU is finishing the work. Cause: {cause}"
                self._on_gpu_failure(self.device, notice)
