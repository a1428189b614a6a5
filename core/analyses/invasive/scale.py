"""What `invasive` sees."""

from core.analyses.histology.windows import Scale

SCALE = Scale(
    window_px=50,
    microns_per_px=8.0,
    native_microns_per_px=8.0,
    coarsest_microns_per_px=11.2,
    shortest_side_mm=0.1,
    largest_mm2=10_000,
)
