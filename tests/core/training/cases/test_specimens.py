"""What a review implies, and that an exported row scores as the analysis scored it."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from core.analyses.overlays import Mask, ScoreTrack
from core.readers.catalogue import scan
from core.readers.series import MrContent, OpenSeries
from core.review.annotations import Annotation, Shape
from core.review.capsule import CapsuleReview, Mark, Origin
from core.review.case import KeyImage, State
from core.review.slide_notes import ANNOTATIONS
from core.training.recipes.nodule_tables import marked_nodules

SAME = 0.005


def labels(study):
    return sorted((one.model, label) for one, label in study.labelled())


def test_an_accepted_nodule_is_a_nodule_but_neither_benign_nor_malignant(
    demo, open_series, reviewed, read_back
):
    ct = open_series(demo.chest.ct_path)
    case = reviewed("nodule", ct, places_mm=tuple(one.centre_mm for one in demo.chest.nodules))
    large, small = case.findings
    case.review.comment(("nodule", small.id), "Not decided")
    assert not case.study().specimens

    case.decide(large, State.ACCEPTED)
    case.decide(small, State.REJECTED)
    assert labels(case.study()) == [
        ("nodule", ""),
        ("nodule-detector", ""),
        ("nodule-detector", "nodule"),
        ("nodule-outline", ""),
    ]
    assert case.exported().rows == {"nodule-detector": 1}

    scan_specimen = case.study().specimens[-1]
    case.study().state(scan_specimen, "complete")
    outcome = case.exported(nodule="malignant", nodule_outline="right")
    assert outcome.rows == {"nodule": 1, "nodule-detector": 2, "nodule-outline": 1}
    assert read_back("nodule").probability == pytest.approx([large.probability], abs=SAME)
    [mask] = (one for one in large.overlays if isinstance(one, Mask))
    assert read_back("nodule-outline").mask.sum() == mask.inside.sum()
    whole = read_back("nodule-detector").rows[1]
    [marked] = marked_nodules(whole, ct.image.geometry)
    assert marked.centre_mm == pytest.approx(demo.chest.nodules[0].centre_mm, abs=3)

    case.decide(small, State.ACCEPTED)  # What was said of the scan no longer holds.
    assert case.study().label(case.study().specimens[-1]) == ""
    case.review.correct_outline(("nodule", large.id), replace(mask, inside=~mask.inside))
    assert labels(case.study()).count(("nodule-outline", "right")) == 1
    case.exported()
    assert read_back("nodule-outline").mask.sum() == (~mask.inside).sum()


def test_a_vote_is_exported_with_the_squares_that_it_saw(demo, open_series, reviewed, read_back):
    pet, ct = open_series(demo.chest.pet_path), open_series(demo.chest.ct_path)
    case = reviewed("petct", pet, ct, places_mm=(demo.chest.nodules[1].centre_mm,))
    case.decide(case.findings[0], State.ACCEPTED)
    assert case.exported().rows == {}
    case.exported(petct="normal")
    back = read_back("petct")
    assert back.probability == pytest.approx([case.findings[0].probability], abs=SAME)
    assert not back.abnormal.any()


@pytest.fixture
def heart(demo):
    def heart(content):
        series = next(one for one in scan([demo.heart.path]).series if one.info.mr is content)
        with closing(series.open()) as image:
            return OpenSeries(series.info, image)

    return heart


@pytest.mark.parametrize(
    ("model_id", "content", "rows"),
    [("cardiac", MrContent.CINE, 2), ("cardiac-t1", MrContent.INVERSION_RECOVERY, 1)],
)
def test_a_heart_scores_as_it_did(heart, reviewed, read_back, model_id, content, rows):
    case = reviewed(model_id, heart(content))
    case.decide(case.findings[0], State.REJECTED)
    assert labels(case.study()) == [(model_id, "")]
    case.exported(cardiac="diseased", cardiac_t1="diseased")
    expected = [case.findings[0].probability] * rows
    assert read_back(model_id).probability == pytest.approx(expected, abs=SAME)


def test_only_a_corrected_heart_outline_is_offered(heart, reviewed, read_back):
    case = reviewed("t1", heart(MrContent.INVERSION_RECOVERY))
    [finding] = case.findings
    case.decide(finding, State.ACCEPTED)
    assert not case.study().specimens
    right = next(one for one in finding.overlays if getattr(one, "name", "") == "Right ventricle")
    case.review.correct_outline(("t1", finding.id), replace(right, inside=right.inside & False))
    case.exported(heart_outline="right")
    assert set(np.unique(read_back("heart-outline").mask)) == {0, 2, 3}


def test_an_episode_labels_no_frame_that_the_reader_has_not_judged(
    demo, open_series, reviewed, read_back
):
    video = open_series(demo.capsule.path)
    case, origin = reviewed("bleeding", video), Origin("bleeding", "0", "tested", 0.5)
    review = CapsuleReview(case.work, video.image)
    review.see([11, 12, 59])
    review.save_progress(0)
    for first, last, decision, more in (
        (10, 20, State.REJECTED, {}),
        (30, 30, State.ACCEPTED, {}),
        (40, 45, State.PROPOSED, {"comment": "Look again"}),
        (58, 59, State.REJECTED, {}),  # Too near the next to be called clear.
        (60, 80, State.ACCEPTED, {"key_images": (KeyImage(70),)}),
    ):
        review.change(str(first), Mark("Blood", first, last, first, 0.9, origin, decision, **more))
    review.add_own(100)
    study = case.study()
    assert {one.frame: label for one, label in study.labelled()} == {
        10: "normal",
        30: "bleeding",
        **dict.fromkeys((60, 70, 100), ""),
    }
    study.state(next(one for one in study.specimens if one.frame == 70), "bleeding")
    case.exported()
    back = read_back("bleeding")
    frames = [int(row.text("frame")) for row in back.rows]
    assert (frames, back.abnormal.tolist()) == ([10, 11, 12, 30, 70], [0, 0, 0, 1, 1])
    [track] = (one for one in case.result.overlays if isinstance(one, ScoreTrack))
    assert back.probability == pytest.approx(track.scores[frames], abs=0.02)


def square(left, top, side):
    return (left, top), (left + side, top), (left + side, top + side), (left, top + side)


def test_a_field_needs_a_diagnosis_and_scores_as_it_did(demo, open_series, reviewed, read_back):
    slide = open_series(demo.slide.path)
    middle = slide.image.levels[0].width_px // 2, slide.image.levels[0].height_px // 2
    case = reviewed("breast", slide, region_px=square(*middle, 320))
    case.decide(case.findings[0], State.ACCEPTED)
    assert labels(case.study()) == [("breast", "")]
    case.exported(breast="benign")
    assert read_back("breast").probability == pytest.approx(
        [case.findings[0].probability], abs=SAME
    )


def test_squares_lie_within_their_area_and_have_one_label(demo, open_series, reviewed, read_back):
    slide = open_series(demo.slide.path)
    x, y = slide.image.levels[0].width_px // 2, slide.image.levels[0].height_px // 2
    case = reviewed("invasive", slide, threshold=0.05)
    region = next(one for one in case.findings if ":region:" in one.id)
    case.decide(region, State.ACCEPTED)
    assert labels(case.study()) == [("invasive", "")]
    case.decide(region, State.REJECTED)
    assert labels(case.study()) == [("invasive", "other")]
    case.decide(region, State.PROPOSED)

    for name, corners in (("Tumor", square(x - 400, y - 400, 830)), ("Stroma", square(x, y, 200))):
        case.work.records(ANNOTATIONS).put(name, Annotation(Shape.POLYGON, corners, (), "", name))
    assert case.exported().rows == {}
    tumour, stroma = (study := case.study()).specimens
    study.state(tumour, "invasive")
    assert case.exported().rows == {"invasive": 4}
    study.state(stroma, "other")
    outcome = case.exported()
    assert outcome.rows == {"invasive": 3}
    assert "No 0.4 mm square" in str(outcome)
    assert read_back("invasive").picture.shape == (3, 50, 50, 3)
