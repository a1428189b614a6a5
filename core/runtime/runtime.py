"""The one place that turns a model's id into a network ready to run."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from core.runtime.store import ModelStore

if TYPE_CHECKING:
    from core.runtime.device import Device
    from core.runtime.engine import Engine

DeviceName = Literal["auto", "cpu", "cuda", "mps"]


class Runtime:
    """Cheap to make. torch is imported by the first use of `device` or `engine`."""

    def __init__(
        self,
        models: ModelStore | None = None,
        device: DeviceName = "auto",
        on_notice: Callable[[str], None] | None = None,
    ) -> None:
        """`on_notice` hears, on the working thread, that the GPU failed and the CPU took over."""
        self.models = models or ModelStore()
        self._requested = device
        self._on_notice = on_notice
        self._device: Device | None = None
        self._engines: dict[str, Engine] = {}
        self._lock = threading.RLock()

    @property
    def device(self) -> "Device":
        """Where networks run now. Its `description` reads like "CPU, bfloat16"."""
        from core.runtime.device import choose_device

        with self._lock:
            if self._device is None:
                self._device = choose_device(self._requested)
            return self._device

    def engine(self, model_id: str) -> "Engine":
        from core.runtime.engine import Engine
        from core.runtime.weights import load_network

        with self._lock:
            if model_id not in self._engines:
                network = load_network(self.models.card(model_id), self.models.weights(model_id))
                self._engines[model_id] = Engine(network, self.device, self._leave_gpu)
            return self._engines[model_id]

    def _leave_gpu(self, cpu: "Device", notice: str) -> None:
        self._device = cpu
        if self._on_notice:
            self._on_notice(notice)
