"""Which processor runs the networks, and in what precision."""

from dataclasses import dataclass

import torch

from core.errors import CapsightError
from core.runtime.runtime import DeviceName

FIRST_TENSOR_CORES = (7, 0)


@dataclass(frozen=True)
class Device:
    type: str
    name: str
    dtype: torch.dtype

    @property
    def description(self) -> str:
        return f"{self.name}, {str(self.dtype).removeprefix('torch.')}"

    def autocast(self) -> torch.autocast:
        half = self.dtype != torch.float32
        # CUDA graphs cannot hold autocast's cache.
        return torch.autocast(self.type, self.dtype if half else None, half, cache_enabled=False)


def choose_device(requested: DeviceName = "auto") -> Device:
    """CUDA, then MPS, then the CPU; half precision only where the hardware computes in it."""
    if requested in ("auto", "cuda") and torch.cuda.is_available():
        half = torch.cuda.get_device_capability() >= FIRST_TENSOR_CORES
        return Device(
            "cuda", torch.cuda.get_device_name(), torch.float16 if half else torch.float32
        )
    if requested in ("auto", "mps") and torch.backends.mps.is_available():
        return Device("mps", "Apple GPU", torch.float16)
    if requested not in ("auto", "cpu"):
        raise CapsightError(f"This computer has no {requested.upper()} device that torch can use.")
    capabilities = torch.cpu.get_capabilities()
    half = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return Device("cpu", "CPU", torch.bfloat16 if half else torch.float32)
