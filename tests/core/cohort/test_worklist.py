import json

from core.cohort.worklist import Details, Listed, Row, decisions, read_worklist
from core.readers.fingerprint import Fingerprint
from core.review.capsule import MARKS, Mark, Origin
from core.review.case import State
from core.review.store import Store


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


def test_an_episode_is_reviewed_once_frames_of_it_have_been_decided():
    series, store, origin = Fingerprint("a", {"0": "b"}), Store(None), Origin("bleeding", "", "", 0)
    episodes = tuple(Listed(str(n), "Blood", frames=(n, n + 9)) for n in (0, 20, 40, 60))
    details = Details(keys=("key",), fingerprint=series)
    row = Row(("a.mp4",), "ok", "bleeding", findings=episodes, details=details)
    assert decisions([row], store) == {row: 0}
    marks = store.load(series).records(MARKS)
    marks.put("moved", Mark("Blood", 3, 12, 3, origin=origin, decision=State.EDITED))
    marks.put("refused", Mark("Blood", 20, 29, 20, origin=origin, decision=State.REJECTED))
    marks.put("commented", Mark("Blood", 40, 49, 40, origin=origin, comment="Look again"))
    marks.put("own", Mark("Polyp", 61, 61, 61, decision=State.ACCEPTED))
    assert decisions([row], store) == {row: 2}
