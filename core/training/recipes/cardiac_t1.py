"""The recipe of `cardiac-t1`: from a site's labelled T1 maps, or from the shapes in cine."""

from types import MappingProxyType
from typing import ClassVar

import numpy as np
from torch import Tensor

from core.analyses.cardiac.crops import CROP_PX, NO_VENTRICLE
from core.analyses.cardiac.map_crops import MAP, SHAPE, WALL, MapCrops, cut_map_crops, layer_of
from core.analyses.cardiac.ventricle import cavity_and_wall, find_ventricles
from core.analyses.t1.heart import outline_map
from core.analyses.t1.maps import inversion_times_ms, t1_maps
from core.analyses.t1.tissue import are_t1_values
from core.errors import CapsightError
from core.images.regrid import resample
from core.images.volume import Volume
from core.networks.heart_capsnet import HeartCapsNet
from core.progress import Progress
from core.runtime.cards import Card, Description
from core.runtime.engine import Engine
from core.training.augment import blur_or_sharpen
from core.training.examples import Examples, opened
from core.training.fit import Lesson
from core.training.manifest import Row
from core.training.metrics import Bootstrap, Figures
from core.training.recipes.cardiac import MARGIN_PX, HeartLesson, HeartRecipe, rows_of_patient

_TRAINING = (
    "Margin and reconstruction loss; Adam; classes balanced; tilts, flips and zoom. The score is "
    "averaged over the slices and their mirror images."
)
_CROPS = "128×128 crops at 1 mm of up to three middle slices, turned so that the septum faces left"


class WallLesson(HeartLesson):
    layer = WALL

    def batch(self) -> tuple[Tensor, ...]:
        # The values are left alone, for they are what a map measures.
        crops, abnormal = self.moved_crops()
        return crops[:, self.layer, None], abnormal


class ShapeLesson(WallLesson):
    layer = SHAPE


class WholeMapLesson(WallLesson):
    layer = MAP

    def batch(self) -> tuple[Tensor, ...]:
        crops, abnormal = super().batch()
        return blur_or_sharpen(crops).clamp(0, 1), abnormal


class CardiacT1Recipe(HeartRecipe):
    id = "cardiac-t1"
    lesson: ClassVar[type[Lesson]] = WallLesson
    baseline = "Cavity area and wall thickness, from the automatic outline"
    options = MappingProxyType(
        {
            "shape_only": False,
            "window": 0.25,  # Of 2,000 ms.
            "level": 0.5,  # Training sets it to the walls' median.
            "size": CROP_PX,
            "width": 16,
            "length": 8,
            "stem": "single",
            "stem_stride": 2,
            "decoder": "dense",
            "decoder_widths": [64, 32],
        }
    )
    settings = MappingProxyType(
        {
            "folds": 5,
            "steps": 600,
            "batch": 32,
            "learning_rate": 1e-3,
            "weight_decay": 0.0,
            "reconstruction_weight": 5e-4,
            "zoom": 1.08,
            "shift_px": 3.0,
        }
    )
    about = Description(
        title="Heart on a T1 map: resemblance to normal or diseased cases",
        predicts=(
            "The probability that this heart is like the diseased training cases rather than the "
            "normal ones. It is not a diagnosis."
        ),
        fits="Short-axis T1 maps from the scanner and sequence of the training maps.",
        limits=(
            "It knows only the diseases among the training maps. Any other may resemble a normal "
            "heart.",
            "T1 depends on field strength, sequence and contrast agent, and it has seen only "
            "those of the training maps.",
            "The crop follows the automatic outline, so a wrong outline gives a wrong answer.",
        ),
        paper="Liu, Kou and Li, shallow capsule network",
        data="The site's own labelled T1 maps",
        licence="The terms of the training maps",
        recipe=(
            f"{_CROPS}. Only the myocardium is kept, in a window about the training maps' median. "
            f"{_TRAINING}"
        ),
    )

    def suited_to(self, examples: Examples) -> "CardiacT1Recipe":
        """Cine holds no T1, so it can teach only shape."""
        given = {**self.options, **self.settings}
        if given["shape_only"] or examples["cine"].any():
            return ShapeRecipe().changed({**given, "shape_only": True, "window": 0})
        if not given["window"]:
            return WholeMapRecipe().changed(given)
        walls = examples["crops"][:, :, WALL]
        return self.changed({"level": round(float(np.median(walls[walls > 0])) / 255, 3)})

    def continuing(self, parent: Card, examples: Examples) -> "CardiacT1Recipe":
        shape_only, window = parent.options["shape_only"], parent.options.get("window", 0)
        if examples["cine"].any() and not shape_only:
            raise CapsightError("The starting weights read T1 values, and cine holds none.")
        recipe = (ShapeRecipe if shape_only else CardiacT1Recipe if window else WholeMapRecipe)()
        recipe.options, recipe.settings = self.options, self.settings
        return recipe

    def example(self, row: Row) -> Examples:
        """An end-systolic row gives its patient's end-diastole, and so shares its prediction."""
        shown = row
        if _phase(row) == "ES":
            shown = next((one for one in rows_of_patient(row) if _phase(one) == "ED"), row)
        with opened(shown, "image", Volume) as volume:
            image, labels = self._outlined(row, volume)
        if not labels.any():
            raise row.fault(NO_VENTRICLE)
        crops = cut_map_crops(image, labels, CROP_PX + 2 * MARGIN_PX)
        cine = not are_t1_values(*crops.wall_and_blood())
        if cine and not _phase(row):
            raise row.fault("the heart's values are not T1 in ms; for cine, give the phase")
        layers = crops.layers()[:, [SHAPE] * 3 if cine else slice(None)]
        return {
            "crops": (layers * 255).round().astype(np.uint8),
            "cine": np.array(cine),
            "size": np.array(_unusual_size(crops)),
            **self.known_of(row),
        }

    def predict(self, engine: Engine, examples: Examples) -> Examples:
        assert isinstance(engine.reference, HeartCapsNet)
        layer = layer_of(engine.reference.shape_only, engine.reference.window)
        return super().predict(engine, {"crops": examples["crops"][:, :, layer, None]})

    def baseline_scores(self, examples: Examples) -> np.ndarray:
        return examples["size"]

    def figures(self, examples: Examples, outputs: Examples, bootstrap: Bootstrap) -> Figures:
        return _by_source(examples, super().figures(examples, outputs, bootstrap))

    def baseline_figures(self, examples: Examples, bootstrap: Bootstrap) -> Figures:
        return _by_source(examples, super().baseline_figures(examples, bootstrap))

    def _outlined(self, row: Row, volume: Volume) -> tuple[Volume, np.ndarray]:
        if inversion_times_ms(volume) is not None or volume.units in ("ms", "s"):
            maps = t1_maps(volume)
            if "outline" in row.cells:  # Made with the inversion images, which a map has lost.
                with opened(row, "outline", Volume) as drawn:
                    labels = drawn.voxels[0].astype(np.uint8)
                    return maps.t1, resample(labels, drawn.geometry, maps.t1.geometry, 0)
            return maps.t1, outline_map(self.outliner, maps, Progress())
        if len(volume.voxels) != 1:
            raise row.fault(f"the image has {len(volume.voxels)} phases and no inversion times")
        return volume, find_ventricles(self.outliner, volume, range(volume.geometry.shape[0]))


