"""A data set as arrays, which can travel to a machine that has torch and little else."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from core.errors import CapsightError, UnreadableError
from core.files import write_atomically
from core.images.frames import FrameSequence
from core.progress import Progress
from core.readers.fingerprint import sample
from core.readers.series import Image
from core.training.manifest import ALIAS_PREFIX, Row, Side
from core.training.patients import canonical

Examples = dict[str, np.ndarray]
"""Arrays with one entry an example, most often one a row. `_origin` gives those that all have."""


@contextmanager
def opened[WantedImage: Image](
    row: Row, column: str, wanted: type[WantedImage]
) -> Iterator[WantedImage]:
    """The image that a cell names, read as the viewer reads it."""
    from core.readers.catalogue import scan

    path = row.path(column)
    catalogue = scan([path])
    if catalogue.failures:
        raise catalogue.failures[0]
    if len(catalogue.series) != 1:
        raise UnreadableError(path, f"holds {len(catalogue.series)} series, not one")
    with closing(catalogue.series[0].open()) as image:
        if not isinstance(image, wanted):
            raise UnreadableError(path, "not the kind of image that this model reads")
        yield image


def only_frame(row: Row, column: str) -> np.ndarray:
    with opened(row, column, FrameSequence) as frames:  # type: ignore[type-abstract]
        if len(frames) != 1:
            raise row.fault(f"the {column} has {len(frames)} frames; a row labels one")
        frame = frames.frame(0)
    if frame is None:
        raise row.fault(f"the {column} could not be decoded")
    return frame


def gather(
    rows: Sequence[Row], example: Callable[[Row], Examples | list[Examples]], progress: Progress
) -> tuple[Examples, list[CapsightError]]:
    """The rows that could be read, stacked, and an error for each of the others."""

    def attempt(number: int, row: Row) -> list[Examples] | CapsightError:
        progress.check()
        try:
            made = example(row)
            several = made if isinstance(made, list) else [made]
            origin = _origin(number, row, several)
            return [one | origin for one in several]
        except CapsightError as error:
            names_row = isinstance(error, UnreadableError) and error.path == row.manifest
            return error if names_row else row.fault(str(error))

    read, failures = [], []
    with ThreadPoolExecutor(4) as pool:
        for done, outcome in enumerate(pool.map(attempt, range(len(rows)), rows), 1):
            if isinstance(outcome, CapsightError):
                failures.append(outcome)
            else:
                read += outcome
            progress.step(done, len(rows))
    if not read:
        raise failures[0]
    return {name: _stack([one[name] for one in read]) for name in read[0]}, failures


def _origin(number: int, row: Row, made: list[Examples]) -> Examples:
    """`named` is the patient as written, and `alias` a digest of an identifier since replaced.

    The digests know an image again, as a file or by its pixels. A blank one is nobody's.
    """
    images = (next((a for a in one.values() if a.ndim > 1 and a.any()), None) for one in made)
    pixels = next((one for one in images if one is not None and not _is_blank(one)), None)
    origin = {
        "patient": canonical(row.text("patient")),
        "named": row.text("patient"),
        "alias": row.cells.get("alias", "").lower().removeprefix(ALIAS_PREFIX),
        "line": row.line,
        "row": number,
        "side": row.cells.get("split", Side.TRAIN.value),
        "file_digest": "" if pixels is None else _file_digest(row.path("image")),
        "pixel_digest": "" if pixels is None else hashlib.sha256(pixels.tobytes()).hexdigest()[:32],
    }
    return {name: np.array(value) for name, value in origin.items()}


def _is_blank(image: np.ndarray) -> bool:
    """One colour across the middle of its two longest axes. Its rim may be masked or padded."""
    planes = np.moveaxis(image, np.argsort(image.shape)[-2:].tolist(), (0, 1))
    middle = planes[tuple(slice(length // 4, length - length // 4) for length in planes.shape[:2])]
    return bool((middle == middle[0, 0]).all())


def _file_digest(path: Path) -> str:
    """A folder is known by its place, and so is a header that stands apart from its voxels."""
    if not path.is_file() or path.suffix.lower() in (".mhd", ".nhdr"):
        return hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]
    with path.open("rb") as stream:
        return sample(stream, alone=True)


def _stack(arrays: list[np.ndarray]) -> np.ndarray:
    """Smaller arrays get zeros at their far ends."""
    shape = np.max([array.shape for array in arrays], axis=0).astype(int)
    stacked = np.zeros((len(arrays), *shape), np.result_type(*{array.dtype for array in arrays}))
    for index, array in enumerate(arrays):
        stacked[index, ...][tuple(map(slice, array.shape))] = array
    return stacked


def select(examples: Examples, rows: np.ndarray) -> Examples:
    return {name: array[rows] for name, array in examples.items()}


def save_examples(path: Path, model_id: str, examples: Examples) -> None:
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, model=model_id, **examples)
    write_atomically(path, archive.getvalue())


def load_examples(path: Path, model_id: str) -> Examples:
    try:
        with zipfile.ZipFile(path), np.load(path) as archive:
            examples = dict(archive)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise UnreadableError(
            path, "neither a folder with a manifest nor prepared arrays"
        ) from error
    if str(examples.pop("model", "")) != model_id:
        raise UnreadableError(path, f"these arrays were not prepared for {model_id}")
    # Earlier versions prepared none of these.
    blank = np.full(len(examples["patient"]), "")
    return {
        **dict.fromkeys(("alias", "file_digest", "pixel_digest"), blank),
        "named": examples["patient"],
        "row": examples["line"],
        "side": np.full(len(blank), Side.TRAIN.value),
        **examples,
    }
