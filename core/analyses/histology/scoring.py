"""A network's outputs for windows, whichever way up they lie."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from core.analyses.histology.windows import oriented, upright

if TYPE_CHECKING:
    from core.runtime.engine import Engine


def expects_normalised(engine: "Engine") -> bool:
    return bool(engine.reference.normalised)


def score_windows(
    engine: "Engine", windows: np.ndarray, orientations: Sequence[int]
) -> dict[str, np.ndarray]:
    """Each window's outputs, averaged over those orientations."""
    turned = engine(np.concatenate([oriented(windows, one) for one in orientations]))
    outputs = {name: np.split(values, len(orientations)) for name, values in turned.items()}
    outputs["activation"] = list(map(upright, outputs["activation"], orientations))
    return {name: np.mean(values, axis=0) for name, values in outputs.items()}
