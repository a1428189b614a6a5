"""What a reader has measured and supplied, which outlasts any one view of a series."""

from collections import defaultdict
from dataclasses import replace

from core.images.suv import Dosing
from core.images.volume import Volume
from core.review.measurements import Measurement


class Notebook:
    """Everything is filed under its series' key."""

    def __init__(self) -> None:
        self._measurements: defaultdict[str, dict[str, Measurement]] = defaultdict(dict)
        self._dosings: dict[str, Dosing] = {}
        self._pixel_widths_mm: dict[str, float] = {}

    def measurements(self, series_key: str) -> list[Measurement]:
        """In the order in which they were drawn."""
        return list(self._measurements[series_key].values())

    def keep(self, measurement: Measurement) -> None:
        """Add it, or put it in the place of its earlier self."""
        self._measurements[measurement.series_key][measurement.id] = measurement

    def discard(self, measurement: Measurement) -> None:
        del self._measurements[measurement.series_key][measurement.id]

    def pixel_width_mm(self, series_key: str) -> float | None:
        """As the reader supplied it."""
        return self._pixel_widths_mm.get(series_key)

    def correct_dosing(self, series_key: str, volume: Volume, dosing: Dosing) -> None:
        self._dosings[series_key] = dosing
        self.restore(series_key, volume)

    def supply_pixel_width(self, series_key: str, volume: Volume, width_mm: float) -> None:
        """Pixels keep their shape, and measurements stay on the pixels that they were drawn on."""
        before = volume.geometry
        self._pixel_widths_mm[series_key] = width_mm
        self.restore(series_key, volume)
        for each in self.measurements(series_key):
            points_mm = volume.geometry.index_to_patient(before.patient_to_index(each.points))
            self.keep(each.with_points(points_mm))

    def restore(self, series_key: str, volume: Volume) -> None:
        """Bring a volume, however often it is opened, into line with what was supplied."""
        if volume.pet and series_key in self._dosings:
            volume.pet = volume.pet.corrected(self._dosings[series_key])
        if width_mm := self.pixel_width_mm(series_key):
            stack = volume.geometry
            scale = width_mm / stack.pixel_spacing_mm[1]
            volume.geometry = replace(
                stack,
                row_step_mm=stack.row_step_mm * scale,
                column_step_mm=stack.column_step_mm * scale,
            )
            volume.calibrated = True
