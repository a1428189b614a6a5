"""The recipe of `nodule-outline`."""

import math
from collections.abc import Callable
from types import MappingProxyType

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from core.analyses.nodule.outline import (
    BLOCK_SHAPE,
    BLOCK_STEP_MM,
    INSIDE_SHARE,
    OUTLINE_ID,
    OUTSIDE_HU,
    block_at,
    clicked_part,
    outline_nodule,
    voxel_centres_mm,
    zoom_for,
)
from core.images.geometry import StackGeometry
from core.images.sampling import sample
from core.images.volume import Volume
from core.runtime.cards import Description
from core.runtime.engine import Engine
from core.training.augment import Dice, blur_or_sharpen, draw_rows
from core.training.examples import Examples, opened
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures, dice
from core.training.recipes import pasting
from core.training.recipes.lungs import Backgrounds, lung_places_mm
from core.training.recipes.outline import OutlineLesson, OutlineRecipe, has_mask

HU_RANGE = (-1100, 1500)
CUBE_SHAPE = (25, 45, 45)
"""Round a block, for turns and shifts to draw on."""
CUBE_MM = CUBE_SHAPE[-1] * BLOCK_STEP_MM[-1]
BLOCKS = 83
"""Taken from each background scan. A prime, so that scans listed in turn each give them all."""
SCORED_SHAPE = (64, 92, 92)
"""The most voxels of a row that are kept for scoring."""
ADDED_MM = 12.0
"""Lung added above and below a crop for scoring."""


def continued(
    hu: Tensor, near: Tensor, lung: Tensor, slices: Tensor, context: Tensor, tail: Tensor | float
) -> Tensor:
    """A crop, whose last voxels repeat for `slices` beyond it, faded into other lung.

    Those `near` the nodule fade within `tail` slices, as partial volume does. Of vessels and chest
    wall, the share `context` carries on.
    """
    return lung.lerp(hu, context.lerp(torch.exp(-(slices / tail).square()), near))


class NoduleOutlineLesson(OutlineLesson):
    def batch(self) -> tuple[Tensor, ...]:
        data = self.data
        # Large nodules are few, varied and matter most.
        rows = draw_rows(data["zoom"] ** 1.5, self.settings["batch"])
        cubes, zoom, spacing_mm = data["cube"][rows], data["zoom"][rows], data["spacing_mm"][rows]
        grid = self._grid(rows)
        hu, mask, near = pasting.resample(cubes, grid).unbind(1)
        lung = pasting.resample(data["lung"][rows.roll(1), None], grid, "reflection")[:, 0]
        dice, each = Dice(hu), (slice(None), None, None, None)
        low, high = data["ends"][rows][each].unbind(-1)
        beyond = (
            torch.maximum(low - grid, grid - high).clamp_min(0)
            * (zoom[each] * CUBE_MM / 2)[..., None]
        )
        slices, aside_mm = beyond[..., 2] / spacing_mm[:, 0][each], beyond[..., :2].amax(-1)
        context = torch.exp(-((beyond[..., 2] + aside_mm) / dice.log_uniform(2, 40)).square())
        plain = lung + data["lung_hu"][rows][each]
        pasted = continued(hu, near / 255, plain, slices, context, dice.uniform(0.5, 1.1))
        # Another patient's vessels run through it, so that some touch it from above and below.
        pasted = pasting.overlay(pasted, (lung - 100).clamp_min(0) * dice.chance(0.3), 40)
        bare = hu.masked_fill((slices > 0.5) | (aside_mm > 0.4), OUTSIDE_HU)
        hu = pasted.lerp(bare, dice.chance(self.settings["bare_share"]))
        share = mask / 255 * (1 - slices).clamp_min(0) * (aside_mm < 0.5)
        thickness = dice.uniform(-1, 1).clamp_min(0) * (spacing_mm[:, 0][each] < 2)
        hu, share = pasting.thicker(hu, thickness), pasting.thicker(share, thickness)
        hu = blur_or_sharpen(hu, 0.8) + torch.randn_like(hu) * dice.uniform(0, 7).square()
        return hu + dice.uniform(-30, 30), torch.stack([1 - share, share], 1)

    def _grid(self, rows: Tensor) -> Tensor:
        """A first look from anywhere in the nodule, or a later one from near its middle."""
        zoom, thin = (
            self.data["zoom"][rows, None],
            self.data["spacing_mm"][rows, 0] < pasting.THIN_SLICE_MM,
        )
        dice = Dice(zoom)
        first = dice.chance(0.45)
        scale = dice.log_uniform(0.8, 1.3) * (1.4 * (1.4 * zoom) ** -dice.uniform(0, 1)) ** first
        # Most of a nodule's voxels, and so most clicks, lie near its rim.
        towards = dice.uniform(0, 0.4) + 0.75 * first
        pick = torch.randint_like(rows, self.data["clicks"].shape[1])
        centres = self.data["clicks"][rows, pick] * towards + dice.uniform(-0.04, 0.04, 3)
        # Turned on its side, a thin-slice crop gives real context above and below the nodule.
        turns = pasting.random_turns(0.1 + thin * dice.chance(0.5)[:, 0] * math.pi / 2)
        steps = scale * dice.log_uniform(0.9, 1.1, 3) * (2 * BLOCK_STEP_MM[-1] / CUBE_MM)
        steps[:, 2] *= BLOCK_STEP_MM[0] / BLOCK_STEP_MM[-1]
        return pasting.lattice(BLOCK_SHAPE, turns * steps[:, None], centres)


