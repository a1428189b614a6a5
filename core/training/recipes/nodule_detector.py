"""The recipe of `nodule-detector`."""

import math
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from core.analyses.nodule_detector import tiles
from core.analyses.nodule_detector.tiles import TILE_PX, VOXEL_MM, WATER_LEVEL, CubicGrid
from core.analyses.nodule_outline.outline import voxel_centres_mm
from core.errors import CapsightError
from core.images.sampling import sample
from core.images.volume import Volume
from core.networks.unet import UNet
from core.runtime.cards import Description, Evaluation
from core.runtime.engine import Engine
from core.training.augment import Dice, blur_or_sharpen, draw_rows, turn_and_crop
from core.training.examples import Examples, opened, select
from core.training.fit import Lesson, Settings
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures
from core.training.recipe import Recipe
from core.training.recipes.nodule_tables import marked_nodules

PATCH_PX, CROP_PX = 48, 40
MARKS_PER_MM = 10
"""A crop's `marks` are distances from its nodule, in tenths of a millimetre."""
DOUBTFUL = 255
"""A tile's `marks` number its scan's nodules from 1. Those that few readers marked have this."""
MIN_READERS = 3
FALSE_MARKS = (4, 1)
"""For each scan. The first sets the threshold."""
LUNG_LEVEL, DENSE_LEVEL = 7, 17
WORST_MARKS = 8


