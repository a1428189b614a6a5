from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from pydicom import Dataset

from core.phantoms.dicom import image
from core.readers.catalogue import scan


def pet(series="PET", tracer=None, **attributes):
    """2,500 Bq/ml, one half-life after 350 MBq went into 70 kg: SUV 1."""
    item = Dataset()
    item.update(
        {
            "RadiopharmaceuticalStartTime": "090000",
            "RadionuclideTotalDose": 350e6,
            "RadionuclideHalfLife": 3600,
        }
        | (tracer or {})
    )
    usual = {
        "Modality": "PT",
        "SeriesDate": "20250101",
        "SeriesTime": "100000",
        "AcquisitionTime": "100000",
        "Units": "BQML",
        "DecayCorrection": "START",
        "CorrectedImage": ["DECY", "ATTN"],
        "PatientWeight": 70,
        "RadiopharmaceuticalInformationSequence": [item],
    }
    return image(np.full((2, 2), 2500, np.uint16), series, **usual | attributes)


@pytest.mark.parametrize(
    ("attributes", "suv"),
    [
        ({}, 1),
        ({"DecayCorrection": "ADMIN"}, 0.5),
        ({"DecayCorrection": "NONE", "AcquisitionTime": "110000"}, 2),
        ({"tracer": {"RadionuclideTotalDose": 350}}, 1),
        ({"PatientWeight": 70_000}, 1),
        ({"SeriesTime": "150000"}, 1),
        ({"tracer": {"RadiopharmaceuticalStartDateTime": "20190704090000"}}, 1),
        (
            {
                "tracer": {"RadiopharmaceuticalStartTime": "233000"},
                "SeriesTime": "003000",
                "AcquisitionTime": "003000",
            },
            1,
        ),
        ({"Units": "GML", "RescaleSlope": 0.001, "PatientWeight": None}, 2.5),
    ],
)
def test_suv(volume_of, attributes, suv):
    volume = volume_of(pet(**attributes))
    assert volume.voxels.max() * volume.pet.suv.factors == pytest.approx(suv)


@pytest.mark.parametrize(
    ("attributes", "units", "reason"),
    [
        ({"Units": "CNTS"}, "counts", "in counts"),
        ({"PatientWeight": None}, "Bq/ml", "weight is missing"),
        ({"PatientWeight": 0}, "Bq/ml", "weight is missing"),
        ({"CorrectedImage": ["DECY"]}, "Bq/ml", "not attenuation-corrected"),
        ({"DecayCorrection": None}, "Bq/ml", "decay-corrected"),
        ({"tracer": {"RadionuclideTotalDose": None}}, "Bq/ml", "dose is missing"),
        ({"tracer": {"RadiopharmaceuticalStartTime": None}}, "Bq/ml", "injection is missing"),
        ({"tracer": {"RadiopharmaceuticalStartTime": "110000"}}, "Bq/ml", "not plausible"),
        ({"tracer": {"RadionuclideHalfLife": 282_000}}, "Bq/ml", "injection is missing"),
    ],
)
def test_without_its_inputs_there_are_native_values_and_a_reason(
    volume_of, attributes, units, reason
):
    volume = volume_of(pet(**attributes))
    assert (volume.voxels.max(), volume.units, volume.pet.suv.factors) == (2500, units, None)
    assert reason in volume.pet.suv.reason


@pytest.mark.parametrize("attributes", [{}, {"DecayCorrection": "ADMIN"}, {"Units": "GML"}])
@pytest.mark.parametrize(
    ("correction", "ratio"),
    [({"weight_kg": 35}, 0.5), ({"dose_mbq": 175}, 2), ({"injected": datetime(2025, 1, 1, 8)}, 2)],
)
def test_a_correction_recomputes_suv(volume_of, attributes, correction, ratio):
    before = volume_of(pet(**attributes)).pet
    after = before.corrected(replace(before.dosing, **correction))
    assert after.suv.factors == pytest.approx(ratio * before.suv.factors)


def test_a_missing_weight_can_be_supplied(volume_of):
    lacking = volume_of(pet(PatientWeight=None)).pet
    supplied = lacking.corrected(replace(lacking.dosing, weight_kg=70))
    assert supplied.suv.factors == pytest.approx(1 / 2500)


def test_the_corrected_series_comes_first(catalogue_of):
    series = catalogue_of(pet("first", CorrectedImage=["DECY"]), pet("second")).series
    listed = [(one.info.description, one.info.attenuation_corrected) for one in series]
    assert listed == [("second", True), ("first", False)]


def test_the_reference_objects(data):
    catalogue = scan([data / "suv-reference.zip"])
    masks = {s.info.source.parent.parent: s for s in catalogue.series if not s.info.is_dicom}
    scans = [series for series in catalogue.series if series.info.modality == "PT"]
    assert len(scans) == 17
    for series in scans:
        volume, case = series.open(), series.info.source.parent
        mask = masks[case].open()
        points = mask.geometry.index_to_patient(np.argwhere(mask.voxels[0]))
        inside = tuple(np.rint(volume.geometry.patient_to_index(points)).astype(int).T)
        suv = (volume.voxels * volume.pet.suv.factors[..., None, None])[0][inside]
        tolerance = 0.055 if case.name == "DRO_2_3" else 0.005
        assert np.quantile(suv, (0, 0.5, 1)) == pytest.approx((0.2, 1, 4), rel=tolerance), case.name


def test_the_lung_study(data):
    ct, corrected, uncorrected = scan([data / "samples" / "lung-petct"]).series
    assert ct.info.modality == "CT"
    assert uncorrected.open().pet.suv.factors is None
    volume = corrected.open()
    assert volume.pet.suv.factors == pytest.approx(0.00042111, rel=1e-4)
    hottest = np.unravel_index(volume.voxels[0].argmax(), volume.geometry.shape)
    assert volume.geometry.index_to_patient(hottest) == pytest.approx(
        (-39.8, -25.8, -98.6), abs=0.1
    )
