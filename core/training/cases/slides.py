"""Specimens from a reviewed slide: squares and fields, at the scale that the networks read."""

import math
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise, product

import numpy as np
import shapely

from core.analyses.breast.scale import SCALE as FIELD
from core.analyses.findings import Finding
from core.analyses.histology.section import Section, as_slide
from core.analyses.histology.tissue import LEAST_TISSUE, stained
from core.analyses.invasive.scale import SCALE as SQUARE
from core.analyses.overlays import Contour
from core.analyses.wording import count
from core.errors import CapsightError
from core.review.annotations import Annotation, Shape
from core.review.case import State
from core.review.decisions import Review
from core.review.redrawing import standing_for
from core.review.slide_notes import ANNOTATIONS
from core.training.cases.specimen import Cut, Source, Specimen, png

INVASION = {"other": "No invasive carcinoma in it", "invasive": "Invasive carcinoma throughout"}
TUMOUR = {"benign": "A benign tumour", "malignant": "A malignant tumour"}
LEAST_INSIDE = 0.9
"""The share of a square that lies in the area whose label it takes."""
MOST_SQUARES = 100
"""Of one area, or one large tumour would outweigh many patients."""
LARGEST_FIELD_PX = 1024


def specimens(review: Review, microns_per_px: float) -> Iterator[Specimen]:
    """Accepting a region does not vouch for all that the model put in its outline."""
    for result in review.results:
        for finding in result.findings:
            state = review.verdicts[result.model, finding.id].state
            if state is State.PROPOSED or not finding.polygon_px:
                continue
            area = _area(finding)
            size = f"{area.area * (microns_per_px / 1000) ** 2:.2g} mm²"
            where = f"at {area.centroid.x:,.0f}, {area.centroid.y:,.0f} px"
            make = partial(
                Specimen, name=f"{state} {_name(area)}", accepted=state.is_confirmed, area=area
            )
            if result.model == "breast":
                title = f"{state.capitalize()} field, {size} {where}"
                cut = partial(_field, finding.polygon_px, microns_per_px)
                yield make("breast", title=title, choices=TUMOUR, cut=cut)
            elif result.model == "invasive":
                is_spot = ":hot spot:" in finding.id
                kind = "hot spot" if is_spot else "region"
                vouched = state is State.EDITED or is_spot
                yield make(
                    "invasive",
                    title=f"{state.capitalize()} {kind}, {size} {where}",
                    choices=INVASION,
                    cut=partial(_squares, area, microns_per_px),
                    implied="other" if state is State.REJECTED else "invasive" * vouched,
                )
    classes: dict[str, list[Annotation]] = {}
    for one in review.work.records(ANNOTATIONS).values():
        about = dict(one.metadata)
        is_listed = review.name_of(standing_for(one)) in review.verdicts
        by_model = is_listed or ("model" in about and "edited" not in about)
        if one.is_area and one.shape is not Shape.FRAME and not by_model:
            classes.setdefault(one.classification, []).append(one)
    for name, drawn in classes.items():
        area = shapely.union_all([one.geometry() for one in drawn])
        title = f"Your {count(len(drawn), 'area')} " + (
            f"of class {name}" if name else "unclassified"
        )
        cut = partial(_squares, area, microns_per_px)
        yield Specimen("invasive", _name(area), title, INVASION, cut, accepted=False, area=area)


def _area(finding: Finding) -> shapely.Geometry:
    contours = (one for one in finding.overlays if isinstance(one, Contour))
    pieces = [shapely.Polygon(one.polygon_px, one.holes_px) for one in contours]
    return shapely.union_all(shapely.make_valid(pieces or [shapely.Polygon(finding.polygon_px)]))


def _name(area: shapely.Geometry) -> str:
    return str(zlib.crc32(np.round([*area.bounds, area.area]).tobytes()))


def _squares(
    area: shapely.Geometry, microns_per_px: float, source: Source, label: str
) -> Iterator[Cut]:
    """None that the reader has also called the opposite, or that lies in an accepted finding."""
    for other, its_label in source.labelled:
        called = its_label or "invasive" * other.accepted
        if other.model == "invasive" and called not in ("", label):
            area = area.difference(other.area)
    if reason := SQUARE.too_coarse(microns_per_px):
        raise CapsightError(reason)
    side_px, size = SQUARE.window_px * SQUARE.microns_per_px / microns_per_px, SQUARE.window_px
    squares = [one for piece in shapely.get_parts(area) for one in _inside(piece, side_px)]
    slide, kept = as_slide(source.image), 0
    for number in np.random.default_rng(0).permutation(len(squares)):
        section = Section(slide, microns_per_px, SQUARE, list(squares[number].exterior.coords))
        picture, unreadable = section.read(0, 0, size, size)
        if unreadable.shape == (size, size) and _is_usable(picture, unreadable):
            yield {"image": png(picture), "label": label, "mpp": f"{SQUARE.microns_per_px:g}"}
            if (kept := kept + 1) == MOST_SQUARES:
                return
    if not kept:
        raise CapsightError("No 0.4 mm square of tissue lies in it and has one label only.")


def _inside(piece: shapely.Geometry, side_px: float) -> np.ndarray:
    if not piece.area:
        return np.array([])
    starts = []
    for low, high in np.reshape(piece.bounds, (2, 2)).T:
        squares = math.floor((high - low) / side_px + 1 - LEAST_INSIDE)
        starts.append((low + high) / 2 + (np.arange(squares) - squares / 2) * side_px)
    left, top = (one.ravel() for one in np.meshgrid(*starts))
    boxes = shapely.box(left, top, left + side_px, top + side_px)
    shapely.prepare(piece)
    inside = shapely.contains(piece, boxes)
    edge = shapely.intersects(piece, boxes) & ~inside
    inside[edge] = (
        shapely.area(shapely.intersection(boxes[edge], piece)) >= LEAST_INSIDE * side_px**2
    )
    return np.asarray(boxes[inside])


def _field(
    polygon_px: Sequence[Sequence[float]], microns_per_px: float, source: Source, label: str
) -> Iterator[Cut]:
    """White outside its outline, as glass is. A large one comes in pieces."""
    section = Section(as_slide(source.image), microns_per_px, FIELD, polygon_px)
    if reason := FIELD.wrong_size(section.columns, section.rows):
        raise CapsightError(reason)
    picture, unreadable = section.read(0, 0, section.columns, section.rows)
    picture[~section.inside(section.rows, section.columns)] = 255
    spans = (
        pairwise(np.linspace(0, length, math.ceil(length / LARGEST_FIELD_PX) + 1).astype(int))
        for length in unreadable.shape
    )
    boxes = [(slice(*rows), slice(*columns)) for rows, columns in product(*spans)]
    if not (boxes := [box for box in boxes if _is_usable(picture[box], unreadable[box])]):
        raise CapsightError("It holds too little tissue that can be read.")
    for box in boxes:
        image = png(np.ascontiguousarray(picture[box]))
        yield {"image": image, "label": label, "mpp": f"{FIELD.microns_per_px:g}"}


def _is_usable(picture: np.ndarray, unreadable: np.ndarray) -> bool:
    return not unreadable.any() and stained(picture).mean() >= LEAST_TISSUE