class DetectorLesson(Lesson):
    def __init__(self, data: Mapping[str, Tensor], settings: Settings) -> None:
        super().__init__(data, settings)
        inner = data["levels"][:, 8:-8:4, 8:-8:4, 8:-8:4]
        self._lung = (inner < DENSE_LEVEL).float().mean((1, 2, 3)) * data["scan"]
        self._crops = 1 - data["scan"].float()

    def batch(self) -> tuple[Tensor, ...]:
        count = self.settings["batch"]
        rows = draw_rows(self._lung, count)[:, None]
        planes = torch.arange(PATCH_PX, device=rows.device)
        planes = planes + torch.randint_like(rows, TILE_PX - PATCH_PX + 1)
        planes = torch.where(torch.randint_like(rows, 2) > 0, planes, planes.flip(1))
        both = [self.data["levels"][rows, planes], self.data["marks"][rows, planes].clamp_max(1)]
        moved = turn_and_crop(torch.cat(both, 1).float(), PATCH_PX, (0.85, 1.2), 8, stretch=1.15)
        levels, real = moved.chunk(2, 1)
        levels, distance_mm = self._with_nodule(levels)
        dice = Dice(levels)
        thicker = functional.avg_pool3d(levels[:, None], (3, 1, 1), 1, (1, 0, 0), False, False)
        levels = blur_or_sharpen(levels.lerp(thicker[:, 0], dice.uniform(-0.5, 0.7)), 0.7)
        levels = levels + torch.randn_like(levels) * dice.uniform(0, 1.5).square()
        levels = (levels + dice.uniform(-1.5, 1.5)).clamp_min(0)
        return levels, (distance_mm < 0.3).float(), ((distance_mm > 2.5) & (real == 0)).float()

    def _with_nodule(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        """Paste one at a place in aerated lung. Also returns each voxel's distance from it."""
        dice, rows = Dice(levels), draw_rows(self._crops, len(levels))
        corner = (slice(CROP_PX),) * 3
        crops = torch.stack([self.data[name][:, *corner][rows] for name in ("levels", "marks")], 1)
        aerated = (
            functional.avg_pool3d(levels[:, None, 6:-6, 6:-6, 6:-6], 3).flatten(1) < DENSE_LEVEL
        )
        cell, side = (aerated * torch.rand_like(aerated, dtype=torch.float32)).argmax(1), 12
        z, y, x = (
            torch.arange(PATCH_PX, device=levels.device).view(shape)
            - (index.view(-1, 1, 1, 1) * 3 + 6 + dice.uniform(0, 2))
            for index, shape in (
                (cell // side**2, (-1, 1, 1)),
                (cell // side % side, (-1, 1)),
                (cell % side, (-1,)),
            )
        )
        angle = dice.uniform(0, 2 * math.pi)
        axes = (x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos(), z)
        scale = 2 / CROP_PX / dice.log_uniform(0.9, 1.35)
        grid = [
            axis * (scale * dice.uniform(0.9, 1.1) * (dice.chance(0.5) * 2 - 1)) for axis in axes
        ]
        crop, marks = functional.grid_sample(
            crops.float(),
            torch.stack(torch.broadcast_tensors(*grid), -1),
            "bilinear",
            "border",
            False,
        ).unbind(1)
        distance_mm = marks / MARKS_PER_MM + 99 * ~aerated.any(1).view(-1, 1, 1, 1)
        blended = levels.lerp(crop, torch.exp(-(distance_mm / dice.log_uniform(1.5, 5)).square()))
        # A nodule abuts the chest wall or a vessel; it does not eat into them.
        distance_mm = torch.maximum(distance_mm, (levels > WATER_LEVEL - 8) * 1.0)
        return torch.where(levels > DENSE_LEVEL, blended.maximum(levels), blended), distance_mm

    def loss(self, network: UNet, *batch: Tensor) -> Tensor:
        levels, nodule, clear = batch
        both = network(levels)["logits"].float().flatten(2)
        logits, nodule, clear = both[:, 1] - both[:, 0], nodule.flatten(1), clear.flatten(1)
        missed = (functional.softplus(-logits) * nodule).sum(1) / (nodule.sum(1) + 1)
        false = functional.softplus(logits) * clear
        worst = functional.max_pool1d(false[:, None], 27)[:, 0].topk(WORST_MARKS).values
        return missed.mean() + self.settings["false_weight"] * worst.mean() + false.mean()


class NoduleDetectorRecipe(Recipe):
    id = tiles.MODEL_ID
    labels = ("background", "nodule")
    network = "search-unet"
    lesson = DetectorLesson
    headline = "auc"
    baseline = "A blob filter: how far a place stands above its surroundings in every direction"
    options = MappingProxyType({"widths": [24, 40, 64]})
    settings = MappingProxyType(
        {
            "folds": 3,
            "steps": 3000,
            "batch": 16,
            "learning_rate": 5e-3,
            "weight_decay": 0.05,
            "false_weight": 2.0,
        }
    )
    about = Description(
        title="Lung nodule: search",
        predicts="Places that look like nodules, ranked. The score is not a probability.",
        fits="CT of the whole chest with slices of 3 mm or less.",
        limits=(
            "An empty list does not mean that there are no nodules.",
            "It learned normal lung from a few scans of one maker's scanners, and nodules only "
            "from crops pasted into them. It is scored on those scans' few real nodules.",
            "It does not search the mediastinum, or more than 12 mm from aerated lung.",
        ),
        paper="Ronneberger, Fischer and Brox 2015, U-Net",
        data="Whole series and nodule crops from LIDC-IDRI (Armato et al. 2011)",
        licence="CC BY 3.0",
        recipe=(
            "Lung at 1.25 mm, with a nodule pasted into each 60 mm patch. Cross-entropy on the "
            "nodule and on the patch's worst false marks; AdamW; rotations, flips, zoom, blur and "
            "noise. Marks on nodules that fewer than three readers saw are neither true nor false."
        ),
    )

    def example(self, row: Row) -> list[Examples]:
        """A row with a `mask` is a nodule to paste; one with `nodules` is a scan, as tiles."""
        with opened(row, "image", Volume) as volume:
            if not volume.calibrated or volume.voxels.ndim != 4:
                raise row.fault("the image is not a CT with a pixel size")
            grid = CubicGrid.over(volume.geometry)
            if "nodules" not in row.cells:
                return [_crop(row, volume, grid)]
            levels = tiles.lung_levels(volume, grid)
        marks, count = _marks(row, grid, levels.shape)
        return scan_examples(levels, marks, count)

    def strata(self, examples: Examples) -> np.ndarray:
        scan = examples["scan"]
        if min(len(set(examples["patient"][rows])) for rows in (scan, ~scan)) < 2:
            raise CapsightError(
                "Training needs whole scans and crops, each of two patients or more."
            )
        return scan

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        scan = examples["scan"]
        scores = np.full((len(scan), tiles.PEAKS), tiles.NO_PEAK)
        places = np.zeros((*scores.shape, 3), int)
        if scan.any():
            scores[scan], places[scan] = tiles.tile_peaks(engine, examples["levels"][scan])
        return {"peaks": scores, "places": places}

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[None, float]:
        scan = examples["scan"]
        logit = _Search(select(examples, scan), select(outputs, scan)).cut(FALSE_MARKS[0])
        return None, round(0.5 + 0.5 * math.tanh(logit / 2), 4)

    def judge(self, examples: Examples, outputs: Examples, method: str, unseen: bool) -> Evaluation:
        scan = examples["scan"]
        if not scan.any():
            raise CapsightError("Only whole scans are scored, and no row gives its `nodules`.")
        examples, outputs = select(examples, scan), select(outputs, scan)
        search = _Search(examples, outputs)
        found, total = search.found(FALSE_MARKS[0]).sum(), search.nodules.sum()
        method += f"; {found} of {total} nodules found at {FALSE_MARKS[0]} false marks a scan"
        evaluation = super().judge(examples, outputs, method, unseen)
        return evaluation.model_copy(update={"images": len(set(examples["line"]))})

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        search = _Search(examples, outputs)
        figures: Figures = {}
        for allowed in FALSE_MARKS:
            shares = search.found(allowed) / np.maximum(search.nodules, 1)
            label = f"Nodules found, at a mean of {allowed} false a scan"
            figures |= bootstrap.mean(f"sensitivity_at_{allowed}", label, shares, search.nodules)
        return figures

    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures:
        scores, places = zip(*(tiles.peaks(_blobs(one)) for one in examples["levels"]), strict=True)
        return self.figures(
            examples, {"peaks": np.stack(scores), "places": np.stack(places)}, bootstrap
        )


class _Search:
    """Tiles' peaks against the readers' marks. A scan's counts stand on its first tile."""

    def __init__(self, examples: Examples, outputs: Examples) -> None:
        self._scores, self._lines, self.nodules = (
            outputs["peaks"],
            examples["line"],
            examples["count"],
        )
        rows = np.arange(len(self._scores))[:, None]
        self._hits = examples["marks"][rows, *np.moveaxis(outputs["places"], -1, 0)]

    def cut(self, false_marks: int) -> float:
        """The score above which a scan has, on average, at most that many false marks."""
        false = np.sort(np.append(self._scores[self._hits == 0], tiles.NO_PEAK))[::-1]
        return float(false[min(false_marks * len(set(self._lines)), len(false) - 1)])

    def found(self, false_marks: int) -> np.ndarray:
        hits = self._hits * (self._scores > self.cut(false_marks))
        found = np.zeros_like(self.nodules)
        for line, first in zip(*np.unique(self._lines, return_index=True), strict=True):
            found[first] = len(set(hits[self._lines == line].flat) - {0, DOUBTFUL})
        return found


def scan_examples(levels: np.ndarray, marks: np.ndarray, count: int) -> list[Examples]:
    corners = tiles.tile_corners(levels)
    pairs = zip(tiles.cut_tiles(levels, corners), tiles.cut_tiles(marks, corners, 0), strict=True)
    return [
        {
            "levels": tile,
            "marks": marked,
            "scan": np.array(True),
            "count": np.array(count * (n == 0)),
        }
        for n, (tile, marked) in enumerate(pairs)
    ]


def _crop(row: Row, volume: Volume, grid: CubicGrid) -> Examples:
    geometry = volume.geometry
    with opened(row, "mask", Volume) as mask:
        drawn = Volume((mask.voxels != 0).view(np.uint8), mask.geometry)
        shares = grid.resample(sample(drawn, voxel_centres_mm(geometry), 0))
    if not shares.any():
        raise row.fault("the mask marks nothing in the image")
    levels = tiles.to_levels(grid.resample(volume.voxels[0])).astype(np.float32)
    inside = np.pad(shares >= shares.max() / 2, CROP_PX)
    # Past the crop's edge its last voxels fade into lung, as partial volume does.
    fade = np.pad(np.ones_like(levels), 2, "linear_ramp") ** (2 / geometry.slice_spacing_mm)
    levels = np.pad((np.pad(levels, 2, "edge") - LUNG_LEVEL) * fade, CROP_PX - 2) + LUNG_LEVEL
    starts = np.rint(ndimage.center_of_mass(inside)).astype(int) - CROP_PX // 2
    box = tuple(slice(start, start + CROP_PX) for start in starts)
    marks = ndimage.distance_transform_edt(~inside[box], VOXEL_MM) * MARKS_PER_MM
    # Counted from the surface, which lies half a voxel out from the last centre inside.
    marks = (marks - VOXEL_MM * MARKS_PER_MM / 2).clip(0, 255)
    # The border repeats when the crop is pasted, so it must be far from the nodule.
    marks = np.pad(marks[1:-1, 1:-1, 1:-1], 1, constant_values=255)
    return {
        "levels": levels[box].round().astype(np.uint8),
        "marks": marks.round().astype(np.uint8),
        "scan": np.array(False),
        "count": np.array(0),
    }


def _marks(row: Row, grid: CubicGrid, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    """The patient's nodules as numbered balls on the grid, and how many are not doubtful."""
    marks, count = np.zeros(shape, np.uint8), 0
    along = [
        grid.points_mm(np.outer(range(n), axis)) for n, axis in zip(shape, np.eye(3), strict=True)
    ]
    for nodule in marked_nodules(row, grid.geometry):
        # Each of the grid's axes is one of the patient's, on an axial scan.
        offsets = np.ix_(
            *(line[:, 2 - n] - nodule.centre_mm[2 - n] for n, line in enumerate(along))
        )
        inside = sum(one**2 for one in offsets) <= (nodule.size_mm / 2 + VOXEL_MM) ** 2
        count += nodule.readers >= MIN_READERS
        marks[inside] = count or DOUBTFUL
    return marks, count


def _blobs(levels: np.ndarray) -> np.ndarray:
    smooth = ndimage.gaussian_filter(levels.clip(max=WATER_LEVEL).astype(np.float32), 1.5)
    steps = [step for step in np.ndindex(3, 3, 3) if step > (1, 1, 1)]
    shifts = [(np.subtract(step, 1) * 3).tolist() for step in steps]
    sides = (
        np.maximum(
            np.roll(smooth, shift, (0, 1, 2)), np.roll(smooth, np.negative(shift), (0, 1, 2))
        )
        for shift in shifts
    )
    return smooth - np.max(list(sides), axis=0)
