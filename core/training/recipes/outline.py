"""What an outlining model needs: the loss, the masks and the Dice headline."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from core.errors import CapsightError
from core.images.sampling import sample
from core.images.volume import Volume
from core.networks.unet import UNet
from core.training.examples import Examples, opened
from core.training.fit import Lesson
from core.training.manifest import Row
from core.training.recipe import Recipe


class OutlineLesson(Lesson):
    """A batch is images and (batch, classes, ...) shares of each class, background first."""

    def loss(self, network: UNet, *batch: Tensor) -> Tensor:
        images, shares = batch
        logs = network(images)["logits"].float().flatten(2).log_softmax(1)
        shares = shares.flatten(2)
        found, true = logs[:, 1:].exp(), shares[:, 1:]
        # Squares, so that a voxel which is half inside is best predicted as a half.
        overlap = (2 * (found * true).sum(2) + 1) / ((found.square() + true.square()).sum(2) + 1)
        return 1 - overlap.mean() - (shares * logs).sum(1).mean()


class OutlineRecipe(Recipe):
    """Examples have a `mask`, which is blank for a row that gives none and is then not scored."""

    headline = "dice"

    def strata(self, examples: Examples) -> np.ndarray:
        blank = examples["line"][~has_mask(examples)]
        if len(blank):
            raise CapsightError(f"Training needs a mask on every row; line {blank[0]} has none.")
        return super().strata(examples)

    def mask_shares(self, row: Row, points_mm: np.ndarray) -> np.ndarray:
        """(classes, ...): each point's share of every class but the background."""
        classes = range(1, len(self.labels))
        if "mask" not in row.cells:
            return np.zeros((len(classes), *points_mm.shape[:-1]), np.float32)
        with opened(row, "mask", Volume) as mask:
            drawn = mask.voxels
            if drawn.ndim != 4 or not np.isin(drawn, [0, *classes]).all():
                meanings = ", ".join(f"{index} {name}" for index, name in enumerate(self.labels))
                raise row.fault(f"the mask's values are not {meanings}")
            layers = (replace(mask, voxels=(drawn == one).view(np.uint8)) for one in classes)
            shares = np.stack([sample(layer, points_mm, 0) for layer in layers])
        if not (shares > 0.5).any():
            raise row.fault("the mask marks nothing in the part of the image that the model sees")
        return shares


def has_mask(examples: Examples) -> np.ndarray:
    return np.array([mask.any() for mask in examples["mask"]])
