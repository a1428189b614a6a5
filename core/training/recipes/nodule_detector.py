"""The recipe of `nodule-detector`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType

import numpy as np
from scipy import ndimage, special

from core.analyses.nodule import search
from core.analyses.nodule.grid import LEVEL_HU, CubicScan, halved, to_level
from core.analyses.nodule.outline import voxel_centres_mm
from core.analyses.nodule.search import CELL_PX, CELLS, CORE_PX, MARGIN_PX, NO_PEAK, PEAKS, Tile
from core.errors import CapsightError
from core.images.geometry import StackGeometry
from core.images.sampling import sample
from core.images.volume import Volume
from core.runtime.cards import Description, Evaluation
from core.runtime.engine import Engine
from core.training.examples import Examples, opened
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures
from core.training.recipe import Recipe
from core.training.recipes.nodule_tables import AGREED_READERS, marked_nodules
from core.training.recipes.pasting import PLAIN_LUNG_HU, lung_hu
from core.training.recipes.search_lesson import (
    CROP_PX,
    MARKS_PER_MM,
    SIZES_MM,
    SearchLesson,
)

FALSE_MARKS = (4, 1)
"""Allowed in each scan, on average. The first sets the threshold."""
LEAST_RADIUS_MM = 3.0
SITES = 192
BLANK: Mapping[str, np.ndarray] = MappingProxyType(
    {
        "levels": np.zeros((0, 0, 0), np.uint8),
        "away_mm": np.zeros((0, 0, 0), np.float32),
        "clear": np.zeros((0, 0, 0), bool),
        "corner_mm": np.zeros(3),
        "voxel_mm": np.array(0),
        "sites": np.zeros((SITES, 3), np.float32),
        "lung_share": np.array(0, np.float32),
        "nodules": np.zeros((1, 6), np.float32),
        "crop": np.zeros((0, 0, 0, 0, 0), np.uint8),
        "size_mm": np.array(0, np.float32),
    }
)
"""An example is a scan's tile or a nodule's crop, and has blanks for the other's arrays.

