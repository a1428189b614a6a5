"""Scores every frame of a capsule study for blood."""

import math
import time
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from dataclasses import astuple
from itertools import islice

import numpy as np

from core.analyses.analysis import Analysis, Request
from core.analyses.bleeding.cache import ScoreCache
from core.analyses.bleeding.field import LIT_LEVEL, Field
from core.analyses.bleeding.screening import HEAT_SHAPE, Scored, blank_rows, blocks_of, screen
from core.analyses.episodes import Episode, find_episodes, poor_stretches
from core.analyses.findings import Finding, Result
from core.analyses.overlays import Heatmap, Looks, ScoreTrack
from core.errors import CapsightError
from core.images.frames import FrameSequence
from core.progress import Progress
from core.readers.series import Kind
from core.runtime.runtime import Runtime

LABEL = "Suspected blood"
POOR_VIEW = "The view is dark or obscured."
FIELD_SAMPLES = 8
COLOUR_SAMPLES = 3
LEAST_COLOUR = 6
"""Between a pixel's channels, above what compression adds to grey."""
PARTIAL_EVERY_S = 0.25
STRETCHES_NAMED = 3


class BleedingAnalysis(Analysis):
    id = "bleeding"
    title = "Bleeding"
    kind = Kind.FRAMES
    roles = ("frames",)

    def misfit(self, request: Request) -> str | None:
        series = request.inputs["frames"]
        if not isinstance(series.image, FrameSequence):
            return "This series is not an endoscopy video or a folder of frames."
        if series.info.is_dicom and (
            reason := request.modality_misfit("frames", "ES", "endoscopy")
        ):
            return reason
        if series.info.micrograph and not request.vouched:
            return "This picture does not look like endoscopy."
        if _is_grey(_samples(series.image, COLOUR_SAMPLES)):
            return "These frames are grey, and the model knows blood by its colour."
        return None

    def runs_unasked(self, runtime: Runtime) -> bool:
        """Even when experimental: it only orders the frames, and the reader sees them all."""
        return True

    def is_remembered(self, request: Request, runtime: Runtime) -> bool:
        frames = request.inputs["frames"].image
        if not isinstance(frames, FrameSequence):
            return False
        cache = ScoreCache(frames, runtime.models.card(self.id))
        field = cache.field()
        return bool(field and all(cache.block(field, block) for block in blocks_of(len(frames))))

    def _analyse(self, request: Request, runtime: Runtime, progress: Progress) -> Result:
        series = request.inputs["frames"]
        frames, card = series.image, runtime.models.card(self.id)
        assert isinstance(frames, FrameSequence)
        threshold = card.threshold if request.threshold is None else request.threshold
        with closing(ScoreCache(frames, card)) as cache:
            cache.identify(progress)
            field = cache.field() or _field_of(frames, cache)
            tally = _Tally(len(frames), field)

            def result() -> Result:
                track = tally.track(threshold)
                findings = tuple(
                    self._finding(series.info.key, track, episode)
                    for episode in find_episodes(track.scores, threshold)
                )
                return self._result(request, runtime, findings, (track, tally.heat), _gaps(track))

            missing = []
            for block in blocks_of(len(frames)):
                progress.check()
                if (kept := cache.block(field, block)) and _still_unreadable(frames, kept):
                    tally.add(kept)
                else:
                    missing.append(block)
            if not missing:
                return result()
            if tally.done:
                progress.partial(result())
            reported = -math.inf
            with closing(self._score(frames, missing, field, runtime, cache)) as batches:
                for batch in batches:
                    tally.add(batch)
                    progress.step(tally.done, len(frames))
                    if time.monotonic() - reported > PARTIAL_EVERY_S:
                        progress.partial(result())
                        reported = time.monotonic()
            return result()

    def _score(
        self,
        frames: FrameSequence,
        blocks: list[range],
        field: Field,
        runtime: Runtime,
        cache: ScoreCache,
    ) -> Generator[Scored, None, None]:
        """Each block goes into the cache as its last batch arrives."""
        engine, card = runtime.engine(self.id), runtime.models.card(self.id)
        begun = defaultdict[range, list[Scored]](list)
        with closing(screen(frames, blocks, field, engine, card)) as batches:
            for batch in batches:
                block = next(block for block in blocks if batch.start in block)
                begun[block].append(batch)
                if batch.start + len(batch.rows) == block.stop:
                    cache.keep_block(field, block, begun.pop(block))
                yield batch

    def _finding(self, series_key: str, track: ScoreTrack, episode: Episode) -> Finding:
        assert track.looks
        poor = track.looks.dark[episode.best] or track.looks.obscured[episode.best]
        return Finding(
            id=f"{self.id}:{series_key}:{episode.first}",
            label=LABEL,
            probability=float(track.scores[episode.best]),
            measurements={"flagged_frames": episode.flagged},
            frames=(episode.first, episode.last),
            key_frame=episode.best,
            caution=POOR_VIEW if poor else "",
        )


