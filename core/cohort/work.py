"""Analysing one unit. The same code runs in the command, in its workers and on a cluster."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from pathlib import Path

from core.analyses.batch import Batch
from core.analyses.findings import Result, Status
from core.analyses.wording import percent
from core.cohort.job import Job
from core.cohort.outcome import Failure, Outcome
from core.cohort.unit import Unit, entries_of, stamp
from core.errors import UnreadableError, unexpected
from core.export.parcel import Packer
from core.export.privacy import Veil
from core.export.records import Record
from core.export.results import case_of
from core.progress import Progress
from core.readers.catalogue import scan_files
from core.readers.series import Series, SeriesInfo
from core.readers.sources import File
from core.runtime.runtime import Runtime


class Analyst:
    """Keeps its networks from one unit to the next."""

    def __init__(
        self,
        job: Job,
        watch: Callable[[str], AbstractContextManager[Progress]],
        progress: Progress,
        on_series: Callable[[str], object] = lambda _: None,
    ) -> None:
        """`watch` follows each analysis and `progress` the rest. `on_series` hears of keys."""
        self._job, self._watch, self._progress, self._on_series = job, watch, progress, on_series
        self._said: list[str] = []
        self._runtime = Runtime(job.weights.store(), job.device, self._said.append)

    def analyse(self, unit: Unit) -> Outcome:
        self._said.clear()
        try:
            return self._analyse(unit)
        except Exception as error:
            cause = error.cause if isinstance(error, UnreadableError) else unexpected(error)
            errors = (UnreadableError(source, cause) for source in unit.sources)
            return Outcome.failed(errors, self._job.hide_identity)

    def _analyse(self, unit: Unit) -> Outcome:
        job, progress = self._job, self._progress
        catalogue = scan_files(unit.found or unit.files(), progress)
        by_key = {one.info.key: one for one in catalogue.series}
        infos = [one.info for one in catalogue.series]
        veil = _Veil(infos, unit.labels) if job.hide_identity else None
        packer, details = Packer(job.formats, veil, self._runtime.models), []
        named = {entry.name for entry in unit.entries if entry.named}
        batch = Batch(
            job.analyses,
            self._runtime,
            named=bool(job.models),
            places_mm=job.places_mm,
            settings=job.settings,
            microns_per_px=job.microns_per_px,
            watch=self._watch,
            remark=self._said.append,
            shown=veil.info if veil else lambda info: info,
            attend=self._attend,
            spoiled=unit.spoiled,
        )
        for result, inputs in batch.run(catalogue.series, [info.source for info in infos]):
            series = by_key[result.sources[0].key]
            try:
                about = {} if veil else _whereabouts(result, by_key, named)
                (shown,) = packer.add(case_of(series, result, inputs, job.microns_per_px), progress)
            except Exception as error:
                batch.failures.append(UnreadableError(series.info.source, unexpected(error)))
                continue
            patient, study = shown.sources[0].patient, shown.sources[0].study
            whose = patient.name if veil else patient.id
            details.append({"patient": whose, "date": study.date, **about})
            self._said.append(_summary(shown))
        self._on_series("")
        failures = [Failure.of(error, veil) for error in catalogue.failures]
        failures += [Failure.of(error, veil, catalogued=True) for error in batch.failures]
        parcel = packer.finish(unit.unread_files + len(failures), progress)
        return Outcome(parcel, details, failures, list(self._said))

    def _attend(self, info: SeriesInfo) -> Progress:
        self._on_series(info.key)
        return self._progress


class _Veil(Veil):
    """Counts on from the units before. A series that turns out to be two adds a decimal."""

    def __init__(self, infos: Sequence[SeriesInfo], labels: Mapping[str, range]) -> None:
        super().__init__(infos)
        self._labels = labels

    def numbered(self, noun: str, what: Hashable) -> str:
        label = super().numbered(noun, what)
        if not (numbers := self._labels.get(noun)):
            return label
        index = int(label.removeprefix(noun)) - 1
        beyond = index + 1 - len(numbers)
        return f"{noun} {numbers[-1]}.{beyond}" if beyond > 0 else f"{noun} {numbers[index]}"


def _whereabouts(result: Result, by_key: Mapping[str, Series], named: set[str]) -> Record:
    """By which the window finds the study again, and the reader's work on it."""
    main, used = result.sources[0], [by_key[info.key] for info in result.sources]
    study = [
        one for one in by_key.values() if main.study.uid and one.info.study.uid == main.study.uid
    ]
    paths: dict[str, None] = {}
    for one in dict.fromkeys((*used, *study)):
        files = [File(entry.name) for entry in entries_of([one])]
        paths |= {f.name if len(files) == 1 or f.name in named else f.folder: None for f in files}
    about: Record = {
        "paths": [str(Path(name).absolute()) for name in paths],
        "keys": [info.key for info in result.sources],
        "stamp": stamp(entries_of(used)).rough,
    }
    with suppress(UnreadableError):
        if result.findings:
            about["fingerprint"] = asdict(used[0].fingerprint())
    return about


def _summary(result: Result) -> str:
    evidence = f" ({result.evidence})" if result.evidence else ""
    words = [f"{result.sources[0].source}: {result.model or 'no model'}{evidence}:"]
    if result.status is Status.OK:
        count = len(result.findings)
        scores = [one.probability for one in result.findings if one.probability is not None]
        highest = f", highest {percent(max(scores))}" if scores else ""
        words.append(f"{count} finding{'s' * (count != 1)}{highest}.")
    else:
        words.append(f"{result.status.replace('_', ' ')}.")
    numbers: dict[str, list[str]] = {}
    for number, finding in enumerate(result.findings, 1):
        numbers.setdefault(finding.caution, []).append(str(number))
    cautions = (f"Caution ({', '.join(some)}): {text}" for text, some in numbers.items() if text)
    return " ".join(filter(None, [*words, result.reason, *cautions]))
