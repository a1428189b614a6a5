"""Simulated bleeds, look-alikes and cameras for capsule frames.

Real bleeds are often a few faint pixels, unlike those of the public training frames. Blood
absorbs green and blue, so it is painted by multiplying the light. Frames are (batch, 3, size,
size) of 0 to 1.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from core.training.augment import Dice, blur_or_sharpen

BLOTS = 3


def blots(frames: Tensor, smallest_px: float, largest_px: float) -> Tensor:
    """A density of 0 to 1: up to three ragged spots or streaks, near each other."""
    dice, size = Dice(frames), frames.shape[-1]
    radius = dice.log_uniform(smallest_px, largest_px)
    # Raggedness and mottling must be on the blot's own scale, so blend three octaves by it.
    noise = torch.zeros_like(frames)
    for blotch_px in (4, 12, 40):
        match = (-(radius / blotch_px).log().square()).exp()
        noise = noise + match * dice.smooth_noise(size // blotch_px, size, 3)
    axis = torch.arange(size, device=frames.device) - (size - 1) / 2
    ragged = radius * dice.uniform(0.1, 0.6)
    x, y = axis + noise[:, :1] * ragged, axis[:, None] + noise[:, 1:2] * ragged

    distance, bearing = dice.uniform(0, 1).sqrt() * size * 0.43, dice.uniform(0, 2 * math.pi)
    others = (torch.arange(BLOTS, device=frames.device) > 0).view(1, BLOTS, 1, 1)
    scatter = others * (radius * 2.5 + 6)
    x = x - (distance * bearing.cos() + dice.uniform(-1, 1, BLOTS) * scatter)
    y = y - (distance * bearing.sin() + dice.uniform(-1, 1, BLOTS) * scatter)
    radii = radius * torch.where(others, dice.uniform(0.3, 1, BLOTS), 1.0)
    length, angle = (dice.uniform(0, 1, BLOTS) ** 2).exp(), dice.uniform(0, math.pi, BLOTS)
    along = (x * angle.cos() + y * angle.sin()) / (radii * length)
    across = (y * angle.cos() - x * angle.sin()) * (length.sqrt() / radii)
    present = torch.where(others, dice.chance(0.4, BLOTS), 1.0)
    edges = ((1 - along.hypot(across)) * dice.log_uniform(2.5, 10)).sigmoid() * present
    mottle = (1 + noise[:, 2:] * dice.uniform(0, 0.35)).clamp(0.2, 1.4)
    return edges.amax(1, keepdim=True) * mottle


def paint_blood(frames: Tensor, density: Tensor, faintest: float) -> Tensor:
    dice = Dice(frames)
    red = dice.uniform(0, 1) ** 2 * 0.5  # Fresh blood lets red through; a clot is darker.
    colour = torch.cat([red, torch.ones_like(red), dice.uniform(0.55, 1.2)], 1)
    depth = dice.log_uniform(faintest, 1.3) / (1 - 0.7 * red)
    glare = ((frames.amin(1, keepdim=True) - 0.7) * 6).clamp(0, 1)
    return frames * (-colour * depth * density * (1 - glare)).exp()


def paint_lookalikes(frames: Tensor) -> Tensor:
    """Shadows, bile, debris, pale spots and fine vessels, none of which is a bleed."""
    dice, size = Dice(frames), frames.shape[-1]
    grey = dice.uniform(-0.4, 0.9)
    bile = dice.chance(0.6) * dice.uniform(0, 0.7)
    colour = torch.cat([grey * dice.uniform(0.8, 1.1), grey + bile * 0.05, grey + bile], 1)
    frames = frames * (-colour * blots(frames, 1.5, 40) * dice.chance(0.6)).exp()

    course = dice.smooth_noise(size // 32, size) + 0.25 * dice.smooth_noise(size // 9, size)
    lines = (-(course / dice.uniform(0.02, 0.06)).square()).exp()
    vessels = lines * dice.smooth_noise(size // 48, size).clamp(0, 1) * dice.chance(0.25)
    absorbed = torch.cat([dice.uniform(0.1, 0.4), dice.uniform(0.8, 1, 2)], 1)
    return (frames * (-absorbed * vessels * dice.uniform(0.05, 0.25)).exp()).clamp(0, 1)


def change_tone(frames: Tensor, cast: float) -> Tensor:
    """Another camera's exposure, white balance, contrast and saturation."""
    dice = Dice(frames)
    # A curve for each channel tints the shadows: in some cameras every fold looks dark red.
    gamma = dice.log_uniform(0.75, 1.45) * dice.log_uniform(0.87, 1.15, 3)
    middle = frames.mean((2, 3), keepdim=True) + 0.01
    frames = (frames.clamp_min(0) / middle) ** gamma * middle
    frames = frames * dice.log_uniform(0.7, 1.55) * dice.uniform(-cast, cast, 3).exp()
    grey = frames.mean(1, keepdim=True)
    return (grey + (frames - grey) * dice.log_uniform(0.78, 1.25)).clamp(0, 1)


def change_optics(frames: Tensor) -> Tensor:
    """Another camera's sharpness and noise. The side must be a multiple of 16."""
    dice = Dice(frames)
    red, green, blue = frames.split(1, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = torch.cat([0.713 * (red - luma), 0.564 * (blue - luma)], 1)
    luma = blur_or_sharpen(luma) + torch.randn_like(luma) * dice.uniform(0, 0.012)
    # Compression leaves blocks of false colour, which look much like faint bleeds.
    coarseness, compressed = dice.log_uniform(0.12, 1.5) / 255, dice.chance(0.75)
    axis = torch.arange(8, device=frames.device)
    frequency = axis[:, None] + axis
    luma = torch.lerp(luma, _quantise(luma, 12 + 6 * frequency, coarseness), compressed)
    halved = functional.avg_pool2d(chroma, 2)
    halved = _quantise(halved, (17 + 2 * frequency**2).clamp_max(99), coarseness)
    chroma = torch.lerp(chroma, functional.interpolate(halved, luma.shape[-1]), compressed)
    red, blue = luma + chroma[:, :1] / 0.713, luma + chroma[:, 1:] / 0.564
    return torch.cat([red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue], 1).clamp(0, 1)


def _quantise(planes: Tensor, table: Tensor, coarseness: Tensor) -> Tensor:
    """As JPEG and video codecs do: round the cosine transform of each 8×8 block."""
    blocks, axis = planes.shape[-1] // 8, torch.arange(8, device=planes.device)
    cosines = (math.pi / 8 * axis[:, None] * (axis + 0.5)).cos()
    transform = torch.kron(torch.eye(blocks, device=planes.device), functional.normalize(cosines))
    steps = table.repeat(blocks, blocks) * coarseness
    return transform.T @ ((transform @ planes @ transform.T / steps).round() * steps) @ transform
