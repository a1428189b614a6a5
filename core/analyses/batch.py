"""Analysing a whole catalogue: which model takes which series, and what is said of the rest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from core.analyses.analysis import UNSTATED_MODALITIES, Analysis, Request
from core.analyses.findings import Result, Status
from core.analyses.partners import Cast, anonymous_cast, partners_of, same_patient
from core.analyses.settings import Value
from core.analyses.wording import sentence
from core.errors import CancelledError, CapsightError, UnreadableError, unexpected
from core.images.geometry import PointMm
from core.progress import Progress
from core.readers.series import Kind, OpenSeries, Series, SeriesInfo
from core.runtime.runtime import Runtime

NO_MODEL = "No model runs by itself on this kind of image."
ONLY_PLACES = "Only the given places were analysed."
NO_IMAGE = "This is not an image."
ANALYSED_ON = "Its study was analysed on"
NO_MODALITY = "The file does not state its modality. Naming a model with --model vouches for it."
type Outcome = tuple[Result, tuple[OpenSeries, ...]]
"""With the series behind it, the main one first, which stay open until the next is asked for."""


class _Task(NamedTuple):
    analysis: Analysis
    cast: Cast

    @property
    def main(self) -> SeriesInfo:
        return next(iter(self.cast.values()))

    @property
    def keys(self) -> set[str]:
        return {info.key for info in self.cast.values()}


class _Passed(NamedTuple):
    """Why an analysis did not take a series."""

    analysis: Analysis
    reason: str
    fits: bool = False


@dataclass
class Batch:
    analyses: Sequence[Analysis]
    runtime: Runtime
    named: bool = False
    """The user named these analyses, so they run on request and vouch for the files."""
    places_mm: tuple[PointMm, ...] = ()
    settings: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    """By analysis."""
    microns_per_px: float | None = None
    watch: Callable[[str], AbstractContextManager[Progress]] = lambda _: nullcontext(Progress())
    remark: Callable[[str], object] = lambda _: None
    """Hears what is worth saying but is no result."""
    shown: Callable[[SeriesInfo], SeriesInfo] = lambda info: info
    """A series as remarks and progress may speak of it."""
    attend: Callable[[SeriesInfo], Progress | None] = lambda _: None
    """Hears which series is about to be read or analysed, and may follow its reading."""
    spoiled: Mapping[str, str] = field(default_factory=dict)
    """By key: why a series is not to be opened."""
    failures: list[UnreadableError] = field(default_factory=list, init=False)
    _series: dict[str, Series] = field(default_factory=dict, init=False)
    _open: dict[str, OpenSeries] = field(default_factory=dict, init=False)
    _unreadable: set[str] = field(default_factory=set, init=False)

    def run(self, series: Sequence[Series], paths: Sequence[Path] = ()) -> Iterator[Outcome]:
        """Patient by patient: what was analysed, then what was not. `paths` are as given."""
        try:
            casts = self.anonymous_casts(series, paths)
            together = [info for cast in casts.values() for info in cast.values()]
            for patient in _patients([one.info for one in series], together):
                yield from self._run_patient(patient, casts)
        finally:
            self._close(set(self._open))

    def anonymous_casts(self, series: Sequence[Series], paths: Sequence[Path]) -> dict[str, Cast]:
        """By named analysis: how it pairs the volumes that name nobody and were given together."""
        self._series = {one.info.key: one for one in series}
        given = {path.absolute() for path in paths}
        loose = [
            one.info
            for one in series
            if one.info.kind is Kind.VOLUME
            and not one.info.is_dicom
            and given & {one.info.source.absolute(), one.info.source.absolute().parent}
        ]
        return {
            analysis.id: cast
            for analysis in (self.analyses if self.named else ())
            if (cast := anonymous_cast(analysis, loose, partial(self._fits, analysis)))
        }

    def _run_patient(self, infos: list[SeriesInfo], casts: Mapping[str, Cast]) -> Iterator[Outcome]:
        tasks, done = self._plan(infos, casts), list[_Task]()
        passed: dict[str, list[_Passed]] = {info.key: [] for info in infos}
        failed: list[Outcome] = []
        served = set[str]()
        for number, task in enumerate(tasks):
            analysis, main = task.analysis, task.main
            if earlier := self._repeated(task, done):
                other = self.shown(earlier.main).description or "another series"
                reason = f"{ANALYSED_ON} {other}."
                passed[main.key].append(_Passed(analysis, reason, fits=True))
            elif self._fits_and_waits(task):
                passed[main.key].append(_on_request(analysis))
            elif request := self._request(*task):
                inputs = tuple(request.inputs.values())
                result = self._attempt(task, request)
                if isinstance(result, _Passed):
                    passed[main.key].append(result)
                elif result.status is Status.NOT_ANALYSED:
                    passed[main.key].append(_Passed(analysis, result.reason, fits=True))
                elif result.status is Status.FAILED:
                    served.add(main.key)
                    failed.append((result, ()))
                else:
                    served |= task.keys
                    done.append(task)
                    if request.places_mm:
                        result = replace(result, reason=f"{ONLY_PLACES} {result.reason}".strip())
                    yield result, inputs
            self._close(task.keys.difference(*(later.keys for later in tasks[number + 1 :])))
        yield from failed
        for info in infos:
            if info.key not in self._unreadable:
                rest = self._rest(info, passed[info.key], info.key in served, done)
                yield from ((result, ()) for result in rest)

    def _attempt(self, task: _Task, request: Request) -> Result | _Passed:
        analysis = task.analysis
        self.attend(task.main)
        try:
            if why := self._passed(analysis, request):
                return why
            with self.watch(f"{analysis.title}: {self.shown(task.main).source.name}") as progress:
                return analysis.run(request, self.runtime, progress)
        except CancelledError:
            raise
        except Exception as error:
            sources = tuple(one.info for one in request.inputs.values())
            reason = f"{sentence(unexpected(error))}."
            return Result(analysis.id, sources, Status.FAILED, reason=reason)

    def _plan(self, infos: list[SeriesInfo], casts: Mapping[str, Cast]) -> list[_Task]:
        tasks = []
        for analysis in self.analyses:
            if analysis.id in casts and not infos[0].is_dicom and len(infos) > 1:
                tasks.append(_Task(analysis, casts[analysis.id]))
                continue
            mains = [info for info in infos if analysis.concerns(info)]
            if self.named and not mains:  # It says why not, or takes a photograph for a slide.
                mains = [info for info in infos if info.kind is not Kind.OTHER]
            tasks += [
                _Task(analysis, {analysis.roles[0]: main, **partners_of(analysis, main, infos)})
                for main in mains
            ]

        def serves_another(task: _Task) -> bool:
            return any(
                other.analysis is task.analysis
                and task.main.key in other.keys
                and other.main.key not in task.keys
                for other in tasks
            )

        return sorted(tasks, key=lambda task: (serves_another(task), infos.index(task.main)))

    def _repeated(self, task: _Task, done: list[_Task]) -> _Task | None:
        """The earlier task whose answer this would give again. A prior study has its own."""
        for earlier in done:
            if earlier.analysis is task.analysis and earlier.keys & task.keys:
                fused = len({info.modality for info in earlier.cast.values()}) > 1
                placed = self.places_mm and task.analysis.place_prompt
                partner = task.main.key in earlier.keys
                if fused or (partner and (placed or earlier.main.key in task.keys)):
                    return earlier
        return None

    def _passed(self, analysis: Analysis, request: Request) -> _Passed | None:
        if self.named:
            return None
        with suppress(CapsightError):  # A missing card is for `run` to report.
            if reason := analysis.misfit(request):
                return _Passed(analysis, reason)
            if request.places_mm or analysis.runs_unasked(self.runtime):
                return None
            return _on_request(analysis)
        return None

    def _fits_and_waits(self, task: _Task) -> bool:
        """A series need not be read whole only to say that a model runs on request."""
        analysis, main = task.analysis, task.main
        is_asked = self.named or self.places_mm
        if is_asked or not analysis.fits_by_a_glimpse or main.key in self.spoiled:
            return False
        with suppress(Exception):  # Reading it whole will name the fault.
            self.attend(main)
            if not analysis.runs_unasked(self.runtime) and (
                image := self._series[main.key].glimpse()
            ):
                return not analysis.misfit(analysis.request(OpenSeries(main, image)))
        return False

    def _rest(
        self, info: SeriesInfo, passed: list[_Passed], served: bool, done: list[_Task]
    ) -> Iterator[Result]:
        """One result at most unless models were named, and none that would bury an answer."""
        if self.named and info.kind is not Kind.OTHER:
            for analysis, reason, _ in passed:
                answers = [task for task in done if task.analysis is analysis]
                if not any(_same_study(info, task) for task in answers):
                    yield Result(analysis.id, (info,), Status.NOT_ANALYSED, reason=reason)
                elif not served:
                    self._mention(info, analysis, reason)
            return
        fitting = [one for one in passed if one.fits]
        if served:
            for analysis, reason, _ in fitting:
                self._mention(info, analysis, reason)
            return
        passed = fitting or passed
        model, reason = None, " ".join(f"{one.analysis.title}: {one.reason}" for one in passed)
        if info.kind is Kind.OTHER:
            reason = NO_IMAGE
        elif len(passed) == 1 and not any(_same_study(info, task) for task in done):
            model, reason = passed[0].analysis.id, passed[0].reason
        elif passed and not fitting and info.modality in UNSTATED_MODALITIES:
            reason = NO_MODALITY
        yield Result(model, (info,), Status.NOT_ANALYSED, reason=reason or NO_MODEL)

    def _mention(self, info: SeriesInfo, analysis: Analysis, reason: str) -> None:
        self.remark(f"{self.shown(info).source}: {analysis.id}: not analysed. {reason}")

    def _fits(self, analysis: Analysis, cast: Cast) -> bool:
        request = self._request(analysis, cast)
        return bool(request and len(request.inputs) == len(cast) and not analysis.misfit(request))

    def _request(self, analysis: Analysis, cast: Cast) -> Request | None:
        """Without any partner that cannot be read; `None` if the main series cannot."""
        inputs = {role: one for role, info in cast.items() if (one := self._opened(info))}
        if analysis.roles[0] not in inputs:
            return None
        return Request(
            inputs,
            self.places_mm if analysis.place_prompt else (),
            vouched=self.named,
            microns_per_px=self.microns_per_px,
            settings=self.settings.get(analysis.id, {}),
        )

    def _opened(self, info: SeriesInfo) -> OpenSeries | None:
        if info.key not in self._open and info.key not in self._unreadable:
            try:
                if cause := self.spoiled.get(info.key):
                    raise UnreadableError(info.source, cause)
                image = self._series[info.key].open(self.attend(info))
                self._open[info.key] = OpenSeries(info, image)
            except Exception as error:
                self._unreadable.add(info.key)
                self.failures.append(
                    error
                    if isinstance(error, UnreadableError)
                    else UnreadableError(info.source, unexpected(error))
                )
        return self._open.get(info.key)

    def _close(self, keys: set[str]) -> None:
        for key in keys & self._open.keys():
            self._open.pop(key).image.close()


def _on_request(analysis: Analysis) -> _Passed:
    how = "--at X,Y,Z" if analysis.needs_places else f"--model {analysis.id}"
    return _Passed(analysis, f"It runs on request: {how}.", fits=True)


def _patients(infos: Sequence[SeriesInfo], together: list[SeriesInfo]) -> list[list[SeriesInfo]]:
    patients: list[list[SeriesInfo]] = []
    for info in infos:
        for patient in reversed(patients):
            if same_patient(patient[0], info) or (info in together and patient[0] in together):
                patient.append(info)
                break
        else:
            patients.append([info])
    return patients


def _same_study(info: SeriesInfo, task: _Task) -> bool:
    return info.key in task.keys or (info.is_dicom and info.study.uid == task.main.study.uid)
