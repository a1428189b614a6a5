import json

import numpy as np
import pytest

from core.analyses.findings import Finding, Result, Status
from core.analyses.overlays import Contour
from core.errors import UnreadableError
from core.export.geojson import Annotation, read_annotations, write_annotations, write_findings

SQUARE = ((0, 0), (10, 0), (10, 10), (0, 10))
HOLE = ((2, 2), (4, 2), (4, 4))


def test_annotations_come_back_as_they_were(tmp_path):
    annotations = [
        Annotation("Polygon", SQUARE, (HOLE,), "<b>Ä", "Tumor", {"area_mm2": 1.5}, {"by": "me"}),
        Annotation("LineString", SQUARE[:2]),
        Annotation("MultiPoint", SQUARE),
    ]
    write_annotations(tmp_path / "a.geojson", annotations, (0, 0))
    assert read_annotations(tmp_path / "a.geojson") == annotations


def test_findings_keep_their_holes_evidence_and_origin(tmp_path):
    contour = Contour(np.array(SQUARE), (np.array(HOLE),))
    finding = Finding("id", "Label", 0.9, {"area_mm2": 2}, polygon_px=SQUARE, overlays=(contour,))
    result = Result("breast", (), Status.OK, "experimental", findings=(finding,))
    write_findings(tmp_path / "a.geojson", result, (7, 9))
    document = json.loads((tmp_path / "a.geojson").read_text())
    (feature,) = document["features"]
    assert document["origin_px"] == [7, 9]
    assert feature["geometry"]["coordinates"][1] == [[2, 2], [4, 2], [4, 4], [2, 2]]
    assert feature["properties"] == {
        "objectType": "annotation",
        "name": "breast 1 (experimental)",
        "classification": {"name": "Label"},
        "measurements": {"probability": 0.9, "area_mm2": 2},
        "metadata": {"model": "breast", "evidence": "experimental"},
    }


def test_a_list_of_features_as_older_qupath_writes_it(tmp_path):
    ring = [*SQUARE, SQUARE[0]]
    properties = {
        "classification": {"name": "Stroma", "colorRGB": -6895466},
        "measurements": [{"name": "Area", "value": 3}, {"name": "Mean", "value": "NaN"}],
    }
    features = [
        {
            "geometry": {"type": "MultiPolygon", "coordinates": [[ring]] * 2},
            "properties": properties,
        },
        {"geometry": {"type": "Point", "coordinates": [1, 2]}, "properties": None},
    ]
    (tmp_path / "a.json").write_text(json.dumps(features), encoding="utf-8-sig")
    part = Annotation("Polygon", SQUARE, classification="Stroma", measurements={"Area": 3})
    assert read_annotations(tmp_path / "a.json") == [
        part,
        part,
        Annotation("MultiPoint", ((1, 2),)),
    ]


@pytest.mark.parametrize(
    "text",
    ["", "7", "[" * 100_000, '{"geometry": {"type": "Polygon", "coordinates": [[[1]]]}}'],
    ids=["empty", "number", "deep", "short"],
)
def test_anything_else_is_refused_by_name(tmp_path, text):
    (tmp_path / "bad.geojson").write_text(text)
    with pytest.raises(UnreadableError, match=r"bad\.geojson: not "):
        read_annotations(tmp_path / "bad.geojson")
