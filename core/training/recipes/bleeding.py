"""The recipe of `bleeding`."""

from collections.abc import Mapping
from types import MappingProxyType

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.analyses.bleeding.field import INPUT_PX, INSIDE, Field
from core.analyses.bleeding.heat import heat_map
from core.analyses.episodes import find_episodes
from core.networks.multiscale import DARK_LEVEL, HEAT_STRIDE, MultiScaleFCN, log_light, peak
from core.runtime.cards import Calibration, Description
from core.runtime.engine import Engine
from core.training.augment import Dice, draw_rows, turn_and_crop
from core.training.examples import Examples, only_frame
from core.training.fit import Lesson, Settings
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures, dice
from core.training.recipe import ClassifierRecipe
from core.training.recipes import painting

HEAT_PX = INPUT_PX // HEAT_STRIDE
FAINTEST_VISIBLE = 0.06
"""In log(R/G). Paint that lands in the dark changes less, and teaches nothing either way."""
SPECK_PX = (2, 12)
SPECK_SHARE = 0.4
"""Of the bleeding class, in calibration."""
LESION_SIZES = {
    "small": ("under 2%", 0.0, 0.02),
    "medium": ("2 to 10%", 0.02, 0.1),
    "large": ("over 10%", 0.1, 1.0),
}


def source_weights(patients: np.ndarray, abnormal: np.ndarray) -> np.ndarray:
    """Equal for the two classes, and a source counts as the root of its many similar frames."""
    groups = np.rec.fromarrays([patients, abnormal])
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = sizes[group] ** -0.5
    return weights / np.bincount(abnormal, weights)[abnormal.astype(int)] / 2


class BleedingLesson(Lesson):
    def __init__(self, data: Mapping[str, Tensor], settings: Settings) -> None:
        super().__init__(data, settings)
        abnormal, device = data["abnormal"].cpu().numpy(), data["abnormal"].device
        weights = source_weights(data["patient"].cpu().numpy(), abnormal)
        weights *= np.where(abnormal, settings["real_share"], 1 - settings["real_share"])
        self._weights = torch.from_numpy(weights).float().to(device)
        self._inside = torch.from_numpy(INSIDE).byte().to(device) * 255

    def batch(self) -> tuple[Tensor, ...]:
        """Crops, so that a frame's source cannot stand in for what a small part of it shows."""
        rows, crop_px = draw_rows(self._weights, self.settings["batch"]), self.settings["crop_px"]
        masks = functional.interpolate(self.data["mask"][rows, None].byte(), INPUT_PX) * 255
        inside = self._inside.expand_as(masks)
        layers = torch.cat([self.data["frame"][rows].permute(0, 3, 1, 2), masks, inside], 1)
        shift_px = (INPUT_PX - crop_px) / 2 + 4
        moved = turn_and_crop(layers.float(), crop_px, (0.9, 1.25), shift_px, "zeros", 1.1) / 255
        frames, blood, inside = moved.split([3, 1, 1], 1)
        frames = painting.paint_lookalikes(painting.change_tone(frames, self.settings["cast"]))

        chosen = Dice(frames).chance(self.settings["painted_share"])
        density = painting.blots(frames, 1.5, self.settings["largest_px"]) * chosen
        painted = painting.paint_blood(frames, density, self.settings["faintest"])
        change = (_redness(painted) - _redness(frames)) * (density > 0.4)
        spots = (functional.max_pool2d(change, HEAT_STRIDE) > FAINTEST_VISIBLE).float()
        spotted = spots.amax((1, 2, 3))
        frames = painting.change_optics(torch.lerp(frames, painted, spotted.view(-1, 1, 1, 1)))

        outlined = functional.avg_pool2d(blood * inside, HEAT_STRIDE)
        real, has_mask = self.data["abnormal"][rows].float(), masks.amax((1, 2, 3)) / 255
        label = real * torch.maximum(outlined.amax((1, 2, 3)).round(), 1 - has_mask)
        label = torch.maximum(label, spotted)
        # Masks are coarse: blood often lies outside them. Without one, nothing says where it is.
        heat_trust = 1 - real * (1 - self.settings["mask_trust"] * has_mask)
        frames = (frames * inside * 255).permute(0, 2, 3, 1).contiguous()
        heat = torch.maximum(outlined, spots)[:, 0]
        return frames, label, torch.maximum(label, heat_trust), heat, heat_trust

    def loss(self, network: MultiScaleFCN, *batch: Tensor) -> Tensor:
        frames, label, label_trust, target, heat_trust = batch
        heat = network.heat(log_light(frames))
        # Bounded, unlike cross-entropy: some frames are mislabelled and must not be learned.
        right, doubt = peak(heat) * (2 * label - 1), self.settings["label_doubt"]
        frame_loss = (1 - (functional.logsigmoid(right) * doubt).exp()) / doubt
        cells = functional.binary_cross_entropy_with_logits(heat, target, reduction="none")
        warm = heat.sigmoid()
        overlap = (2 * (warm * target).sum((1, 2)) + 1) / ((warm + target).sum((1, 2)) + 1)
        heat_loss = 2 * cells.mean((1, 2)) + label * (1 - overlap)
        return (label_trust * frame_loss + heat_trust * heat_loss).mean()


