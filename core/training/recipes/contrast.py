"""Cine slices redrawn in other contrasts, among them those of T1 maps."""

import torch
from torch import Tensor

from core.analyses.cardiac.outline import LEFT_VENTRICLE, MYOCARDIUM, RIGHT_VENTRICLE
from core.training.augment import Dice, blur, blur_or_sharpen


def random_contrast(images: Tensor, shares: Tensor, map_share: float) -> Tensor:
    """(batch, 1, size, size) cine, 0 outside the image, and its (batch, 4, size, size) classes."""
    dice, size = Dice(images), images.shape[-1]
    muscle, blood = (
        _mean_over(images, shares[:, one, None]) for one in (MYOCARDIUM, LEFT_VENTRICLE)
    )
    cine = (images / blood.clamp_min(1e-6)).clamp(0, 2.5)
    muscle = (muscle / blood.clamp_min(1e-6)).clamp(0.1, 0.7)
    shaded = cine ** dice.log_uniform(0.6, 1.6)
    shaded = shaded * (dice.smooth_noise(3, size) * dice.uniform(0, 0.3)).exp()
    shaded = torch.lerp(shaded, 2.5 - shaded.clamp_max(2.5), dice.chance(0.15))
    shaded = shaded + torch.randn_like(cine) * dice.uniform(0, 0.25).square()
    drawn = torch.lerp(shaded, _as_t1_map(cine, shares, muscle), dice.chance(map_share))
    return drawn.clamp_min(0) * (images > 0)


def _mean_over(images: Tensor, share: Tensor) -> Tensor:
    # Without the class in view this is the mean of the whole image.
    share = share + 1e-5
    return (images * share).sum((2, 3), keepdim=True) / share.sum((2, 3), keepdim=True)


def _as_t1_map(cine: Tensor, shares: Tensor, muscle: Tensor) -> Tensor:
    """In units of the myocardium's T1. Cine has blood at 1 and myocardium at `muscle`."""
    dice, size = Dice(cine), cine.shape[-1]
    enhanced = dice.chance(0.5)
    blood_t1 = torch.lerp(dice.uniform(1.25, 1.8), dice.uniform(0.45, 0.85), enhanced)
    fat_t1 = torch.lerp(dice.uniform(0.15, 0.5), dice.uniform(0.35, 0.9), enhanced)
    brightness = ((cine - muscle) / (1 - muscle) * dice.uniform(1, 1.8)).clamp(0, 1)

    pools = blur(shares[:, RIGHT_VENTRICLE, None] + shares[:, LEFT_VENTRICLE, None])
    heart = torch.lerp(
        torch.ones_like(cine), blood_t1, brightness.lerp(pools, dice.uniform(0, 0.8))
    )
    scar = (dice.smooth_noise(10, size) - 0.7).clamp(0, 1) * shares[:, MYOCARDIUM, None]
    heart = heart + scar * dice.chance(0.3) * (blood_t1 - 1) * dice.uniform(0.3, 1.1)

    # What is bright in cine is fat, blood or fluid; what is grey is liver, spleen or muscle.
    liquid = (dice.smooth_noise(6, size) * 4 - dice.uniform(0, 6)).sigmoid()
    bright_t1 = torch.lerp(fat_t1, blood_t1.lerp(dice.uniform(1.5, 3), dice.chance(0.5)), liquid)
    grey_t1 = dice.uniform(0.6, 1.2) + dice.smooth_noise(5, size) * 0.15
    body = torch.lerp(grey_t1, bright_t1, brightness)
    # Where there is no signal, a fit gives noise, or the scanner blanks the pixel.
    speckle = torch.randn_like(cine)
    silence = ((dice.uniform(0.1, 0.65) - blur(cine) / muscle) * 12).sigmoid()
    air = (dice.uniform(0, 1.8) + speckle * dice.uniform(0, 1.2)).clamp_min(0) * dice.chance(0.7)
    body = torch.lerp(body, air, silence.lerp((torch.rand_like(cine) < silence) * 1.0, 0.7))

    # A ragged join, so that the seam does not give the true outline away.
    join = blur(blur(1 - shares[:, :1])) - 0.45 + dice.smooth_noise(16, size) * 0.1
    drawn = torch.lerp(body, heart, (join * dice.uniform(2, 5) + 0.5).clamp(0, 1))
    drawn = drawn + torch.randn_like(cine) * dice.uniform(0.01, 0.1)
    return torch.lerp(drawn, blur_or_sharpen(blur(drawn)), dice.uniform(0, 1))