class NoduleOutlineRecipe(OutlineRecipe):
    id = OUTLINE_ID
    labels = ("background", "nodule")
    network = "click-unet"
    lesson = NoduleOutlineLesson
    baseline = "Region growing from the click, down to halfway between its density and the lung's"
    options = MappingProxyType({"widths": [24, 48, 64], "shape": list(BLOCK_SHAPE)})
    settings = MappingProxyType(
        {
            "folds": 2,
            "steps": 6500,
            "batch": 12,
            "learning_rate": 7e-3,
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
            "It leaves out spicules and faint haloes, so a large nodule measures shorter than "
            "LIDC's readers drew it. A mass against the chest wall may spill into it.",
            "It learned from nodules of about 3 to 45 mm. Check the outline of a larger mass.",
            "Its figures come from tight crops continued into other lung, not from whole scans. "
            "A nodule's first and last slices are the least certain.",
        ),
        paper="Ronneberger, Fischer and Brox 2015, U-Net",
        data="Nodule crops and masks from LIDC-IDRI (Armato et al. 2011), pasted into its lungs",
        licence="CC BY 3.0",
        recipe=(
            "Blocks of 22×22×20 mm, or larger with the nodule, about a click anywhere in it. Dice "
            "and cross-entropy loss; AdamW; rotations, flips, zoom, blur and noise. Dice is "
            "measured on the acquired voxels, from a click at the image's centre, with 12 mm of "
            "another scan's lung above and below the crop."
        ),
    )

    def example(self, row: Row) -> Examples:
        with opened(row, "image", Volume) as volume:
            if not volume.calibrated or volume.voxels.ndim != 4:
                raise row.fault("the image is not a CT with a pixel size")
            geometry = volume.geometry
            point_mm = row.point_mm or geometry.centre_mm
            if not geometry.contains(point_mm):
                raise row.fault("the place lies outside the image")
            click = geometry.patient_to_index(point_mm)
            first = (click - np.array(SCORED_SHAPE) / 2).round().astype(int).clip(0)
            hu = volume.voxels[0][*map(slice, first, first + SCORED_SHAPE)].clip(*HU_RANGE)
        points_mm = geometry.index_to_patient(np.moveaxis(np.indices(hu.shape), 0, -1) + first)
        mask = self.mask_shares(row, points_mm)[0] > 0.5
        spacing_mm = (geometry.slice_spacing_mm, *geometry.pixel_spacing_mm)
        lung = _backgrounds(row)[row.line % BLOCKS] if "background" in row.cells else 0
        return {
            "hu": hu.round().astype(np.int16),
            "mask": mask,
            "shape": np.array(hu.shape),
            "click": click - first,
            "spacing_mm": np.array(spacing_mm, "f4"),
            "lung": np.zeros(CUBE_SHAPE, np.int16) + lung,
            "lung_hu": np.array(pasting.lung_hu(hu), "f4"),
            **_cube(hu, mask, spacing_mm),
        }

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        def outline(volume: Volume, click: np.ndarray) -> np.ndarray:
            drawn = np.zeros(volume.geometry.shape, bool)
            if found := outline_nodule(engine, volume, volume.geometry.index_to_patient(click)):
                drawn[found.box] = found.inside
            return drawn

        return {
            "dice": _overlaps(examples, outline, ADDED_MM),
            "dice_as_given": _overlaps(examples, outline, 0),
            "dice_rim": _overlaps(examples | {"click": _rim_clicks(examples)}, outline, ADDED_MM),
        }

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[None, float]:
        return None, INSIDE_SHARE

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        scored, given = has_mask(examples), outputs["dice_as_given"]
        return {
            **bootstrap.mean("dice", "Dice", outputs["dice"], scored),
            **bootstrap.mean("dice_rim", "Dice, clicked on the rim", outputs["dice_rim"], scored),
            **bootstrap.mean("dice_as_given", "Dice, no lung added", given, scored),
            **bootstrap.mean("missed", "Share with Dice under 0.5", outputs["dice"] < 0.5, scored),
        }

    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures:
        overlaps = _overlaps(examples, _grown, ADDED_MM)
        return bootstrap.mean("dice", "Dice", overlaps, has_mask(examples))


