"""Annotations to and from the GeoJSON that QuPath writes.

Coordinates are level-0 pixels from the corner of the slide's bounds, as QuPath's are by default.
"""

import json
import math
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from core.errors import UnreadableError
from core.export.phrases import weights_text
from core.files import write_atomically
from core.images.slide import Slide
from core.review.annotations import Annotation, Colour, Points, Shape, as_points, measure
from core.review.case import Case, Entry
from core.review.outlining import box, from_finding

LARGEST_BYTES = 2**26
MOST_OBJECTS = 20_000
FARTHEST_PX = 1e7
SHAPE_KEY = "capsight_shape"
"""In an object's metadata: what GeoJSON can hold only as a polygon."""
_BOXED = (Shape.RECTANGLE, Shape.ELLIPSE, Shape.FRAME)


def of_case(case: Case, entries: Iterable[Entry], drawn: bool) -> bytes | None:
    """The models' outlines among `entries`, and the reader's own if `drawn`."""
    found = (one for one in entries if one.result.model and one.finding.polygon_px)
    annotations = [
        *map(_reviewed, found),
        *(measured(one, case.microns_per_px) for one in case.annotations if drawn),
    ]
    origin_px = case.image.origin_px if isinstance(case.image, Slide) else (0, 0)
    return _collection(annotations, origin_px) if annotations else None


def measured(annotation: Annotation, microns_per_px: float | None) -> Annotation:
    figures = dict(annotation.measurements) | measure(annotation, microns_per_px)
    return replace(annotation, measurements=tuple(figures.items()))


def write_annotations(
    path: Path, annotations: Iterable[Annotation], origin_px: tuple[int, int]
) -> None:
    write_atomically(path, _collection(annotations, origin_px))


def _reviewed(entry: Entry) -> Annotation:
    annotation = from_finding(entry.result, entry.finding, entry.number)
    said = {"state": entry.verdict.state.value, "comment": entry.verdict.comment}
    said["weights"] = weights_text(entry.result.weights)
    return replace(annotation, metadata=(*annotation.metadata, *(p for p in said.items() if p[1])))


def _collection(annotations: Iterable[Annotation], origin_px: tuple[int, int]) -> bytes:
    """`origin_px` is recorded, not added: it is the bounds' corner in the scanner's frame."""
    features = ",\n".join(json.dumps(_feature(one), allow_nan=False) for one in annotations)
    head = f'"type": "FeatureCollection", "origin_px": {json.dumps(origin_px)}'
    return f'{{{head}, "features": [\n{features}\n]}}\n'.encode()


