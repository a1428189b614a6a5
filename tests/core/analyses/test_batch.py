from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from core.analyses.analysis import Analysis
from core.analyses.batch import Batch
from core.analyses.partners import same_patient
from core.analyses.settings import Setting
from core.errors import CapsightError, UnreadableError
from core.export.report.document import study_of
from core.readers.series import Kind, Patient, SeriesInfo, Study
from core.review.pairing import fusion_partner
from core.runtime.cards import Evidence

ANNA = Patient("Anna", "17")
CARDS = {"sure": Evidence.TESTED, "unsure": Evidence.EXPERIMENTAL}
RUNTIME = SimpleNamespace(
    models=SimpleNamespace(card=lambda i: SimpleNamespace(id=i, evidence=CARDS[i], sha256=i))
)


class Fake:
    def __init__(self, name, modality="", patient=ANNA, date="2020", broken=False):
        about = (modality, True, patient, Study(f"{patient.name}{date}", date)) if modality else ()
        self.info = SeriesInfo(name, Kind.VOLUME, Path(name), name, 1, 1, 9, *about)
        self.opened = self.closed = 0
        self.broken = broken

    def open(self, progress=None):
        self.opened += 1
        if self.broken:
            raise UnreadableError(self.info.source, "damaged")
        return self

    def close(self):
        self.closed += 1


class Uptake(Analysis):
    id = title = "uptake"
    kind, roles, modalities = Kind.VOLUME, ("ct", "pet"), ("CT", "PT")

    def networks(self, request):
        return ()

    def partners(self, main, others):
        pets = [one for one in others if one.description == "corrected"]
        return {"pet": pets[0]} if pets and main.modality == "CT" else {}

    def misfit(self, request):
        pet = request.inputs.get("pet")
        return None if pet and pet.info.key != "anatomy.nii" else "No PET."

    def _analyse(self, request, runtime, progress):
        return self._result(request, runtime)


class Growth(Uptake):
    id = title = "growth"
    roles, modalities = ("ct", "prior"), ("CT",)
    place_prompt, search_title = "Click", "Find"

    def networks(self, request):
        return ("sure",) if request.places_mm else ("sure", "unsure")

    def partners(self, main, others):
        return next(({"prior": one} for one in others if one.study.date < main.study.date), {})

    def misfit(self, request):
        return request.modality_misfit("ct", "CT", "CT")


def run(series, *named, **fields):
    batch = Batch(named or (Growth(), Uptake()), RUNTIME, named=bool(named), **fields)
    results = [one for one, _ in batch.run(series, [one.info.source for one in series])]
    assert all(one.opened <= 1 and one.closed == one.opened - one.broken for one in series)
    return [(one.model, one.status, *(info.key for info in one.sources)) for one in results]


def petct():
    return [Fake("raw", "PT"), Fake("a", "CT"), Fake("b", "CT"), Fake("corrected", "PT")]


def test_a_named_model_gives_one_result_for_a_fused_study():
    assert run(petct(), Uptake()) == [("uptake", "ok", "a", "corrected")]


def test_unasked_a_measurement_comes_first_and_each_unused_series_is_named_once():
    assert run(petct()) == [
        ("uptake", "ok", "a", "corrected"),
        (None, "not_analysed", "raw"),
        (None, "not_analysed", "b"),
    ]


def test_an_experimental_search_waits_to_be_asked_but_places_are_a_request():
    assert run([Fake("a", "CT")]) == [("growth", "not_analysed", "a")]
    assert run([Fake("a", "CT")], places_mm=((0, 0, 0),)) == [("growth", "ok", "a")]


def test_the_current_study_comes_first_and_places_are_not_applied_to_its_prior():
    def studies():
        return [Fake("old", "CT", date="2019"), Fake("new", "CT")]

    assert run(studies(), Growth()) == [("growth", "ok", "new", "old"), ("growth", "ok", "old")]
    assert run(studies(), Growth(), places_mm=((0, 0, 0),)) == [("growth", "ok", "new", "old")]


def test_an_unreadable_partner_is_left_out():
    series = [Fake("old", "CT", date="2019", broken=True), Fake("new", "CT")]
    assert run(series, Growth()) == [("growth", "ok", "new")]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (ANNA, Patient("ANNA", "17", "19500101"), True),
        (ANNA, Patient("Anna", "18"), False),
        (ANNA, Patient("Berta", "17"), False),
        (Patient("Anna", "17", "19500101"), Patient("Anna", "17", "19510101"), False),
        *((Patient("A", text),) * 2 + (False,) for text in ("", "Anonymous", "000", "ANON")),
    ],
)
def test_who_counts_as_one_patient(first, second, same):
    series = [Fake("old", "CT", first, "2019"), Fake("new", "CT", second)]
    assert same_patient(*(one.info for one in series)) is same
    assert (("growth", "ok", "new", "old") in run(series, Growth())) is same


@pytest.mark.parametrize(
    ("analysis", "names", "groups"),
    [
        (Uptake(), ("pet.nii", "ct.nii"), [("ct.nii", "pet.nii")]),
        (Uptake(), ("suv.nii", "anatomy.nii"), [("anatomy.nii", "suv.nii")]),
        (Growth(), ("x_prior.nii", "x.nii"), [("x.nii", "x_prior.nii")]),
        (Growth(), ("a.nii", "b.nii"), [("a.nii",), ("b.nii",)]),
        (Growth(), ("a_prior.nii", "b_prior.nii"), [("a_prior.nii",), ("b_prior.nii",)]),
    ],
)
def test_anonymous_files_pair_only_by_name_or_by_need(analysis, names, groups):
    assert run([*map(Fake, names)], analysis) == [(analysis.id, "ok", *one) for one in groups]


@pytest.mark.parametrize(
    ("setting", "good", "value", "bad"),
    [
        (Setting("a", "A", limits=(1, 50)), "41.5", 41.5, ("51", "nan", "", "on", "4,1")),
        (Setting("a", "A", choices=("Solid", "Not")), "solid", "Solid", ("", "1", "yes")),
        (Setting("a", "A"), "No", False, ("", "2")),
    ],
)
def test_a_setting_is_read_as_declared(setting, good, value, bad):
    assert setting.parse(good) == value
    for text in bad:
        with pytest.raises(CapsightError, match="A must be"):
            setting.parse(text)


def test_an_anonymous_file_that_does_not_fit_never_becomes_another_ones_prior():
    growth = Growth()
    growth.misfit = lambda request: "No lung." if request.inputs["ct"].info.key == "head" else None
    assert run([Fake("chest"), Fake("head")], growth) == [
        ("growth", "ok", "chest"),
        ("growth", "not_analysed", "head"),
    ]


def test_two_patients_with_the_same_identifiers_keep_to_their_own_folders():
    series = []
    for folder in ("one", "two"):
        series += [Fake(f"{folder}/{name}", kind) for name, kind in (("ct", "CT"), ("pet", "PT"))]
        series[-1].info = replace(series[-1].info, description="corrected")
    for one in series:
        one.info = replace(one.info, patient=Patient("Anonymous", "0"), frame_of_reference="1.2")
    assert run(series, Uptake()) == [
        ("uptake", "ok", "one/ct", "one/pet"),
        ("uptake", "ok", "two/ct", "two/pet"),
    ]
    infos = [replace(one.info, attenuation_corrected=True) for one in series]
    assert fusion_partner(infos[2], infos) is infos[3]
    assert study_of(infos[0]) == study_of(infos[1]) != study_of(infos[2])
