"""What `nodule-detector` learns from: real lung, with and without a real nodule pasted in."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from core.analyses.nodule.grid import LEVEL_HU, LOWEST_HU
from core.analyses.nodule.search import CELL_PX, CELLS, PATCH_PX, TILE_PX
from core.networks.nodules import SearchNet
from core.training.augment import Dice, blur, draw_rows
from core.training.fit import Lesson, Settings
from core.training.recipes import pasting

CUBE_PX = 36
"""Cut round a patch, for turns to draw on."""
CROP_PX = 32
MARKS_PER_MM = 10
"""A crop's second layer is the distance from its nodule, in tenths of a millimetre."""
SIZES_MM = ((0.0, 22.0), (10.0, math.inf))
"""Of the nodules that fine and coarse tiles are to find."""
SUSPECTS = 24
"""The highest-scoring clear cells, remembered for each tile."""
JITTER_PX = 2.6
COARSE_SHARE = 0.2


class SearchLesson(Lesson):
    """Each step also searches one tile, so that most clear patches are the network's mistakes."""

    def __init__(self, data: Mapping[str, Tensor], settings: Settings) -> None:
        super().__init__(data, settings)
        voxel_mm, size_mm, clear = data["voxel_mm"], data["size_mm"], data["clear"].flatten(1)
        self._tiles = torch.nonzero(clear.any(1))[:, 0]
        self._tiles = self._tiles[torch.randperm(len(self._tiles), device=clear.device)]
        self._turn = torch.zeros_like(self._tiles[:1])
        self._cubes = (
            data["levels"].unfold(1, CUBE_PX, 1).unfold(2, CUBE_PX, 1).unfold(3, CUBE_PX, 1)
        )
        lung = (data["lung_share"] * (voxel_mm == size) for size in (1, 2))
        self._lung = [share / share.sum().clamp_min(1e-6) for share in lung]
        # Small nodules are common and large ones varied, so both get their turn.
        self._crops = [
            size_mm.sqrt() * (((size_mm > low) & (size_mm < high)) + 1e-4) for low, high in SIZES_MM
        ]
        chance, self._suspects = (torch.rand_like(clear.float()) * clear).topk(SUSPECTS)
        self._blame = (chance > 0) * 0.02
        self._real = (data["nodules"][..., 5] > 0).flatten().float()

    def memory(self) -> dict[str, Tensor]:
        return {"turn": self._turn, "suspects": self._suspects, "blame": self._blame}

    def batch(self) -> tuple[Tensor, ...]:
        """Patches, whether a nodule is at their middle, the way to it, and the suspects drawn."""
        count, data = self.settings["batch"], self.data
        pasted, real, plain = count * 7 // 16, count // 32, count // 16
        coarse = round(pasted * COARSE_SHARE)
        rows = torch.cat(
            [draw_rows(self._lung[1], coarse), draw_rows(self._lung[0], pasted + plain - coarse)]
        )
        # Half come from the first third of the sites, which lie anywhere in the lung.
        picks = torch.rand(len(rows), device=rows.device) ** 1.6 * data["sites"].shape[1]
        sites = data["sites"][rows, picks.long()]
        marked = draw_rows(self._real, real)
        suspects = draw_rows(self._blame.flatten(), count - pasted - plain - real)
        cells = torch.stack(
            torch.unravel_index(self._suspects.flatten()[suspects], (CELLS,) * 3), 1
        )
        rows = torch.cat([rows, marked // data["nodules"].shape[1], suspects // SUSPECTS])
        places = torch.cat(
            [sites, data["nodules"].flatten(0, 1)[marked, :3], cells * CELL_PX + (PATCH_PX - 1) / 2]
        )
        offsets = Dice(places).uniform(-JITTER_PX, JITTER_PX, 3)
        hu = self._patches(rows, places, offsets)
        crops = torch.cat(
            [draw_rows(self._crops[1], coarse), draw_rows(self._crops[0], pasted - coarse)]
        )
        hu[:pasted] = self._with_nodules(hu[:pasted], crops, rows[:pasted], offsets[:pasted])
        order = torch.arange(count, device=rows.device)
        is_real = (order >= pasted + plain) & (order < pasted + plain + real)
        nodule = (order < pasted) | (is_real & self._real.any())
        weights = (~is_real | self._real.any()).float()
        return _rescanned(hu), nodule.float(), offsets.flip(1), weights, suspects

    def _patches(self, rows: Tensor, places: Tensor, offsets: Tensor) -> Tensor:
        """HU, turned and zoomed, with each place at its (x, y, z) offset from the middle."""
        firsts = (places - (CUBE_PX - 1) / 2).round().long().clamp(0, TILE_PX - CUBE_PX)
        cubes = self._cubes[rows, *firsts.T]
        centres = ((places - firsts + 0.5) * (2 / CUBE_PX) - 1).flip(1)
        dice = Dice(places)
        steps = dice.log_uniform(0.8, 1.2) * dice.log_uniform(0.92, 1.08, 3) * (2 / CUBE_PX)
        levels = _turned(cubes[:, None], centres, steps, self._tilts(rows), offsets, "reflection")
        return levels[:, 0] * LEVEL_HU + LOWEST_HU

    def _with_nodules(self, hu: Tensor, crops: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
        voxel_mm, dice = self.data["voxel_mm"][rows], Dice(offsets)
        steps = dice.log_uniform(0.8, 1.25) * dice.log_uniform(0.87, 1.15, 3) * (2 / CROP_PX)
        cubes, centres = self.data["crop"][crops, voxel_mm - 1], torch.zeros_like(offsets)
        levels, marks = _turned(
            cubes, centres, steps, self._tilts(crops), offsets, "border"
        ).unbind(1)
        dice = Dice(hu)
        kept = torch.exp(-(marks / (MARKS_PER_MM * dice.log_uniform(1.0, 3.5))).square())
        excess_hu = (levels * LEVEL_HU + (LOWEST_HU - pasting.PLAIN_LUNG_HU)) * kept
        return pasting.overlay(hu, excess_hu * dice.uniform(0.85, 1.15), dice.uniform(-80, 50))

    def _tilts(self, rows: Tensor) -> Tensor:
        thin = self.data["slice_mm"][rows, None] < pasting.THIN_SLICE_MM
        dice = Dice(thin)
        return dice.uniform(-1, 1) * dice.chance(0.7) * (0.35 + thin * dice.chance(0.5) * 1.2)

    def loss(self, network: SearchNet, *batch: Tensor) -> Tensor:
        levels, nodule, offsets, weights, suspects = batch
        cells = network(levels)["cells"].float().flatten(1)
        wrong = functional.binary_cross_entropy_with_logits(cells[:, 0], nodule, weights)
        astray = functional.smooth_l1_loss(cells[:, 1:], offsets, reduction="none").mean(1)
        with torch.no_grad():
            # A suspect that has been learned fades, but one look does not clear it.
            blame = self._blame.view(-1)
            blame[suspects] = (blame[suspects] + _blame(cells[-len(suspects) :, 0])) / 2
            self._search_next_tile(network)
        return wrong + self.settings["offset_weight"] * (astray * nodule).mean()

    def _search_next_tile(self, network: SearchNet) -> None:
        row = self._tiles[self._turn.add_(1) % len(self._tiles)]
        logits = network.eval()(self.data["levels"][row])["cells"][:, 0].float()
        network.train()
        blame, cells = (_blame(logits) * self.data["clear"][row]).flatten(1).topk(SUSPECTS)
        self._blame[row], self._suspects[row] = blame, cells


def _turned(
    cubes: Tensor, centres: Tensor, steps: Tensor, tilts: Tensor, offsets: Tensor, padding: str
) -> Tensor:
    """Patches of (batch, channels, ...) cubes: tilted about x, turned about z and mirrored.

    `centres` and `steps` are (x, y, z) on a scale of -1 to 1. Two passes over planes are several
    times faster on a CPU than one over the cube.
    """
    dice, (channels, side) = Dice(centres), cubes.shape[1:3]
    voxels = torch.arange(PATCH_PX, device=cubes.device) - (PATCH_PX - 1) / 2
    steps = steps * (dice.chance(0.5, 3) * 2 - 1)
    x, y, z = ((voxels - offsets[..., None]) * steps[..., None]).unbind(1)

    def resampled(
        planes: Tensor, across: Tensor, down: Tensor, angle: Tensor, at: Tensor
    ) -> Tensor:
        across, down, angle = across[:, None], down[..., None], angle[..., None]
        cos, sin = angle.cos(), angle.sin()
        grid = torch.stack([across * cos - down * sin, across * sin + down * cos], -1)
        stacked = pasting.resample(planes.flatten(1, 2), grid + at[:, None, None], padding)
        return stacked.unflatten(1, (channels, -1))

    rows = (torch.arange(side, device=cubes.device) + 0.5) * (2 / side) - 1 - centres[:, 1:2]
    tilted = resampled(cubes.movedim(4, 2), rows, z, tilts, centres[:, 1:])
    return resampled(tilted.movedim(2, 4), x, y, dice.uniform(0, 2 * math.pi), centres[:, :2])


def _blame(logits: Tensor) -> Tensor:
    return logits.sigmoid() + 0.01


def _rescanned(hu: Tensor) -> Tensor:
    """Levels, as another scanner, kernel, slice thickness, dose or breath would give them."""
    dice = Dice(hu)
    hu = pasting.thicker(hu, dice.uniform(-1.0, 0.9))
    hu = hu.lerp(blur(hu), dice.uniform(-1.1, 0.4))  # Turning it has blurred it already.
    noise = torch.randn_like(hu[:8]).repeat(math.ceil(len(hu) / 8), 1, 1, 1)[: len(hu)]
    hu = hu + noise.lerp(blur(noise) * 2, dice.uniform(0, 1)) * dice.uniform(-7.5, 7.5).square()
    hu = hu + (hu / -900).clamp(0, 1) * dice.uniform(-70, 90) + dice.uniform(-25, 25)
    hu = hu + (hu + 100).clamp(0, 150) * dice.uniform(-0.8, 0.8)
    return ((hu - LOWEST_HU) / LEVEL_HU).clamp(0, 255)
