"""What the recipes of `invasive` and `breast` share."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from core.analyses.histology.section import Section, as_slide
from core.analyses.histology.stains import haematoxylin_density
from core.analyses.histology.windows import FINEST_MICRONS_PER_PX, Scale, mirrored_to
from core.errors import CapsightError
from core.images.frames import FrameSequence
from core.images.slide import Slide
from core.networks.bcscnet import BCSCNet
from core.training.augment import Dice, draw_rows, turn_and_crop
from core.training.examples import Examples, opened
from core.training.fit import Lesson, Settings
from core.training.manifest import Row
from core.training.recipe import ClassifierRecipe
from core.training.recipes.staining import Restainer

IMAGENET_WEIGHTS = "timm/densenet121.tv_in1k"


def pictures(examples: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Each row's picture, without the padding that lets rows of different sizes be stacked."""
    pairs = zip(examples["picture"], examples["shape"], strict=True)
    return [picture[:rows, :columns] for picture, (rows, columns) in pairs]


def class_weights(patients: np.ndarray, classes: np.ndarray, evenness: float) -> np.ndarray:
    """Equal for each class. With `evenness` 1, equal for its patients too; with 0, its images."""
    groups = np.rec.fromarrays([patients, classes])
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = sizes[group] ** -float(evenness)
    return weights / np.bincount(classes, weights)[classes.astype(int)]


class HistologyLesson(Lesson):
    def __init__(self, data: Mapping[str, Tensor], settings: Settings) -> None:
        super().__init__(data, settings)
        device = data["picture"].device
        arrays = {name: tensor.cpu().numpy() for name, tensor in data.items()}
        images = self.normalised(arrays) if settings["normalised"] else pictures(arrays)
        rows, columns = np.maximum(arrays["shape"].max(0), settings["crop_px"])
        canvas = np.stack([mirrored_to(image, rows, columns) for image in images])
        self._pictures = torch.from_numpy(canvas).to(device)
        count = settings.get("classes", 2)
        classes = arrays["subtype" if count > 2 else "abnormal"].astype(int)
        self._targets = torch.eye(count)[classes].to(device)
        weights = class_weights(arrays["patient"], classes, settings["evenness"])
        self._weights = torch.from_numpy(weights).float().to(device)
        self._restain = Restainer(settings["restaining"], device)

    @staticmethod
    @abstractmethod
    def normalised(examples: Examples) -> list[np.ndarray]:
        """Each row's picture after stain normalisation."""

    def batch(self) -> tuple[Tensor, ...]:
        settings, size = self.settings, self.settings["crop_px"]
        rows = draw_rows(self._weights, settings["batch"])
        images = self._restain(self._crops(rows, size))
        return images.permute(0, 2, 3, 1).contiguous() * 255, self._targets[rows]

    def _crops(self, rows: Tensor, size: int) -> Tensor:
        """Squares from anywhere in those pictures, in any orientation."""
        count, (height, width), device = len(rows), self._pictures.shape[1:3], rows.device
        span = torch.arange(size, device=device)
        y, x = (
            torch.randint(length - size + 1, (count, 1), device=device) + span
            for length in (height, width)
        )
        images = self._pictures[rows[:, None, None], y[:, :, None], x[:, None]]
        images = images.permute(0, 3, 1, 2) / 255
        dice, most = Dice(images), 1 + self.settings["zoom"]
        moved = turn_and_crop(images, size, (1 / most, most), size / 8)
        # Resampling blurs, and a nucleus is a pixel or a few: keep some crops sharp.
        images = torch.where(dice.chance(0.5) > 0, images.mT, images)
        for axis in (2, 3):
            images = torch.where(dice.chance(0.5) > 0, images.flip(axis), images)
        return torch.where(dice.chance(self.settings["resampled_share"]) > 0, moved, images)

    def loss(self, network: BCSCNet, *batch: Tensor) -> Tensor:
        images, targets = batch
        network.train(not self.settings["fixed_norms"])
        logits = network(images)["logits"]
        return functional.cross_entropy(logits, targets, label_smoothing=self.settings["smoothing"])


class HistologyRecipe(ClassifierRecipe):
    network = "bcscnet"
    baseline = "Haematoxylin density"
    scale: ClassVar[Scale]

    def new_network(self) -> BCSCNet:
        source = self.settings["pretrained"]
        try:
            network = BCSCNet(**self.options)
        except ValueError as error:
            raise CapsightError(f"No such BCSCNet: {error}.") from error
        if source:
            try:
                network.start_from(_pretrained(source))
            except (ValueError, RuntimeError, OSError, safetensors.SafetensorError) as error:
                cause = " ".join(str(error).split()[:40])
                raise CapsightError(
                    f"Cannot start from the weights {source}: {cause}\nName a file with "
                    "--set pretrained=FILE, or start from scratch with --set pretrained="
                ) from error
        network.freeze(self.settings["frozen_blocks"])
        return network

    def example(self, row: Row) -> Examples:
        with opened(row, "image", Slide | FrameSequence) as image:  # type: ignore[arg-type]
            slide, scale = as_slide(image), self.scale
            stated = slide.microns_per_px or scale.native_microns_per_px
            microns_per_px = row.number("mpp") if "mpp" in row.cells else stated
            if microns_per_px < FINEST_MICRONS_PER_PX:
                raise row.fault(f"mpp is {microns_per_px:g}, which is no pixel size in µm")
            if reason := scale.too_coarse(microns_per_px):
                raise row.fault(reason)
            section = Section(slide, microns_per_px, scale)
            if reason := scale.wrong_size(section.columns, section.rows):
                raise row.fault(reason)
            picture, unreadable = section.read(0, 0, section.columns, section.rows)
        if unreadable.any():
            raise row.fault("part of the image is damaged")
        return {
            "picture": picture,
            "shape": np.array(picture.shape[:2]),
            "abnormal": self.is_abnormal(row),
        }

    def baseline_scores(self, examples: Examples) -> np.ndarray:
        return np.array([haematoxylin_density(picture) for picture in pictures(examples)])


@cache
def _pretrained(source: str) -> dict[str, Tensor]:
    """A safetensors file, or a model's name on the Hugging Face hub."""
    if Path(source).suffix != ".safetensors":
        from huggingface_hub import hf_hub_download

        source = hf_hub_download(source, "model.safetensors")
    return safetensors.torch.load_file(source)
