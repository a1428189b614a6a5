"""A training's state on the disk, from which the same command goes on to the same result."""

import hashlib
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from core.files import write_atomically

EVERY_S = 15.0


def run_digest(examples: Mapping[str, np.ndarray], *options: object) -> str:
    """Of all that decides a training's result."""
    hashed = hashlib.sha256(repr(options).encode())
    for name, array in sorted(examples.items()):
        hashed.update(repr((name, array.shape, array.dtype.str)).encode())
        hashed.update(np.ascontiguousarray(array).view(np.uint8).data)
    return hashed.hexdigest()[:16]


class Checkpoints:
    """One file for each run, named by its digest, so that no run takes up another's."""

    def __init__(self, folder: Path, tell: Callable[[str], object] = lambda _: None) -> None:
        self._folder, self._tell = folder, tell
        self._file = folder
        self._saved_s = time.monotonic()

    def resume(self, run: str, state: Mapping[str, Tensor], steps: int) -> int:
        """Fill `state` in place from this run's file, if there is one. Returns the steps done."""
        self._file = self._folder / f"{run}.safetensors"
        if not self._file.exists():
            if any(self._folder.glob("*.safetensors")):
                self._tell("The data or options differ from the interrupted run's: starting anew.")
            return 0
        try:
            saved = safetensors.torch.load(self._file.read_bytes())
        except safetensors.SafetensorError:
            saved = {}
        done, seal = saved.pop("done", None), saved.pop("seal", None)
        if done is None or seal is None or not seal.equal(_seal({**saved, "done": done})):
            self._tell(f"{self._file} is damaged: starting anew.")
            return 0
        for name, tensor in state.items():
            tensor.copy_(saved[name])
        self._tell(f"Resuming after step {int(done):,} of {steps:,}.")
        return int(done)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_s >= EVERY_S

    def save(self, state: Mapping[str, Tensor], done: int) -> None:
        tensors = {name: one.cpu().contiguous().clone() for name, one in state.items()}
        tensors["done"] = torch.tensor(done)
        write_atomically(self._file, safetensors.torch.save({**tensors, "seal": _seal(tensors)}))
        self._saved_s = time.monotonic()

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _seal(tensors: Mapping[str, Tensor]) -> Tensor:
    """The format has no checksum of its own."""
    digest = run_digest({name: one.reshape(-1).numpy() for name, one in tensors.items()})
    return torch.tensor(list(digest.encode()), dtype=torch.uint8)
