"""Scores every frame of a capsule study for blood."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import astuple
from itertools import islice

import numpy as np

from core.analyses.analysis import Analysis, Request
from core.analyses.bleeding.episodes import find_episodes
from core.analyses.bleeding.field import INPUT_PX, Field
from core.analyses.findings import Finding, Result
from core.analyses.overlays import Heatmap, ScoreTrack
from core.errors import CapsightError
from core.images.frames import FrameSequence
from core.progress import Progress
from core.readers.series import Kind
from core.runtime.prefetch import prefetched
from core.runtime.runtime import Runtime

LABEL = "Suspected blood"
FRAME_SHAPE = (INPUT_PX, INPUT_PX, 3)
HEAT_SHAPE = (INPUT_PX // 4, INPUT_PX // 4)
FAINTEST_HEAT = 0.1
FIELD_SAMPLES = 8
PARTIAL_EVERY_S = 0.25


class BleedingAnalysis(Analysis):
    id = "bleeding"
    title = "Bleeding"
    kind = Kind.FRAMES
    roles = ("frames",)

    def misfit(self, request: Request) -> str | None:
        series = request.inputs["frames"]
        if not isinstance(series.image, FrameSequence):
            return "This series is not an endoscopy video or a folder of frames."
        if series.info.is_dicom:
            return request.modality_misfit("frames", "ES", "endoscopy")
        return None

    def runs_unasked(self, runtime: Runtime) -> bool:
        """Even when experimental: it only orders the frames, and the reader sees them all."""
        return True

    def _analyse(self, request: Request, runtime: Runtime, progress: Progress) -> Result:
        frames = request.inputs["frames"].image
        assert isinstance(frames, FrameSequence)
        card, engine = runtime.models.card(self.id), runtime.engine(self.id)
        field, total = _field_of(frames), len(frames)
        heatmap = Heatmap("Likelihood of blood", astuple(field), HEAT_SHAPE)
        scores, seen = np.full(total, np.nan, np.float32), 0

        def result() -> Result:
            unreadable = np.isnan(scores) & (np.arange(total) < seen)
            track = ScoreTrack(LABEL, scores.copy(), card.threshold, unreadable)
            findings = self._findings(request.inputs["frames"].info.key, track)
            reason = (
                f"{unreadable.sum()} of {total} frames could not be read and were not analysed."
            )
            reason = reason if unreadable.any() else ""
            return self._result(request, runtime, findings, (track, heatmap), reason)

        reported = -math.inf
        batches = _batches(frames, field, lambda: engine.batch_size(FRAME_SHAPE))
        with closing(prefetched(batches)) as coming:
            for numbers, inputs in coming:
                outputs = engine(inputs)
                scores[numbers] = card.probabilities(outputs["scores"])
                for number, heat in zip(numbers, _heat_levels(outputs["heat"]), strict=True):
                    heatmap.put(number, heat)
                seen = numbers[-1] + 1
                progress.step(seen, total)
                if time.monotonic() - reported > PARTIAL_EVERY_S:
                    progress.partial(result())
                    reported = time.monotonic()
        seen = total
        return result()

    def _findings(self, series_key: str, track: ScoreTrack) -> tuple[Finding, ...]:
        return tuple(
            Finding(
                id=f"{self.id}:{series_key}:{episode.first}",
                label=LABEL,
                probability=float(track.scores[episode.best]),
                measurements={"flagged_frames": episode.flagged},
                frames=(episode.first, episode.last),
                key_frame=episode.best,
            )
            for episode in find_episodes(track.scores, track.threshold)
        )


def _field_of(frames: FrameSequence) -> Field:
    numbers = np.unique(np.linspace(0, len(frames) - 1, FIELD_SAMPLES).astype(int)).tolist()
    samples = [frame for frame in map(frames.frame, numbers) if frame is not None]
    samples = samples or list(islice((f for f in frames.stream() if f is not None), 1))
    if not samples:
        raise CapsightError("None of the frames could be read.")
    return Field.find(samples)


def _batches(
    frames: FrameSequence, field: Field, size: Callable[[], int]
) -> Iterator[tuple[list[int], np.ndarray]]:
    readable = (
        (number, field.network_input(frame))
        for number, frame in enumerate(frames.stream())
        if frame is not None
    )
    while batch := list(islice(readable, size())):
        yield [number for number, _ in batch], np.stack([frame for _, frame in batch])


def _heat_levels(logits: np.ndarray) -> np.ndarray:
    heat = 0.5 + 0.5 * np.tanh(logits / 2)
    return np.where(heat < FAINTEST_HEAT, 0, heat * 255).astype(np.uint8)
