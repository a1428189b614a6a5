"""A stack of slices with its geometry and units."""

from dataclasses import dataclass, field

import numpy as np

from core.images.geometry import StackGeometry


@dataclass(frozen=True)
class Window:
    """The range of values that is spread from black to white."""

    centre: float
    width: float


@dataclass(eq=False)
class Volume:
    voxels: np.ndarray
    """(phase, slice, row, column) after the modality transform; colour adds an RGB axis."""
    geometry: StackGeometry
    modality: str = ""
    """The DICOM code, or empty where the file states none."""
    units: str = ""
    calibrated: bool = True
    """False if the file gives no pixel size: `geometry` then counts pixels, not millimetres."""
    window: Window | None = None
    """The file's own suggestion."""
    inverted: bool = False
    """Low values show as white."""
    readable: np.ndarray = field(default_factory=lambda: np.empty((0, 0), bool))
    """(phase, slice): false where a frame is still loading or could not be read."""

    def __post_init__(self) -> None:
        if not self.readable.size:
            self.readable = np.ones(self.voxels.shape[:2], bool)

    def close(self) -> None:
        """Nothing is held open; every image can be closed alike."""