def read_annotations(path: Path) -> list[Annotation]:
    """An object of several polygons gives one annotation for each."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise UnreadableError(path, f"over the limit of {LARGEST_BYTES >> 20} MiB")
        document = json.loads(path.read_bytes())
        objects = document.get("features", [document]) if isinstance(document, dict) else document
        if isinstance(objects, list) and len(objects) > MOST_OBJECTS:
            cause = f"{len(objects):,} objects is over the limit of {MOST_OBJECTS:,}"
            raise UnreadableError(path, f"{cause}: export the annotations without the detections")
        features = TypeAdapter(list[_Feature]).validate_python(objects)
    except OSError as error:
        raise UnreadableError(path, error.strerror or "cannot be read") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise UnreadableError(path, f"not QuPath's GeoJSON: {where} {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise UnreadableError(path, "not JSON") from error
    return [annotation for feature in features for annotation in feature.annotations()]


def _feature(annotation: Annotation) -> dict[str, Any]:
    kind, boxed = annotation.classification, annotation.shape in _BOXED
    named = {
        "name": annotation.name,
        "classification": kind and {"name": kind, "color": annotation.shown_colour},
        "measurements": dict(annotation.measurements),
        "metadata": dict(annotation.metadata) | ({SHAPE_KEY: annotation.shape} if boxed else {}),
    }
    return {
        "type": "Feature",
        "id": str(uuid.uuid4()),
        "geometry": _geometry(annotation),
        "properties": {"objectType": "annotation"} | {k: v for k, v in named.items() if v},
    }


def _geometry(annotation: Annotation) -> dict[str, Any]:
    if not annotation.is_area:
        kind = "MultiPoint" if annotation.shape is Shape.POINTS else "LineString"
        return {"type": kind, "coordinates": annotation.points_px}
    outline = annotation.outline_px().tolist()
    rings = [[*ring, ring[0]] for ring in (outline, *annotation.holes_px)]
    if not shapely.Polygon(rings[0], rings[1:]).is_valid:  # QuPath cannot take a crossed outline.
        mended = annotation.geometry().buffer(0)
        if not mended.is_empty:
            return dict(mended.__geo_interface__)
    # QuPath rebuilds an ellipse from its bounds, so a tilted one has to stay a polygon.
    upright = annotation.shape is Shape.ELLIPSE and _is_upright(annotation.points_px)
    return {"type": "Polygon", "coordinates": rings} | ({"isEllipse": True} if upright else {})


def _is_upright(corners: Points) -> bool:
    sides = np.abs(np.subtract(corners, np.roll(corners, 1, axis=0)))
    return len(corners) == 4 and bool((sides.min(1) < 1e-6).all())


def _boxed(outline: Points, stated: str, is_ellipse: bool) -> tuple[Shape, Points]:
    """The shape that a polygon stands for, if it still has that shape."""
    points = np.array(outline)
    if is_ellipse:
        (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
        return Shape.ELLIPSE, box((left, top), (right, bottom), 0)
    if stated == Shape.ELLIPSE:
        centre = points.mean(0)
        across, down = points[0] - centre, points[len(points) // 4] - centre
        corners = centre + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ [across, down]
        redrawn = Annotation(Shape.ELLIPSE, as_points(corners)).outline_px()
        if redrawn.shape == points.shape and np.allclose(redrawn, points, rtol=0, atol=0.05):
            return Shape.ELLIPSE, as_points(corners)
    elif len(points) == 4 and (stated in _BOXED or _is_upright(outline)):
        radii = np.linalg.norm(points - points.mean(0), axis=1)
        if np.ptp(radii) < 0.05:
            return Shape.FRAME if stated == Shape.FRAME else Shape.RECTANGLE, outline
    return Shape.POLYGON, outline


def _pairs(positions: Iterable[list[float]]) -> Points:
    return tuple((x, y) for x, y, *_ in positions)


_Coordinate = Annotated[float, Field(ge=-FARTHEST_PX, le=FARTHEST_PX)]
_Position = Annotated[list[_Coordinate], Field(min_length=2)]
_Channel = Annotated[int, Field(ge=0, le=255)]
_Line = Annotated[list[_Position], Field(min_length=1)]
_Rings = Annotated[list[Annotated[list[_Position], Field(min_length=4)]], Field(min_length=1)]


class _Point(BaseModel):
    type: Literal["Point"]
    coordinates: _Position


class _Chain(BaseModel):
    type: Literal["LineString", "MultiPoint"]
    coordinates: _Line


class _Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: _Rings
    is_ellipse: bool = Field(default=False, alias="isEllipse")


class _MultiLine(BaseModel):
    type: Literal["MultiLineString"]
    coordinates: list[_Line]


class _MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[_Rings]


class _Class(BaseModel):
    name: str = ""
    names: list[str] = []
    """Of a derived class, from its parent on."""
    color: tuple[_Channel, _Channel, _Channel] | None = None
    packed: int | None = Field(default=None, alias="colorRGB")
    """Before QuPath 0.4."""

    @property
    def colour(self) -> Colour | None:
        if self.packed is None:
            return self.color
        return self.packed >> 16 & 255, self.packed >> 8 & 255, self.packed & 255


class _Measurement(BaseModel):
    name: str
    value: float


class _Properties(BaseModel):
    name: str | None = None
    classification: _Class | None = None
    measurements: dict[str, float] | list[_Measurement] = {}
    """A list before QuPath 0.4."""
    metadata: dict[str, str] = {}


class _Feature(BaseModel):
    geometry: _Point | _Chain | _MultiLine | _Polygon | _MultiPolygon = Field(discriminator="type")
    properties: _Properties | None = None

    def annotations(self) -> Iterator[Annotation]:
        about = self.properties or _Properties()
        kind, measured = about.classification or _Class(), about.measurements
        if isinstance(measured, list):
            measured = {one.name: one.value for one in measured}
        finite = tuple(pair for pair in measured.items() if math.isfinite(pair[1]))
        metadata = tuple(pair for pair in about.metadata.items() if pair[0] != SHAPE_KEY)
        name, classification = about.name or "", kind.name or ": ".join(kind.names)
        parts = list(self._parts(about.metadata.get(SHAPE_KEY, "")))
        # The whole object's measurements are not those of a part.
        details = name, classification, kind.colour, finite if len(parts) == 1 else (), metadata
        return (Annotation(shape, points, holes, *details) for shape, points, holes in parts)

    def _parts(self, stated: str) -> Iterator[tuple[Shape, Points, tuple[Points, ...]]]:
        geometry = self.geometry
        if isinstance(geometry, _Point):
            yield Shape.POINTS, _pairs([geometry.coordinates]), ()
        elif isinstance(geometry, _Chain):
            shape = Shape.POINTS if geometry.type == "MultiPoint" else Shape.RULER
            yield shape, _pairs(geometry.coordinates), ()
        elif isinstance(geometry, _MultiLine):
            yield from ((Shape.RULER, _pairs(line), ()) for line in geometry.coordinates)
        else:
            is_ellipse = isinstance(geometry, _Polygon) and geometry.is_ellipse
            polygons = (
                [geometry.coordinates] if isinstance(geometry, _Polygon) else geometry.coordinates
            )
            for rings in polygons:
                outline, *holes = (_pairs(r[:-1] if r[0] == r[-1] else r) for r in rings)
                if holes:
                    yield Shape.POLYGON, outline, tuple(holes)
                else:
                    yield *_boxed(outline, stated, is_ellipse), ()
