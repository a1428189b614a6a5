"""Annotations to and from the GeoJSON that QuPath writes.

Coordinates are level-0 pixels from the corner of the slide's bounds, as QuPath's are by default.
"""

import json
import math
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from core.analyses.findings import Result
from core.analyses.overlays import Contour
from core.errors import UnreadableError
from core.files import write_atomically

LARGEST_BYTES = 2**28
Points = tuple[tuple[float, float], ...]
Shape = Literal["Polygon", "LineString", "MultiPoint"]


@dataclass(frozen=True)
class Annotation:
    shape: Shape
    points_px: Points
    """A polygon does not repeat its first corner."""
    holes_px: tuple[Points, ...] = ()
    name: str = ""
    classification: str = ""
    measurements: Mapping[str, float] = field(default_factory=dict)
    metadata: Mapping[str, str] = field(default_factory=dict)


def write_findings(path: Path, result: Result, origin_px: tuple[int, int]) -> None:
    annotations = []
    for number, finding in enumerate(result.findings, 1):
        if finding.polygon_px is None:
            continue
        contours = (one for one in finding.overlays if isinstance(one, Contour))
        holes = (hole.round(1).tolist() for one in contours for hole in one.holes_px)
        probability = {} if finding.probability is None else {"probability": finding.probability}
        about = {"model": result.model, "evidence": result.evidence, "caution": finding.caution}
        annotations.append(
            Annotation(
                "Polygon",
                finding.polygon_px,
                tuple(map(_pairs, holes)),
                f"{result.model} {number} ({result.evidence})",
                finding.label,
                {**probability, **finding.measurements},
                {name: text for name, text in about.items() if text},
            )
        )
    write_annotations(path, annotations, origin_px)


def write_annotations(
    path: Path, annotations: Iterable[Annotation], origin_px: tuple[int, int]
) -> None:
    """`origin_px` is recorded, not added: it is the bounds' corner in the scanner's frame."""
    features = [_feature(annotation) for annotation in annotations]
    collection = {"type": "FeatureCollection", "origin_px": origin_px, "features": features}
    write_atomically(path, json.dumps(collection, allow_nan=False).encode())


def read_annotations(path: Path) -> list[Annotation]:
    """An object of several polygons gives one annotation for each."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise UnreadableError(path, f"over the limit of {LARGEST_BYTES >> 20} MiB")
        document = json.loads(path.read_bytes())
        objects = document.get("features", [document]) if isinstance(document, dict) else document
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
    rings = [(*ring, ring[0]) for ring in (annotation.points_px, *annotation.holes_px)]
    named = {
        "name": annotation.name,
        "classification": annotation.classification and {"name": annotation.classification},
        "measurements": dict(annotation.measurements),
        "metadata": dict(annotation.metadata),
    }
    return {
        "type": "Feature",
        "id": str(uuid.uuid4()),
        "geometry": {
            "type": annotation.shape,
            "coordinates": rings if annotation.shape == "Polygon" else annotation.points_px,
        },
        "properties": {"objectType": "annotation"} | {k: v for k, v in named.items() if v},
    }


def _pairs(positions: Iterable[list[float]]) -> Points:
    return tuple((x, y) for x, y, *_ in positions)


_Position = Annotated[list[FiniteFloat], Field(min_length=2)]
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


class _MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[_Rings]


class _Class(BaseModel):
    name: str = ""
    names: list[str] = []
    """Of a derived class, from its parent on."""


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
    geometry: _Point | _Chain | _Polygon | _MultiPolygon = Field(discriminator="type")
    properties: _Properties | None = None

    def annotations(self) -> Iterator[Annotation]:
        about = self.properties or _Properties()
        kind, measured = about.classification or _Class(), about.measurements
        if isinstance(measured, list):
            measured = {one.name: one.value for one in measured}
        finite = {name: value for name, value in measured.items() if math.isfinite(value)}
        for shape, points, holes in self._parts():
            classification = kind.name or ": ".join(kind.names)
            yield Annotation(
                shape, points, holes, about.name or "", classification, finite, about.metadata
            )

    def _parts(self) -> Iterator[tuple[Shape, Points, tuple[Points, ...]]]:
        geometry = self.geometry
        if isinstance(geometry, _Point):
            yield "MultiPoint", _pairs([geometry.coordinates]), ()
        elif isinstance(geometry, _Chain):
            yield geometry.type, _pairs(geometry.coordinates), ()
        else:
            polygons = (
                [geometry.coordinates] if isinstance(geometry, _Polygon) else geometry.coordinates
            )
            for rings in polygons:
                outline, *holes = (_pairs(r[:-1] if r[0] == r[-1] else r) for r in rings)
                yield "Polygon", outline, tuple(holes)
