"""Masks and value maps as gzipped NIfTI-1."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from core.analyses.overlays import Mask, ValueMap
from core.images import regrid
from core.images.geometry import StackGeometry
from core.images.volume import Volume

_DATA_TYPES = {"uint8": 2, "int16": 4, "uint16": 512, "float32": 16}
_LABELS = 1002
_MILLIMETRES = 2
_SCANNER_SPACE = 1
_LPS_TO_RAS = np.array([-1, -1, 1])
_GZIP_HEAD = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


def mask_nifti(masks: Sequence[Mask], source: Volume, weights: Iterable[str] = ()) -> bytes:
    """One label map: the masks' names count from 1 in the order met, and later masks lie on top.

    It is on the whole grid of `source` if that is regular, and otherwise on a regular grid round
    the masks. Masks of several phases give it a fourth axis with all of the source's phases.
    Its description ends with the start of each hash in `weights`.
    """
    grid = source.geometry
    names = list(dict.fromkeys(mask.name for mask in masks))
    dtype = np.min_scalar_type(len(names))
    blocks = _blocks(masks, grid)
    if regrid.is_regular(grid):
        remark = "Capsight mask"
    else:
        boxes = [box for _, _, box in blocks] or [(slice(0, 1),) * 3]
        # With a slice to either side, the outer slices keep their true thickness.
        around = [
            slice(max(min(one.start for one in axis) - 1, 0), max(one.stop for one in axis) + 1)
            for axis in zip(*boxes, strict=True)
        ]
        part = regrid.crop(grid, (around[0], around[1], around[2]))
        grid, remark = regrid.regular_cover(part), "Capsight mask, regridded: irregular source"
        masks = [
            Mask(_filled(block, box, around, part), part, mask.name, mask.phase)
            for mask, block, box in blocks
        ]
        blocks = _blocks(masks, grid)
    several = len({mask.phase for mask in masks} - {None}) > 1
    phases = len(source.voxels) if several else 1

    def planes() -> Iterator[np.ndarray | None]:
        for phase in range(phases):
            shown = [one for one in blocks if not several or one[0].phase in (None, phase)]
            for index in _slice_order(grid, source):
                here = [one for one in shown if one[2][0].start <= index < one[2][0].stop]
                plane = np.zeros(grid.shape[1:], dtype) if here else None
                for mask, block, (slices, rows, columns) in here:
                    assert plane is not None
                    plane[rows, columns][block[index - slices.start]] = names.index(mask.name) + 1
                yield plane

    if hashes := " ".join(sha256[:8] for sha256 in weights):
        remark += f"; weights {hashes}"
    header = _header(grid, source, phases, dtype, remark)
    return _gzip(header, planes(), grid.rows * grid.columns * dtype.itemsize)


def map_nifti(values: ValueMap, source: Volume) -> bytes:
    """As float32, with 0 for no value, as scanners do. Slices are in `source`'s stored order."""
    voxels = np.nan_to_num(values.volume.voxels[0]).astype("<f4")
    return voxels_nifti(voxels, values.volume.geometry, source, values.name)


def voxels_nifti(
    voxels: np.ndarray, own: StackGeometry, source: Volume, name: str, outside: float = 0
) -> bytes:
    """(slice, row, column) uint8, int16 or float32 on the grid `own`."""
    grid, remark = regrid.regular_cover(own), f"Capsight {name}"
    if grid is not own:
        voxels = regrid.resample(voxels, own, grid, outside)
        remark += ", regridded: irregular source"
    planes = (voxels[index] for index in _slice_order(grid, source))
    return _gzip(_header(grid, source, 1, voxels.dtype, remark), planes, 0)


def _blocks(
    masks: Sequence[Mask], grid: StackGeometry
) -> list[tuple[Mask, np.ndarray, regrid.Box]]:
    placed = ((mask, regrid.onto(mask.inside, mask.geometry, grid)) for mask in masks)
    return [(mask, *found) for mask, found in placed if found]


def _filled(
    block: np.ndarray, box: regrid.Box, around: Sequence[slice], part: StackGeometry
) -> np.ndarray:
    before = np.array([own.start - all_.start for own, all_ in zip(box, around, strict=True)])
    return np.pad(block, np.transpose([before, np.subtract(part.shape, block.shape) - before]))


def _slice_order(grid: StackGeometry, source: Volume) -> range:
    return range(grid.shape[0])[:: -1 if source.stored_descending else 1]


def _header(
    grid: StackGeometry, source: Volume, phases: int, dtype: np.dtype, remark: str
) -> bytes:
    from scipy.spatial.transform import Rotation

    order = _slice_order(grid, source)
    slices = len(order)
    step_mm = np.ptp(grid.depths_mm) / (slices - 1) if slices > 1 else grid.thickness_mm
    axes = np.stack([grid.column_step_mm, grid.row_step_mm, grid.normal * step_mm]) * _LPS_TO_RAS
    origin = grid.origins_mm[order[0]] * _LPS_TO_RAS
    spacing = np.linalg.norm(axes, axis=1)
    quaternion = Rotation.from_matrix(axes.T / spacing).as_quat(canonical=True)[:3]
    axes[2] *= order.step

    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    shape = grid.columns, grid.rows, slices, phases
    struct.pack_into("<8h", header, 40, 4 if phases > 1 else 3, *shape, 1, 1, 1)
    intent = _LABELS if dtype.kind == "u" else 0
    struct.pack_into("<3h", header, 68, intent, _DATA_TYPES[dtype.name], 8 * dtype.itemsize)
    struct.pack_into("<8f", header, 76, order.step, *spacing, 1, 1, 1, 1)
    struct.pack_into("<3f", header, 108, len(header), 1, 0)  # Where voxels start; no scaling.
    header[123] = _MILLIMETRES if source.calibrated else 0
    struct.pack_into("79s", header, 148, remark.encode())
    struct.pack_into("<2h6f", header, 252, _SCANNER_SPACE, _SCANNER_SPACE, *quaternion, *origin)
    struct.pack_into("<12f", header, 280, *np.column_stack([axes.T, origin]).ravel())
    header[344:348] = b"n+1\0"
    return bytes(header)


def _gzip(header: bytes, planes: Iterable[np.ndarray | None], blank_bytes: int) -> bytes:
    """Most of a mask is blank planes (`None`), so one of those is compressed and repeated."""
    from imagecodecs import deflate_crc32

    deflater = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)

    def packed(data: bytes) -> bytes:
        # After a full flush nothing refers to what came before.
        return deflater.compress(data) + deflater.flush(zlib.Z_FULL_FLUSH)

    blank = bytes(blank_bytes)
    parts, packed_blank = [_GZIP_HEAD, packed(header)], packed(blank)
    checksum, size = zlib.crc32(header), len(header)
    for plane in planes:
        data = blank if plane is None else plane.tobytes()
        parts.append(packed_blank if plane is None else packed(data))
        checksum, size = deflate_crc32(data, checksum), size + len(data)
    return b"".join([*parts, deflater.flush(), struct.pack("<2I", checksum, size % 2**32)])
