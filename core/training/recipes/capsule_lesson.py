"""The loss that both capsule networks learn by."""

import torch
from torch import Tensor

from core.networks.capsnet import CapsNet
from core.networks.capsules import margin_loss
from core.training.fit import Lesson


class CapsuleLesson(Lesson):
    """A batch is images and each one's share, 0 to 1, of the abnormal class."""

    def loss(self, network: CapsNet, *batch: Tensor) -> Tensor:
        images, abnormal = batch
        capsules = network.encode(images)
        targets = torch.stack([1 - abnormal, abnormal], 1)
        margins = margin_loss(capsules.flatten(0, 1), targets.repeat(len(capsules), 1))
        # Drawing lots teaches both capsules to draw a borderline case, since either may win.
        drawn = (torch.rand_like(abnormal) < abnormal).float()
        redrawn = network.decode(capsules[0], torch.stack([1 - drawn, drawn], 1))
        error = (redrawn.float() - images).square().sum((1, 2, 3)).mean()
        return margins * len(capsules) + self.settings["reconstruction_weight"] * error