def _redness(frames: Tensor) -> Tensor:
    logs = (frames[:, :2] + DARK_LEVEL / 255).log()
    return logs[:, :1] - logs[:, 1:]


def _false_episode_starts(patients: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    """Takes each source's frames to be in the order of capture."""
    starts = np.zeros(len(patients), bool)
    for patient in set(patients):
        rows = np.flatnonzero(patients == patient)
        for episode in find_episodes(false_alarms[rows].astype(float), 0.5):
            starts[rows[episode.first]] = True
    return starts


class BleedingRecipe(ClassifierRecipe):
    id = "bleeding"
    labels = ("normal", "bleeding")
    network = "multiscale-fcn"
    lesson = BleedingLesson
    baseline = "Redness: the 99th percentile of (R−G)/(R+G)"
    calibration_method = (
        "Logistic regression on the heatmap's peak and the frame's redness, for held-out "
        "sources. The classes weigh the same; 40% of the bleeding one is painted specks"
    )
    options = MappingProxyType({"widths": [16, 16, 48, 48, 48], "size": INPUT_PX})
    settings = MappingProxyType(
        {
            "folds": 3,
            "steps": 4500,
            "batch": 16,
            "learning_rate": 4e-3,
            "weight_decay": 0.05,
            "crop_px": 96,
            "real_share": 0.25,
            "painted_share": 0.33,
            "faintest": 0.22,
            "largest_px": 24.0,
            "cast": 0.1,
            "mask_trust": 0.4,
            "label_doubt": 0.2,
        }
    )
    about = Description(
        title="Capsule endoscopy: bleeding",
        predicts=(
            "The probability that a frame shows blood, if half of all frames did. In a real "
            "study far fewer do, so many flagged frames are false alarms."
        ),
        fits="DICOM endoscopy, and video or folders of frames that are not DICOM.",
        limits=(
            "It looks for blood only: not ulcers, polyps, tumours or poor views.",
            "It sees the circle inside the field of view, at 224 pixels; corners are not analysed.",
            "The training set has few small bleeds, so it learned them from painted ones.",
            "Its sources are model-labelled groups of similar frames, not known patients.",
        ),
        paper="Xie, Lu, Li and Zhou, residual multi-scale fully convolutional network",
        data="WCEBleedGen (Handa et al. 2024), with simulated bleeds and look-alikes painted on",
        licence="Research and education only",
        recipe=(
            "224×224 frames, black outside one circle. Frame and mask losses on the side outputs; "
            "AdamW; sources balanced; rotations, flips and changes of colour, sharpness, noise "
            "and compression."
        ),
    )

    def example(self, row: Row) -> Examples:
        frame = only_frame(row, "image")
        field, mask = Field.find([frame]), np.zeros((HEAT_PX, HEAT_PX), bool)
        if "field" in row.cells and row.choice("field", ("find", "whole")):
            field = Field(0, 0, frame.shape[1], frame.shape[0])
        if "mask" in row.cells:
            drawn = only_frame(row, "mask").max(axis=2)
            if drawn.shape != frame.shape[:2]:
                raise row.fault("the mask is not the size of its image")
            outline = field.crop((drawn > drawn.max() / 2).astype(np.float32)) * INSIDE
            cells = cv2.resize(outline, mask.shape, interpolation=cv2.INTER_AREA)
            mask = cells > cells.max() * 0.4
        return {
            "frame": field.network_input(frame),
            "mask": mask,
            "abnormal": self.is_abnormal(row),
        }

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        return engine(examples["frame"])

    def predict_held_out(self, engine: Engine, examples: Examples) -> Examples:
        """Also the scores of each normal frame with a speck painted on it; NaN for the others."""
        outputs = self.predict(engine, examples)
        specked = np.full_like(outputs["scores"], np.nan)
        normal = torch.from_numpy(np.flatnonzero(~examples["abnormal"]))
        for rows in filter(len, normal.split(64)):
            frames = torch.from_numpy(examples["frame"])[rows].permute(0, 3, 1, 2) / 255
            painted = painting.paint_blood(frames, painting.blots(frames, *SPECK_PX), 0.25)
            shows = (_redness(painted) - _redness(frames)).amax((1, 2, 3)) > 2 * FAINTEST_VISIBLE
            scores = engine((painted * 255).round().byte().permute(0, 2, 3, 1).numpy())["scores"]
            specked[rows.numpy()] = np.where(shows[:, None], scores, np.nan)
        return outputs | {"specked_scores": specked}

    def calibrate(self, examples: Examples, outputs: Examples) -> tuple[Calibration, float]:
        """On the real bleeds alone, which are large, redness would get all the weight."""
        abnormal, patients = examples["abnormal"], examples["patient"]
        specked = ~np.isnan(outputs["specked_scores"][:, 0])
        real = source_weights(patients, abnormal)
        specks = real[specked] / max(real[specked].sum(), 1e-9) * SPECK_SHARE / 2
        weights = np.r_[real * np.where(abnormal, 1 - 2 * specks.sum(), 1), specks]
        return self._logistic(
            np.r_[outputs["scores"], outputs["specked_scores"][specked]],
            np.r_[abnormal, specked[specked]],
            weights / weights.mean(),
        )

    def baseline_scores(self, examples: Examples) -> np.ndarray:
        pixels = (frame[INSIDE].T.astype(np.float32) for frame in examples["frame"])
        return np.array([np.percentile((r - g) / np.maximum(r + g, 1), 99) for r, g, _ in pixels])

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        figures = super().figures(examples, outputs, bootstrap)
        share = examples["mask"].mean((1, 2)) / INSIDE.mean() * examples["abnormal"]
        for size, (words, low, high) in LESION_SIZES.items():
            label = f"Sensitivity, blood on {words} of the view"
            of_size = (share > low) & (share.clip(max=1) <= high)
            figures |= bootstrap.mean(f"sensitivity_{size}", label, outputs["flagged"], of_size)
        label, normal = "False episodes per 10,000 normal frames", ~examples["abnormal"]
        starts = _false_episode_starts(examples["patient"], outputs["flagged"] & normal)
        figures |= bootstrap.mean("false_episodes", label, starts * 10_000, normal)
        overlap = dice(heat_map(outputs["heat"], outputs["probability"]) > 0.5, examples["mask"])
        return figures | bootstrap.mean("dice", "Dice of the heatmap", overlap, share > 0)
