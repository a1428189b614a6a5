"""The recipe of `nodule-outline`."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from core.analyses.nodule_detector.lungs import AERATED_HU
from core.analyses.nodule_outline.outline import (
    BLOCK_CENTRE,
    BLOCK_SHAPE,
    BLOCK_STEP_MM,
    MODEL_ID,
    OUTSIDE_HU,
    block_points_mm,
    clicked_part,
)
from core.images.sampling import sample
from core.images.volume import Volume
from core.runtime.cards import Description
from core.runtime.engine import Engine
from core.training.augment import Dice, blur_or_sharpen, turn_and_crop
from core.training.examples import Examples, opened
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures, dice
from core.training.recipes.lungs import Backgrounds, lung_places_mm
from core.training.recipes.outline import OutlineLesson, OutlineRecipe, has_mask

HU_RANGE = (-1100, 1500)
BLOCKS = 23
"""Taken from each background scan. A prime, so that scans listed in turn each give them all."""
BACKGROUND_STEP_HU = 16
"""Below the noise, and it halves the size of prepared arrays."""
PASTED_AT_ONCE = 32


def pasted(crops: Mapping[str, Tensor], lung: Tensor, tail: Tensor, reach_mm: Tensor) -> Tensor:
    """Crops continued into other lung, so that their edge does not show where a nodule ends.

    Beyond a crop its last voxels repeat. The nodule's fade within `tail` slices, as partial
    volume does; vessels and chest wall carry on for about `reach_mm`.
    """
    beyond_mm = crops["beyond_mm"][..., None, None]
    slices = beyond_mm / crops["spacing_mm"].clamp_min(1).view(-1, 1, 1, 1)
    nodule = functional.max_pool2d(crops["mask"] / 255, 5, 1, 2)
    nodule = (functional.avg_pool2d(nodule, 3, 1, 1) * 2).clamp_max(1)
    context = torch.exp(-(beyond_mm / reach_mm).square())
    kept = torch.lerp(context, torch.exp(-(slices / tail).square()), nodule)
    kept = kept * torch.exp(-(crops["aside_mm"][:, None] / reach_mm * 2).square())
    return torch.lerp(lung + crops["lung_hu"].view(-1, 1, 1, 1), crops["hu"].float(), kept)


def as_given(crops: Mapping[str, Tensor]) -> Tensor:
    """As the analysis sees an image that ends within the block."""
    beyond = crops["beyond_mm"] > crops["spacing_mm"][:, None] / 2
    outside = beyond[..., None, None] | (crops["aside_mm"][:, None] > BLOCK_STEP_MM[1] / 2)
    return crops["hu"].float().masked_fill(outside, OUTSIDE_HU)


def true_shares(crops: Mapping[str, Tensor]) -> Tensor:
    within = (1 - crops["beyond_mm"] / crops["spacing_mm"][:, None]).clamp_min(0)
    return crops["mask"] * (within[..., None, None] / 255) * (crops["aside_mm"][:, None] < 0.5)


class NoduleOutlineLesson(OutlineLesson):
    def batch(self) -> tuple[Tensor, ...]:
        count, device = len(self.data["hu"]), self.data["hu"].device
        rows, others = torch.randint(count, (2, self.settings["batch"]), device=device)
        crops = {name: array[rows] for name, array in self.data.items()}
        dice, side = Dice(crops["hu"]), BLOCK_SHAPE[-1]
        lung = turn_and_crop(self.data["lung"][others].float(), side, (0.8, 1.25), 8)
        hu = pasted(crops, lung, dice.uniform(0.5, 1.0), dice.log_uniform(2, 30))
        hu = torch.lerp(hu, as_given(crops), dice.chance(self.settings["bare_share"]))
        blocks = _clicked_anywhere(torch.stack([hu, true_shares(crops)], 1))
        moved = turn_and_crop(blocks.flatten(1, 2), side, (0.8, 1.3), 1, "border", 1.2)
        hu, share = moved.chunk(2, 1)
        hu = blur_or_sharpen(hu, 0.9) + torch.randn_like(hu) * dice.uniform(0, 7).square()
        return hu + dice.uniform(-30, 30), torch.stack([1 - share, share], 1)


def _clicked_anywhere(blocks: Tensor) -> Tensor:
    """(batch, HU and share, *BLOCK_SHAPE) centred on another place in the nodule, or upended."""
    count, device = len(blocks), blocks.device
    shares = blocks[:, 1].flatten(1)
    voxel = (shares * torch.rand_like(shares)).argmax(1, keepdim=True)
    towards = torch.rand(count, 1, device=device)
    for axis in (2, 1, 0):
        side, centre = BLOCK_SHAPE[axis], BLOCK_CENTRE[axis]
        offsets = torch.arange(side, device=device) - centre
        if axis == 0:
            offsets = offsets * (torch.randint(2, (count, 1), device=device) * 2 - 1)
        click = centre + ((voxel % side - centre) * towards).round().long()
        shape = [count, 1, 1, 1, 1]
        shape[axis + 2] = side
        index = (click + offsets).clamp(0, side - 1).view(shape).expand_as(blocks)
        blocks, voxel = blocks.gather(axis + 2, index), voxel // side
    return blocks


class NoduleOutlineRecipe(OutlineRecipe):
    id = MODEL_ID
    labels = ("background", "nodule")
    network = "click-unet"
    lesson = NoduleOutlineLesson
    baseline = "Region growing from the click, down to halfway between its density and the lung's"
    options = MappingProxyType(
        {"widths": [32, 64, 80], "shape": list(BLOCK_SHAPE), "step_mm": list(BLOCK_STEP_MM)}
    )
    settings = MappingProxyType(
        {
            "folds": 3,
            "steps": 2000,
            "batch": 12,
            "learning_rate": 5e-3,
            "weight_decay": 0.05,
            "bare_share": 0.15,
        }
    )
    about = Description(
        title="Lung nodule: outline from one click",
        predicts="Which voxels radiologists would include in the nodule at the click.",
        fits="CT with slices of 3 mm or less, at a nodule that you point at.",
        limits=(
            "It has seen only nodules: a vessel or a scar is outlined as if it were one.",
            "It learned from nodules of about 3 to 45 mm. Check the outline of a larger mass.",
            "Its figures come from tight crops pasted into other lung, not from whole scans. "
            "A nodule's first and last slices are the least certain.",
        ),
        paper="Ronneberger, Fischer and Brox 2015, U-Net",
        data="Nodule crops and masks from LIDC-IDRI (Armato et al. 2011), pasted into its lungs",
        licence="CC BY 3.0",
        recipe=(
            "Blocks of 45×45×40 mm about a click anywhere in the nodule. Dice and cross-entropy "
            "loss; AdamW; rotations, flips, zoom, blur and noise. Dice is measured at 0.7 mm on "
            "the planes nearest to the acquired slices."
        ),
    )

    def example(self, row: Row) -> Examples:
        with opened(row, "image", Volume) as volume:
            if not volume.calibrated or volume.voxels.ndim != 4:
                raise row.fault("the image is not a CT with a pixel size")
            geometry = volume.geometry
            points_mm = block_points_mm(geometry, row.point_mm or geometry.centre_mm)
            indices = geometry.patient_to_index(points_mm)
            inside = indices.clip(0, np.array(geometry.shape) - 1)
            points_mm = geometry.index_to_patient(inside)
            hu = sample(volume, points_mm).clip(*HU_RANGE)
        # The block's planes are parallel to the slices, so one line and one plane place it all.
        slices, aside = indices[:, 0, 0, 0], (indices - inside)[BLOCK_CENTRE[0], ..., 1:]
        spacing_mm = geometry.slice_spacing_mm
        beyond_mm = abs(slices - inside[:, 0, 0, 0]) * spacing_mm
        return {
            "hu": hu.round().astype(np.int16),
            "mask": (self.mask_shares(row, points_mm)[0] * 255).round().astype(np.uint8),
            "lung": _background(row),
            "lung_hu": np.array(_lung_hu(hu), "f4"),
            "spacing_mm": np.array(spacing_mm, "f4"),
            "beyond_mm": beyond_mm.astype("f4"),
            "aside_mm": np.linalg.norm(aside * geometry.pixel_spacing_mm, axis=-1).astype("f4"),
            "acquired": abs(slices - slices.round()) * spacing_mm <= BLOCK_STEP_MM[0] / 2 + 1e-3,
        }

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        outlines: dict[str, list[np.ndarray]] = {"pasted": [], "as_given": []}
        for crops in _batches(examples):
            for name, hu in (("pasted", _pasted_for_scoring(crops)), ("as_given", as_given(crops))):
                logits = engine(hu.numpy())["logits"]
                outlines[name] += map(clicked_part, logits[:, 1] > logits[:, 0])
        return {name: np.stack(masks) for name, masks in outlines.items()}

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        overlap, given = _overlaps(examples, outputs["pasted"], outputs["as_given"])
        scored = has_mask(examples)
        return {
            **bootstrap.mean("dice", "Dice", overlap, scored),
            **bootstrap.mean("dice_as_given", "Dice, crops not pasted", given, scored),
            **bootstrap.mean("missed", "Share with Dice under 0.5", overlap < 0.5, scored),
        }

    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures:
        blocks = (hu for crops in _batches(examples) for hu in _pasted_for_scoring(crops).numpy())
        grown = np.stack([_grown(*pair) for pair in zip(blocks, examples["lung_hu"], strict=True)])
        return bootstrap.mean("dice", "Dice", _overlaps(examples, grown)[0], has_mask(examples))


def _background(row: Row) -> np.ndarray:
    """A block of the row's `background` scan, less its lung's density; or even lung."""
    if "background" not in row.cells:
        return np.zeros(BLOCK_SHAPE, np.int16)
    return _backgrounds(row)[row.line % BLOCKS]


def _lung_blocks(volume: Volume) -> np.ndarray:
    places_mm = lung_places_mm(volume, BLOCKS, (6, np.inf))
    blocks = (sample(volume, block_points_mm(volume.geometry, one)) for one in places_mm)
    steps = np.stack([(hu.clip(*HU_RANGE) - _lung_hu(hu)) / BACKGROUND_STEP_HU for hu in blocks])
    return steps.round().astype(np.int16) * BACKGROUND_STEP_HU


_backgrounds = Backgrounds(_lung_blocks)


def _lung_hu(hu: np.ndarray) -> float:
    aerated = hu[hu < AERATED_HU]
    return float(np.median(aerated)) if len(aerated) else OUTSIDE_HU


def _batches(examples: Examples) -> Iterator[dict[str, Tensor]]:
    arrays = {name: array for name, array in examples.items() if name != "patient"}
    for start in range(0, len(arrays["hu"]), PASTED_AT_ONCE):
        rows = slice(start, start + PASTED_AT_ONCE)
        yield {name: torch.from_numpy(array[rows]) for name, array in arrays.items()}


def _pasted_for_scoring(crops: Mapping[str, Tensor]) -> Tensor:
    return pasted(crops, crops["lung"].float(), torch.tensor(0.8), torch.tensor(10.0))


def _overlaps(examples: Examples, *outlines: np.ndarray) -> list[np.ndarray]:
    planes = examples["acquired"][..., None, None]
    true = np.concatenate([(true_shares(crops) > 0.5).numpy() for crops in _batches(examples)])
    return [dice(outline & planes, true & planes) for outline in outlines]


def _grown(hu: np.ndarray, lung_hu: float) -> np.ndarray:
    plane, row, column = BLOCK_CENTRE
    middle = hu[plane, row - 1 : row + 2, column - 1 : column + 2]
    dense = hu > (min(middle.mean(), 50) + lung_hu) / 2
    return clicked_part(ndimage.binary_opening(dense, np.ones((1, 3, 3))))