class _DeflatedHeatmap(Heatmap):
    def put_deflated(self, scored: Scored) -> None:
        self._packed.update((n, heat) for n, heat in enumerate(scored.heats, scored.start) if heat)


class _Tally:
    """All that is known of a study so far."""

    def __init__(self, frames: int, field: Field) -> None:
        self.heat = _DeflatedHeatmap("Likelihood of blood", astuple(field), HEAT_SHAPE)
        self.done = 0
        self._rows, self._tried = blank_rows(frames), np.zeros(frames, bool)

    def add(self, scored: Scored) -> None:
        own = slice(scored.start, scored.start + len(scored.rows))
        self._rows[own], self._tried[own] = scored.rows, True
        self.heat.put_deflated(scored)
        self.done += len(scored.rows)

    def track(self, threshold: float) -> ScoreTrack:
        scores, *looks = (
            self._rows[name].copy() for name in ("score", "colour", "dark", "obscured", "repeats")
        )
        return ScoreTrack(LABEL, scores, threshold, np.isnan(scores) & self._tried, Looks(*looks))


def _samples(frames: FrameSequence, count: int) -> list[np.ndarray]:
    reach = len(frames) if frames.seeks_quickly else min(len(frames), 1000)
    numbers = np.unique(np.linspace(0, reach - 1, count).astype(int)).tolist()
    return [frame for frame in map(frames.frame, numbers) if frame is not None]


def _is_grey(samples: list[np.ndarray]) -> bool:
    """Black frames say nothing either way."""
    lit = [frame[::4, ::4] for frame in samples if frame.max() > LIT_LEVEL]
    return bool(lit) and all(np.ptp(frame, axis=2).max() < LEAST_COLOUR for frame in lit)


def _field_of(frames: FrameSequence, cache: ScoreCache) -> Field:
    cache.keep_field(field := study_field(frames))
    return field


def study_field(frames: FrameSequence) -> Field:
    samples = _samples(frames, FIELD_SAMPLES)
    samples = samples or list(islice((f for f in frames.stream() if f is not None), 1))
    if not samples:
        raise CapsightError("None of the frames could be read.")
    return Field.find(samples)


def _still_unreadable(frames: FrameSequence, kept: Scored) -> bool:
    """Frames that failed only because a disc or a share was away are scored after all."""
    failed = kept.start + np.flatnonzero(np.isnan(kept.rows["score"]))
    return all(frames.frame(number) is None for number in failed.tolist())


def _gaps(track: ScoreTrack) -> str:
    """Where a low score does not mean that there is no blood."""
    assert track.looks
    total, sentences = len(track.scores), []
    if unreadable := track.unreadable.sum():
        sentences.append(
            f"{unreadable:,} of {total:,} frames could not be read and were not analysed."
        )
    if stretches := sorted(poor_stretches(track.looks), key=lambda one: -one.frames):
        named = [f"{one.first}–{one.last} ({one.cause})" for one in stretches[:STRETCHES_NAMED]]
        more = f" and {len(stretches) - len(named):,} more" if len(stretches) > len(named) else ""
        sentences.append(f"Poor view, where blood may be missed: frames {', '.join(named)}{more}.")
    return " ".join(sentences)
