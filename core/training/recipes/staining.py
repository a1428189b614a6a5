"""Another laboratory's stains, lamp and optics. Images are (batch, 3, size, size) of 0 to 1."""

import numpy as np
import torch
from torch import Tensor

from core.analyses.histology.stains import REFERENCE_STAINS
from core.training.augment import Dice, blur, blur_or_sharpen


class Restainer:
    """Changes the stains' colours freely but their amounts little: nuclei are the evidence."""

    def __init__(self, strength: float, device: torch.device) -> None:
        colours = np.vstack([REFERENCE_STAINS, np.cross(*REFERENCE_STAINS)])
        self._colours = torch.from_numpy(colours).to(device)
        self._unmix = torch.from_numpy(np.linalg.inv(colours)).to(device)
        self._strength = strength

    def __call__(self, images: Tensor) -> Tensor:
        dice = Dice(images)
        # Each image draws its own strength, so that some stay as they were.
        strength = dice.uniform(0, 1).sqrt() * self._strength

        def factor(most: float, channels: int = 1) -> Tensor:
            return (dice.uniform(-most, most, channels) * strength).exp()

        colours = self._colours * factor(0.25, 9).view(-1, 3, 3) * factor(0.25, 3).view(-1, 3, 1)
        density = -images.clamp_min(1 / 256).log()
        density = torch.einsum("bcyx,bcd->bdyx", density, self._unmix @ colours) * factor(0.2)
        images = (-density).exp() * factor(0.08) * factor(0.04, 3)
        grey = images.mean(1, keepdim=True)
        colour = (images - grey) * factor(0.35)
        colour = torch.lerp(colour, blur(colour), (dice.uniform(-1, 1) * strength).clamp(0, 1))
        level = grey.mean((2, 3), keepdim=True)
        grey = level + (blur_or_sharpen(grey, 0.5 * self._strength) - level) * factor(0.2)
        noise = torch.randn_like(grey) * dice.uniform(0, 0.01) * strength
        return (grey + colour + noise).clamp(0, 1)
