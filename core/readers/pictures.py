"""One picture, or a folder of them, as a sequence of frames."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import Image

from core.errors import UnreadableError
from core.images.micrograph import looks_like_micrograph
from core.readers import limits
from core.readers.frame_series import FrameSeries, FramesInFiles, fitted
from core.readers.series import Kind, Series, SeriesInfo
from core.readers.sources import READ_ERRORS, File, series_key

# Failures are reported with the file's name; OpenCV would print its own as well.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

Image.MAX_IMAGE_PIXELS = None  # `limits` has the limit.

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_ENDINGS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND\xaeB`\x82"}


class Pictures(FramesInFiles):
    """A picture of another size than the first is scaled to fit it, on black."""

    def __init__(self, files: Sequence[File], rows: int, columns: int) -> None:
        self.files, self.rows, self.columns = files, rows, columns

    def __len__(self) -> int:
        return len(self.files)

    def frame(self, number: int) -> np.ndarray | None:
        picture = _decode(self.files[number])
        if picture is None or picture.shape[:2] == (self.rows, self.columns):
            return picture
        picture = fitted(picture, self.rows, self.columns)
        top, left = (self.rows - picture.shape[0]) // 2, (self.columns - picture.shape[1]) // 2
        frame = np.zeros((self.rows, self.columns, 3), np.uint8)
        frame[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
        return frame


def picture_series(file: File) -> Series:
    return _series(file.path, (file,), _read(file))


def folder_series(files: Sequence[File]) -> list[Series]:
    """One series of a folder's pictures, or none if they are all damaged."""
    for file in files:
        if (picture := _decode(file)) is not None:
            source = file.path.parent if len(files) > 1 else file.path
            return [_series(source, tuple(files), picture)]
    return []


def looks_whole(file: File, stream: IO[bytes], head: bytes) -> bool:
    """Its last bytes usually tell; only a picture that ends otherwise is decoded."""
    if ending := _ENDINGS.get(head[:2]):
        stream.seek(max(0, file.size(stream) - len(ending)))
        if stream.read() == ending:
            return True
    return _decode(file) is not None


def _series(source: Path, files: Sequence[File], first: np.ndarray) -> Series:
    rows, columns = first.shape[:2]
    info = SeriesInfo(
        series_key(str(source)),
        Kind.FRAMES,
        source,
        source.absolute().name,
        rows,
        columns,
        len(files),
        micrograph=len(files) == 1 and looks_like_micrograph(first),
    )
    return FrameSeries(info, lambda: Pictures(files, rows, columns))


def _decode(file: File) -> np.ndarray | None:
    try:
        return _read(file)
    except (UnreadableError, *READ_ERRORS):
        return None


def _read(file: File) -> np.ndarray:
    with file.open() as stream:
        content = stream.read()
    try:
        # The header alone gives the size, so a huge picture is refused before it is decoded.
        with Image.open(io.BytesIO(content), formats=_FORMATS) as header:
            limits.check_size(file.path, header.height, header.width, 1)
        picture = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
    except (cv2.error, OSError, ValueError):
        picture = None
    if picture is None:
        raise UnreadableError(file.path, "the picture is truncated or damaged")
    return picture
