"""A series as the reader left it in the window, without running a model."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from core.analyses.registry import ANALYSES
from core.files import user_folder
from core.images.volume import Volume
from core.readers.series import Kind, OpenSeries, Series
from core.review import choices
from core.review.capsule import LANDMARKS, MARKS
from core.review.case import Case
from core.review.database import Database
from core.review.decisions import SNAPSHOTS, Present, Review
from core.review.gathering import case_of
from core.review.notebook import DRAWINGS, Notebook
from core.review.pairing import fusion_partner
from core.review.redrawing import redrawn
from core.review.slide_notes import ANNOTATIONS
from core.review.work import Work

_OF_SUBSTANCE = SNAPSHOTS, DRAWINGS, ANNOTATIONS, MARKS, LANDMARKS


def store_file() -> Path:
    """Where the window saves."""
    return user_folder() / "work.sqlite"


@contextmanager
def saved_case(series: Series, catalogue: Sequence[Series], file: Path) -> Iterator[Case | None]:
    """Its own findings and drawings; `None`, with no pixels read, if it has none.

    The file is only read. Raises `StoreError` and `UnreadableError`.
    """
    info, by_key = series.info, {one.info.key: one for one in (*catalogue, series)}
    infos = [one.info for one in by_key.values()]

    @cache
    def work(key: str) -> Work:
        return Work(Database(file).read(by_key[key].fingerprint()))

    if info.kind is Kind.OTHER or not any(work(info.key).records(k) for k in _OF_SUBSTANCE):
        yield None
        return
    review, present = Review(work(info.key), info), {}
    for model in {review.name_of(key)[0] for key in review.work.records(SNAPSHOTS)}:
        if analysis := ANALYSES.get(model or ""):
            cast = choices.cast(review.work, analysis, info, infos).values()
            present[analysis.id] = Present(choices.basis((work(i.key) for i in cast), info.kind))
    with closing(series.open()) as image:
        fused = fusion_partner(info, infos) if isinstance(image, Volume) else None
        partners = [OpenSeries(fused, by_key[fused.key].open())] if fused else []
        for one in (OpenSeries(info, image), *partners):
            if isinstance(one.image, Volume):
                Notebook(work).restore(one.info.key, one.image)
        review.merge([], present, {} if isinstance(image, Volume) else redrawn(review, image))
        case = case_of(series, image, work, [review], partners)
        own = (one for one in case.measurements if one.series_key == info.key)
        yield replace(case, measurements=tuple(own))
