"""Every bundled network beside the same weights in eager float32 and in ONNX Runtime."""

import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import Cost, Row, apart, generated, measure, report
from core import BUNDLED_WEIGHTS
from core.networks.build import build
from core.runtime.runtime import Runtime
from core.runtime.store import ModelStore

INPUTS = {
    "bleeding": ((32, 224, 224, 3), np.uint8),
    "invasive": ((128, 50, 50, 3), np.uint8),
    "breast": ((1, 460, 700, 3), np.uint8),
    "nodule": ((1, 1, 64, 64), np.float32),
    "nodule-outline": ((8, 16, 32, 32), np.float32),
    "nodule-detector": ((1, 86, 86, 86), np.uint8),
    "petct": ((1, 3, 28, 28), np.float32),
    "heart-outline": ((16, 192, 192), np.float32),
    "cardiac": ((1, 8, 128, 128), np.float32),
    "cardiac-t1": ((1, 1, 128, 128), np.float32),
}
"""About what each analysis hands its network in one call."""
BLEEDING_TARGETS = {"eager": 8, "ONNX": 3, "GPU": 3}
GPU_SCALE = 16
Scorer = Callable[[np.ndarray], object]


def inputs(model_id: str) -> np.ndarray:
    shape, dtype = INPUTS[model_id]
    return (np.random.default_rng(0).random(shape) * (255 if dtype is np.uint8 else 1)).astype(
        dtype
    )


def as_written(model_id: str) -> torch.nn.Module:
    """The bundled weights, unfolded. `bleeding` has its stride where the paper has it."""
    runtime = Runtime(device="cpu")
    card, paper = (
        runtime.models.card(model_id),
        {"strided": False} if model_id == "bleeding" else {},
    )
    network = build(card.network, card.options | paper)
    network.load_state_dict(runtime.engine(model_id).reference.state_dict())
    return network.eval()


def eager(model_id: str, device: str) -> Scorer:
    network = as_written(model_id).to(device)

    @torch.inference_mode()
    def score(batch: np.ndarray) -> object:
        return [output.cpu() for output in network(torch.from_numpy(batch).to(device)).values()]

    return score


def export(path: Path, model_id: str, count: int) -> None:
    """With gradients on, because dense blocks then concatenate, as ONNX Runtime likes them."""
    example = (torch.from_numpy(inputs(model_id)[:count]),)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(as_written(model_id), example, path, external_data=False, verbose=False)


def onnx_runtime(model_id: str, count: int) -> Scorer:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    name = f"{model_id}-{ModelStore().card(model_id).sha256[:8]}-{count}.onnx"
    path = generated(name, export, model_id, count)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda batch: session.run(None, {session.get_inputs()[0].name: batch})


def each(score: Scorer, batch: np.ndarray) -> Cost:
    """For one input of the batch."""
    cost = measure(partial(score, batch), repeats=5, warm_ups=2)
    return Cost(cost.seconds / len(batch), cost.peak_mb)


def ours(model_id: str, device: str) -> Cost:
    batch = inputs(model_id).repeat(GPU_SCALE if device == "cuda" else 1, 0)
    return each(Runtime(device=device).engine(model_id), batch)


def rows() -> Iterator[Row]:
    assert INPUTS.keys() == {card.stem for card in BUNDLED_WEIGHTS.glob("*.json")}
    for model_id in INPUTS:
        batch, cost = inputs(model_id), apart(ours, model_id, "cpu")
        counts = sorted({1, min(4, len(batch)), len(batch) if len(batch) > 32 else 1})
        targets = BLEEDING_TARGETS if model_id == "bleeding" else {}
        row = partial(Row, f"`{model_id}`, {'×'.join(map(str, batch.shape[1:]))}", cost.ms, "ms")
        score = eager(model_id, "cpu")
        best_ms = min(each(score, batch[:count]).ms for count in counts)
        yield row("Eager float32", best_ms, cost.peak_mb, target_ratio=targets.get("eager"))
        best_ms = min(each(onnx_runtime(model_id, count), batch[:count]).ms for count in counts)
        yield row("ONNX Runtime", best_ms, cost.peak_mb, target_ratio=targets.get("ONNX"))
        if torch.cuda.is_available():
            score, many = eager(model_id, "cuda"), batch.repeat(GPU_SCALE, 0)
            best_ms = min(each(score, some).ms for some in (batch, many))
            task, ours_ms = f"`{model_id}` on the GPU", apart(ours, model_id, "cuda").ms
            yield Row(
                task, ours_ms, "ms", "Eager float32", best_ms, target_ratio=targets.get("GPU")
            )


if __name__ == "__main__":
    report(rows)
