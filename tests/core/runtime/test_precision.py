import numpy as np
import pytest
import torch

from core.progress import Progress
from core.runtime.runtime import Runtime
from core.training.examples import gather
from core.training.recipes.registry import RECIPES

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("model_id", "every"), [("nodule", 15), ("bleeding", 12)])
def test_tuned_probabilities_stay_near_float32_on_real_images(data, model_id, every, device):
    recipe, runtime = RECIPES[model_id], Runtime(device=device)
    rows = recipe.rows(data / "train" / model_id)[::every]
    examples, _ = gather(rows, recipe.example, Progress())
    engine, card = runtime.engine(model_id), runtime.models.card(model_id)

    @torch.inference_mode()
    def plain(inputs):
        batches = torch.from_numpy(inputs).split(8)
        return {"scores": torch.cat([engine.reference(one)["scores"] for one in batches]).numpy()}

    tuned, exact = (
        card.probabilities(recipe.predict(run, examples)["scores"]) for run in (engine, plain)
    )
    assert engine.device.type == device
    assert np.ptp(exact) > 0.8
    assert np.abs(tuned - exact).max() < 0.02
