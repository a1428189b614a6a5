import numpy as np
import pytest

from core.runtime.shelf import bundled_ids
from core.runtime.store import ModelStore
from core.runtime.vetting import vetted
from core.training.recipes.registry import RECIPES
from core.training.tuning import Start, tuning_recipe


@pytest.mark.parametrize("model_id", bundled_ids())
def test_every_bundled_model_can_be_gone_on_from_without_a_download(model_id):
    start = Start(*vetted(ModelStore().folder / f"{model_id}.json"))
    recipe = tuning_recipe(RECIPES[model_id], start.card, {})
    recipe = recipe.continuing(start.card, {"cine": np.array([False])})
    assert (recipe.options, recipe.settings.get("pretrained", "")) == (start.card.options, "")
    assert recipe.settings["learning_rate"] < start.card.settings["learning_rate"] / 2
    recipe.new_network().load_state_dict(start.network().state_dict())