class WholeMapRecipe(CardiacT1Recipe):
    lesson = WholeMapLesson
    about = CardiacT1Recipe.about.model_copy(
        update={"recipe": f"{_CROPS}, from 0 to 2,000 ms. {_TRAINING}"}
    )


class ShapeRecipe(CardiacT1Recipe):
    lesson = ShapeLesson
    about = CardiacT1Recipe.about.model_copy(
        update={
            "title": "Heart on a T1 map: resemblance of its shape to normal or diseased cases",
            "predicts": (
                "The probability that the shape of this heart is like that of the diseased "
                "training cases rather than the normal ones, four in five of which were diseased. "
                "It ignores the T1 values, and is not a diagnosis."
            ),
            "fits": "Short-axis T1 maps taken in diastole.",
            "limits": (
                "It has never been tested on a T1 map. Its figures are for cine.",
                "It sees only the automatic outline: fibrosis, oedema, amyloid, iron or fat in a "
                "heart of normal shape will resemble a normal heart.",
                "It knows dilated and hypertrophic cardiomyopathy, infarction with a low ejection "
                "fraction, and an abnormal right ventricle, from one hospital.",
                "A map taken before end-diastole shows a thicker wall than it learned from.",
            ),
            "data": "ACDC end-diastolic cine (Bernard et al. 2018), drawn in T1 contrast",
            "licence": "CC BY-NC-SA 4.0",
            "recipe": (
                "The automatic outline is filled with 1,000 ms for myocardium and 1,500 ms for "
                f"blood. {_CROPS}. {_TRAINING}"
            ),
        }
    )


def _phase(row: Row) -> str:
    return row.cells.get("phase", "").upper()


def _by_source(examples: Examples, figures: Figures) -> Figures:
    """Cine gives no headline figure, so it cannot make the model "tested"."""
    if not examples["cine"].any():
        return figures
    return {
        f"{key}_cine": figure.model_copy(update={"label": f"{figure.label} on cine"})
        for key, figure in figures.items()
    }


def _unusual_size(crops: MapCrops) -> float:
    """The larger of the two, in rough standard deviations above a normal heart's."""
    cavity_mm2, wall_mm = cavity_and_wall(crops.labels, 1.0)
    return max((np.sqrt(cavity_mm2 / np.pi) - 24) / 2.5, (wall_mm - 7) / 1.2)
