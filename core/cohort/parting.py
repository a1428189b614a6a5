"""Sharing out the studies of a patient who has very many, as a phantom or a shared ID has."""

from collections.abc import Sequence
from contextlib import suppress

from core.analyses.analysis import Analysis
from core.cohort.job import Job
from core.errors import CapsightError
from core.readers.series import SeriesInfo
from core.runtime.runtime import Runtime

MOST_STUDIES_TOGETHER = 8
MOST_STUDIES = 40
"""An ID with more is taken to stand for many people, whose scans must not be compared."""


def independent(infos: Sequence[SeriesInfo], job: Job) -> list[list[SeriesInfo]]:
    """One patient's series in groups, none of which takes a partner from another."""
    group = {info.study.uid: {info.study.uid} for info in infos}
    if len(group) <= MOST_STUDIES_TOGETHER:
        return [list(infos)]
    analyses = job.analyses if len(group) <= MOST_STUDIES else []
    for analysis in (one for one in analyses if len(one.roles) > 1 and _may_run(one, job)):
        for main in filter(analysis.concerns, infos):
            others = [one for one in infos if one.study.uid != main.study.uid]
            for partner in analysis.partners(main, others).values():
                joined = group[main.study.uid] | group[partner.study.uid]
                group |= dict.fromkeys(joined, joined)
    parts: dict[int, list[SeriesInfo]] = {}
    for info in infos:
        parts.setdefault(id(group[info.study.uid]), []).append(info)
    return list(parts.values())


def _may_run(analysis: Analysis, job: Job) -> bool:
    with suppress(CapsightError):
        asked = job.models or job.places_mm
        return bool(asked or analysis.runs_unasked(Runtime(job.weights.store())))
    return True
