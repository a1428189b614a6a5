import numpy as np
import pytest
import torch

from core.analyses.bleeding.field import Field
from core.progress import Progress
from core.runtime.device import Device
from core.runtime.engine import Engine
from core.runtime.runtime import Runtime
from core.training.examples import gather
from core.training.recipes.registry import RECIPES

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


class PlainEngine(Engine):
    @torch.inference_mode()
    def _run(self, batch):
        return {name: one.numpy() for name, one in self.reference(torch.from_numpy(batch)).items()}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("model_id", "every"), [("nodule", 15), ("bleeding", 4), ("invasive", 40)])
def test_tuned_probabilities_stay_near_float32_on_real_images(data, model_id, every, device):
    recipe, runtime = RECIPES[model_id], Runtime(device=device)
    rows = recipe.rows(data / "train" / model_id)[::every]
    examples, _ = gather(rows, recipe.example, Progress())
    engine, card = runtime.engine(model_id), runtime.models.card(model_id)

    plain = PlainEngine(engine.reference, engine.device)
    tuned, exact = (
        card.probabilities(recipe.predict(run, examples)["scores"]) for run in (engine, plain)
    )
    assert engine.device.type == device
    assert np.ptp(exact) > 0.8
    assert np.abs(tuned - exact).max() < 0.02


def test_a_cpu_without_bfloat16_gives_the_float32_answer(demo, open_series, runtime):
    frame = open_series(demo.capsule.path).image.frame(70)
    frames, network = (
        Field.find([frame]).network_input(frame)[None],
        runtime.engine("bleeding").reference,
    )
    tuned = Engine(network, Device("cpu", "CPU", torch.float32))(frames)["scores"]
    np.testing.assert_allclose(
        tuned, network(torch.from_numpy(frames))["scores"].detach(), atol=1e-3
    )
