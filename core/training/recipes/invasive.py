"""The recipe of `invasive`."""

from types import MappingProxyType

import numpy as np

from core.analyses.histology.scoring import expects_normalised, score_windows
from core.analyses.histology.stains import fit_stains
from core.analyses.histology.windows import ORIENTATIONS, cover
from core.analyses.invasive.scale import SCALE
from core.runtime.cards import Description
from core.runtime.engine import Engine
from core.training.examples import Examples
from core.training.recipes.histology import (
    IMAGENET_WEIGHTS,
    HistologyLesson,
    HistologyRecipe,
    pictures,
)

WINDOWS_A_STEP = 512


class InvasiveLesson(HistologyLesson):
    @staticmethod
    def normalised(examples: Examples) -> list[np.ndarray]:
        """A patch is too small for a fit of its own, so those of one patient share one."""
        images = pictures(examples)
        _, slide_of = np.unique(examples["patient"], return_inverse=True)
        pixels: list[list[np.ndarray]] = [[] for _ in range(slide_of.max() + 1)]
        for image, slide in zip(images, slide_of, strict=True):
            pixels[slide].append(image.reshape(-1, 3))
        stains = fit_stains([np.concatenate(parts) for parts in pixels])
        return [stains[slide].normalise(one) for one, slide in zip(images, slide_of, strict=True)]


class InvasiveRecipe(HistologyRecipe):
    id = "invasive"
    labels = ("other", "invasive")
    lesson = InvasiveLesson
    scale = SCALE
    options = MappingProxyType(
        {
            "blocks": [6, 12],
            "growth": 32,
            "stride": 4,
            "variant": "III",
            "pooling": "max",
            "normalised": False,
        }
    )
    settings = MappingProxyType(
        {
            "folds": 3,
            "steps": 1200,
            "batch": 48,
            "learning_rate": 6e-4,
            "weight_decay": 0.05,
            "pretrained": IMAGENET_WEIGHTS,
            "frozen_blocks": 0,
            "fixed_norms": False,
            "normalised": False,
            "crop_px": SCALE.window_px,
            "zoom": 0.4,
            "resampled_share": 0.3,
            "restaining": 0.25,
            "evenness": 0.0,
            "smoothing": 0.05,
        }
    )
    about = Description(
        title="Breast slide: invasive carcinoma",
        predicts=(
            "The probability that a 0.4 mm square of a breast section lies in a region that a "
            "pathologist outlined as invasive ductal carcinoma. About a quarter of the training "
            "squares did."
        ),
        fits="H&E sections of breast, at 11.2 µm a pixel or finer. It runs only on request.",
        limits=(
            "It sees architecture at about 8 µm a pixel, not cells: it will miss small deposits.",
            "Other tissue was mostly stroma and fat, so carcinoma in situ, crowded lobules and "
            "lymphoid tissue can be flagged.",
            "Every training slide held ductal carcinoma. It has seen no other type or organ.",
            "The training scale is an estimate, and a patient may have given several slides.",
        ),
        paper="Xu et al., BCSCNet",
        data=(
            "50×50 patches of invasive ductal carcinoma (Cruz-Roa et al. 2014; Janowczyk and "
            "Madabhushi 2016)"
        ),
        licence="The terms of the data are unconfirmed; treat as research only",
        recipe=(
            "The first blocks of ImageNet's DenseNet-121, gated. AdamW; classes balanced; "
            "rotations, flips, ±40% of scale and changes of stain. A patch's score is averaged "
            "over eight orientations."
        ),
    )

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        """The mean over the windows that cover each picture."""
        prepare = InvasiveLesson.normalised if expects_normalised(engine) else pictures
        covers = [cover(picture, SCALE.window_px)[0] for picture in prepare(examples)]
        windows, counts = np.concatenate(covers), np.array(list(map(len, covers)))
        steps = np.split(windows, range(WINDOWS_A_STEP, len(windows), WINDOWS_A_STEP))
        scores = [score_windows(engine, some, range(ORIENTATIONS))["scores"] for some in steps]
        totals = np.add.reduceat(np.concatenate(scores), counts.cumsum() - counts)
        return {"scores": totals / counts[:, None]}
