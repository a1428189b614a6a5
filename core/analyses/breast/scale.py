"""What `breast` sees."""

from core.analyses.histology.windows import Scale

SCALE = Scale(
    window_px=224,
    microns_per_px=1.44,
    native_microns_per_px=0.7,
    coarsest_microns_per_px=3.6,
    shortest_side_mm=0.05,
    largest_mm2=25,
)
"""A window is the height of a BreaKHis field, which is about 0.7 µm a pixel at 100×.
Fields at 40× to 400× are all shrunk alike, so the network has seen 0.4 to 3.6 µm a pixel."""
