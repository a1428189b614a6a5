"""The bleeding network beside the paper's form of it, in eager float32 and in ONNX Runtime."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from benchmarks.harness import Row, median_seconds, print_table
from core.analyses.bleeding.screening import FRAME_SHAPE
from core.networks.build import build
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore

CPU_BATCHES = (1, 2, 4, 8, 16)
GPU_BATCHES = (32, 64, 128, 256)
Scorer = Callable[[np.ndarray], object]


def frames(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, *FRAME_SHAPE), np.uint8)


def as_written() -> torch.nn.Module:
    """The bundled weights, widths and input size, with the stride where the paper has it."""
    models = ModelStore()
    card = models.card("bleeding")
    network = build(card.network, card.options | {"strided": False})
    network.load_state_dict(safetensors.torch.load(models.weights("bleeding")))
    return network.eval()


def eager(device: str) -> Scorer:
    network = as_written().to(device)

    @torch.inference_mode()
    def score(batch: np.ndarray) -> object:
        return [output.cpu() for output in network(torch.from_numpy(batch).to(device)).values()]

    return score


def onnx_runtime() -> Scorer:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "paper.onnx")
        example, any_batch = (torch.from_numpy(frames(2)),), [{0: torch.export.Dim.DYNAMIC}]
        torch.onnx.export(as_written(), example, path, dynamic_shapes=any_batch, verbose=False)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda batch: session.run(None, {"frames": batch})


def rate(score: Scorer, count: int) -> float:
    batch = frames(count)
    return count / median_seconds(lambda: score(batch), repeats=7, warm_ups=2)


def rows() -> Iterator[Row]:
    cpu = Runtime(device="cpu")
    task = f"Bleeding network ({cpu.device.description}, {torch.get_num_threads()} threads)"
    ours = rate(cpu.engine("bleeding"), 128)
    for name, peer, target in (
        ("paper's form, eager float32", eager("cpu"), "8×"),
        ("paper's form, ONNX Runtime", onnx_runtime(), "3×"),
    ):
        best = max(rate(peer, count) for count in CPU_BATCHES)
        yield Row(task, ours, "frames/s", name, best, target)
    yield from gpu_rows()


def gpu_rows() -> Iterator[Row]:
    if torch.cuda.is_available():
        gpu, peer = Runtime(device="cuda"), eager("cuda")
        ours = rate(gpu.engine("bleeding"), 2048)
        best = max(rate(peer, count) for count in GPU_BATCHES)
        task = f"Bleeding network ({gpu.device.description})"
        yield Row(task, ours, "frames/s", "paper's form, eager float32", best, "3×")


if __name__ == "__main__":
    print_table(rows())