A tile's `nodules` are all its scan's: place and radius in its voxels, readers, and whether to learn
that one from this tile.
"""


class NoduleDetectorRecipe(Recipe):
    id = search.SEARCH_ID
    labels = ("background", "nodule")
    network = "search-net"
    lesson = SearchLesson
    headline = "auc"
    baseline = "A blob filter: how far a place stands above its surroundings in every direction"
    options = MappingProxyType({"widths": [16, 32, 64, 128]})
    settings = MappingProxyType(
        {
            "folds": 2,
            "steps": 3000,
            "batch": 64,
            "learning_rate": 5e-3,
            "weight_decay": 0.05,
            "offset_weight": 0.3,
        }
    )
    about = Description(
        title="Lung nodule: search",
        predicts="Places that look like nodules, ranked. The score is not a probability.",
        fits="CT of the chest with slices of 3 mm or less.",
        limits=(
            "An empty list does not mean that there are no nodules.",
            "It learned normal lung from a few scans of one maker's scanners, and most nodules "
            "from crops pasted into them. It is scored on those scans' few real nodules, and its "
            "threshold was chosen on them.",
            "It does not search the mediastinum, the airways or collapsed lung, and may miss a "
            "mass of more than 4 cm.",
        ),
        paper="A fully convolutional patch classifier; none of the five papers describes a search",
        data="Whole series and nodule crops from LIDC-IDRI (Armato et al. 2011)",
        licence="CC BY 3.0",
        recipe=(
            "Patches of 26 voxels at 1 and 2 mm: pasted nodules against the network's own false "
            "marks. Cross-entropy and the way to the centre; AdamW; rotations, flips, zoom, blur "
            "and noise. A mark counts within a nodule's radius, or 3 mm. Marks on nodules that "
            "fewer than three readers saw are neither true nor false."
        ),
    )

    def example(self, row: Row) -> list[Examples]:
        """A row with `nodules` is a scan, as tiles; one with a `mask` is a nodule to paste."""
        with opened(row, "image", Volume) as volume:
            if not volume.calibrated or volume.voxels.ndim != 4:
                raise row.fault("the image is not a CT with a pixel size")
            made = _scan(row, volume) if "nodules" in row.cells else [_crop(row, volume)]
        slice_mm = np.array(volume.geometry.slice_spacing_mm, "f4")
        return [{**BLANK, **one, "slice_mm": slice_mm} for one in made]

    def strata(self, examples: Examples) -> np.ndarray:
        scan = examples["voxel_mm"] > 0
        if min(len(set(examples["patient"][rows])) for rows in (scan, ~scan)) < 2:
            raise CapsightError("Training needs scans and crops, each of two patients or more.")
        return scan

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        return {"candidates": _candidates(examples, partial(search.search_tile, engine))}

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[None, float]:
        logit = _Tally(examples, outputs["candidates"]).cut(FALSE_MARKS[0])
        return None, round(float(special.expit(max(logit, search.LEAST_LOGIT))), 4)

    def judge(self, examples: Examples, outputs: Examples, method: str, unseen: bool) -> Evaluation:
        tally = _Tally(examples, outputs["candidates"])
        if not len(tally.patients):
            raise CapsightError("Only whole scans are scored, and no row gives its `nodules`.")
        allowed, scans = FALSE_MARKS[0], len(tally.patients)
        false = np.count_nonzero(tally.false > tally.cut(allowed))
        return Evaluation(
            method=(
                f"{method}; {tally.found(allowed).sum()} of {tally.nodules.sum()} nodules found, "
                f"with {false} false marks in {scans} scans"
            ),
            images=scans,
            patients=len(set(tally.patients)),
            unseen=unseen,
            figures=self.figures(examples, outputs, Bootstrap(tally.patients)),
            baseline=self.baseline,
            baseline_figures=self.baseline_figures(examples, Bootstrap(tally.patients)),
        )

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        """`bootstrap` has a row for each scan."""
        tally = _Tally(examples, outputs["candidates"])
        figures: Figures = {}
        for allowed in FALSE_MARKS:
            shares = tally.found(allowed) / np.maximum(tally.nodules, 1)
            label = f"Nodules found, at {allowed} false a scan"
            figures |= bootstrap.mean(f"sensitivity_at_{allowed}", label, shares, tally.nodules)
        return figures

    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures:
        return self.figures(examples, {"candidates": _candidates(examples, _blobs)}, bootstrap)


class _Tally:
    """Each scan's candidates against its readers' marks."""

    def __init__(self, examples: Examples, candidates: np.ndarray) -> None:
        tiles = np.flatnonzero(examples["voxel_mm"] == 1)
        firsts = tiles[np.unique(examples["row"][tiles], return_index=True)[1]]
        self.patients = examples["patient"][firsts]
        self._best, false = [], [NO_PEAK]
        for first in firsts:
            own = candidates[examples["row"] == examples["row"][first]].reshape(-1, 5)
            own = search.ranked(own[own[:, 0] > NO_PEAK])
            marked = examples["nodules"][first]
            places = own[:, None, 2:] - examples["corner_mm"][first]
            hits = np.linalg.norm(places - marked[:, :3], axis=-1) < marked[:, 3]
            best = np.where(hits, own[:, :1], NO_PEAK).max(0, initial=NO_PEAK)
            self._best.append(best[marked[:, 4] >= AGREED_READERS])
            false += own[~hits.any(1), 0].tolist()
        self.false = np.sort(false)[::-1]
        self.nodules = np.array([len(best) for best in self._best])

    def cut(self, false_marks: int) -> float:
        """The score above which a scan has, on average, at most that many false marks."""
        return float(self.false[min(false_marks * len(self.patients), len(self.false) - 1)])

    def found(self, false_marks: int) -> np.ndarray:
        return np.array([np.count_nonzero(best > self.cut(false_marks)) for best in self._best])


def _candidates(examples: Examples, search_tile: Callable[[Tile], np.ndarray]) -> np.ndarray:
    candidates = np.full((len(examples["voxel_mm"]), PEAKS, 5), NO_PEAK)
    for row in np.flatnonzero(examples["voxel_mm"]):
        fields = (examples[name][row] for name in ("levels", "voxel_mm", "corner_mm", "away_mm"))
        found = search_tile(Tile(*fields))
        candidates[row, : len(found)] = found
    return candidates


def _blobs(tile: Tile) -> np.ndarray:
    smooth = ndimage.uniform_filter(np.minimum(tile.levels, round(to_level(0))), 3).astype(np.int16)

    def moved(step: np.ndarray) -> np.ndarray:
        return smooth[*map(slice, MARGIN_PX + step, MARGIN_PX + CORE_PX + step)]

    ways = [np.subtract(way, 1) for way in np.ndindex(3, 3, 3) if way != (1, 1, 1)]
    ring = [moved((5 * way / np.linalg.norm(way)).round().astype(int)) for way in ways]
    blobs = (moved(np.zeros(3, int)) - np.max(ring, axis=0)).reshape((CELLS, CELL_PX) * 3)
    blobs = blobs.transpose(0, 2, 4, 1, 3, 5).reshape(CELLS, CELLS, CELLS, -1)
    cells = search.peaks(tile, blobs.max(-1), 0)
    within = np.stack(np.unravel_index(blobs[*cells.T].argmax(-1), (CELL_PX,) * 3), 1)
    places_mm = tile.corner_mm + (cells * CELL_PX + within + MARGIN_PX) * tile.voxel_mm
    return np.column_stack([blobs[*cells.T].max(-1), np.full(len(cells), tile.voxel_mm), places_mm])


def _scan(row: Row, volume: Volume) -> list[Examples]:
    scan = CubicScan.of(volume, 1.0)
    marked = [
        (*scan.indices(one.centre_mm), max(LEAST_RADIUS_MM, one.size_mm / 2), one.readers, 0)
        for one in marked_nodules(row, volume.geometry)
    ]
    if not (tiles := search.cut_tiles(scan)):
        raise row.fault("no lung was found in the scan")
    return [_tile(tile, np.reshape(marked, (-1, 6))) for tile in tiles]


def _tile(tile: Tile, marked: np.ndarray) -> Examples:
    nodules, (low_mm, high_mm) = marked.astype(np.float32), SIZES_MM[tile.voxel_mm - 1]
    nodules[:, :3] -= tile.corner_mm
    nodules[:, :4] /= tile.voxel_mm
    in_core = (abs(nodules[:, :3] - MARGIN_PX - CORE_PX / 2) <= CORE_PX / 2).all(1)
    fits = (2 * marked[:, 3] > low_mm) & (2 * marked[:, 3] < high_mm)
    nodules[:, 5] = in_core & fits & (marked[:, 4] > 1)
    centres = search.cell_centres_px(np.moveaxis(np.indices((CELLS,) * 3), 0, -1))
    distances = np.linalg.norm(centres[..., None, :] - nodules[:, :3], axis=-1)
    clear = (distances > nodules[:, 3] + 1.5 * CELL_PX).all(-1)
    sites, share = _sites(tile, clear & (tile.away_mm <= CELL_PX))
    return {
        "levels": tile.levels,
        "away_mm": tile.away_mm,
        "clear": clear & (tile.away_mm <= search.BEYOND_LUNG_MM[tile.voxel_mm]),
        "corner_mm": tile.corner_mm,
        "voxel_mm": np.array(tile.voxel_mm),
        "sites": sites.astype(np.float32),
        "lung_share": np.array(share, "f4"),
        "nodules": nodules,
    }


def _sites(tile: Tile, cells: np.ndarray) -> tuple[np.ndarray, float]:
    """Where to paste: in the open, near the pleura or a large vessel, and right against them."""
    core = (slice(MARGIN_PX, -MARGIN_PX),) * 3
    smooth = ndimage.uniform_filter(tile.levels, 3)
    lung = (smooth[core] < to_level(-600)) & np.kron(cells, np.ones((CELL_PX,) * 3, bool))
    if not lung.any():
        return BLANK["sites"], 0.0
    random, solid, sites = np.random.default_rng(0), smooth > to_level(-200), []
    for span_px in (CORE_PX, 9, 5):
        near = lung & ndimage.maximum_filter(solid, span_px)[core]
        sites.append(random.choice(np.argwhere(near if near.any() else lung), SITES // 3))
    return np.concatenate(sites) + MARGIN_PX, float(lung.mean() ** 0.75)


def _crop(row: Row, volume: Volume) -> Examples:
    geometry = volume.geometry
    with opened(row, "mask", Volume) as mask:
        drawn = replace(mask, voxels=(mask.voxels != 0).view(np.uint8))
        inside = sample(drawn, voxel_centres_mm(geometry), 0) > 0.5
    if not inside.any():
        raise row.fault("the mask marks nothing in the image")
    spacing_mm = (geometry.slice_spacing_mm, *geometry.pixel_spacing_mm)
    hu = volume.voxels[0].astype(np.float32)
    # Past the crop's last slice its voxels fade into lung, as partial volume does.
    ends = ((3, 3), (0, 0), (0, 0))
    fade = np.pad(np.ones(len(hu)), 3, "linear_ramp") ** (2 + 1.5 * spacing_mm[0])
    hu = np.pad(hu - lung_hu(hu), ends, "edge") * fade[:, None, None] + PLAIN_LUNG_HU
    inside = np.pad(inside, ends)
    marks = (ndimage.distance_transform_edt(~inside, spacing_mm) - 0.5).clip(0) * MARKS_PER_MM
    grid = StackGeometry.axial(inside.shape, spacing_mm)
    scans = [
        CubicScan.of(Volume(one[None], grid), 1.0) for one in (hu, (marks - to_level(0)) * LEVEL_HU)
    ]
    middle = scans[0].indices(grid.index_to_patient(np.argwhere(inside).mean(0)))
    box = tuple(slice(at, at + 2 * CROP_PX) for at in (middle + 0.5).round().astype(int))
    fills = (round(to_level(PLAIN_LUNG_HU)), 255)
    layers = [
        np.pad(scan.levels, CROP_PX, constant_values=fill)[box]
        for scan, fill in zip(scans, fills, strict=True)
    ]
    core = (slice(CROP_PX // 2, -CROP_PX // 2),) * 3
    return {
        "crop": np.array([[one[core] for one in layers], [halved(one) for one in layers]]),
        "size_mm": np.array(np.cbrt(inside.sum() * np.prod(spacing_mm) * 6 / np.pi), "f4"),
    }
