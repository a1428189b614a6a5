import io
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from core.analyses.findings import Finding, Result, Status
from core.export.drawing import TILE_PX
from core.export.lettering import lettered
from core.export.pictures import Illustrator, png
from core.export.prepared import prepared
from core.images.geometry import StackGeometry
from core.images.volume import Volume
from core.readers.catalogue import scan
from core.review.annotations import Annotation, Shape
from core.review.case import Case, KeyImage, State, Verdict


def views(case, number=0):
    case = prepared(case)
    return Illustrator(case).views(case.standing()[number])


def box(where):
    """Top, left, bottom and right."""
    places = np.argwhere(where[20:-40, 30:-10]) + np.array([20, 30])  # Clear of the lettering.
    return [*places.min(0), *places.max(0)]


def blue(pixels):
    return pixels[..., 2].astype(int) - pixels[..., 0] > 150


def test_the_outline_hugs_what_it_outlines_with_the_patients_left_on_the_right(reviewed):
    whole, close, across = views(reviewed)
    assert [one.caption for one in (close, across)] == [
        "Axial z 10.0, W 1500 L −600",
        "Coronal y −39.8, W 1500 L −600",
    ]
    for picture in (whole, close, across):
        assert box(blue(picture.pixels)) == pytest.approx(box(picture.pixels.min(2) > 200), abs=5)
    top, left, *_ = box(blue(whole.pixels))
    assert top < TILE_PX / 2 < left
    top, left, bottom, right = box(blue(close.pixels))
    assert bottom - top == pytest.approx(right - left, abs=2)  # 12 mm each, of unequal pixels.


def test_a_key_image_is_drawn_again_in_its_own_plane_and_window(reviewed):
    key = KeyImage(0, (35.0, 0.0, 10.0), (1.0, 0.0, 0.0), (0.0, 300.0))
    verdicts = {name: replace(one, key_images=(key,)) for name, one in reviewed.verdicts.items()}
    picture = views(replace(reviewed, verdicts=verdicts))[-1]
    assert picture.caption == "Key image: Sagittal x 35.0, W 300 L 0"
    assert blue(picture.pixels).any()


@pytest.mark.parametrize(("frame_of_reference", "fused"), [(None, True), ("1.2.3", False)])
def test_a_pet_is_fused_only_where_it_shares_the_cts_space(reviewed, frame_of_reference, fused):
    uptake = np.ones((1, 6, 40, 30), np.float32)
    pet = Volume(uptake, StackGeometry.axial((6, 40, 30), (4, 4, 4), (-60, -75, 0)), "PT")
    pet.frame_of_reference = frame_of_reference or reviewed.image.frame_of_reference
    (result,) = reviewed.results
    result = replace(result, sources=(replace(reviewed.info, key="pet"), reviewed.info))
    case = replace(reviewed, results=(result,), partners={"pet": pet})
    red, _, blue_ = views(case)[0].pixels[250, 150]
    assert (red > blue_) == fused


def test_an_annotation_is_drawn_on_its_own_part_of_the_slide(demo):
    series = scan([demo.slide.path]).series[0]
    square = Annotation(Shape.RECTANGLE, ((400, 300), (800, 300), (800, 700), (400, 700)))
    with closing(series.open()) as slide:
        (picture,) = views(Case(series, slide, annotations=(square,)))
        middle = slide.read(0, 500, 400, 200, 200).mean((0, 1))
    yellow = picture.pixels[..., 1].astype(int) - picture.pixels[..., 2] > 130
    assert box(yellow) == pytest.approx([44, 44, 339, 339], abs=2)
    assert picture.pixels[118:266, 118:266].mean((0, 1)) == pytest.approx(middle, abs=2)


@pytest.mark.parametrize("state", [State.PROPOSED, State.ACCEPTED])
def test_only_a_confirmed_region_of_a_slide_has_the_colour_of_one(demo, state):
    series = scan([demo.slide.path]).series[0]
    region = Finding("a", "Region", 0.9, polygon_px=((400, 300), (800, 300), (800, 700)))
    results = (Result("m", (series.info,), Status.OK, findings=(region,)),)
    with closing(series.open()) as slide:
        (picture,) = views(Case(series, slide, results, {("m", "a"): Verdict(state)}))
    blue = picture.pixels[..., 1].astype(int) - picture.pixels[..., 0] > 80
    assert blue.any() == state.is_confirmed


@pytest.mark.parametrize("size", [(1, 1), (7, 5)])
def test_a_png_holds_its_pixels(size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)[:, ::-1]
    assert np.array_equal(Image.open(io.BytesIO(png(pixels))), pixels)


@pytest.mark.parametrize("corner", [(0, 0), (35, 35), (40, 40), (45, 45), (80, 80)])
def test_words_are_cut_off_at_the_edge(corner):
    (x, y), grey = corner, np.full((120, 120, 3), 90, np.uint8)
    whole = lettered(grey, [(42, 42, "mm", "SUV 42"), (9, 9, "la", "")], 14, boxed=True)
    part = lettered(grey[:40, :40], [(42 - x, 42 - y, "mm", "SUV 42")], 14, boxed=True)
    assert np.array_equal(part, whole[y : y + 40, x : x + 40]) and np.ptp(whole) == 255
