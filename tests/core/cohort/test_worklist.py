import json

from core.cohort.worklist import read_worklist


def result(name, *probabilities, status="ok", **finding):
    findings = [{"id": "a", "label": "Blood", "probability": p, **finding} for p in probabilities]
    return {"sources": [name], "model": "bleeding", "status": status, "findings": findings}


def test_what_is_unknown_comes_before_what_seems_harmless(tmp_path):
    results = [
        result("nothing"),
        result("low", 0.2),
        result("skipped", status="not_analysed"),
        result("warm", None, measurements={"suv_max": 3}),
        result("failed", status="failed") | {"reason": "failed: the file is empty"},
        result("hot", None, measurements={"suv_max": 12.5}),
        result("high", 0.1, 0.6),
        result("caf\udce9", 1.0, state="accepted"),
    ]
    (tmp_path / "findings.json").write_text(json.dumps({"schema": 1, "results": results}))
    rows = read_worklist(tmp_path / "findings.json").rows
    assert [(row.sources[0], row.verdict) for row in rows] == [
        ("caf\udce9", "Blood >99%"),
        ("high", "Blood 60%"),
        ("hot", "Blood: SUVmax 12.5"),
        ("warm", "Blood: SUVmax 3"),
        ("failed", "The file is empty"),
        ("skipped", ""),
        ("low", "Blood 20%"),
        ("nothing", "Nothing proposed"),
    ]
    assert [(row.number, row.decided) for row in rows[:2]] == [(8, 1), (7, None)]
