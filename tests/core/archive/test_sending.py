import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from core.archive import sending
from core.archive.errors import ArchiveError
from core.archive.reviewed import KINDS, by_series, parcel_of
from core.export.formats import Format
from core.progress import Progress
from core.readers.catalogue import scan
from core.review import decisions
from core.review.annotations import Annotation, Shape
from core.review.capsule import CapsuleReview, Mark, Origin
from core.review.case import Case, State, Verdict
from core.review.notebook import PIXEL_SIZE, PixelSize
from core.review.saved import saved_case
from core.review.store import Store
from tests.core.archive.fixtures import ask, results_in, review, study, written

STATES = State.PROPOSED, State.ACCEPTED, State.REJECTED, State.ACCEPTED


@pytest.fixture
def reviewed(tmp_path):
    objects = study([3])
    return objects, review(written(objects, tmp_path / "ct"), tmp_path / "work.sqlite", STATES)


def parcel(case, kinds=KINDS):
    return parcel_of(case, kinds, Progress())


def uids(made):
    return [one.SOPInstanceUID for some in made.objects.values() for one in some]


def send(archive, made, progress=None):
    receipt = sending.receipt_for([made])
    ask(archive, lambda client: sending.send(client, [made], receipt, progress or Progress()))
    return receipt


def test_only_what_was_confirmed_arrives_and_only_once(hospital, relayed, reviewed):
    objects, case = reviewed
    hospital.put(objects)
    assert parcel(case).lines()[:2] == [
        "Reviewed: 2 accepted findings.",
        "Not sent: 1 unreviewed finding, 1 rejected finding.",
    ]
    assert str(send(relayed[0], parcel(case))) == "Sent 4 objects."
    assert "already. Nothing was sent" in str(send(relayed[0], parcel(case)))
    there = results_in(hospital, objects)
    (report,), (outlines,) = there["SR"], there["SEG"]
    assert len(there["OT"]) == len(outlines.SegmentSequence) == 2
    said = " ".join(str(one.value) for each in (report, outlines) for one in each.iterall())
    assert (
        "Accepted thing" in said and "Proposed thing" not in said and "Rejected thing" not in said
    )
    assert report.CompletionFlag == "PARTIAL" and "Others may exist" in said
    assert outlines.SOPInstanceUID in {one.value for one in report.iterall() if one.VR == "UI"}
    assert report.PatientID == objects[0].PatientID


def test_a_sending_that_breaks_off_says_so_and_is_completed(hospital, relayed, reviewed):
    (archive, relay), (objects, case) = relayed, reviewed
    hospital.put(objects)
    cut = Progress(lambda done, _: done == 2 and setattr(relay, "budget", 0))
    receipt = send(archive, parcel(case), cut)
    assert not receipt.is_whole and "has confirmed 2 of 4 objects" in str(receipt)
    relay.mend()
    assert str(send(archive, parcel(case))) == "Sent 2 objects. 2 had been sent before."


def test_the_study_is_looked_for_first(hospital, relayed, reviewed, tmp_path):
    objects, case = reviewed
    hospital.put(study([1], StudyInstanceUID=objects[0].StudyInstanceUID))
    with pytest.raises(ArchiveError, match="under another patient ID"):
        send(relayed[0], parcel(case))
    assert not results_in(hospital, objects)
    unknown = review(written(study([3]), tmp_path / "other"), None, STATES)
    assert "without their images" in str(send(relayed[0], parcel(unknown, [Format.SR])))


def test_uids_follow_the_review_and_nothing_else(reviewed, tmp_path):
    case, file = reviewed[1], tmp_path / "work.sqlite"
    first = uids(parcel(case))
    moved = scan([shutil.move(tmp_path / "ct", tmp_path / "moved")]).series[0]
    with saved_case(moved, [], file) as saved:
        assert uids(parcel(saved)) == first
        name = next(name for name, one in saved.verdicts.items() if one.state is State.ACCEPTED)
        commented = {**saved.verdicts, name: Verdict(State.ACCEPTED, "Follow up")}
        assert not set(uids(parcel(replace(saved, verdicts=commented)))) & set(first)


def test_findings_go_with_their_own_series_whichever_is_on_screen(reviewed, tmp_path):
    own, fused = reviewed[1], written(study([3]), tmp_path / "fused")
    on_screen = replace(own, series=fused, image=fused.open(), partners={own.info.key: own.image})
    nothing, made = map(parcel, by_series(on_screen, {own.info.key: own.series}))
    assert nothing is None and uids(made) == uids(parcel(own))


def test_findings_whose_numbers_have_changed_are_held_back(reviewed, tmp_path):
    case, file = reviewed[1], tmp_path / "work.sqlite"
    changed = {k: replace(one, stale=decisions.REMEASURED) for k, one in case.verdicts.items()}
    assert parcel(replace(case, verdicts=changed)) is None
    with closing(Store(file)) as store:
        store.load(case.series.fingerprint()).records(PIXEL_SIZE).put("", PixelSize(2.0))
    with saved_case(case.series, [], file) as saved:
        assert len(saved.standing()) == 2 and parcel(saved) is None


def test_a_copied_outline_is_not_the_readers_own(demo):
    series, corners = scan([demo.slide.path]).series[0], ((0, 0), (90, 0), (90, 90))
    copied = Annotation(Shape.POLYGON, corners, name="Copy", metadata=(("model", "invasive"),))
    edited = copied.reshaped(((0, 0), (80, 0), (90, 90)))
    with closing(series.open()) as slide:
        assert parcel(Case(series, slide, annotations=(copied,))) is None
        made = parcel(
            Case(series, slide, annotations=(copied, edited, Annotation(Shape.POLYGON, corners)))
        )
    assert (made.contents, made.withheld) == ("2 annotations", "1 unreviewed finding")
    assert len(made.objects[Format.SC]) == 2 and "DICOM slide" in made.omissions[Format.SEG]
    assert "new study without a patient" in sending.heading(series.info)


def test_a_saved_capsule_review(demo, tmp_path):
    series, file = scan([demo.capsule.path]).series[0], tmp_path / "work.sqlite"
    with saved_case(series, [], file) as case:
        assert case is None and not file.exists()
    with closing(Store(file)) as store, closing(series.open()) as frames:
        marks = CapsuleReview(store.load(series.fingerprint()), frames)
        marks.add_own(3)
        for frame, state in enumerate(State, 10):
            origin = Origin("bleeding", "ab" * 32, "experimental", 0.5)
            marks.change(state, Mark("Blood", frame, frame, frame, 0.9, origin, state, comment="?"))
    with saved_case(series, [], file) as case:
        made = parcel(case)
    assert made.contents == "1 accepted finding, 1 edited finding, 1 own finding"
    assert len(made.objects[Format.SC]) == 3