def _near(mask: np.ndarray) -> np.ndarray:
    """From 1 on and just round a nodule to 0 away from it, slice by slice."""
    grown = ndimage.maximum_filter(mask.astype(np.float32), (1, 5, 5))
    return (ndimage.uniform_filter(grown, (1, 3, 3)) * 2).clip(0, 1)


def _cube(hu: np.ndarray, mask: np.ndarray, spacing_mm: tuple[float, float, float]) -> Examples:
    """The nodule at its right zoom, with the image's ends and some clicks as (x, y, z) of ±1."""
    geometry = StackGeometry.axial(hu.shape, spacing_mm)
    voxels = np.argwhere(mask) if mask.any() else np.zeros((1, 3))
    zoom = zoom_for(np.ptp(voxels, axis=0) * spacing_mm)
    middle_mm = geometry.index_to_patient(voxels.mean(0).round())
    points_mm = voxel_centres_mm(block_at(geometry, middle_mm, zoom, CUBE_SHAPE))
    layers = (hu, mask * 255.0, _near(mask) * 255)
    cube = np.stack([sample(Volume(layer[None], geometry), points_mm) for layer in layers])
    ends, clicks = (
        ((geometry.index_to_patient(indices) - middle_mm) / (zoom * CUBE_MM / 2)).astype("f4")
        for indices in (
            [(0, 0, 0), np.array(hu.shape) - 1],
            np.random.default_rng(0).choice(voxels, 32),
        )
    )
    cube = cube.round().astype(np.int16)
    return {"cube": cube, "zoom": np.array(zoom, "f4"), "ends": ends.T, "clicks": clicks}


def _overlaps(
    examples: Examples, outline: Callable[[Volume, np.ndarray], np.ndarray], added_mm: float
) -> np.ndarray:
    """Each row's Dice, with that much other lung above and below it."""
    overlaps = np.zeros(len(examples["shape"]))
    for row in np.flatnonzero(has_mask(examples)):
        box, spacing_mm = tuple(map(slice, examples["shape"][row])), examples["spacing_mm"][row]
        added = math.ceil(added_mm / spacing_mm[0])
        ends = ((added, added), (0, 0), (0, 0))
        hu, mask = np.pad(examples["hu"][row][box], ends, "edge"), examples["mask"][row][box]
        steps = spacing_mm / BLOCK_STEP_MM
        lung = ndimage.affine_transform(
            examples["lung"][row], steps, 0, hu.shape, order=1, mode="mirror"
        )
        slices = np.pad(np.zeros(len(mask)), added, "linear_ramp", end_values=added)[:, None, None]
        layers = (
            hu,
            np.pad(_near(mask), ends, "edge"),
            lung + examples["lung_hu"][row],
            slices,
            np.exp(-np.square(slices * spacing_mm[0] / 10)),
        )
        crop, near, plain, beyond, context = (torch.tensor(one).float() for one in layers)
        scan = continued(crop, near, plain, beyond, context, 0.8).numpy()
        volume = Volume(scan[None], StackGeometry.axial(hu.shape, tuple(spacing_mm.tolist())))
        drawn = outline(volume, examples["click"][row] + (added, 0, 0))
        overlaps[row] = dice(drawn[None], np.pad(mask, ends)[None])[0]
    return overlaps


def _rim_clicks(examples: Examples) -> np.ndarray:
    """For each row with a mask, a voxel within two pixels of its edge."""
    clicks = examples["click"].copy()
    for row in np.flatnonzero(has_mask(examples)):
        mask = examples["mask"][row]
        rim = np.argwhere(mask & ~ndimage.minimum_filter(mask, (1, 5, 5), mode="constant"))
        clicks[row] = np.random.default_rng(len(rim)).choice(rim)
    return clicks


def _grown(volume: Volume, click: np.ndarray) -> np.ndarray:
    hu, geometry = volume.voxels[0], volume.geometry
    middle_hu = sample(volume, geometry.index_to_patient(click)[None])[0]
    dense = ndimage.binary_opening(
        hu > (min(middle_hu, 50) + pasting.lung_hu(hu)) / 2, np.ones((1, 3, 3))
    )
    spacing_mm = np.array([geometry.slice_spacing_mm, *geometry.pixel_spacing_mm])
    return clicked_part(dense, click, spacing_mm)


def _lung_blocks(volume: Volume) -> np.ndarray:
    """Cubes of a background scan, less their lung's density."""
    places_mm = lung_places_mm(volume, BLOCKS, (8, np.inf))
    blocks = (block_at(volume.geometry, place, 1, CUBE_SHAPE) for place in places_mm)
    cubes = (sample(volume, voxel_centres_mm(block)).clip(*HU_RANGE) for block in blocks)
    return np.stack([hu - pasting.lung_hu(hu) for hu in cubes]).round().astype(np.int16)


_backgrounds = Backgrounds(_lung_blocks)
